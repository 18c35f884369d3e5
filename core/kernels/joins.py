"""Joins of whole groups, each at the exact cost of `prices`."""

import numpy as np

from core.kernels.blocks import Blocks, count_of, ends_between, group_and_channel
from core.kernels.compiled import int64, kernel, prange
from core.kernels.draws import drawn, mixed
from core.kernels.layout import PARTS
from core.kernels.prices import COMMUNITIES, Pricing, group_cost, inner_gain, log_factorial, surprise
from core.kernels.top import keep_if_large
from core.things.arrays import Floats, Ints

ALL_PAIRS_UP_TO = 32  # groups. Beyond, each tries these partners:
STRONGEST, SIBLINGS, STRANGERS = 8, 12, 4  # those it links to most, those that they link to, and any


@kernel(allocates=False)
def cost_of_union(blocks: Blocks, pricing: Pricing, first: int, second: int, row: Ints) -> float:
    """What it costs under `pricing` to join the groups `first` and `second` of `blocks`.

    `row` has the first's count in every column. Unlike a large table, it stays in the cache.
    """
    channels, directed, sizes, ends = blocks.channels, blocks.directed, blocks.sizes, blocks.ends
    first_in, second_in = ends[first, -1] * directed, ends[second, -1] * directed
    if pricing.kind == COMMUNITIES:
        first_ends, second_ends = ends[first, 0] + first_in, ends[second, 0] + second_in
        cost = log_factorial(blocks, sizes[first]) + log_factorial(blocks, sizes[second])
        for label in range(len(pricing.background)):
            first_inner = ends_between(blocks, first, first, label)
            second_inner = ends_between(blocks, second, second, label)
            inner = first_inner + second_inner + 2 * ends_between(blocks, first, second, label)
            cost += surprise(pricing, label, first_ends, first_inner) + surprise(
                pricing, label, second_ends, second_inner
            )
            cost -= surprise(pricing, label, first_ends + second_ends, inner)
        return cost - log_factorial(blocks, sizes[first] + sizes[second])
    cost = group_cost(
        blocks, pricing.kind, sizes[first] + sizes[second], ends[first, 0] + ends[second, 0], first_in + second_in
    )
    cost -= group_cost(blocks, pricing.kind, sizes[first], ends[first, 0], first_in)
    cost -= group_cost(blocks, pricing.kind, sizes[second], ends[second, 0], second_in)
    if not pricing.names:
        cost += log_factorial(blocks, sizes[first] + sizes[second])
        cost -= log_factorial(blocks, sizes[first]) + log_factorial(blocks, sizes[second])
    for entry in range(blocks.starts[second], blocks.stops[second]):
        column, own = int64(blocks.columns[entry]), int64(blocks.counts[entry])
        if min(np.uint64(column - first * channels), np.uint64(column - second * channels)) >= np.uint64(channels):
            other = int64(row[np.uint32(column)])
            cost -= log_factorial(blocks, own + other) - log_factorial(blocks, own) - log_factorial(blocks, other)
    for channel in range(0, channels, 1 + directed):  # the pair's own blocks become one
        within_first = count_of(blocks, first, first * channels + channel)
        within_second = count_of(blocks, second, second * channels + channel)
        there = count_of(blocks, first, second * channels + channel)
        back = count_of(blocks, second, first * channels + channel)
        cost += inner_gain(blocks, within_first) + inner_gain(blocks, within_second)
        cost += log_factorial(blocks, there) + directed * log_factorial(blocks, back)
        cost -= inner_gain(blocks, within_first + within_second + there + back)
    return cost


@kernel(allocates=False, inlined=True)
def _list_strongest(blocks: Blocks, pricing: Pricing, group: int, strongest: Ints, strengths: Floats) -> int:
    """The groups that this one links to most, for their size, by falling strength. Returns how many."""
    count = int64(0)
    for entry in range(blocks.starts[group], blocks.stops[group]):
        other, channel = group_and_channel(blocks, int64(blocks.columns[entry]))
        by_chance = (blocks.ends[other, 0] + blocks.ends[other, -1]) * pricing.background[channel >> blocks.directed]
        strength = np.float64(blocks.counts[entry]) ** 2 / by_chance
        count = keep_if_large(strongest, strengths, count, other, strength)
    return count


@kernel()
def _find_partners(
    part: int, parts: int, blocks: Blocks, pricing: Pricing, seed: int, partner: Ints, price: Floats
) -> None:
    groups = len(blocks.sizes)
    strongest, strengths, tried_by = np.empty(STRONGEST, np.int64), np.empty(STRONGEST), np.empty(groups, np.int64)
    tried_by[:] = -1
    row = np.zeros(groups * blocks.channels, np.int32)
    for group in range(part, groups, parts):
        for entry in range(blocks.starts[group], blocks.stops[group]):
            row[blocks.columns[entry]] = blocks.counts[entry]
        bits, linked = mixed(seed + group), _list_strongest(blocks, pricing, group, strongest, strengths)
        tried_by[group], price[group], partner[group] = group, np.inf, group
        for turn in range(groups if groups <= ALL_PAIRS_UP_TO else linked + SIBLINGS + STRANGERS):
            if groups <= ALL_PAIRS_UP_TO:
                other = turn
            elif turn < linked:
                other = strongest[turn]
            elif turn < linked + SIBLINGS and linked:
                bits, pick = drawn(bits, min(linked, STRONGEST // 2))
                between = strongest[pick]
                bits, pick = drawn(bits, blocks.stops[between] - blocks.starts[between])
                other = blocks.columns[blocks.starts[between] + pick] // blocks.channels
            else:
                bits, other = drawn(bits, groups)
            if tried_by[other] != group and not (len(blocks.sides) and blocks.sides[other] != blocks.sides[group]):
                tried_by[other], cost = group, cost_of_union(blocks, pricing, group, other, row)
                if cost < price[group]:
                    partner[group], price[group] = other, cost
        for entry in range(blocks.starts[group], blocks.stops[group]):
            row[blocks.columns[entry]] = 0


@kernel(parallel=True)
def find_partners(
    blocks: Blocks, pricing: Pricing, seed: int, partner: Ints, price: Floats, piece: int, pieces: int
) -> None:
    """For each group of `blocks`, its cheapest `partner` under `pricing` and the `price`. `seed` makes the draws.

    A group that finds none on its own side is its own partner. A call does one `piece` of so many `pieces`.
    """
    if len(blocks.sizes) <= PARTS:  # too little work for threads
        _find_partners(piece, pieces, blocks, pricing, seed, partner, price)
        return
    for part in prange(PARTS):
        _find_partners(PARTS * piece + int64(part), PARTS * pieces, blocks, pricing, seed, partner, price)


@kernel()
def disjoint_pairs(order: Ints, partner: Ints, wanted: int) -> Ints:
    """Up to `wanted` groups from `order`, such that no two of them and their `partner` are the same."""
    taken, chosen, count = np.zeros(len(partner), np.bool_), np.empty(wanted, np.int64), 0
    for group in order:
        if count < wanted and partner[group] != group and not taken[group] and not taken[partner[group]]:
            taken[group] = taken[partner[group]] = True
            chosen[count], count = group, count + 1
    return chosen[:count]
