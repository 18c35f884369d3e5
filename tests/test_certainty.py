"""Counts of groups and probabilities that hold, on every kind of graph."""

import itertools

import numpy as np
import pytest

from core.api import Model, infer
from core.fitting.learning import Schedule, propagate, start_from_noise
from core.fitting.saturation import gain_of_levelling
from core.judging.stability import with_rivals
from core.searching.score import Scorer
from core.things.control import Control
from core.things.graph import Graph
from tests.families import cliques, clouds
from tests.graphs import blocks, dense_planted, heavy_tail, planted, symmetric
from tests.kinds import KINDS, with_clear_groups, without_groups
from tests.scores import beside_other_seeds, overlap, stays

SIZES = np.geomspace(30, 1000, 20).astype(int)


@pytest.mark.parametrize(("groups", "size"), [(3, 20), (4, 30)])
def test_small_groups_are_counted_right(groups, size):
    graphs = (dense_planted([size] * groups, blocks(groups, 0.4, 0.04), seed)[0] for seed in range(60))
    assert np.mean([infer(graph).groups == groups for graph in graphs]) >= 0.95


@pytest.mark.parametrize(("nodes", "mean_degree"), [(200_000, 1), (300_000, 1.5), (500_000, 1.2)])
def test_very_sparse_noise_is_one_group(nodes, mean_degree):
    assert infer(planted(nodes, [[mean_degree]], 1)[0]).groups == 1


def test_separate_edges_are_one_group():
    assert infer(np.arange(200_000).reshape(-1, 2)).groups == 1


@pytest.mark.parametrize("groups", [3, 5, 7])
def test_rounded_messages_that_know_nothing_gain_nothing(groups):
    graph, _ = planted(200_000, [[8]], 1)
    model = Model.symmetric(groups, graph.mean_degree, 0.9)
    start = start_from_noise(graph, model, np.random.default_rng(0))
    assert abs(Scorer(graph, False).gain(propagate(graph, start, Schedule(3e-4, 100, Control())))) < 1


def test_no_kind_of_noise_has_groups():
    graphs = [[without_groups(kind, nodes, seed) for seed, nodes in enumerate(SIZES)] for kind in KINDS]
    fooled = np.array([[infer(graph).detectability.conclusion != "none_found" for graph in row] for row in graphs])
    assert fooled.sum(axis=1).max() <= 1


def test_clear_groups_of_every_kind_are_counted_right():
    """Twenty graphs cannot show a rate of 5% for one kind. benchmarks/calibration.py has a hundred."""
    graphs = [[with_clear_groups(kind, nodes, seed) for seed, nodes in enumerate(SIZES)] for kind in KINDS]
    wrong = np.array([[infer(graph).groups != truth.max() + 1 for graph, truth in row] for row in graphs])
    assert wrong.mean() <= 0.05
    assert wrong.sum(axis=1).max() <= 2


def test_groups_that_show_only_when_the_labels_are_weighed():
    """No label passes the threshold by itself, nor do all of them as one. Its model reaches 0.45."""
    graph, truth = planted(100_000, [blocks(4, 10, 2), blocks(4, 1, 4), blocks(4, 2, 2)], 26)
    found = infer(graph)
    assert found.groups == 4
    assert overlap(truth, found.assignment) > 0.4


@pytest.mark.parametrize("groups", [2, 4])
def test_marginals_of_planted_groups_are_calibrated(groups):
    graph, truth = planted(30_000, symmetric(groups, 6, 2), 1)
    found = infer(graph)
    is_right, bands = stays(found.assignment, truth), np.argsort(found.probability).reshape(5, -1)
    np.testing.assert_allclose(found.probability[bands].mean(axis=1), is_right[bands].mean(axis=1), atol=0.025)
    assert found.stability == pytest.approx(stays(found.assignment, infer(graph, seed=1).assignment).mean(), abs=0.03)


def test_probabilities_hold_under_another_seed(shared):
    names = ("cora", "citeseer", "wiki", "yeast-ppi", "polblogs", "football", "airports-europe", "digits-neighbours")
    graphs = [shared.real_graph(name)[0].graph for name in names] + [clouds(3000, 1, 1)[0]]
    probability, stability, agreement, sure = np.transpose([beside_other_seeds(graph)[1] for graph in graphs])
    assert np.mean(probability - agreement) <= 0.05
    assert np.max(probability - agreement) <= 0.15
    assert np.mean(stability - agreement) == pytest.approx(0, abs=0.05)
    assert np.mean(sure) <= 0.02


def test_stability_is_the_share_that_a_rival_leaves_in_place():
    graph, _ = cliques(4, 10, ring=True)
    fit = infer(Graph.from_edges(45, graph.source, graph.target))
    rival = (fit.assignment + 1) % 4  # other numbers are no move
    rival[:2] = rival[10]
    doubted = with_rivals(fit, [rival], np.arange(45) < 40)
    assert doubted.stability == pytest.approx(38 / 40)
    assert doubted.probability[:2].max() < doubted.probability[2:40].min()
    np.testing.assert_allclose(doubted.marginals.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(doubted.marginals[:40].argmax(axis=1), fit.assignment[:40])


def test_groups_that_had_to_be_joined_are_not_sure():
    graph, _ = planted(2000, symmetric(4, 12, 8), 1)
    runs = [infer(graph, max_groups=2, seed=seed) for seed in range(6)]
    agreement = np.mean([stays(one.assignment, other.assignment).mean() for one, other in itertools.pairwise(runs)])
    assert np.mean([run.certainty for run in runs]) < agreement + 0.15


@pytest.mark.parametrize(("nodes", "seed"), [(947, 5057), (3537, 5067), (31_977, 5081)])
def test_hubs_that_cannot_be_linked_twice_make_no_groups(nodes, seed):
    graph, truth = with_clear_groups("heavy-tailed", nodes, seed)
    assert infer(graph).groups == truth.max() + 1


def test_levelling_gains_only_where_pairs_are_full():
    rng = np.random.default_rng(0)
    pulls = heavy_tail(1000, rng)
    gains = []
    for scale in (0.001, 0.03):
        is_linked = np.triu(rng.random((1000, 1000)) < scale * np.outer(pulls, pulls), 1)
        gains.append(gain_of_levelling(Graph.from_edges(1000, *np.nonzero(is_linked)), np.zeros(1000, int)))
    assert gains[0] < 3 < 100 < gains[1]
