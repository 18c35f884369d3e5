"""How much of the pattern in a graph's weights some groups explain, and how much they leave."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh

from core.kernels.layout import kind_scores, layout_of
from core.things.arrays import Ints, sums
from core.things.graph import Graph


def strengths(graph: Graph, assignment: Ints, groups: int) -> tuple[float, float, float]:
    """Split the scores W of the weights of `graph` into their means between the `groups` of `assignment`, and the rest.

    Returns eigenvalues of D^−½ W D^−½: the size of the means' largest, and the lowest and the highest of the rest.
    """
    layout, node_count = layout_of(graph), graph.node_count
    group_of, degrees = layout.from_graph_order(assignment), np.diff(layout.offsets)
    scores, neighbour = kind_scores(graph).take(layout.kind), layout.neighbour[: layout.slot_count]
    block = np.repeat(group_of * np.int64(groups), degrees) + group_of.take(neighbour)
    totals, volumes = sums(block, scores, groups**2), np.maximum(sums(group_of, degrees, groups), 1)
    means = totals.reshape(groups, groups) / np.sqrt(np.outer(volumes, volumes))
    contrast = float(np.abs(np.linalg.eigvalsh(means)).max())

    scores -= (totals / np.maximum(np.bincount(block, minlength=groups**2), 1)).astype(np.float32).take(block)
    del block
    if np.abs(scores).max() < 1e-5:
        return contrast, 0.0, 0.0
    scale = 1 / np.sqrt(np.maximum(degrees, 1), dtype=np.float32)
    scores *= np.repeat(scale, degrees) * scale.take(neighbour)
    rest = sparse.csr_array((scores, neighbour, layout.offsets), (node_count, node_count))
    first = np.random.default_rng(0).standard_normal(node_count, np.float32)
    lowest, highest = eigsh(rest, 2, which="BE", tol=0.03, v0=first, return_eigenvectors=False)
    return contrast, float(lowest), float(highest)
