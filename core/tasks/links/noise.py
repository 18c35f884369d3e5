"""The absent pairs that hidden links are told from, by noise-contrastive estimation (Gutmann and Hyvärinen 2010).

Most pairs are far apart and easily told from links, so they alone would teach nothing about the best candidates. So
pairs are drawn in several ways whose chances are known. If a pair is drawn λ times on average, and trees give it the
log-odds f of being a hidden link rather than a draw, then its odds of being a hidden link are λ e^f.
"""

import numpy as np

from core.tasks.links.ties import Pairs, Ties, lengths
from core.tasks.links.walks import are_listed
from core.things.arrays import Array, Floats, Ints

# Draws for each hidden link.
UNIFORM = 1.0
BY_DEGREE = 0.25  # two ends of any links
BY_WALK = 0.5  # the ends of a random walk of two steps, and as many of three
RETURNS = 0.5  # a link backwards, if directed
ALL_DRAWS = UNIFORM + BY_DEGREE + 2 * BY_WALK


def uniform_pairs(ties: Ties, count: int, rng: np.random.Generator) -> Pairs:
    """`count` draws by `rng` among all pairs of nodes of `ties`, or those that can link its sides."""
    pairs = Pairs.of(*(rng.choice(nodes, count) for nodes in ties.sides))
    return pairs.turned(rng.random(count) < 0.5 if ties.sending_side is None else ties.sending_side == 1)


def noise_pairs(ties: Ties, hidden: int, rng: np.random.Generator) -> Pairs:
    """The draws by `rng` for so many `hidden` links. They are still to be rid of those that are not absent."""
    rows = ties.neighbours

    def ends(share: float) -> Ints:
        return rng.choice(rows.entries, round(share * hidden))

    def walked(steps: int) -> Pairs:
        start = node = ends(BY_WALK)
        for _ in range(steps):
            node = rows.entries[rows.offsets[node] + rng.integers(lengths(rows, node))]
        return Pairs.of(start, node)

    near = Pairs.joined(Pairs.of(ends(BY_DEGREE), ends(BY_DEGREE)), walked(2), walked(3))
    returns = ties.links.at(rng.integers(ties.links.size, size=round(RETURNS * hidden) * ties.graph.directed)).turned()
    strangers = near.at(~are_listed(rows, *near))
    return Pairs.joined(uniform_pairs(ties, round(UNIFORM * hidden), rng), strangers, returns)


def noise_rate(ties: Ties, degree_product: Floats, walks: Floats | float, is_return: Array | bool = False) -> Floats:
    """λ for each hidden link, of pairs of `ties` with this `degree_product`.

    `walks` is the weight of their walks of two and of three steps. A pair `is_return` if its reverse is a link.
    """
    slots, orders = max(len(ties.neighbours.entries), 1), 2 - ties.graph.directed
    near = orders * (BY_DEGREE * degree_product / slots + BY_WALK * walks) / slots
    return np.asarray(UNIFORM / max(ties.pair_count, 1) + np.where(is_return, RETURNS / max(ties.links.size, 1), near))
