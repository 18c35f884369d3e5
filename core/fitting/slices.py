"""What tells a node's size from its group, once groups have been found or have not.

Size orders the nodes: a larger one has heavier edges to everyone. So groups that merely slice the nodes by size have
block means that rise along every row. A module breaks that order, or is heavier only within itself.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import isotonic_regression

from core.fitting.ranking import Ranking
from core.things.arrays import Array, Floats, Ints, sums
from core.things.graph import Graph

SAMPLED_EDGES = 500_000
OUT_OF_ORDER = 0.02  # of the variance between blocks
TWO_SIZES = 0.9  # of the variance of the sizes
ROUNDS = 3
CLOSED = 3 / 4  # the share of a module's extra weight that needs both ends to be members


def share_of_sizes(graph: Graph, assignment: Ints) -> float:
    """How much of the variance of the nodes' sizes in `graph` the groups of `assignment` explain."""
    overall = Ranking(graph, _sample(graph)).size_variance
    return 1 - Ranking(graph, _sample(graph), assignment).size_variance / overall if overall else 0.0


def are_slices(graph: Graph, assignment: Ints, groups: int) -> bool:
    """Whether the `groups` of `assignment` only cut a smooth range of sizes in `graph` into pieces.

    With signs, a size may also scale the weights, as a variance does covariances.
    """
    edges, out_of_order, whole, is_smooth = graph.edges[_sample(graph)], 0.0, 0.0, False
    weights = edges.weights_or_ones()
    for values in (weights, np.abs(weights)) if weights.min() < 0 else (weights,):
        sample = replace(graph, edges=replace(edges, weight=values))
        ranking = Ranking(sample, slice(None), assignment)
        counts, totals = _blocks(sample, ranking.scores, assignment, groups)
        means = totals / np.maximum(counts, 1)
        order = np.argsort(totals.sum(axis=0) / np.maximum(counts.sum(axis=0), 1))
        for row, row_counts in zip(means[:, order], counts[:, order], strict=True):
            if (present := row_counts > 0).any():
                rising = isotonic_regression(row[present], weights=row_counts[present]).x
                out_of_order += row_counts[present] @ (row[present] - rising) ** 2
        whole += float((counts * (means - totals.sum() / counts.sum()) ** 2).sum())
        is_smooth |= bool(ranking.size_variance)
    return is_smooth and out_of_order < OUT_OF_ORDER * whole


def lone_module(graph: Graph) -> Ints | None:
    """The nodes of `graph` with the heavier edges and the others, if those edges are heavier only among the former.

    One module in a plain background would otherwise pass for large nodes among small ones.
    """
    sample = replace(graph, edges=graph.edges[_sample(graph)])
    scores = Ranking(sample, slice(None)).scores
    side = np.zeros(graph.node_count, np.int8) if graph.side is None else np.maximum(graph.side, 0)
    is_heavy = _heavier_nodes(sample, scores, side)
    assignment = (2 * side + is_heavy).astype(np.int32)
    counts, totals = _blocks(sample, scores, assignment, 4)
    if graph.side is not None:  # from side 0 to side 1, whichever way the edges run
        counts, totals = (table[:2, 2:] + table[2:, :2].T for table in (counts, totals))
    means = totals[:2, :2] / np.maximum(counts[:2, :2], 1)
    largest_step = max(np.abs(np.diff(means, axis=axis)).max() for axis in (0, 1))
    is_closed = abs(np.diff(np.diff(means), axis=0).item()) > CLOSED * largest_step
    return assignment if is_closed and share_of_sizes(graph, assignment) > TWO_SIZES else None


def _heavier_nodes(graph: Graph, scores: Floats, side: Ints) -> Ints:
    """1 for those of each side whose edges to the heavier nodes are heavier. It starts from the very heaviest edges."""
    ends, others = np.r_[graph.source, graph.target], np.r_[graph.target, graph.source]
    values, is_heavy = np.exp(np.tile(scores, 2)), np.ones(graph.node_count, np.int32)
    for _ in range(ROUNDS):
        counted = is_heavy[others]
        means = sums(ends, values * counted, len(side)) / np.maximum(sums(ends, counted, len(side)), 1)
        for own in range(graph.side_count):
            is_heavy[side == own] = _is_in_upper_part(means[side == own])
        values = np.tile(scores, 2)
    return is_heavy


def _sample(graph: Graph) -> slice:
    return slice(None, None, 1 + graph.edge_count // SAMPLED_EDGES)


def _blocks(graph: Graph, scores: Floats, assignment: Ints, groups: int) -> tuple[Floats, Floats]:
    cells = assignment[graph.source] * groups + assignment[graph.target]
    counts, totals = (sums(cells, values, groups**2).reshape(groups, -1) for values in (np.ones(len(cells)), scores))
    return (counts, totals) if graph.directed else (counts + counts.T, totals + totals.T)


def _is_in_upper_part(values: Floats) -> Array:
    """Of the cut in two that leaves the least variance (Otsu's method)."""
    ordered, below = np.sort(values), np.arange(1, len(values) + 1)
    between = np.cumsum(ordered - ordered.mean()) ** 2 / np.maximum(below * (len(values) - below), 1)
    return np.asarray(values > ordered[between.argmax()])
