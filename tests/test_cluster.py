"""Instance-adaptive clustering against the paper's models."""

import numpy as np
import pytest

from core.api import Model, cluster, compare, detectability, infer
from core.things.graph import Graph
from tests.graphs import blocks, dense_planted, noise, planted, symmetric
from tests.reference import IAC_MODELS


@pytest.mark.parametrize(("number", "most_errors"), [(1, 3.5), (2, 0.1), (3, 32), (4, 48)])
def test_the_papers_models(number, most_errors):
    sizes, probabilities = IAC_MODELS[number]
    right, errors = 0, []
    for seed in range(20):
        graph, truth = dense_planted(sizes, probabilities, seed)
        found = cluster(graph)
        right += found.groups == len(sizes)
        errors.append(len(truth) * (1 - compare(truth, found.assignment).accuracy))
    assert right >= 19
    assert np.mean(errors) <= most_errors


@pytest.mark.parametrize(("number", "divergence"), [(1, 6.765), (2, 13.01), (3, 4.769), (4, 1.853)])
def test_the_divergence(number, divergence):
    sizes, probabilities = IAC_MODELS[number]
    nodes = sum(sizes)
    recovery = detectability(Model.create(np.divide(sizes, nodes), nodes * probabilities), nodes).recovery
    assert recovery.divergence == pytest.approx(divergence, rel=1e-3)
    assert recovery.exact_recovery == (number == 2)


def test_refinement_improves_on_the_spectral_stage():
    graph, truth = dense_planted(*IAC_MODELS[4], 1)
    rough, refined = (cluster(graph, 4, method=method).assignment for method in ("spectral", "iac"))
    assert 0.85 < compare(truth, rough).accuracy < compare(truth, refined).accuracy


@pytest.mark.parametrize(
    ("affinity", "directed"),
    [
        ([blocks(3, 16, 2), blocks(3, 2, 16)], False),
        ([blocks(2, 12, 0), blocks(2, 0, 12)], False),  # each label is never seen in some block
        (1 + 7 * np.eye(3) + 14 * np.roll(np.eye(3), 1, axis=1), True),
    ],
)
def test_groups_that_differ_only_in_labels_or_direction(affinity, directed):
    graph, truth = planted(3000, affinity, 1, directed=directed)
    found = cluster(graph)
    assert found.groups == truth.max() + 1
    assert compare(truth, found.assignment).accuracy > 0.98
    assert np.isfinite(found.recovery.divergence)
    assert compare(found.assignment, infer(graph, model=found.model).assignment).accuracy > 0.99


def test_faint_groups_are_counted():
    graph, truth = planted(20_000, symmetric(3, 6, 2), 1)
    found = cluster(graph)
    assert found.groups == 3
    assert compare(truth, found.assignment).overlap == pytest.approx(found.estimated_overlap, abs=0.03)


def test_house_votes(shared):
    network, truth = shared.real_graph("house-votes-84")
    assert compare(truth, cluster(network.graph, 4).assignment).accuracy >= 0.85


def test_no_structure_gives_one_group():
    graphs = [*(noise(seed, 8000) for seed in range(40)), dense_planted([600], [[0.4]], 1)[0]]
    assert np.mean([cluster(graph).groups == 1 for graph in graphs]) >= 0.95


def test_too_many_groups_and_nodes_without_edges_stay_finite():
    graph, truth = dense_planted([30, 30], blocks(2, 1, 0), 1)
    found = cluster(Graph.from_edges(70, graph.source, graph.target), 7)
    np.testing.assert_allclose(found.marginals.sum(axis=1), 1, atol=1e-5)
    assert not set(found.assignment[:60][truth == 0]) & set(found.assignment[:60][truth == 1])
