"""What a degree-corrected block model expects of a pair.

Block ab has m edges, where the degrees alone would give it w. Its rate is ω_ab = (m + α) / (w + α). A pair's rate is
Σ_ab ψ_a ψ'_b ω_ab, where ψ holds an end's probabilities given its neighbours' groups, without the other end:

    ψ_a ∝ n_a Π_(k ∈ ∂u∖v) ω_(a, g_k)

That is belief propagation's cavity, one step deep. It keeps an edge from vouching for itself.
"""

import heapq
from typing import NamedTuple

import numpy as np
from scipy import sparse

from core.kernels.compiled import int64, kernel
from core.kernels.gather import Rows
from core.tasks.links.ties import Pairs, Ties
from core.tasks.links.walks import NOWHERE, length_of, place_of, sample_of
from core.things.arrays import Array, Floats, Ints

PRIOR_EDGES = 0.5  # α
SURE_DEGREE = 8  # with more neighbours, one edge seldom decides a node's group
CANDIDATES = 5
NO_GROUP = -1


class Level(NamedTuple):
    """A partition and its blocks."""

    group: Ints  # of each node. NO_GROUP if it had no edge
    edges: Rows  # m. An undirected edge counts in both orders
    sizes: Floats
    out: Floats  # w_ab = out_a × into_b
    into: Floats
    side: Ints  # of each group. All zero without sides


def one_group(ties: Ties) -> Level:
    """The model of `ties` that knows only their degrees and sides."""
    side = ties.graph.side
    return level_of(ties, np.zeros(ties.graph.node_count, np.int32) if side is None else np.maximum(side, 0))


def level_of(ties: Ties, assignment: Ints) -> Level:
    """The blocks of `ties`, given each node's `assignment`."""
    graph, groups = ties.graph, int(assignment.max()) + 1
    group = np.where(np.diff(ties.neighbours.offsets) > 0, assignment, NO_GROUP).astype(np.int32)
    blocks, counts = np.unique(
        group[ties.links.source] * np.int64(groups) + group[ties.links.target], return_counts=True
    )
    edges = sparse.csr_array((counts.astype(np.float32), np.divmod(blocks, groups)), shape=(groups, groups))
    edges = edges if graph.directed else edges + edges.T
    edges.sort_indices()
    side, out, into = np.zeros(groups, np.int8), edges.sum(axis=1, dtype=float), edges.sum(axis=0, dtype=float)
    if graph.side is not None:
        side[group[group != NO_GROUP]] = graph.side[group != NO_GROUP]
    into /= np.maximum(np.bincount(side, into), 1)[side]
    rows = Rows(edges.indptr.astype(np.int32), edges.indices.astype(np.int32), edges.data)
    return Level(group, rows, np.bincount(group + 1, minlength=groups + 1)[1:].astype(float), out, into, side)


def rates(level: Level, ties: Ties, pairs: Pairs, is_counted: Array) -> Floats:
    """ω at this `level` for `pairs` of `ties`. A pair that `is_counted` in its block is first taken out of it."""
    return _rates(level, ties.out, ties.into, ties.neighbours, ties.graph.directed, *pairs, is_counted)


@kernel(allocates=False, inlined=True)
def _rate(level: Level, sender: int, receiver: int, less: int) -> float:
    slot = place_of(level.edges, sender, receiver)
    edges = 0.0 if slot == NOWHERE else max(level.edges.values[slot] - less, 0.0)
    return float((edges + PRIOR_EDGES) / (level.out[sender] * level.into[receiver] + PRIOR_EDGES))


@kernel(allocates=False, inlined=True)
def _with_candidate(level: Level, groups: Ints, count: int, group: int) -> int:
    if group == NO_GROUP or count == len(groups) or (count and level.side[group] != level.side[groups[0]]):
        return count
    for place in range(count):
        if groups[place] == group:
            return count
    groups[count] = group
    return count + 1


@kernel(allocates=False)
def _candidates(level: Level, every: Rows, node: int, avoided: int, groups: Ints) -> int:
    """Its own group, and those two steps and one step away, on its side. None if `avoided` is its only neighbour."""
    count, degree = int64(0), length_of(every, node)
    if degree == 0 or (degree == 1 and every.entries[every.offsets[node]] == avoided):
        return count
    count = _with_candidate(level, groups, count, int64(level.group[node]))
    if count and degree > SURE_DEGREE:
        return count
    for other in every.entries[every.offsets[node] : every.offsets[node] + min(degree, SURE_DEGREE)]:
        if other != avoided:
            far = every.entries[sample_of(every, int64(other), int64(1), node)[0]]
            if far != avoided:
                count = _with_candidate(level, groups, count, int64(level.group[far]))
            if count or not level.side.any():
                count = _with_candidate(level, groups, count, int64(level.group[other]))
    return count


