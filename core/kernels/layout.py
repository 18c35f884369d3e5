"""The order in which a sweep visits a graph. It follows from the graph alone, so it is only ever a cache.

Nodes stand by colour, so that no parallel step holds two neighbours, and then by degree, so that branches
predict. Each node has a row of slots, one for each neighbour.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from core.kernels.compiled import kernel
from core.things.arrays import Array, Floats, Ints
from core.things.graph import Graph
from core.things.weight_classes import class_scores

PARTS = 16  # pieces of a step: fixed, so that sums do not depend on the number of threads
LOOKAHEAD = 128  # the most slots that a kernel prefetches ahead; fewer where messages are wide
MIN_STEPS = 32
MAX_STEP_WORK = 1 << 19  # keeps a part's float32 sums accurate
NODE_WORK = 2  # what a node costs, in slots


@dataclass(frozen=True)
class Layout:
    """A graph as the kernels walk it."""

    position: Ints  # of each node of the graph
    offsets: Ints  # where each position's row starts
    neighbour: Ints  # for each slot, the position at its other end
    opposite: Ints  # for each slot, the slot that leads back
    kind: Ints  # for each slot, which channels link the pair; empty if there is one kind
    kind_channels: Array  # kinds × channels. A channel is a label; if directed, labels going out and then coming in
    kind_slots: Ints  # how many slots have each kind
    degrees: Floats  # positions × (out, in), or one column if undirected. Each label on a pair counts
    cuts: Ints  # steps × (PARTS + 1) positions

    @property
    def slot_count(self) -> int:
        """Twice the number of linked pairs."""
        return int(self.offsets[-1])

    def to_graph_order(self, values: Array) -> Array:
        """`values` with a row for each position, as a row for each node."""
        return np.take(values, self.position, axis=0)

    def from_graph_order(self, values: Array) -> Array:
        """`values` with a row for each node, as a row for each position."""
        result = np.empty_like(values)
        result[self.position] = values
        return result


_LAYOUTS = WeakKeyDictionary[Graph, Layout]()


def layout_of(graph: Graph) -> Layout:
    """The layout of `graph`. It is made once, and lasts as long as the graph does."""
    if graph not in _LAYOUTS:
        _LAYOUTS[graph] = _arrange(graph)
    return _LAYOUTS[graph]


def kind_scores(graph: Graph) -> Floats:
    """For each kind of pair in `graph`, which has classes of weight, the sum of its edges' normal scores."""
    scores = np.tile(class_scores(graph.weight_classes), 1 + graph.directed)
    return np.asarray(layout_of(graph).kind_channels @ scores, np.float32)


def remember(graph: Graph, layout: Layout) -> None:
    """Take `layout`, which these very kernels made for an equal `graph`, and spare making it again."""
    _LAYOUTS[graph] = layout


def _arrange(graph: Graph) -> Layout:
    node_count, source, target, label = graph.node_count, graph.source, graph.target, graph.label
    label_count, directed = graph.label_count, graph.directed
    low, high = (np.minimum(source, target), np.maximum(source, target)) if directed else (source, target)
    kinds: Ints = np.empty((0, 2), np.int32)
    kind_channels = np.ones((1, 1))
    if directed or label_count > 1:
        firsts = np.flatnonzero(np.r_[True, (low[1:] != low[:-1]) | (high[1:] != high[:-1])][: len(low)])
        labels = np.zeros(len(low), np.uint8) if label is None else label
        kinds, kind_channels = _pair_kinds(firsts, labels, label_count, source < target if directed else None)
        low, high = low[firsts], high[firsts]

    colour, degree = _colour(node_count, low, high)
    order = np.argsort(_narrow(degree), kind="stable")
    order = order[np.argsort(_narrow(colour[order]), kind="stable")]
    position = np.empty(node_count, np.int32)
    position[order] = np.arange(node_count, dtype=np.int32)
    offsets = np.r_[0, np.cumsum(degree[order])].astype(np.int32)
    neighbour, opposite, kind = _link(offsets, position, low, high, kinds)

    if len(kinds):
        kind_slots = np.bincount(kinds.ravel(), minlength=len(kind_channels))
        out, into = (np.bincount(ends, minlength=node_count)[order] for ends in (source, target))
        degrees = np.column_stack([out, into] if directed else [out + into])
    else:
        kind_slots, degrees = np.array([offsets[-1]], np.int64), np.repeat(degree[order, None], 1 + directed, axis=1)
    cuts = _cuts(offsets, np.cumsum(np.bincount(colour)))
    return Layout(
        position, offsets, neighbour, opposite, kind, kind_channels, kind_slots, degrees.astype(np.float32), cuts
    )


