"""The best absent pairs and the worst links, without scoring them all. Cheap measures choose whom the blend sees."""

from typing import NamedTuple

import numpy as np

from core.tasks.links.blend import BATCH, Blend
from core.tasks.links.blocks import likeliest_pairs, one_group
from core.tasks.links.features import BUDGET, degree_product
from core.tasks.links.noise import noise_pairs
from core.tasks.links.ties import Pairs, Ties
from core.tasks.links.walks import nearest, shared_neighbours
from core.things.arrays import Floats, Ints
from core.things.control import Control

FEWEST_CANDIDATES = 3000  # from each source
CANDIDATES_FOR_EACH = 5  # from each source, for each pair that is asked for
ALL_PAIRS_UP_TO = 5  # times the candidates of one source
ROUNDS = 2  # of looking round the best so far
NEAREST_WORK = 1 << 24  # nodes × budget
LEAST_BUDGET = 16
ALL_LINKS_UP_TO = 50_000
_SCREEN_BUDGET = 32
_LATE_PAIRS = 2000  # that are scored although the time is up, so that there is a list


class Ranked(NamedTuple):
    """Pairs by falling value."""

    pairs: Pairs
    values: Floats

    @classmethod
    def best(cls, pairs: Pairs, values: Floats, count: int) -> "Ranked":
        """The `count` `pairs` with the highest `values`."""
        chosen = np.arange(pairs.size) if pairs.size <= count else np.sort(np.argpartition(-values, count)[:count])
        chosen = chosen[np.argsort(-values[chosen], kind="stable")]
        return cls(pairs.at(chosen), values[chosen])

    def with_more(self, pairs: Pairs, values: Floats, count: int) -> "Ranked":
        """The best `count` of these and of other `pairs` with their `values`."""
        return Ranked.best(Pairs.joined(self.pairs, pairs), np.r_[self.values, values], count)


_NONE = Ranked(Pairs.of(np.empty(0, int), np.empty(0, int)), np.empty(0))


def missing_links(blend: Blend, top: int, rng: np.random.Generator, control: Control) -> Ranked:
    """The `top` absent pairs by the log-odds of `blend`, as far as the time of `control` allows.

    The candidates have many walks of two or of three steps, or many expected edges, or return a link. Some are drawn
    by `rng`. Then the search looks more closely round the nodes of the best.
    """
    ties, count = blend.ties, max(FEWEST_CANDIDATES, CANDIDATES_FOR_EACH * top)
    if ties.pair_count <= max(ALL_PAIRS_UP_TO * count, 2 * ties.links.size) and not control.expired():
        candidates, rounds = _crossed(*ties.sides), 0
    else:
        candidates, rounds = _first_candidates(blend, count, rng, control), ROUNDS
    best, seen = _NONE, np.empty(0, np.int64)
    for turn in range(rounds + 1):
        if turn and control.expired():
            break
        candidates = _round_the_best(ties, best, count, control) if turn else candidates
        fresh = ties.absent(Pairs.joined(candidates, candidates.turned()) if ties.graph.directed else candidates)
        keys, first = np.unique(fresh.keys, return_index=True)
        fresh, seen = fresh.at(np.sort(first[~np.isin(keys, seen)])), np.r_[seen, keys]
        best = best.with_more(*_scored(blend, fresh, control), count)
    return Ranked.best(*best, top)


def _scored(blend: Blend, pairs: Pairs, control: Control) -> tuple[Pairs, Floats]:
    """As many of the `pairs` as there is time for, and their log-odds."""
    log_odds = blend.log_odds(pairs.at(slice(_LATE_PAIRS if control.expired() else None)), control)
    return pairs.at(slice(len(log_odds))), log_odds


def _crossed(first: Ints, second: Ints) -> Pairs:
    return Pairs.of(np.repeat(first, len(second)), np.tile(second, len(first)))


def _first_candidates(blend: Blend, count: int, rng: np.random.Generator, control: Control) -> Pairs:
    ties = blend.ties
    found = [_near(ties, np.arange(ties.graph.node_count, dtype=np.int32), count, control)]
    for level in (*(blend.levels[0][:2] if blend.levels else ()), None):
        if not control.expired():
            found.append(likeliest_pairs(level or one_group(ties), ties, count))
    if ties.graph.directed and not control.expired():
        found.append(_screened(blend, ties.absent(ties.links.turned()), count, 1, control))
    return Pairs.joined(*found, noise_pairs(ties, count // 2, rng))


def _near(ties: Ties, nodes: Ints, count: int, control: Control) -> Pairs:
    """From these `nodes`, the `count` pairs with most walks of two steps, and as many of three."""
    budget = int(np.clip(NEAREST_WORK // len(nodes), LEAST_BUDGET, BUDGET))
    each, step, best = -(-2 * count // len(nodes)) + 1, BATCH * LEAST_BUDGET // budget, [_NONE, _NONE]
    for start in range(0, len(nodes), step):
        if start and control.expired():
            break
        own = nodes[start : start + step]
        for length, (others, weights) in enumerate(zip(*nearest(ties.neighbours, own, each, budget), strict=True)):
            pairs = Pairs.of(np.repeat(own, each), others.ravel())
            is_kept = (weights.ravel() > 0) & (ties.can_link(pairs) | ties.can_link(pairs.turned()))
            best[length] = best[length].with_more(pairs.at(is_kept), weights.ravel()[is_kept], count)
    return Pairs.joined(*(ranked.pairs for ranked in best))


def _round_the_best(ties: Ties, best: Ranked, count: int, control: Control) -> Pairs:
    """The nodes of the `best` pairs with each other, and each with those near it."""
    ends = np.column_stack(best.pairs).ravel()
    leaders = ends[np.sort(np.unique(ends, return_index=True)[1])]
    if not len(leaders):
        return best.pairs
    foremost = leaders[: int(np.sqrt(3 * count))]
    return Pairs.joined(_crossed(foremost, foremost), _near(ties, leaders[: count // 10], count, control))


def suspicious_links(blend: Blend, top: int, control: Control) -> Ranked:
    """The `top` links with the lowest log-odds of `blend`, as far as the time of `control` allows."""
    links = _screened(blend, blend.ties.links, max(ALL_LINKS_UP_TO, CANDIDATES_FOR_EACH * top), -1, control)
    links, log_odds = _scored(blend, links, control)
    worst = Ranked.best(links, -log_odds, top)
    return Ranked(worst.pairs, -worst.values)


def _screened(blend: Blend, pairs: Pairs, count: int, sign: int, control: Control) -> Pairs:
    """The `count` `pairs` that the block model and their common neighbours like most, or least if `sign` is −1.

    A node's only link comes last. It has few expected edges and no common neighbour, yet nothing speaks against it.
    """
    ties, every, best = blend.ties, blend.ties.neighbours, _NONE
    if pairs.size <= count:
        return pairs
    for start in range(0, pairs.size, step := 4 * BATCH):
        if start and control.expired():
            break
        batch = pairs.at(slice(start, start + step))
        expected = degree_product(ties, batch) * np.exp(blend.log_rates(batch, np.ones(batch.size, bool)).mean(axis=0))
        allocation = shared_neighbours(every, every, every, *batch, _SCREEN_BUDGET)[0]
        liking = expected / len(every.entries) + allocation
        is_last = ties.has(batch) & ties.is_only_link(batch)
        best = best.with_more(batch, np.where(is_last, -np.inf, sign * liking), count)
    return best.pairs
