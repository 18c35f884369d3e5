"""The order in which a sweep visits a graph. It depends on the graph alone, so it is stored with it.

Nodes stand by colour, so that no parallel step holds two neighbours, and then by degree, so that branches
predict. Each node has a row of slots, one for each neighbour.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.kernels.compiled import kernel
from core.things.arrays import Array, Floats, Ints

PARTS = 16  # pieces of a step: fixed, so that sums do not depend on the number of threads
LOOKAHEAD = 128  # the most slots that a kernel prefetches ahead; fewer where messages are wide
MIN_STEPS = 32
MAX_STEP_WORK = 1 << 19  # keeps a part's float32 sums accurate
NODE_WORK = 2  # what a node costs, in slots


@dataclass(frozen=True)
class Layout:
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
    def node_count(self) -> int:
        return len(self.position)

    @property
    def slot_count(self) -> int:
        return int(self.offsets[-1])

    @property
    def directed(self) -> bool:
        return bool(self.degrees.shape[1] == 2)

    @property
    def label_count(self) -> int:
        return int(self.kind_channels.shape[1] // self.degrees.shape[1])

    @cached_property
    def label_edges(self) -> Floats:
        """The number of edges with each label."""
        ends: Floats = (self.kind_slots @ self.kind_channels)[: self.label_count].astype(float)
        return ends if self.directed else ends / 2

    @cached_property
    def mean_degree(self) -> float:
        """The mean out-degree, if directed."""
        return float(self.label_edges.sum()) * (1 if self.directed else 2) / self.node_count

    @cached_property
    def one_label_per_pair(self) -> bool:
        return bool(self.kind_channels[:, : self.label_count].sum(axis=1).max() <= 1)

    @cached_property
    def weights(self) -> Floats:
        """θ of the degree-corrected model: degree over mean degree."""
        return self.degrees / np.float32(self.mean_degree or 1)

    @property
    def dense(self) -> bool:
        """Whether (1 − p)^N is far from e^(−Np), which it is once Np² > 1."""
        return self.mean_degree**2 > self.node_count

    def to_graph_order(self, values: Array) -> Array:
        return np.take(values, self.position, axis=0)

    def from_graph_order(self, values: Array) -> Array:
        result = np.empty_like(values)
        result[self.position] = values
        return result


def arrange(
    node_count: int, source: Ints, target: Ints, label: Ints | None, label_count: int, directed: bool
) -> Layout:
    """Lay out distinct edges that are sorted by their lower end, then their higher one."""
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
