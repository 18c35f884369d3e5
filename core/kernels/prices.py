"""What a partition costs to describe.

The cost is the description length of Peixoto (2017), "Nonparametric Bayesian inference of the microcanonical
stochastic block model", less the terms that depend only on the number of groups:

    Σ_a group_cost(n_a, e_a) − Σ_blocks ln m_ab!

Group a has n_a nodes with e_a edge ends, and m_ab edges of one label lead from a to b. An undirected block within a
group has (2m)!! in place of m!.
"""

import math
from typing import NamedTuple

import numpy as np

from core.kernels.blocks import TABULATED, Blocks, ends_between, group_and_channel
from core.kernels.compiled import int64, kernel

PLAIN, DEGREES_GIVEN, DEGREES_CODED, COMMUNITIES = range(4)  # see `group_cost` and `community_cost`
LN2 = math.log(2)


class Pricing(NamedTuple):
    """What a partition costs."""

    kind: int
    background: float = 0.0  # for communities: the edges within a group of e ends, over e², if it were no group
    names: bool = True  # whether a join is credited with what it saves in naming the members


@kernel(allocates=False, inlined=True)
def log_factorial(blocks: Blocks, k: int) -> float:
    """ln `k`!, from the table of `blocks` or by Stirling's series."""
    if k < TABULATED:
        return float(blocks.log_factorials[np.uint32(k)])
    return (k + 0.5) * math.log(k) - k + 0.5 * math.log(2 * math.pi) + 1 / (12 * k)


@kernel(allocates=False, inlined=True)
def group_cost(blocks: Blocks, kind: int, size: int, out: int, into: int) -> float:
    """The cost of a group of `blocks` with `size` nodes, whose edge ends go `out` and come `into` it.

    −ln n! names its members. Then each side of its e ends costs, by the `kind` of model:

        PLAIN           e ln n                    an end falls on any member
        DEGREES_GIVEN   ln e!                     the ends are dealt to the members' degrees
        DEGREES_CODED   ln (n + e − 1)!/(n − 1)!  and the degrees are described too, all splits of e being alike
    """
    if size <= 0:
        return 0.0
    cost = -log_factorial(blocks, size)
    if kind == PLAIN:
        return cost + (out + into) * math.log(size)
    spare = size - 1 if kind == DEGREES_CODED else 0
    cost += log_factorial(blocks, spare + out) - log_factorial(blocks, spare)
    return cost + log_factorial(blocks, spare + into) - log_factorial(blocks, spare) if blocks.directed else cost


@kernel(allocates=False, inlined=True)
def community_cost(blocks: Blocks, pricing: Pricing, size: int, ends: int, inner_ends: int) -> float:
    """The cost of a group of `blocks` with `size` nodes and these `ends`, of which the `inner_ends` stay inside it.

    Each group has its own rate, and all that lies between groups has the background rate of `pricing` (Zhang and
    Peixoto 2020). Labels and direction are ignored. With m inner edges where the background would give w:

        −m ln(m / w) + m − w − ln n!
    """
    inner, expected = inner_ends / 2, pricing.background * ends * ends
    surprise = inner * math.log(inner / expected) - inner + expected if inner > expected > 0 else 0.0
    return -surprise - log_factorial(blocks, max(size, 0))


@kernel(allocates=False, inlined=True)
def inner_gain(blocks: Blocks, count: int) -> float:
    """The term ln m! of a block within a group of `blocks`, whose cell holds `count`: 2m if undirected."""
    return log_factorial(blocks, count) if blocks.directed else log_factorial(blocks, count >> 1) + (count >> 1) * LN2


@kernel(allocates=False)
def total_cost(blocks: Blocks, kind: int) -> float:
    """The cost of the whole partition of `blocks`, under this `kind` of block model."""
    cost = 0.0
    for group in range(len(blocks.sizes)):
        into = blocks.ends[group, 1] if blocks.directed else 0
        cost += group_cost(blocks, kind, blocks.sizes[group], blocks.ends[group, 0], into)
        for entry in range(blocks.starts[group], blocks.stops[group]):
            count = int64(blocks.counts[entry])
            if group_and_channel(blocks, int64(blocks.columns[entry]))[0] != group:
                cost -= log_factorial(blocks, count) / 2  # it stands in two rows
            else:
                cost -= inner_gain(blocks, count) / (1 + blocks.directed)
    return cost


@kernel(allocates=False)
def background(blocks: Blocks) -> float:
    """For a Pricing of communities: the rate of the edges between the groups of `blocks`, over 4M."""
    total = squares = inner = 0.0
    for group in range(len(blocks.sizes)):
        ends = float(blocks.ends[group, 0] + blocks.ends[group, -1] * blocks.directed)
        total, squares, inner = total + ends, squares + ends * ends, inner + ends_between(blocks, group, group)
    return (total - inner + 2) / (total - squares / total + 2) / (2 * total)
