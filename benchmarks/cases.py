"""The planted graphs of the speed targets. They are drawn here, so they are the same on every machine."""

import numpy as np
from scipy import sparse

from tests.graphs import blocks, planted_edges

CASES = {
    "A": (1_000_000, {"groups": 2, "mean_degree": 3, "epsilon": 0.15}),
    "B": (200_000, {"groups": 4, "mean_degree": 16, "epsilon": 0.35}),
    "C": (100_000, {"groups": 10, "mean_degree": 10, "epsilon": 0.07}),
}


def equal_groups(nodes, groups, mean_degree, epsilon, seed):
    """The edges of a graph without loops or repeats, and its groups, which are of equal size."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(nodes) % groups
    shape = blocks(groups, 1, epsilon)
    drawn = planted_edges(truth, shape * mean_degree / shape.mean(), rng)
    edges = np.column_stack(sparse.triu(adjacency(nodes, drawn), 1).coords)
    return rng.permutation(edges), truth  # sorted rows would flatter an upload


def case(name, seed=2):
    """The edges, the planted groups and the model of case A, B or C.

    On some draws of C, such as seed 1, the peer's k-means joins two groups. The default shows the peer at its best.
    """
    nodes, model = CASES[name]
    return *equal_groups(nodes, **model, seed=seed), model


def adjacency(nodes, edges):
    both_ways = np.concatenate([edges, edges[:, ::-1]]).T
    return sparse.csr_array((np.ones(2 * len(edges)), tuple(both_ways)), shape=(nodes, nodes))
