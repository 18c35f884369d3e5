"""Moves of single nodes between groups, each at the exact cost of `prices`.

The nodes of a step of the layout, no two of them adjacent, choose side by side. Then they move in order. So the
answer does not depend on the number of threads.
"""

from typing import NamedTuple

import numpy as np

from core.kernels.blocks import (
    NO_KEY,
    THREADED_SLOTS,
    Blocks,
    Links,
    add_neighbours,
    cell_of,
    count_of,
    ends_between,
    group_and_channel,
    part_of,
    scratch,
)
from core.kernels.compiled import int64, kernel, prange
from core.kernels.draws import drawn, mixed
from core.kernels.layout import PARTS
from core.kernels.prices import COMMUNITIES, Pricing, group_cost, inner_gain, log_factorial, surprise
from core.things.arrays import Array, Ints

NEAR, FAR = 4, 3  # a node's candidates are the groups of this many neighbours, and of nodes two steps away
HOPELESS = 8.0  # nats behind a node's own group: a probability of 0.0003
FOLLOWING_SWEEPS = 12
SETTLED = 500  # a sweep that moves fewer than one node in this many is the last
_GUMBEL = -np.log(-np.log((np.arange(1024) + 0.5) / 1024))


class Mover(NamedTuple):
    """A partition that moves change, and room to work in. The last three have a row for each part."""

    group_of: Ints
    keep_all: bool  # whether a group's last node must stay
    active: Array  # with no heat, a node rests until a neighbour moves
    is_sure: Array  # a node whose other candidates were all hopeless sits out the next sweep
    choice: Ints
    tallies: Ints  # a node's edge ends by column, and zeros between nodes
    listed: Ints  # the columns that are not zero
    candidates: Ints

    @classmethod
    def ready(cls, blocks: Blocks, group_of: Ints, keep_all: bool = False) -> "Mover":
        """For the partition `group_of`, which has these `blocks`, with or without `keep_all`."""
        by_part = scratch(blocks), scratch(blocks), np.empty((PARTS, 64), np.int32)
        flags = np.ones(len(group_of), bool), np.zeros(len(group_of), bool)
        return cls(group_of, keep_all, *flags, np.empty_like(group_of), *by_part)


@kernel(allocates=False, inlined=True)
def list_candidates(links: Links, group_of: Ints, node: int, bits: np.uint64, near: int, far: int, into: Ints) -> int:
    """Put `into` the group of `node`, then those of up to `near` neighbours and `far` nodes two steps away.

    The latter find groups that do not link within themselves. `bits` draws them from `links`, and `group_of` is each
    node's group. Returns how many distinct ones there are.
    """
    start, count = links.near_offsets[node], 1
    degree, into[0] = links.near_offsets[node + 1] - start, group_of[node]
    if len(links.side):  # the neighbours are on the other side
        near, far = 0, min(degree, near) + far
    for turn in range(min(degree, near) + far):
        pick = turn
        if degree > near or turn >= degree:
            bits, pick = drawn(bits, degree)
        other = np.uint32(links.near[np.uint32(start + pick)])
        if turn >= min(degree, near):
            bits, pick = drawn(bits, links.near_offsets[other + 1] - links.near_offsets[other])
            other = np.uint32(links.near[np.uint32(links.near_offsets[other] + pick)])
        group, is_new = group_of[other], True
        for earlier in range(count):
            is_new &= into[earlier] != group
        into[count] = group
        count += is_new
    return count


