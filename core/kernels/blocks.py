"""The edges between groups that are certain. Nodes are known by their positions in the layout.

A channel is a label and, if directed, whether the edge comes in: 2 × label + 1 if it does. A group's row of counts has
the column b × channels + channel for its edge ends that lead to group b.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from core.kernels.compiled import int64, kernel, prange
from core.kernels.heaviest import heaviest
from core.kernels.layout import PARTS, kind_scores, layout_of
from core.things.arrays import Floats, Ints
from core.things.graph import Graph

DENSE_CELLS = 1 << 22  # beyond, each row of counts is a hash table
TABULATED = 1 << 19
THREADED_SLOTS = 1 << 9
NO_KEY = -1
ONE_SIDE = np.empty(0, np.int8)
_NO_TABLE = np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.int32)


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
    side: Ints  # of each position. Empty unless the graph has two
    near_offsets: Ints  # with the next, the neighbours among which to look for a node's group: all, or the heaviest
    near: Ints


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
    sides: Ints  # of each group. Empty unless the graph has two


def links_of(graph: Graph) -> Links:
    """The layout of `graph`, with each kind of pair as a list of channels."""
    layout = layout_of(graph)
    by_label = layout.kind_channels.reshape(len(layout.kind_channels), -1, graph.label_count).swapaxes(1, 2)
    kinds = sparse.csr_array(by_label.reshape(len(by_label), -1))
    rows = layout.offsets, layout.neighbour, layout.opposite, layout.kind, layout.cuts, layout.degrees
    first = int(np.searchsorted(layout.offsets, 0, "right")) - 1
    side = ONE_SIDE if graph.side is None else layout.from_graph_order(graph.side)
    near = layout.offsets, layout.neighbour
    if graph.weight_classes:
        near = heaviest(*near, layout.kind, kind_scores(graph))
    channels = kinds.indptr.astype(np.int32), kinds.indices.astype(np.int32), kinds.shape[1]
    return Links(*rows, *channels, first, side, *near)


@kernel(allocates=False, inlined=True)
def part_of(turn: int) -> int:
    """The part for this `turn` of a parallel loop. Each thread gets a run of turns, and so nodes of all degrees."""
    return int64(turn) % 4 * 4 + int64(turn) // 4


@cache
def log_factorials() -> Floats:
    """ln k! for small k."""
    return np.asarray(gammaln(np.arange(TABULATED) + 1))


@kernel(allocates=False, inlined=True)
def group_and_channel(blocks: Blocks, column: int) -> tuple[int, int]:
    """Those of a `column` of `blocks`. Most graphs have one channel, and are spared a slow division."""
    if blocks.channels == 1:
        return column, int64(0)
    group = int64(np.uint32(column) // np.uint32(blocks.channels))
    return group, column - group * blocks.channels


@kernel(allocates=False, inlined=True)
def ends_between(blocks: Blocks, group: int, other: int, label: int) -> int:
    """The edge ends of `group` in `blocks` that lead to `other` and have this `label`, in either direction."""
    column = other * blocks.channels + (label << blocks.directed)
    return count_of(blocks, group, column) + (count_of(blocks, group, column + 1) if blocks.directed else 0)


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
    sides = links.side[members.take(bounds[:-1], mode="clip")] if len(links.side) else ONE_SIDE
    blocks = _room_for(np.diff(bounds), ends, links.channels, sides)
    _list_rows(links, group_of, members, bounds, blocks, scratch(blocks))
    return _with_table(blocks)


def join_blocks(blocks: Blocks, coarse: Ints, groups: int) -> Blocks:
    """The counts once each group a of `blocks` is part of the group `coarse[a]`, of which there are `groups`."""
    sizes, ends = np.zeros(groups, np.int64), np.zeros((groups, blocks.ends.shape[1]), np.int64)
    joined_sides = np.zeros(groups, np.int8) if len(blocks.sides) else ONE_SIDE
    _join_totals(blocks, coarse, sizes, ends, joined_sides)
    joined = _room_for(sizes, ends, blocks.channels, joined_sides)
    _join_rows(blocks, coarse, joined)
    return _with_table(joined)


def blocks_of(sizes: Ints, sides: Ints, edges: Ints, directed: bool) -> Blocks:
    """For groups of these `sizes` and `sides`. `edges` is labels × groups × groups, symmetric unless `directed`."""
    table = np.stack([edges, edges.swapaxes(1, 2)] if directed else [edges], axis=3).transpose(1, 2, 0, 3)
    blocks = _room_for(sizes, np.ascontiguousarray(table.sum(axis=(1, 2))), table[0, 0].size, sides)
    row_cells = np.arange(len(sizes) + 1) * table[0].size
    return relisted(blocks._replace(row_cells=row_cells, cells=table.astype(np.int32).ravel()))


def relisted(blocks: Blocks) -> Blocks:
    """`blocks` with their lists read off their dense table, which moves have kept right."""
    listed = _room_for(blocks.sizes, blocks.ends, blocks.channels, blocks.sides)
    listed = listed._replace(row_cells=blocks.row_cells, cells=blocks.cells)
    _list_table(listed)
    return listed


def _room_for(sizes: Ints, ends: Ints, channels: int, sides: Ints) -> Blocks:
    starts, stops = np.empty_like(sizes), np.empty_like(sizes)
    room = _space_rows(ends, channels, starts, stops)
    rows = starts, stops, np.empty(room, np.int32), np.empty(room, np.int32)
    return Blocks(sizes, ends, *rows, *_NO_TABLE, channels, ends.shape[1] - 1, log_factorials(), sides)


@kernel(allocates=False)
def _space_rows(ends: Ints, channels: int, starts: Ints, stops: Ints) -> int:
    """A row has no more entries than edge ends, or than columns. Listing writes one past the last."""
    room = 0
    for group in range(len(ends)):
        starts[group] = room
        room += min(ends[group, 0] + ends[group, -1] * (ends.shape[1] - 1), len(ends) * channels) + 1
        stops[group] = room
    return room


@kernel(allocates=False)
def _join_totals(fine: Blocks, coarse: Ints, sizes: Ints, ends: Ints, sides: Ints) -> None:
    for group in range(len(coarse)):
        if len(sides) and fine.sizes[group]:
            sides[coarse[group]] = fine.sides[group]
        sizes[coarse[group]] += fine.sizes[group]
        for end in range(ends.shape[1]):
            ends[coarse[group], end] += fine.ends[group, end]


@kernel(allocates=False)
def _list_table(blocks: Blocks) -> None:
    for group in range(len(blocks.sizes)):
        entry = blocks.starts[group]
        for column in range(len(blocks.sizes) * blocks.channels):
            blocks.columns[entry], blocks.counts[entry] = column, blocks.cells[blocks.row_cells[group] + column]
            entry += blocks.counts[entry] > 0
        blocks.stops[group] = entry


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
    bounds, members = np.zeros(groups + 2, np.int64), np.zeros(len(group_of), np.int32)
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
        for end in range(degrees.shape[1]):
            ends[group_of[node], end] += int(degrees[node, end])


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
def _join_rows(fine: Blocks, coarse: Ints, joined: Blocks) -> None:
    channels, (members, bounds) = fine.channels, _by_group(coarse, len(joined.sizes), int64(0))
    tally = np.zeros(len(joined.sizes) * channels, np.int32)
    for group in range(len(joined.sizes)):
        length = 0
        for member in members[bounds[group] : bounds[group + 1]]:
            for entry in range(fine.starts[member], fine.stops[member]):
                other, channel = group_and_channel(fine, int64(fine.columns[entry]))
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
            other, channel = group_and_channel(blocks, int64(blocks.columns[entry]))
            if channel & 1 == 0 if blocks.directed else group <= other:
                label[count], sender[count], receiver[count] = channel >> blocks.directed, group, other
                edges[count] = blocks.counts[entry] / (2 if group == other and not blocks.directed else 1)
                count += 1
    return count
