"""Belief propagation against reference values, enumeration and awkward graphs."""

import itertools

import networkx as nx
import numpy as np
import pytest

from core.api import Model, as_graph, classify, cluster, compare, infer
from core.things.graph import Graph
from tests.graphs import blocks, dense_planted, edges_of, karate, planted, symmetric
from tests.scores import overlap


def assert_sound(found):
    assert np.isfinite(found.marginals).all()
    assert found.marginals.min() >= 0
    np.testing.assert_allclose(found.marginals.sum(axis=1), 1, atol=1e-4)
    assert np.isfinite([found.free_energy, found.estimated_overlap, found.detectability.kesten_stigum]).all()
    assert np.isfinite(found.model.affinity).all()


@pytest.mark.parametrize("name", "ABC")
def test_the_authors_values_with_the_true_model(shared, name):
    edges, truth, model = shared.case(name)
    found = infer(Graph.from_edges(len(truth), *edges.T), model=Model.symmetric(**model))
    reached, estimated, free_energy = shared.CASE_VALUES[name]
    assert found.converged
    assert overlap(truth, found.assignment) == pytest.approx(reached, abs=0.002)
    assert found.estimated_overlap == pytest.approx(estimated, abs=0.002)
    assert found.free_energy == pytest.approx(free_energy, abs=0.0005)


@pytest.mark.parametrize(("groups", "free_energy"), [(1, -1.2010), (2, -1.9474)])
def test_the_plain_models_free_energy_on_karate(groups, free_energy):
    found = infer(karate()[0], groups, degree_corrected=False)
    assert found.free_energy == pytest.approx(free_energy, abs=0.0005)


@pytest.mark.parametrize(("groups", "free_energy"), [(1, -4.7386), (2, -6.2251), (3, -6.6509)])
def test_the_plain_models_free_energy_on_polbooks(shared, groups, free_energy):
    found = infer(shared.real_graph("polbooks")[0].graph, groups, degree_corrected=False)
    assert found.free_energy == pytest.approx(free_energy, abs=0.0005)


def test_karates_other_optimum_is_its_factions():
    graph, truth = karate()
    found = infer(graph, model=Model.planted(2, 8, 1), learn_model=True, restarts=1)
    assert found.free_energy == pytest.approx(-1.2805, abs=0.0005)
    assert compare(truth, found.assignment).accuracy > 0.96


@pytest.mark.parametrize("seed", range(12))
def test_marginals_on_a_tree_equal_enumeration(seed):
    rng, nodes, classes, directed = np.random.default_rng(seed), 7, 2 + seed % 4, seed % 3 == 0
    edges = rng.permuted([[node, rng.integers(node)] for node in range(1, nodes)], axis=1)
    potential, priors = rng.random((classes, classes)) ** 3, rng.random((nodes, classes))
    potential = potential if directed else potential + potential.T
    known = np.r_[classes - 1, np.full(nodes - 1, -1)]

    states = np.array(list(itertools.product(range(classes), repeat=nodes)))
    states = states[states[:, 0] == known[0]]
    weight = priors[np.arange(nodes), states].prod(axis=1)
    weight *= potential[states[:, edges[:, 0]], states[:, edges[:, 1]]].prod(axis=1)
    exact = np.array([np.bincount(column, weight, classes) for column in states.T]) / weight.sum()

    graph = as_graph(edges, directed=directed)
    found = classify(graph, known, method="belief_propagation", potential=potential, priors=priors)
    np.testing.assert_allclose(found.marginals, exact, atol=1e-5)


def _labelled(graph, truth):
    return classify(graph, np.where(np.arange(len(truth)) % 20, -1, truth))


@pytest.mark.parametrize(
    "job",
    [lambda graph, _: infer(graph), lambda graph, _: cluster(graph), _labelled],
    ids=["infer", "cluster", "classify"],
)
def test_the_same_bits_for_any_threads_and_row_order(job, all_threads):
    graph, truth = planted(40_000, symmetric(3, 8, 3), 1, heavy=True)
    rng = np.random.default_rng(2)
    shuffled = Graph.from_edges(len(truth), *rng.permuted(rng.permutation(edges_of(graph)), axis=1).T)
    np.testing.assert_array_equal(all_threads(job, shuffled, truth).marginals, job(graph, truth).marginals)


@pytest.mark.parametrize("options", [{"groups": 2}, {"model": Model.symmetric(2, 3, 0.15)}], ids=["learnt", "given"])
def test_a_hub_of_a_million_neighbours(options):
    spokes = np.column_stack([np.full(10**6, 10**6), np.arange(10**6)])
    star = infer(spokes, max_sweeps=30, **options)
    assert_sound(star)
    if "groups" in options:
        assert np.bincount(star.assignment).tolist() == [10**6, 1]

    graph, truth = planted(10**6, symmetric(2, 3, 1.64), 1)
    found = infer(np.r_[edges_of(graph), spokes], **options)
    assert found.edge_use.hubs == "own_rates"
    assert compare(truth, found.assignment[:-1]).overlap == pytest.approx(0.66, abs=0.01)