@kernel(allocates=False)
def _weigh(level: Level, rows: Rows, sends: bool, node: int, avoided: int, groups: Ints, chances: Floats) -> None:
    """Multiply the `chances` of the `groups` by what the edges say that `node` `sends`, or else receives."""
    for other in rows.entries[rows.offsets[node] : min(rows.offsets[node + 1], rows.offsets[node] + SURE_DEGREE)]:
        theirs = int64(level.group[other])
        if other == avoided or theirs == NO_GROUP:
            continue
        for place in range(len(groups)):
            sender, receiver = (int64(groups[place]), theirs) if sends else (theirs, int64(groups[place]))
            chances[place] *= _rate(level, sender, receiver, int64(0))


@kernel()
def _rates(
    level: Level, out: Rows, into: Rows, every: Rows, directed: bool, source: Ints, target: Ints, is_counted: Array
) -> Floats:
    found, counts = np.ones(len(source), np.float32), np.empty(2, np.int64)
    groups, chances = np.empty((2, CANDIDATES), np.int32), np.empty((2, CANDIDATES))
    for pair in range(len(source)):
        u, v = int64(source[pair]), int64(target[pair])
        for end in range(2):
            node, avoided = (v, u) if end else (u, v)
            counts[end] = count = _candidates(level, every, node, avoided, groups[end])
            for place in range(count):
                chances[end, place] = level.sizes[groups[end, place]]
            for turn in range((1 + directed) * (count > 1)):
                _weigh(level, into if turn else out, turn == 0, node, avoided, groups[end, :count], chances[end])
        total = weight = 0.0
        for first in range(counts[0]):
            for second in range(counts[1]):
                a, b, chance = int64(groups[0, first]), int64(groups[1, second]), chances[0, first] * chances[1, second]
                own = (a == level.group[u] and b == level.group[v]) + 0
                own += not directed and b == level.group[u] and a == level.group[v]
                total, weight = total + chance * _rate(level, a, b, own * is_counted[pair]), weight + chance
        if weight:
            found[pair] = total / weight
    return found


def likeliest_pairs(level: Level, ties: Ties, count: int) -> Pairs:
    """The `count` pairs of `ties` with the most expected edges k_u k_v ω_ab at this `level`, links among them.

    With each group's members by falling degree, a block's pairs fall along both axes. So a heap finds the best first.
    """
    edges, groups = level.edges, len(level.sizes)
    sender, receiver = np.repeat(np.arange(groups), np.diff(edges.offsets)), edges.entries
    rate = (edges.values + PRIOR_EDGES) / (level.out[sender] * level.into[receiver] + PRIOR_EDGES)
    degrees = [np.diff(rows.offsets) for rows in (ties.out, ties.into)]
    senders, receivers = (np.argsort((level.group.astype(np.int64) << 32) - own) for own in degrees)
    sending, receiving = degrees[0][senders], degrees[1][receivers]
    starts = np.searchsorted(level.group[senders], np.arange(groups + 1))
    best = rate * sending[starts[sender]] * receiving[starts[receiver]] * (ties.graph.directed | (sender <= receiver))
    blocks = np.flatnonzero(best) if len(best) <= count else np.argpartition(-best, count)[:count]
    heap = list(
        zip(
            *(part.tolist() for part in (-best[blocks], blocks, starts[sender[blocks]], starts[receiver[blocks]])),
            strict=True,
        )
    )
    heapq.heapify(heap)
    found: list[tuple[int, int]] = []
    while heap and len(found) < count:
        _, block, row, column = heapq.heappop(heap)
        found.append((row, column))
        a, b = sender[block], receiver[block]
        for i, j in [(row, column + 1), (row + 1, column)][: 1 + int(column == starts[b])]:
            if i < starts[a + 1] and j < starts[b + 1]:
                heapq.heappush(heap, (-float(rate[block] * sending[i] * receiving[j]), block, i, j))
    rows, columns = np.array(found, int).reshape(-1, 2).T
    return Pairs.of(senders[rows], receivers[columns])