@kernel(allocates=False, inlined=True)
def cost_of_joining(
    links: Links, blocks: Blocks, pricing: Pricing, node: int, own: int, group: int, tally: Ints, listed: Ints
) -> float:
    """What it costs under `pricing` to put `node` of `links` into `group`, once it is taken out of its `own`.

    `blocks` still count it in its own group. `tally` has its edge ends by column, and `listed` the columns.
    """
    channels, directed, stays = blocks.channels, blocks.directed, group == own
    out, into = int(links.degrees[node, 0]), int(links.degrees[node, -1]) * directed
    size = blocks.sizes[group] - stays
    group_out, group_in = blocks.ends[group, 0] - stays * out, blocks.ends[group, -1] * directed - stays * into
    if pricing.kind == COMMUNITIES:
        ends, cost = group_out + group_in, log_factorial(blocks, size) - log_factorial(blocks, size + 1)
        for label in range(len(pricing.background)):
            column = group * channels + (label << directed)
            brought = 2 * (tally[column] + tally[column + directed] * directed)
            inner = ends_between(blocks, group, group, label) - stays * brought
            cost -= surprise(pricing, label, ends + out + into, inner + brought) - surprise(pricing, label, ends, inner)
        return cost
    cost = group_cost(blocks, pricing.kind, size + 1, group_out + out, group_in + into)
    cost -= group_cost(blocks, pricing.kind, size, group_out, group_in)
    for entry in range(len(listed)):  # as if none of the blocks were special, which keeps this loop short
        place = np.uint32(listed[entry])
        cost -= _gain(blocks, count_of(blocks, group, int64(place)) - stays * tally[place], int64(tally[place]))
    for channel in range(channels):
        to_own, to_group = own * channels + channel, group * channels + channel
        back = int64(tally[group * channels + (channel ^ directed)])  # its own edges, as seen from their other ends
        if tally[to_own] and not stays:
            count, added = count_of(blocks, group, to_own), int64(tally[to_own])
            cost += _gain(blocks, count, added) - _gain(blocks, count - back, added)
        if tally[to_group]:
            added = int64(tally[to_group])
            count = count_of(blocks, group, to_group) - stays * added
            cost += _gain(blocks, count, added)
            if not (channel & directed and back):  # a directed block within the group stands in two columns
                count = max(count - stays * back, 0)
                cost -= inner_gain(blocks, count + added + back) - inner_gain(blocks, count)
    return cost


@kernel(allocates=False, inlined=True)
def _gain(blocks: Blocks, count: int, added: int) -> float:
    """In the term ln m! of a block. A hash table can lag, so its count may be below zero."""
    count = max(count, 0)
    return log_factorial(blocks, count + added) - log_factorial(blocks, count)


@kernel(allocates=False)
def _choose(
    first: int,
    last: int,
    part: int,
    links: Links,
    blocks: Blocks,
    pricing: Pricing,
    heat: float,
    seed: int,
    mover: Mover,
) -> None:
    """Each active node draws its group with probability ∝ exp(−cost / heat), by Gumbel's trick."""
    group_of, active, choice = mover.group_of, mover.active, mover.choice
    tally, listed, candidates = mover.tallies[part], mover.listed[part], mover.candidates[part]
    for node in range(max(first, links.first), last):
        choice[node] = own = group_of[node]
        if mover.is_sure[node] or not active[node]:
            mover.is_sure[node] = False
            continue
        active[node], bits = heat > 0, mixed(seed + node)
        count = list_candidates(links, group_of, node, bits, NEAR, FAR, candidates)
        if count == 1:
            continue
        columns = listed[: add_neighbours(links, group_of, node, tally, listed, 0)]
        least = staying = leaving = np.inf
        for group in candidates[:count]:
            cost = cost_of_joining(links, blocks, pricing, node, int64(own), int64(group), tally, columns)
            staying, leaving = (cost, leaving) if group == own else (staying, min(leaving, cost))
            cost -= heat * _GUMBEL[bits & np.uint64(1023)]
            bits = bits >> np.uint64(7)
            if cost < least - 1e-9:
                choice[node], least = group, cost
        mover.is_sure[node] = leaving - staying > HOPELESS
        for column in columns:
            tally[np.uint32(column)] = 0


@kernel(allocates=False, inlined=True)
def _add(blocks: Blocks, group: int, column: int, count: int) -> None:
    """A hash table takes no new blocks: they are nearly empty, and the next count finds them."""
    cell = np.uint64(cell_of(blocks, group, column))
    if not len(blocks.keys) or blocks.keys[cell] != NO_KEY:
        blocks.cells[cell] = max(blocks.cells[cell] + count, 0)


