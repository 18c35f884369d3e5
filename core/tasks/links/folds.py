"""Hide a tenth of the links, and see what the rest says of them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from core.fitting.meaning import Weights
from core.tasks.links.blocks import Level, rates
from core.tasks.links.features import Features, features_of
from core.tasks.links.levels import fit_levels
from core.tasks.links.noise import noise_pairs
from core.tasks.links.ties import Pairs, Ties
from core.things.arrays import Ints
from core.things.control import Control

TENTHS = 10
ENOUGH_HIDDEN = 5000  # links. A small graph hides several tenths in turn to have so many
MOST_HIDDEN = 12_000  # of one tenth, to learn from


class Examples(NamedTuple):
    """Pairs, as they look while a tenth is hidden."""

    pairs: Pairs
    features: Features

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        """The `parts`, one after another."""
        return cls(Pairs.joined(*(part.pairs for part in parts)), Features.joined(part.features for part in parts))


class Fold(NamedTuple):
    """What came of hiding one tenth."""

    levels: list[Level]  # fitted without it
    hidden: Examples
    noise: Examples
    shuffled: Examples  # the hidden links' ends, paired anew. So they have the same degrees


def lots(pairs: Pairs, seed: int, count: int) -> Ints:
    """A number below `count` for each of the oriented `pairs`. It depends on `seed`, and on no other pair or link."""
    bits = pairs.keys.view(np.uint64) + np.random.SeedSequence([seed, count]).generate_state(1, np.uint64)
    for _ in range(2):
        bits *= np.uint64(0x9E3779B97F4A7C15)
        bits ^= bits >> np.uint64(31)
    return ((bits >> np.uint64(16)) % np.uint64(count)).astype(np.int8)


def fold_count(ties: Ties) -> int:
    """How many tenths of `ties` are hidden in turn."""
    return min(math.ceil(ENOUGH_HIDDEN * TENTHS / max(ties.links.size, 1)), TENTHS)


def hide(ties: Ties, tenth: int, weights: Weights, seed: int, ladder: Control, control: Control) -> Fold | None:
    """The fold without this `tenth` of `ties`, as `seed` draws them. Its block model takes these `weights`.

    When the time of the `ladder` is up, the block model is rougher. When that of `control` is, there is no fold.
    """
    graph, rng = ties.graph, np.random.default_rng([seed, tenth])
    ends = ties.oriented(Pairs.of(graph.source, graph.target))
    is_hidden = lots(ends, seed, TENTHS) == tenth
    rest, hidden = Ties(replace(graph, edges=graph.edges[~is_hidden]), ties.weighted), ends.at(is_hidden).distinct()
    hidden = hidden.at(rng.permutation(hidden.size)[:MOST_HIDDEN])
    if control.expired() or not len(rest.neighbours.entries):
        return None
    levels = fit_levels(rest, weights, rng, ladder)
    if control.expired():
        return None
    mixed = hidden if graph.directed or graph.side is not None else hidden.turned(rng.random(hidden.size) < 0.5)
    shuffled = ties.absent(Pairs.of(mixed.source, rng.permutation(mixed.target)))
    layers, examples = rest.layers(like=graph), []
    for pairs in (hidden, ties.absent(noise_pairs(rest, hidden.size, rng)), shuffled):
        if control.expired():
            return None
        log_rates = np.log([rates(level, rest, pairs, np.zeros(pairs.size, bool)) for level in levels])
        examples.append(Examples(pairs, features_of(rest, layers, pairs, log_rates)))
    return Fold(levels, *examples)
