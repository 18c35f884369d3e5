"""Graphs of many groups, or of groups in groups, with known answers. Each function returns the graph and its groups."""

import itertools

import numpy as np
from sklearn.neighbors import kneighbors_graph

from core.things.graph import Graph
from tests.graphs import dense_planted


def _simple(nodes, edges):
    return Graph.from_edges(nodes, *np.asarray(edges).T).without_weights()


def cliques(count, size, *, ring):
    """In a ring, one edge leads from each clique to the next."""
    members = np.arange(count * size).reshape(count, size)
    edges = [pair for clique in members for pair in itertools.combinations(clique, 2)]
    edges += zip(members[:, -1], np.roll(members[:, 0], -1), strict=True) if ring else []
    return _simple(members.size, edges), members.ravel() // size


def nested(top, below, size, seed):
    """A node has about ten edges in its subgroup, four more in its group, and one elsewhere."""
    parent = np.arange(top * below) // below
    chance = np.where(parent[:, None] == parent, 5 / (below * size), 1 / (top * below * size))
    np.fill_diagonal(chance, 10 / size)
    return dense_planted([size] * (top * below), chance, seed)


def clouds(points, count, seed):
    """Gaussian clouds in ten dimensions, with each point linked to its 15 nearest."""
    rng = np.random.default_rng(seed)
    truth = np.arange(points) % count
    places = rng.normal(0, 2, (count, 10))[truth] + rng.normal(size=(points, 10))
    return _simple(points, np.column_stack(kneighbors_graph(places, 15).nonzero())), truth


def many_groups(nodes, seed, mixing=0.4):
    """Groups of 20 to 400 nodes, and a power law of degrees of mean 20. `mixing` of the edges go anywhere."""
    rng = np.random.default_rng(seed)
    sizes = np.floor(20 * 20 ** rng.random(nodes // 20 + 1)).astype(int)
    truth = np.repeat(np.arange(len(sizes)), sizes)[:nodes]
    # A node holds tickets in proportion to its weight, and each group's tickets lie together.
    tickets = np.repeat(np.arange(nodes), np.round(4 * np.minimum(rng.random(nodes) ** -0.5, 10)).astype(int))
    bounds = np.searchsorted(truth[tickets], np.arange(truth.max() + 2))
    source = rng.choice(tickets, 10 * nodes)
    inside = tickets[rng.integers(bounds[truth[source]], bounds[truth[source] + 1])]
    target = np.where(rng.random(len(source)) < mixing, rng.choice(tickets, len(source)), inside)
    names = rng.permutation(nodes)
    return _simple(nodes, names[np.column_stack([source, target])]), truth[np.argsort(names)]


def grid(side, *, diagonals=True):
    """A square one. Without its `diagonals` it has no triangles."""
    place = np.arange(side * side).reshape(side, side)
    steps = [(place[:, 1:], place[:, :-1]), (place[1:], place[:-1])]
    steps += [(place[1:, 1:], place[:-1, :-1]), (place[1:, :-1], place[:-1, 1:])] * diagonals
    return _simple(place.size, np.vstack([np.column_stack([one.ravel(), other.ravel()]) for one, other in steps]))


def ring(nodes, reach):
    """Each node is linked to those within `reach` places of it."""
    return _simple(nodes, [(node, (node + step) % nodes) for node in range(nodes) for step in range(1, reach + 1)])


def with_hub(graph, reach, seed):
    """One more node, which links to each of the others with the chance `reach`: one for all, or one for each."""
    others = np.flatnonzero(np.random.default_rng(seed).random(graph.node_count) < reach)
    source, target = np.r_[graph.source, others], np.r_[graph.target, np.full(len(others), graph.node_count)]
    return Graph.from_edges(graph.node_count + 1, source, target, directed=graph.directed).without_weights()