@kernel(allocates=False)
def _move(first: int, last: int, links: Links, blocks: Blocks, wakes: bool, mover: Mover) -> int:
    group_of, active, choice = mover.group_of, mover.active, mover.choice
    tally, listed, channels, moved = mover.tallies[0], mover.listed[0], blocks.channels, 0
    for node in range(max(first, links.first), last):
        old, new = int64(group_of[node]), int64(choice[node])
        if old == new or (mover.keep_all and blocks.sizes[old] == 1):
            continue
        for column in listed[: add_neighbours(links, group_of, node, tally, listed, 0)]:
            other, channel = group_and_channel(blocks, int64(column))
            count, tally[column] = int64(tally[column]), 0
            for group, change in ((old, -count), (new, count)):
                _add(blocks, group, int64(column), change)
                _add(blocks, other, group * channels + (channel ^ blocks.directed), change)
        for end in range(blocks.ends.shape[1]):
            blocks.ends[old, end] -= int(links.degrees[node, end])
            blocks.ends[new, end] += int(links.degrees[node, end])
        blocks.sizes[old] -= 1
        blocks.sizes[new] += 1
        group_of[node], moved = new, moved + 1
        if wakes:
            for other in links.neighbour[links.offsets[node] : links.offsets[node + 1]]:
                active[np.uint32(other)] = True
    return moved


@kernel(parallel=True)
def move_nodes(links: Links, blocks: Blocks, pricing: Pricing, heat: float, seed: int, mover: Mover) -> int:
    """Offer the nodes of `links` a move at this `heat`, under `pricing`. Returns how many moved.

    It changes the partition in `mover` and the table of `blocks`, but not their lists. `seed` makes the draws.
    """
    cuts, moved = links.cuts, 0
    for step in range(len(cuts)):
        first, last = cuts[step, 0], cuts[step, PARTS]
        if links.offsets[last] - links.offsets[first] < THREADED_SLOTS:
            _choose(first, last, int64(0), links, blocks, pricing, heat, seed, mover)
        else:
            for turn in prange(PARTS):
                part = part_of(turn)
                _choose(cuts[step, part], cuts[step, part + 1], part, links, blocks, pricing, heat, seed, mover)
        moved += _move(first, last, links, blocks, heat == 0, mover)
    return moved


@kernel()
def grow_cells(links: Links, within: Ints, seeds: Ints, cell_of_node: Ints) -> None:
    """Give each node of `links` the nearest of the `seeds`, by edges that stay `within` one of these groups.

    What no seed reaches of a group is one more cell. Fills `cell_of_node`.
    """
    queue, head, tail = np.empty(len(within), np.int32), 0, len(seeds)
    for node in range(len(within)):
        cell_of_node[node] = len(seeds) + within[node]
    for cell in range(len(seeds)):
        queue[cell], cell_of_node[seeds[cell]] = seeds[cell], cell
    while head < tail:
        node, head = queue[head], head + 1
        for other in links.near[links.near_offsets[node] : links.near_offsets[node + 1]]:
            if cell_of_node[other] == len(seeds) + within[node]:
                cell_of_node[other], queue[tail], tail = cell_of_node[node], other, tail + 1


@kernel()
def follow_neighbours(links: Links, order: Ints, group_of: Ints, ends: Ints, active: Array) -> int:
    """Move each `active` node of `links`, in this `order`, to the neighbours' group that raises the modularity most.

    The gain is k_a − k e_a / 2M for a node with k edges, k_a of them into group a (Blondel,
    Guillaume, Lambiotte and Lefebvre 2008). It needs no table of blocks but the groups' edge `ends`, so `group_of` may
    start with a group for each node. Direction, labels and light edges are ignored. Returns how many moved.
    """
    offsets, count = links.near_offsets, len(group_of)
    tally, listed = np.zeros(count, np.int32), np.empty(count + 1, np.int32)
    moved, scale = 0, 1 / offsets[-1]
    for node in order:
        if not active[node]:
            continue
        active[node], own, length = False, group_of[node], 0
        neighbours = links.near[offsets[node] : offsets[node + 1]]
        for other in neighbours:
            listed[length] = group = group_of[np.uint32(other)]
            length += tally[np.uint32(group)] == 0
            tally[np.uint32(group)] += 1
        ends[own] -= len(neighbours)
        best, most = own, tally[own] - scale * len(neighbours) * ends[own]
        for group in listed[:length]:
            gain, tally[group] = tally[group] - scale * len(neighbours) * ends[group], 0
            if gain > most:
                best, most = group, gain
        ends[best] += len(neighbours)
        if best != own:
            group_of[node], moved = best, moved + 1
            for other in neighbours:
                active[np.uint32(other)] |= group_of[np.uint32(other)] != best
    return moved
