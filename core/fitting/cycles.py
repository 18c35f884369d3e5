"""Whether a graph is locally a tree, by cycles of any length. A lattice has short ones, but may have no triangle."""

import numpy as np

from core.kernels.layout import layout_of
from core.things.graph import Graph

BALLS, BALL_SIZE = 6, 40  # each holds the nodes nearest to a random one
CYCLES_PER_NODE = 0.15  # a honeycomb has 0.25 in such a ball, and a square grid 0.6
OVER_CHANCE = 3


def is_lattice_like(graph: Graph) -> bool:
    """Whether small balls of `graph` hold far more cycles than those of a random graph with the same degrees."""
    layout, rng = layout_of(graph), np.random.default_rng(0)
    offsets, neighbour = layout.offsets, layout.neighbour
    if layout.slot_count * 2 > BALL_SIZE * graph.node_count:  # a ball would not reach past a node's neighbours
        return False
    nodes = cycles = expected = 0.0
    for start in neighbour[rng.integers(layout.slot_count, size=BALLS)].tolist():
        ball, ends = {start}, []
        for node in (queue := [start]):
            ends += (around := neighbour[offsets[node] : offsets[node + 1]][:BALL_SIZE].tolist())
            for other in around:
                if other not in ball and len(ball) < BALL_SIZE:
                    ball.add(other)
                    queue.append(other)
        nodes += len(ball)
        cycles += sum(end in ball for end in ends) / 2 - (len(ball) - 1)
        expected += (len(ends) - 2 * (len(ball) - 1)) ** 2 / (2 * layout.slot_count)
    return cycles > max(CYCLES_PER_NODE * nodes, OVER_CHANCE * expected)
