"""The edges between groups that are certain, and what a partition costs to describe.

The cost is the description length of Peixoto (2017), "Nonparametric Bayesian inference of the microcanonical
stochastic block model", less the terms that depend only on the number of groups:

    Σ_a group_cost(n_a, e_a) − Σ_blocks ln m_ab!

Group a has n_a nodes with e_a edge ends, and m_ab edges of one label lead from a to b. An undirected block within a
group has (2m)!! in place of m!. Nodes are known by their positions in the layout.

A channel is a label and, if directed, whether the edge comes in: 2 × label + 1 if it does. A group's row of counts has
the column b × channels + channel for its edge ends that lead to group b.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from core.kernels.compiled import int64, kernel, prange
from core.kernels.layout import PARTS, layout_of
from core.things.arrays import Floats, Ints
from core.things.graph import Graph

PLAIN, DEGREES_GIVEN, DEGREES_CODED, COMMUNITIES = range(4)  # see `group_cost` and `community_cost`
DENSE_CELLS = 1 << 22  # beyond, each row of counts is a hash table
TABULATED = 1 << 19
THREADED_SLOTS = 1 << 9
NO_KEY = -1
LN2 = math.log(2)


class Pricing(NamedTuple):
    """What a partition costs."""

    kind: int
    background: float = 0.0  # for communities: the edges within a group of e ends, over e², if it were no group
    names: bool = True  # whether a join is credited with what it saves in naming the members


class Links(NamedTuple):
    """The layout, as these kernels read it."""

    offsets: Ints
    neighbour: Ints
    opposite: Ints
    kind: Ints
    cuts: Ints
    degrees: Floats
    kind_offsets: Ints  # where each kind's channels start in the next
    kind_channels: Ints
    channels: int
    first: int  # the nodes before this position have no edges, and are in no group


class Blocks(NamedTuple):
    """The counts of a partition: each group's row as a list, and again as a table to look cells up in."""

    sizes: Ints  # n_a
    ends: Ints  # e_a, as groups × (out, in), or one column if undirected
    starts: Ints  # each row is columns[start:stop], with these counts
    stops: Ints
    columns: Ints
    counts: Ints
    row_cells: Ints  # where each row's cells start
    keys: Ints  # each cell's column. Empty if the table is dense
    cells: Ints
    channels: int
    directed: int  # 0 or 1, so that `channel ^ directed` leads back, and `channel & directed` is the column of `ends`
    log_factorials: Floats


def links_of(graph: Graph) -> Links:
    """The layout of `graph`, with each kind of pair as a list of channels."""
    layout = layout_of(graph)
    by_label = layout.kind_channels.reshape(len(layout.kind_channels), -1, graph.label_count).swapaxes(1, 2)
    kinds = sparse.csr_array(by_label.reshape(len(by_label), -1))
    rows = layout.offsets, layout.neighbour, layout.opposite, layout.kind, layout.cuts, layout.degrees
    first = int(np.searchsorted(layout.offsets, 0, "right")) - 1
    return Links(*rows, kinds.indptr.astype(np.int32), kinds.indices.astype(np.int32), kinds.shape[1], first)


@kernel(allocates=False, inlined=True)
def part_of(turn: int) -> int:
    """The part for this `turn` of a parallel loop. Each thread gets a run of turns, and so nodes of all degrees."""
    return int64(turn) % 4 * 4 + int64(turn) // 4


@cache
def log_factorials() -> Floats:
    """ln k! for small k."""
    return np.asarray(gammaln(np.arange(TABULATED) + 1))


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
def ends_between(blocks: Blocks, group: int, other: int) -> int:
    """The edge ends of `group` in `blocks` that lead to `other`, on all channels."""
    count = 0
    for column in range(other * blocks.channels, (other + 1) * blocks.channels):
        count += count_of(blocks, group, column)
    return count


@kernel(allocates=False, inlined=True)
def inner_gain(blocks: Blocks, count: int) -> float:
    """The term ln m! of a block within a group of `blocks`, whose cell holds `count`: 2m if undirected."""
    return log_factorial(blocks, count) if blocks.directed else log_factorial(blocks, count >> 1) + (count >> 1) * LN2


@kernel(allocates=False, inlined=True)
def cell_of(blocks: Blocks, group: int, column: int) -> int:
    """The place of `column` in the row of `group` in `blocks`. In a hash table, a free cell if it is not there."""
    start = blocks.row_cells[np.uint32(group)]
    if not len(blocks.keys):
        return int(start + column)
    mask = blocks.row_cells[group + 1] - start - 1
    place = (column * 0x9E3779B1 >> 15) & mask
    while blocks.keys[start + place] != column and blocks.keys[start + place] != NO_KEY:
        place = (place + 1) & mask
    return int(start + place)