def test_hubs_do_not_overflow():
    graph, truth = planted(20_000, symmetric(2, 8, 4), 1)
    spokes = [[20_000 + group, node] for group in (0, 1) for node in np.flatnonzero(truth == group)[:3000]]
    found = infer(np.r_[edges_of(graph), spokes], 2)
    assert_sound(found)
    assert found.marginals[20_000:].max(axis=1).min() > 0.999
    assert compare(np.r_[truth, 0, 1], found.assignment).accuracy > 0.97


def test_a_hundred_groups():
    graph, truth = planted(10_000, blocks(100, 1500, 3), 1)
    for found in (infer(graph, 100), infer(graph, model=Model.planted(100, 1500, 3))):
        assert_sound(found)
        assert compare(truth, found.assignment).nmi > 0.99


def test_zeros_in_the_affinity():
    graph, truth = planted(10_000, blocks(3, 0, 12), 1)
    found = infer(graph, model=Model.planted(3, 0, 12))
    assert_sound(found)
    assert compare(truth, found.assignment).overlap == pytest.approx(found.estimated_overlap, abs=0.02)
    assert found.estimated_overlap > 0.9


def test_a_group_that_is_empty_stays_finite():
    graph, truth = planted(3000, blocks(2, 18, 2), 1)
    model = Model.create([0.5, 0.5, 0], [[18, 2, 0], [2, 18, 0], [0, 0, 1]])
    for found in (infer(graph, model=model, learn_model=True), infer(graph, 6)):
        assert_sound(found)
        assert compare(truth, found.coarser(2).argmax(axis=1)).accuracy > 0.98


def test_nodes_without_edges_keep_the_prior():
    graph, _ = planted(2000, blocks(2, 14, 2), 1)
    found = infer(Graph.from_edges(2100, graph.source, graph.target), 2, degree_corrected=True)
    np.testing.assert_allclose(found.marginals[2000:], np.tile(found.model.group_sizes, (100, 1)), atol=2e-3)


@pytest.mark.parametrize(
    "graph",
    [
        nx.path_graph(2),
        nx.complete_graph(3),
        nx.complete_graph(40),
        nx.star_graph(300),
        nx.cycle_graph(501),
        nx.complete_bipartite_graph(5, 200),
        nx.grid_2d_graph(30, 30),
        nx.disjoint_union_all([nx.path_graph(2 + k % 3) for k in range(400)]),
        nx.DiGraph(nx.cycle_graph(9).edges),
    ],
    ids=str,
)
@pytest.mark.parametrize("groups", [None, 2])
def test_odd_graphs_get_finite_answers(graph, groups):
    assert_sound(infer(graph, groups))
    assert_sound(cluster(graph, groups))


def test_a_run_that_did_not_converge_says_so():
    graph, _ = planted(5000, symmetric(2, 3, 1.5), 1)
    found = infer(graph, model=Model.create([0.5, 0.5], symmetric(2, 3, 1.5)), max_sweeps=3)
    assert (found.converged, found.sweeps) == (False, 3)


def test_a_given_model_fixes_the_order_of_the_groups():
    sizes, affinity = [0.15, 0.55, 0.3], [[40, 2, 3], [2, 12, 1], [3, 1, 20]]
    graph, truth = planted(6000, affinity, 1, sizes=sizes)
    assert (infer(graph, model=Model.create(sizes, affinity)).assignment == truth).mean() > 0.93


def test_marginals_are_calibrated_in_a_dense_graph():
    probabilities = blocks(2, 0.735, 0.665)
    graph, truth = dense_planted([250, 250], probabilities, 1)
    for found in (infer(graph), infer(graph, model=Model.create([0.5, 0.5], 500 * probabilities))):
        assert found.groups == 2
        assert 0.7 < compare(truth, found.assignment).overlap == pytest.approx(found.estimated_overlap, abs=0.07)
        np.testing.assert_allclose(found.model.affinity[0] / 500, probabilities, atol=0.01)


def test_mean_field_is_overconfident():
    graph, truth = planted(20_000, symmetric(2, 4, 1.6), 1)
    exact, naive = infer(graph, 2), infer(graph, 2, method="mean_field")
    reached = compare(truth, naive.assignment).overlap
    assert naive.estimated_overlap > reached + 0.1
    assert reached < compare(truth, exact.assignment).overlap == pytest.approx(exact.estimated_overlap, abs=0.03)