def _narrow(values: Ints) -> Ints:
    """NumPy sorts 16-bit integers by radix, in linear time."""
    return values.astype(np.min_scalar_type(values.max()))


def _pair_kinds(firsts: Ints, label: Ints, label_count: int, upward: Array | None) -> tuple[Ints, Array]:
    """Number the sets of channels that occur. Returns each pair's kind as seen from either end, and the sets."""
    if not len(firsts):
        return np.empty((0, 2), np.int32), np.ones((1, label_count * (1 if upward is None else 2)))
    bits = np.uint64(1) << label.astype(np.uint64)
    sides = [bits] if upward is None else [bits * upward, bits * ~upward]
    masks = np.column_stack([np.bitwise_or.reduceat(side, firsts) for side in sides])
    distinct = np.unique(masks)
    codes = np.searchsorted(distinct, masks)
    seen = codes * len(distinct) + codes[:, ::-1]
    keys = np.unique(seen)
    kinds = np.broadcast_to(np.searchsorted(keys, seen), (len(firsts), 2)).astype(np.int32, order="C")
    kind_masks = distinct[np.column_stack(np.divmod(keys, len(distinct)))[:, : len(sides)]]
    channels = kind_masks[:, :, None] >> np.arange(label_count, dtype=np.uint64) & np.uint64(1)
    return kinds, channels.reshape(len(keys), -1).astype(float)


def _cuts(offsets: Ints, colour_ends: Ints) -> Ints:
    """Cut the colours into steps, and each step into parts, of even work.

    The external field is refreshed after each step. It pulls harder as the degree grows, and a step must
    be short enough not to overshoot, or the groups oscillate.
    """
    node_count = len(offsets) - 1
    work = offsets + NODE_WORK * np.arange(node_count + 1)
    count = min(node_count, max(MIN_STEPS, 2 * int(offsets[-1]) // node_count, work[-1] // MAX_STEP_WORK))
    steps = np.union1d(np.searchsorted(work, np.arange(count + 1) * work[-1] // count), colour_ends)
    first, last = work[steps[:-1], None], work[steps[1:], None]
    return np.searchsorted(work, first + (last - first) * np.arange(PARTS + 1) // PARTS)


@kernel()
def _colour(node_count: int, low: Ints, high: Ints) -> tuple[Ints, Ints]:
    """Colour greedily from the last node down, so that each node's coloured neighbours are a run of `high`."""
    colour, degree = np.zeros(node_count, np.int32), np.zeros(node_count, np.int32)
    taken_for = np.full(node_count + 1, -1, np.int32)
    pair = len(low) - 1
    for node in range(node_count - 1, -1, -1):
        while pair >= 0 and low[pair] == node:
            taken_for[colour[high[pair]]] = node
            degree[node] += 1
            degree[high[pair]] += 1
            pair -= 1
        while taken_for[colour[node]] == node:
            colour[node] += 1
    return colour, degree


@kernel()
def _link(offsets: Ints, position: Ints, low: Ints, high: Ints, kinds: Ints) -> tuple[Ints, Ints, Ints]:
    slots = offsets[-1]
    neighbour, opposite = np.zeros(slots + LOOKAHEAD, np.int32), np.zeros(slots + LOOKAHEAD, np.int32)
    kind = np.empty(2 * len(kinds), np.int32)
    free = np.empty(len(position), np.int32)
    for node in range(len(position)):
        free[node] = offsets[position[node]]
    for pair in range(len(low)):
        i, j = low[pair], high[pair]
        here, there = free[i], free[j]
        free[i], free[j] = here + 1, there + 1
        neighbour[here], neighbour[there] = position[j], position[i]
        opposite[here], opposite[there] = there, here
        if len(kinds):
            kind[here], kind[there] = kinds[pair, 0], kinds[pair, 1]
    return neighbour, opposite, kind