@kernel(allocates=False, inlined=True)
def count_of(blocks: Blocks, group: int, column: int) -> int:
    """The edge ends of `group` in this `column` of `blocks`."""
    return int(blocks.cells[np.uint64(cell_of(blocks, group, column))])


@kernel(allocates=False, inlined=True)
def add_neighbours(links: Links, group_of: Ints, node: int, tally: Ints, listed: Ints, length: int) -> int:
    """Add the edge ends of `node` in `links` to `tally`, by column, given each node's `group_of`.

    The first `length` entries of `listed` are the columns that are not zero. Returns the new length.
    """
    for slot in range(np.uint32(links.offsets[node]), np.uint32(links.offsets[node + 1])):
        group = group_of[np.uint32(links.neighbour[slot])]
        if not len(links.kind):
            listed[np.uint32(length)] = group
            length += tally[np.uint32(group)] == 0
            tally[np.uint32(group)] += 1
            continue
        for entry in range(links.kind_offsets[links.kind[slot]], links.kind_offsets[links.kind[slot] + 1]):
            listed[length] = column = group * links.channels + links.kind_channels[entry]
            length += tally[column] == 0
            tally[column] += 1
    return length


def count_blocks(links: Links, group_of: Ints, groups: int) -> Blocks:
    """The counts of `links` under the partition `group_of`, which has `groups` groups."""
    members, bounds = _by_group(group_of, groups, links.first)
    ends = np.zeros((groups, links.degrees.shape[1]), np.int64)
    _add_ends(links.degrees, group_of, links.first, ends)
    blocks = _room_for(np.diff(bounds), ends, links.channels)
    _list_rows(links, group_of, members, bounds, blocks, scratch(blocks))
    return _with_table(blocks)


def join_blocks(blocks: Blocks, coarse: Ints, groups: int) -> Blocks:
    """The counts once each group a of `blocks` is part of the group `coarse[a]`, of which there are `groups`."""
    sizes, ends = np.zeros(groups, np.int64), np.zeros((groups, blocks.ends.shape[1]), np.int64)
    np.add.at(sizes, coarse, blocks.sizes)
    np.add.at(ends, coarse, blocks.ends)
    joined = _room_for(sizes, ends, blocks.channels)
    _join_rows(blocks, coarse, *_by_group(coarse, groups, int64(0)), joined)
    return _with_table(joined)


def _room_for(sizes: Ints, ends: Ints, channels: int) -> Blocks:
    room = np.minimum(ends.sum(axis=1), len(sizes) * channels) + 1
    stops = np.cumsum(room)
    rows = stops - room, stops, np.empty(stops[-1], np.int32), np.empty(stops[-1], np.int32)
    no_table = np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.int32)
    return Blocks(sizes, ends, *rows, *no_table, channels, ends.shape[1] - 1, log_factorials())


def _with_table(blocks: Blocks) -> Blocks:
    groups, width = len(blocks.sizes), len(blocks.sizes) * blocks.channels
    if groups * width <= DENSE_CELLS:
        row_cells, keys = np.arange(groups + 1) * width, blocks.keys
    else:  # at most half full, with a cell for each block within the group
        needed = blocks.stops - blocks.starts + blocks.channels
        row_cells = np.r_[0, np.cumsum(2 << np.ceil(np.log2(needed)).astype(np.int64))]
        keys = np.full(row_cells[-1], NO_KEY, np.int32)
    blocks = blocks._replace(row_cells=row_cells, keys=keys, cells=np.zeros(row_cells[-1], np.int32))
    _fill_table(blocks)
    return blocks


@kernel()
def _by_group(group_of: Ints, groups: int, first: int) -> tuple[Ints, Ints]:
    """A counting sort: the members, and where each group's start."""
    bounds, members = np.zeros(groups + 2, np.int64), np.empty(len(group_of), np.int32)
    for node in range(first, len(group_of)):
        bounds[group_of[node] + 2] += 1
    for group in range(groups):
        bounds[group + 2] += bounds[group + 1]
    for node in range(first, len(group_of)):
        members[bounds[group_of[node] + 1]] = node
        bounds[group_of[node] + 1] += 1
    return members, bounds[:-1]


@kernel(allocates=False)
def _add_ends(degrees: Floats, group_of: Ints, first: int, ends: Ints) -> None:
    for node in range(first, len(group_of)):
        for side in range(degrees.shape[1]):
            ends[group_of[node], side] += int(degrees[node, side])


@kernel(allocates=False, inlined=True)
def _close_row(blocks: Blocks, group: int, length: int, tally: Ints) -> None:
    blocks.stops[group] = blocks.starts[group] + length
    for entry in range(blocks.starts[group], blocks.stops[group]):
        blocks.counts[entry], tally[blocks.columns[entry]] = tally[blocks.columns[entry]], 0


