"""Graphs for tests and benchmarks: the karate club, and random ones drawn without Cavity's own generator."""

import itertools
from pathlib import Path

import numpy as np

from core.things.graph import Graph

EXAMPLES = Path(__file__).parents[1] / "examples"


def karate():
    """The karate club and its two factions, which are what papers score against."""
    edges = np.loadtxt(EXAMPLES / "karate.csv", int, delimiter=",", skiprows=1) - 1
    clubs = np.loadtxt(EXAMPLES / "karate-clubs.csv", str, delimiter=",", skiprows=1, usecols=1)
    factions = (clubs == "Officer").astype(int)
    factions[8] = 1  # member 9 sided with the officers, yet joined Mr. Hi's club
    return Graph.from_edges(len(factions), *edges.T), factions


def blocks(groups, within, between):
    return np.where(np.eye(groups, dtype=bool), within, between).astype(float)


def symmetric(groups, mean_degree, signal):
    """The affinity of equal groups with cλ² = |signal|, disassortative if it is negative."""
    contrast = np.sign(signal) * np.sqrt(abs(signal) / mean_degree)
    return mean_degree * blocks(groups, 1 + (groups - 1) * contrast, 1 - contrast)


def planted_edges(truth, affinity, rng, *, directed=False, weights=None):
    """Poisson many edges in each block, with ends drawn in proportion to `weights`."""
    members = [np.flatnonzero(truth == group) for group in range(len(affinity))]
    shares = [None if weights is None else weights[nodes] / weights[nodes].sum() for nodes in members]
    parts = []
    for a, b in itertools.product(range(len(members)), repeat=2):
        count = rng.poisson(affinity[a][b] * len(members[a]) * len(members[b]) / len(truth) / (1 if directed else 2))
        parts.append(np.column_stack([rng.choice(members[k], count, p=shares[k]) for k in (a, b)]))
    return np.concatenate(parts)


def heavy_tail(count, rng, exponent=2.5):
    return np.minimum(rng.pareto(exponent - 1, count) + 1, np.sqrt(count))


def planted(nodes, affinity, seed, *, sizes=None, directed=False, heavy=False):
    """A graph and its groups. `affinity` is one matrix, or one for each edge label."""
    rng, layers = np.random.default_rng(seed), np.array(affinity, float, ndmin=3)
    truth = rng.choice(layers.shape[1], nodes, p=sizes)
    weights = heavy_tail(nodes, rng) if heavy else None
    parts = [planted_edges(truth, layer, rng, directed=directed, weights=weights) for layer in layers]
    options = {"directed": directed}
    if len(layers) > 1:
        options["label"] = np.repeat(np.arange(len(parts), dtype=np.uint8), list(map(len, parts)))
        options["edge_labels"] = tuple("abcdefgh"[: len(layers)])
    return Graph.from_edges(nodes, *np.concatenate(parts).T, **options).without_weights(), truth


def dense_planted(sizes, probabilities, seed):
    """One Bernoulli draw for each pair."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    linked = np.triu(rng.random((len(truth),) * 2) < np.asarray(probabilities)[np.ix_(truth, truth)], 1)
    return Graph.from_edges(len(truth), *np.nonzero(linked)), truth


def noise(seed, most_nodes):
    """A graph without groups, of 100 nodes or more and mean degree 2.5 to 12. Odd seeds have heavy tails."""
    rng = np.random.default_rng([seed, 1])
    nodes = int(np.exp(rng.uniform(np.log(100), np.log(most_nodes))))
    return planted(nodes, [[rng.uniform(2.5, 12)]], seed, heavy=seed % 2)[0]


def edges_of(graph):
    return np.column_stack([graph.source, graph.target])
