"""How often a path of two edges is closed by a third, from a sample."""

from typing import NamedTuple

import numpy as np

from core.kernels.compiled import kernel
from core.kernels.layout import layout_of
from core.things.arrays import Floats, Ints
from core.things.graph import Graph

SAMPLES = 20_000


class Closure(NamedTuple):
    """Of the paths that were sampled, without regard to direction or labels."""

    paths: int
    closed: int
    expected: float  # to be closed in a random graph with the same degrees


def closure(graph: Graph) -> Closure:
    """Follow edges of `graph` one random step further. The sample is the same on every call."""
    layout = layout_of(graph)
    draws = np.random.default_rng(0).random((min(SAMPLES, 2 * layout.slot_count), 2))
    return Closure(*_close_paths(layout.offsets, layout.neighbour, layout.opposite, draws))


@kernel(allocates=False)
def _close_paths(offsets: Ints, neighbour: Ints, opposite: Ints, draws: Floats) -> tuple[int, int, float]:
    paths, closed, expected = 0, 0, 0.0
    for turn in range(len(draws)):
        slot = int(draws[turn, 0] * offsets[-1])
        first, middle = neighbour[opposite[slot]], neighbour[slot]
        last = neighbour[offsets[middle] + int(draws[turn, 1] * (offsets[middle + 1] - offsets[middle]))]
        if last == first:
            continue
        first_degree, last_degree = offsets[first + 1] - offsets[first], offsets[last + 1] - offsets[last]
        if first_degree > last_degree:
            first, last = last, first
        for onward in range(offsets[first], offsets[first + 1]):
            closed += neighbour[onward] == last
        paths, expected = paths + 1, expected + min((first_degree - 1.0) * (last_degree - 1.0) / offsets[-1], 1.0)
    return paths, closed, expected
