"""Weighted and two-sided graphs with known answers. Each function returns the graph and its groups."""

import numpy as np

from core.things.graph import Graph


def of_matrix(matrix, truth, *, directed=False):
    source, target = np.nonzero(matrix * (1 - np.eye(len(matrix))) if directed else np.triu(matrix, 1))
    return Graph.from_edges(len(matrix), source, target, weight=matrix[source, target], directed=directed), truth


def _dealt(nodes, groups, seed):
    rng = np.random.default_rng([seed, 15])
    truth = rng.permutation(nodes) % groups
    return rng, truth, np.equal.outer(truth, truth)


def correlation_matrix(nodes, groups, seed, samples=80, shared=0.8):
    """Each series is its module's signal, one that all share, and its own noise."""
    rng, truth, _ = _dealt(nodes, groups, seed)
    signals = rng.standard_normal((groups, samples))[truth] * (0.55 if groups > 1 else 0)
    return np.corrcoef(signals + shared * rng.standard_normal(samples) + rng.standard_normal(signals.shape)), truth


def correlations(nodes=300, groups=6, seed=0):
    return of_matrix(*correlation_matrix(nodes, groups, seed))


def signed_correlations(nodes=300, groups=6, seed=0):
    return of_matrix(*correlation_matrix(nodes, groups, seed, shared=0))


def flows(nodes=300, groups=6, seed=0, *, directed=False):
    """A gravity model: the two sizes multiply, and a flow within a group is 2.5 times as large."""
    rng, truth, together = _dealt(nodes, groups, seed)
    log_sizes = rng.normal(0, 1.2, nodes)
    logs = np.add.outer(log_sizes, log_sizes) + np.log(2.5) * together + rng.standard_normal(together.shape)
    return of_matrix(np.exp(logs), truth, directed=directed)


def counts(nodes=300, groups=6, seed=0):
    """Negative binomial, between nodes of unlike activity."""
    rng, truth, together = _dealt(nodes, groups, seed)
    activity = np.exp(rng.normal(0, 0.7, nodes))
    means = activity[:, None] * activity * (1 + 2 * together)
    return of_matrix(rng.negative_binomial(2, 2 / (2 + means)), truth)


def weights_alone(nodes=2000, groups=3, seed=0):
    """The edges are random, and those within a group weigh five times as much."""
    rng, truth, together = _dealt(nodes, groups, seed)
    linked = rng.random(together.shape) < 12 / nodes
    return of_matrix(linked * rng.standard_exponential(together.shape) * (1 + 4 * together), truth)


def useless_weights(nodes=2000, groups=3, seed=0):
    """The groups are in the edges, and the weights are noise with a heavy tail."""
    rng, truth, together = _dealt(nodes, groups, seed)
    linked = rng.random(together.shape) < (3 + 12 * together) / nodes
    return of_matrix(linked * np.exp(rng.normal(0, 2, together.shape)), truth)


FAMILIES = (correlations, signed_correlations, flows, counts, weights_alone, useless_weights)


def two_sided(sizes, chances, seed, *, heavy=False):
    """`chances` of an edge has a row for each group of side 0, and a column for each of side 1."""
    rng, chances = np.random.default_rng(seed), np.asarray(chances, float)
    left, right = (rng.permutation(size) % groups for size, groups in zip(sizes, chances.shape, strict=True))
    pulls = [np.minimum(rng.pareto(1.8, size) + 1, 15) / 2 if heavy else np.ones(size) for size in sizes]
    source, target = np.nonzero(rng.random(sizes) < chances[np.ix_(left, right)] * np.outer(*pulls))
    graph = Graph.from_edges(sum(sizes), source, target + sizes[0], side=np.repeat([0, 1], sizes))
    return graph, np.r_[left, right + len(chances)]