@kernel(allocates=False)
def _list_part(
    part: int, links: Links, group_of: Ints, members: Ints, bounds: Ints, blocks: Blocks, tally: Ints
) -> None:
    for group in range(part, len(blocks.sizes), PARTS):
        length, listed = 0, blocks.columns[blocks.starts[group] :]
        for member in members[bounds[group] : bounds[group + 1]]:
            length = add_neighbours(links, group_of, int64(member), tally, listed, length)
        _close_row(blocks, group, length, tally)


def scratch(blocks: Blocks) -> Ints:
    """For each part, a row of zeros that is longer than a row of `blocks` and shares no cache line with another."""
    return np.zeros((PARTS, len(blocks.sizes) * blocks.channels + 32), np.int32)


@kernel(parallel=True)
def _list_rows(links: Links, group_of: Ints, members: Ints, bounds: Ints, blocks: Blocks, tallies: Ints) -> None:
    for turn in prange(PARTS):
        part = part_of(turn)
        _list_part(part, links, group_of, members, bounds, blocks, tallies[part])


@kernel()
def _join_rows(fine: Blocks, coarse: Ints, members: Ints, bounds: Ints, joined: Blocks) -> None:
    channels = fine.channels
    tally = np.zeros(len(joined.sizes) * channels, np.int32)
    for group in range(len(joined.sizes)):
        length = 0
        for member in members[bounds[group] : bounds[group + 1]]:
            for entry in range(fine.starts[member], fine.stops[member]):
                other, channel = divmod(fine.columns[entry], channels)
                joined.columns[joined.starts[group] + length] = column = coarse[other] * channels + channel
                length += tally[column] == 0
                tally[column] += fine.counts[entry]
        _close_row(joined, group, length, tally)


@kernel(allocates=False)
def _fill_table(blocks: Blocks) -> None:
    hashed = len(blocks.keys) > 0
    for group in range(len(blocks.sizes)):
        for column in range(group * blocks.channels, (group + 1) * blocks.channels * hashed):
            blocks.keys[cell_of(blocks, group, column)] = column
        for entry in range(blocks.starts[group], blocks.stops[group]):
            cell = cell_of(blocks, group, int64(blocks.columns[entry]))
            blocks.cells[cell] = blocks.counts[entry]
            if hashed:
                blocks.keys[cell] = blocks.columns[entry]


@kernel(allocates=False)
def total_cost(blocks: Blocks, kind: int) -> float:
    """The cost of the whole partition of `blocks`, under this `kind` of block model."""
    cost = 0.0
    for group in range(len(blocks.sizes)):
        into = blocks.ends[group, 1] if blocks.directed else 0
        cost += group_cost(blocks, kind, blocks.sizes[group], blocks.ends[group, 0], into)
        for entry in range(blocks.starts[group], blocks.stops[group]):
            count = int64(blocks.counts[entry])
            if blocks.columns[entry] // blocks.channels != group:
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


def list_blocks(blocks: Blocks) -> tuple[Ints, Ints, Ints, Floats]:
    """The label, sender, receiver and edges of each of the `blocks` that is not empty, once."""
    room = int((blocks.stops - blocks.starts).sum()) // 2 + len(blocks.sizes) * blocks.channels
    (label, sender, receiver), edges = np.empty((3, room), np.int32), np.empty(room)
    count = _list_blocks(blocks, label, sender, receiver, edges)
    return label[:count], sender[:count], receiver[:count], edges[:count]


@kernel(allocates=False)
def _list_blocks(blocks: Blocks, label: Ints, sender: Ints, receiver: Ints, edges: Floats) -> int:
    count = 0
    for group in range(len(blocks.sizes)):
        for entry in range(blocks.starts[group], blocks.stops[group]):
            other, channel = divmod(blocks.columns[entry], blocks.channels)
            if channel & 1 == 0 if blocks.directed else group <= other:
                label[count], sender[count], receiver[count] = channel >> blocks.directed, group, other
                edges[count] = blocks.counts[entry] / (2 if group == other and not blocks.directed else 1)
                count += 1
    return count


@kernel(allocates=False, inlined=True)
def mixed(key: int) -> np.uint64:
    """64 random bits from `key` (SplitMix64), so that a draw depends on its node and not on its thread."""
    bits = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@kernel(allocates=False, inlined=True)
def drawn(bits: np.uint64, count: int) -> tuple[np.uint64, int]:
    """The next random `bits`, and a number below `count`."""
    bits = bits * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return bits, int64((bits >> np.uint64(32)) * np.uint64(count) >> np.uint64(32))
