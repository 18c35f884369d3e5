"""With nothing given: how many groups, of which pattern, and none in noise."""

import itertools

import numpy as np
import pytest

from core.api import ReadOptions, compare, infer, read_network
from core.things.graph import Graph
from tests.graphs import blocks, dense_planted, edges_of, karate, noise, planted, symmetric
from tests.scores import ari, errors, nmi, overlap, purity


def test_real_graphs(shared):
    means = np.mean([shared.real_nmi(name) for name in shared.LABELLED], axis=0)
    assert means[0] >= 0.65, "with the true number of groups"
    assert means[1] >= 0.60, "with its own"


def test_karate():
    graph, factions = karate()
    assert errors(factions, infer(graph, 2).assignment) <= 1


def test_polblogs(shared):
    network, truth = shared.real_graph("polblogs")
    assert compare(truth, infer(network.graph).coarser(2).argmax(axis=1)).nmi >= 0.68
    core, members = shared.largest_component(network.graph)
    assert len(members) == 1222
    assert errors(truth[members], infer(core, 2).assignment) <= 65


def test_internet_routers(shared):
    found = infer(read_network(shared.data_file("internet-routers", "edges").read_bytes()).graph, 8)
    assert found.detectability.phase == "easy"
    assert np.bincount(found.assignment, minlength=8).min() > 1000


def test_real_graphs_with_edge_labels(shared):
    network, truth = shared.real_graph("house-votes-84")
    assert purity(truth, infer(network.graph).levels[0].assignment) > 0.87

    network, truth = shared.real_graph("highland-tribes")
    found = infer(network.graph)
    assert (found.groups, compare(truth, found.assignment).accuracy) == (3, 1)

    network, truth = shared.real_graph("aucs")
    assert compare(truth, infer(network.graph).assignment).nmi > 0.7

    content = shared.data_file("bitcoin-alpha", "edges").read_bytes()
    found = infer(read_network(content, ReadOptions(directed=True)).graph, 4)
    assert found.model.edge_labels == ("distrust", "trust")
    assert vars(found.edge_use) == {
        "direction": "used",
        "labels": "used",
        "sides": "none",
        "weights": "ignored",
        "hubs": "none",
        "reciprocity": "discounted",
    }


def test_no_groups_in_noise():
    graphs = [noise(seed, 5000) for seed in range(1000, 1040)]
    assert np.mean([infer(graph).groups == 1 for graph in graphs]) >= 0.95
    assert np.mean([infer(graph, 2).detectability.phase == "undetectable" for graph in graphs]) >= 0.95


@pytest.mark.parametrize("seed", range(4))
def test_edges_that_chance_returns_make_no_groups(seed):
    """Each such pair is a loop of two edges, on which any contrast gains."""
    assert infer(planted(600, [[10]], seed, directed=True)[0]).groups == 1


def test_no_groups_in_dense_directed_or_labelled_noise():
    graphs = [
        dense_planted([400], [[0.6]], 1)[0],
        planted(3000, [[4]], 1, directed=True)[0],
        planted(3000, [[5]], 1, directed=True, heavy=True)[0],
        planted(3000, [[[3]], [[2]], [[1]]], 1)[0],
    ]
    assert [infer(graph).groups for graph in graphs] == [1] * 4


@pytest.mark.parametrize(("groups", "signal"), [(2, 1.3), (3, 1.3), (4, 1.3), (2, -1.3)])
def test_faint_groups_are_counted_and_their_overlap_is_known(groups, signal):
    misses = []
    for seed in range(10):
        graph, truth = planted(20_000, symmetric(groups, 8, signal), seed)
        found = infer(graph)
        assert found.groups == groups
        misses.append(found.estimated_overlap - compare(truth, found.assignment).overlap)
    assert abs(np.mean(misses)) < 0.02


CYCLE = 0.3 + np.diag([2.7] * 3) + 5.4 * np.roll(np.eye(3), 1, axis=1)  # all alike once direction is dropped
PATTERNS = {
    "core and periphery": ([[60, 12], [12, 2]], {"sizes": [0.15, 0.85]}),
    "bipartite": (blocks(2, 0, 12), {"sizes": [0.3, 0.7]}),
    "unequal": ([[90, 1, 1], [1, 25, 1], [1, 1, 12]], {"sizes": [0.08, 0.3, 0.62]}),
    "heavy tails": (blocks(4, 40, 1.5), {"heavy": True}),
    "only in direction": (2 * CYCLE, {"directed": True}),
    "only in labels": ([blocks(2, 9, 1), blocks(2, 1, 9)], {}),
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_any_pattern(pattern):
    affinity, options = PATTERNS[pattern]
    graph, truth = planted(4000, affinity, 1, **options)
    found = infer(graph)
    assert found.groups == truth.max() + 1
    assert compare(truth, found.assignment).accuracy > 0.9
    assert np.all(np.diff(np.bincount(found.assignment)) <= 0), "groups are numbered by falling size"
    if pattern.startswith("only"):
        assert infer(edges_of(graph)).groups == 1


@pytest.mark.parametrize("groups", [2, 3, 4])
def test_a_faint_label_among_others_that_say_little(groups):
    layers = [symmetric(groups, 4, 1.4), symmetric(groups, 3, -0.2), symmetric(groups, 2, 0)]
    graph, truth = planted(20_000, layers, 5)
    found = infer(graph)
    assert found.groups == groups
    assert compare(truth, found.assignment).overlap > 0.55


@pytest.mark.parametrize(("values", "weights", "use"), [((-1, 1), "ignore", "signs"), ((2, 9), "bins", "bins")])
def test_weights_become_labels(values, weights, use):
    labelled, truth = planted(2000, PATTERNS["only in labels"][0], 1)
    weight = np.array(values, float)[labelled.label] * np.random.default_rng(0).uniform(1, 1.5, labelled.edge_count)
    found = infer(Graph.from_edges(2000, labelled.source, labelled.target, weight=weight), 2, weights=weights)
    assert found.edge_use.weights == use
    assert compare(truth, found.assignment).accuracy > 0.95


def test_a_search_that_hits_max_groups_says_so():
    graph, _ = planted(3000, blocks(6, 50, 1), 1)
    free, capped = infer(graph), infer(graph, max_groups=3)
    assert (free.groups, free.stopped_at_max_groups) == (6, False)
    assert (capped.groups, capped.stopped_at_max_groups) == (3, True)
    assert max(free.candidates, key=lambda candidate: candidate.score).groups == 6


@pytest.mark.parametrize("seed", range(5))
def test_scores_equal_independent_ones(seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(4, size=500)
    found = np.where(rng.random(500) < 0.6, 3 - truth, rng.integers(2 + seed, size=500))
    pairings = itertools.permutations(range(max(4, 2 + seed)))
    accuracy = max(np.mean(np.array(classes)[found] == truth) for classes in pairings)
    guessing = np.bincount(truth).max() / len(truth)
    scores = compare(truth, found)
    assert scores.accuracy == pytest.approx(accuracy)
    assert scores.overlap == pytest.approx((accuracy - guessing) / (1 - guessing))
    assert scores.overlap == pytest.approx(overlap(truth, found)), "the benchmarks' overlap"
    assert (scores.nmi, scores.ari) == pytest.approx((nmi(truth, found), ari(truth, found)))
