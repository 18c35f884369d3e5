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

from core.kernels.blocks import TABULATED, Blocks, group_and_channel
from core.kernels.compiled import int64, kernel
from core.things.arrays import Floats

PLAIN, DEGREES_GIVEN, DEGREES_CODED, COMMUNITIES = range(4)  # see `group_cost` and `surprise`
LN2 = math.log(2)


class Pricing(NamedTuple):
    """What a partition costs."""

    kind: int
    names: bool = True  # whether a join is credited with what it saves in naming the members
    background: Floats = np.ones(1)  # by label, the edges within a random set of e ends, over e²


@kernel(allocates=False, inlined=True)
def log_factorial(blocks: Blocks, k: int) -> float:
    """ln `k`!, from the table of `blocks` or by Stirling's series."""
    if k < TABULATED:
        return float(blocks.log_factorials[np.uint32(k)])
    return (k + 0.5) * math.log(k) - k + 0.5 * math.log(2 * math.pi) + 1 / (12 * k)


@kernel(allocates=False, inlined=True)
def group_cost(blocks: Blocks, kind: int, size: int, out: int, into: int) -> float:
    """The cost of a group of `blocks` with `size` nodes, whose edge ends go `out` and come `into` it.

    −ln n! names its members. Then its e ends, and if directed each kind of them, cost, by the `kind` of model:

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
def surprise(pricing: Pricing, label: int, ends: int, inner_ends: int) -> float:
    """What a community with these `ends` gains by keeping so many `inner_ends` of one `label` inside it.

    Each group has its own rate, and all that lies between groups has the background rate of `pricing` (Zhang and
    Peixoto 2020). Direction is ignored. With m inner edges where the background would give w, it is

        m ln(m / w) − m + w

    A community costs −ln n!, less this for each label.
    """
    inner, expected = inner_ends / 2, pricing.background[label] * ends * ends
    return inner * math.log(inner / expected) - inner + expected if inner > expected > 0 else 0.0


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


@kernel()
def background(blocks: Blocks) -> Floats:
    """For a Pricing of communities: the rate of each label's edges between the groups of `blocks`, over 4M."""
    between, total, squares = np.zeros(blocks.channels >> blocks.directed), 0.0, 0.0
    for group in range(len(blocks.sizes)):
        ends = float(blocks.ends[group, 0] + blocks.ends[group, -1] * blocks.directed)
        total, squares = total + ends, squares + ends * ends
        for entry in range(blocks.starts[group], blocks.stops[group]):
            other, channel = group_and_channel(blocks, int64(blocks.columns[entry]))
            between[channel >> blocks.directed] += blocks.counts[entry] * (other != group)
    for label in range(len(between)):
        between[label] = (between[label] + 2 / len(between)) / (total - squares / total + 2) / (2 * total)
    return between
