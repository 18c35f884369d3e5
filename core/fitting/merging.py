"""Coarser views: join, again and again, the two groups whose union costs the least likelihood."""

import numpy as np
from scipy.special import xlogy

from core.things.arrays import Floats
from core.things.fit import Merge
from core.things.model import Model


def merge_order(model: Model, node_count: int) -> list[Merge]:
    """The joins that take `model` down to one group, in a graph of `node_count` nodes.

    With e_ab edges between groups, the log-likelihood is Σ e_ab ln(e_ab / (w_a w_b)), halved if undirected (Karrer and
    Newman 2011). w is a group's degree sum if the model is degree-corrected, and its size if not.
    """
    edges, sizes = model.block_edges * node_count, model.group_sizes.copy()
    alive, merges = np.ones(model.groups, bool), []
    pooling = np.zeros((model.groups,) * 2)  # for each pair, the gain in Σ e ln e from pooling its rows and its columns
    for group in range(model.groups):
        pooling += _pooling_at(edges, group)
    for _ in range(model.groups - 1):
        cost = _margin_change(edges, sizes, model.degree_corrected) - pooling - _corner_change(edges)
        cost[~np.triu(np.outer(alive, alive), 1)] = np.inf
        kept, absorbed = divmod(int(cost.argmin()), model.groups)
        merges.append(Merge(kept, absorbed, max(float(cost[kept, absorbed]), 0) / (1 if model.directed else 2)))
        pooling -= _pooling_at(edges, kept) + _pooling_at(edges, absorbed)
        for view in (edges.transpose(1, 0, 2), edges.transpose(2, 0, 1), sizes):
            view[kept] += view[absorbed]
            view[absorbed] = 0
        alive[absorbed] = False
        pooling += _pooling_at(edges, kept)
        pooling[kept] = pooling[:, kept] = sum(
            _pooled(side, side[:, kept, None]).sum(axis=(0, 2)) for side in (edges, edges.swapaxes(1, 2))
        )
    return merges


def _entropy_term(x: Floats) -> Floats:
    return np.asarray(xlogy(x, x))


def _pooled(x: Floats, y: Floats) -> Floats:
    return _entropy_term(x + y) - _entropy_term(x) - _entropy_term(y)


def _pooling_at(edges: Floats, group: int) -> Floats:
    """What the edges to and from one group add to every pair's pooling."""
    ends = np.concatenate([edges[:, group], edges[:, :, group]])
    return np.asarray(_pooled(ends[:, :, None], ends[:, None]).sum(axis=0))


def _corner_change(edges: Floats) -> Floats:
    """A pair's four own blocks become one. Pooling by rows and by columns has counted them otherwise."""
    within = edges.diagonal(axis1=1, axis2=2)
    aa, bb, ab, ba = within[:, :, None], within[:, None], edges, edges.swapaxes(1, 2)
    return np.asarray((_pooled(aa + ab, ba + bb) - _pooled(aa, ba) - _pooled(ab, bb)).sum(axis=0))


def _margin_change(edges: Floats, sizes: Floats, degree_corrected: bool) -> Floats:
    change = np.zeros((len(sizes),) * 2)
    for ends in (edges.sum(axis=(0, 1)), edges.sum(axis=(0, 2))):
        weight = ends if degree_corrected else sizes
        apart = xlogy(ends, weight)
        change += xlogy(np.add.outer(ends, ends), np.add.outer(weight, weight)) - np.add.outer(apart, apart)
    return change
