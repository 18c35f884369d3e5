"""Classification against closed forms, published accuracies and its own promises."""

import itertools
from typing import get_args

import numpy as np
import pytest
from scipy import sparse

from core.api import classify
from core.tasks.classify.classifiers import Classifier
from core.tasks.classify.iterative import Aggregate
from core.tasks.classify.task import Method
from core.things.graph import Graph
from tests.calls import result
from tests.graphs import blocks, planted

METHODS = get_args(Method)


def some_known(truth, share, seed=0):
    return np.where(np.random.default_rng(seed).random(len(truth)) < share, truth, -1)


def accuracy(found, truth, known):
    return (found.assignment == truth)[known < 0].mean()


def test_the_nine_node_example():
    edges = np.array([divmod(pair, 10) for pair in (12, 13, 14, 23, 34, 45, 46, 56, 57, 58, 67, 68, 78, 79)]) - 1
    found = classify(edges, [0, 0, -1, -1, -1, 1, 1, -1, -1], method="relational")
    np.testing.assert_allclose(found.marginals[:, 1], np.array([0, 0, 19, 57, 97, 112, 112, 107, 112]) / 112, atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_relational_is_the_weighted_mean_of_the_neighbours(seed):
    bare, truth = planted(400, blocks(3, 14, 3), seed)
    weight = np.random.default_rng(seed).uniform(0.1, 9, bare.edge_count)
    graph, known = Graph.from_edges(400, bare.source, bare.target, weight=weight), some_known(truth, 0.1)
    marginals, matrix = classify(graph, known, method="relational").marginals, graph.adjacency()
    free = (known < 0) & (matrix.sum(axis=1) > 0)
    np.testing.assert_allclose(marginals[free], (matrix @ marginals)[free] / matrix.sum(axis=1)[free, None], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "least"), [("cora", 83), ("citeseer", 71), ("texas", 78), ("actor", 35), ("minesweeper", 90)]
)
def test_published_splits(shared, embedded, name, least):
    assert shared.classify_score(name, result(embedded.http, "classify", shared.classify_files(name))) >= least


FRAUD = [[0.5, 18, 1], [18, 0.5, 5], [1, 5, 10]]  # fraudsters trade with accomplices, and those with the honest


@pytest.mark.parametrize("affinity", [blocks(3, 12, 2), blocks(2, 1.5, 8), FRAUD], ids=["agree", "differ", "fraud"])
@pytest.mark.parametrize("share", [0.02, 0.3])
def test_without_features_auto_is_as_good_as_the_best_method(affinity, share):
    graph, truth = planted(4000, affinity, 1)
    known = some_known(truth, share)
    scores = {method: accuracy(classify(graph, known, method=method), truth, known) for method in METHODS}
    assert scores["belief_propagation"] > 0.75
    assert scores["auto"] >= max(scores.values()) - 0.02


def test_probabilities_and_the_estimate_are_calibrated():
    graph, truth = planted(15_000, blocks(3, 7, 2), 1)
    features = np.eye(3)[truth] + np.random.default_rng(1).normal(0, 1.5, (15_000, 3))
    known = some_known(truth, 0.2)
    found = classify(graph, known, features)
    assert found.estimated_accuracy == pytest.approx(accuracy(found, truth, known), abs=0.03)
    assert found.marginals[known < 0].max(axis=1).mean() == pytest.approx(accuracy(found, truth, known), abs=0.03)


def test_no_label_leaks_into_its_own_validation():
    graph, _ = planted(3000, [[6]], 1)
    rng = np.random.default_rng(2)
    found = classify(graph, some_known(rng.integers(2, size=3000), 0.6), rng.normal(size=(3000, 5)))
    assert max(row.accuracy for row in found.validation) < 0.55
    assert found.estimated_accuracy < 0.55


@pytest.mark.parametrize(
    ("classifier", "aggregate"), list(zip(itertools.cycle(get_args(Classifier)), get_args(Aggregate)))
)
def test_iterative_sees_in_and_out_neighbours_apart(classifier, aggregate):
    graph, truth = planted(1500, 0.3 + 4 * np.eye(3) + 8 * np.roll(np.eye(3), 1, axis=1), 1, directed=True)
    known = some_known(truth, 0.4)
    found = classify(graph, known, method="iterative", classifier=classifier, aggregates=[aggregate])
    assert accuracy(found, truth, known) > 0.8


@pytest.mark.parametrize("affinity", [blocks(2, 8, 2), blocks(5, 30, 4), FRAUD], ids=["two", "five", "fraud"])
@pytest.mark.parametrize("seed", [10, 11, 12])
def test_iterative_without_features_lets_no_class_take_over(affinity, seed):
    graph, truth = planted(3000, affinity, 1)
    known = some_known(truth, 0.1, seed)
    by_messages = accuracy(classify(graph, known, method="belief_propagation"), truth, known)
    assert accuracy(classify(graph, known, method="iterative"), truth, known) > by_messages - 0.1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("with_features", [False, True])
def test_awkward_nodes_get_sensible_answers(method, with_features):
    graph, truth = planted(300, blocks(2, 14, 1), 1)
    apart = Graph.from_edges(304, np.r_[graph.source, 300, 301], np.r_[graph.target, 301, 302])
    known = np.r_[some_known(truth, 0.2), [-1] * 4]
    known[0] = 2  # a class with one example
    features = sparse.random_array((304, 80), density=0.05, rng=1) if with_features else None
    found = classify(apart, known, features, method=method)
    np.testing.assert_allclose(found.marginals.sum(axis=1), 1, atol=1e-4)
    np.testing.assert_array_equal(found.marginals[known >= 0], np.eye(3)[known[known >= 0]])
    if not with_features:
        assert found.marginals[300:].max() < 0.9, "nothing is known of these"


@pytest.mark.parametrize(
    "options", [{}, *({"method": "iterative", "classifier": name} for name in get_args(Classifier))]
)
def test_wide_sparse_features(options):
    graph, truth = planted(3000, blocks(2, 6, 4), 1)
    words = np.random.default_rng(1).integers(50_000, size=(3000, 4))
    words[:, 0] = words[:, 0] % 10 + 10 * truth
    features = sparse.csr_array((np.ones(words.size), words.ravel(), np.arange(3001) * 4), shape=(3000, 50_000))
    known = some_known(truth, 0.1)
    assert accuracy(classify(graph, known, features, **options), truth, known) > 0.9
