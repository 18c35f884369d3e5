"""Random graphs of six kinds and of any size and density, with clear groups or with none."""

import math

import numpy as np

from core.things.graph import Graph
from tests.graphs import heavy_tail, planted_edges, symmetric

KINDS = ("plain", "heavy-tailed", "directed", "labelled", "weighted", "two-sided")
MOST_EDGES = 2_500_000
EXACT_UP_TO = 3000  # nodes: each pair is drawn by itself, which a dense graph needs
CLEAR = 6  # the least cλ² of clear groups
SMALLEST_GROUP = 15


def _between(rng, low, high):
    return math.exp(rng.uniform(math.log(low), math.log(max(high, low))))


def _edges(truth, affinity, pulls, directed, rng):
    if len(truth) > EXACT_UP_TO:
        return planted_edges(truth, affinity, rng, directed=directed, weights=pulls)
    chance = affinity[np.ix_(truth, truth)] / len(truth) * np.outer(pulls, pulls) / pulls.mean() ** 2
    linked = rng.random(chance.shape) < chance
    return np.argwhere(linked if directed else np.triu(linked, 1))


def _graph(kind, nodes, affinity, rng):
    """The groups take turns, so they are of one size. Each side of a two-sided graph has them all."""
    groups, options = len(affinity), {"directed": kind == "directed"}
    if kind == "two-sided":
        affinity = np.kron([[0, 2], [2, 0]], affinity)
    truth = rng.permutation(nodes) % len(affinity)
    pulls = heavy_tail(nodes, rng) if kind == "heavy-tailed" else np.ones(nodes)
    source, target = _edges(truth, affinity / (1 + options["directed"]), pulls, options["directed"], rng).T
    together = (truth[source] == truth[target]) & (groups > 1)
    if kind == "labelled":
        options["label"] = np.where(rng.random(len(source)) < 0.3, ~together, rng.integers(3, size=len(source)))
        options |= {"label": options["label"].astype(np.uint8) * (groups > 1), "edge_labels": ("a", "b", "c")}
        if groups == 1:
            options["label"] = rng.choice(3, len(source), p=[0.5, 0.3, 0.2]).astype(np.uint8)
    if kind == "two-sided":
        options["side"] = truth // groups
    if kind == "weighted":
        weight = np.exp(rng.normal(together * 1.0))
        return Graph.from_edges(nodes, source, target, weight=weight), truth
    return Graph.from_edges(nodes, source, target, **options).without_weights(), truth


def without_groups(kind, nodes, seed):
    """Its mean degree is between 0.5 and half the nodes, evenly on a log scale."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    densest = nodes / (4 if kind == "two-sided" else 2)
    return _graph(kind, nodes, np.array([[_between(rng, 0.5, min(densest, 2 * MOST_EDGES / nodes))]]), rng)[0]


def with_clear_groups(kind, nodes, seed):
    """Two to six groups, on each side if there are two, with cλ² of CLEAR or more. Returns the groups too.

    The mean degree is from 10 up to where nine in ten pairs within a group are linked.
    """
    rng, sides = np.random.default_rng([seed, KINDS.index(kind), 1]), 1 + (kind == "two-sided")
    nodes = max(nodes, 2 * sides * SMALLEST_GROUP)
    groups = int(rng.integers(2, min(nodes // (sides * SMALLEST_GROUP), 6) + 1))
    mean_degree = _between(rng, 10, min(0.9 * nodes / (sides * groups), 2 * MOST_EDGES / nodes))
    signal = _between(rng, CLEAR, 0.8 * mean_degree)
    return _graph(kind, nodes, symmetric(groups, mean_degree, signal), rng)
