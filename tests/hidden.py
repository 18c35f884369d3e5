"""Hide a tenth of a graph's links, without the product's help, to measure how well they are found again."""

from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score


def _keys(graph, pairs):
    return (pairs if graph.directed else np.sort(pairs, axis=1)).astype(np.int64) @ [graph.node_count, 1]


def absent_pairs(graph, count, rng):
    """About so many distinct ones, which could be links."""
    pairs = rng.integers(graph.node_count, size=(8 * count, 2))
    differ = np.arange(graph.node_count) if graph.side is None else graph.side
    pairs = pairs[differ[pairs[:, 0]] != differ[pairs[:, 1]]]
    keys, first = np.unique(_keys(graph, pairs), return_index=True)
    is_absent = ~np.isin(keys, _keys(graph, np.column_stack([graph.source, graph.target])))
    return pairs[np.sort(first[is_absent])[:count]]


def split(graph, seed):
    """The graph without a tenth of its links, with numbers for ids. Then those links, and absent pairs."""
    rng, keys = np.random.default_rng(seed), _keys(graph, np.column_stack([graph.source, graph.target]))
    links = np.unique(keys)
    hidden = rng.choice(links, len(links) // 10, replace=False)
    rest = replace(graph, edges=graph.edges[~np.isin(keys, hidden)], ids=None)
    return rest, np.column_stack(np.divmod(hidden, graph.node_count)), absent_pairs(graph, max(len(hidden), 2000), rng)


def auc(scores, links):
    """Of `scores` whose first so many are of `links`."""
    return roc_auc_score(np.arange(len(scores)) < links, scores)
