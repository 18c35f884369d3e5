"""A hub that towers over all other nodes hides no groups and makes none, and its edges are still heard."""

import numpy as np
import pytest

from core.api import Model, cluster, infer
from core.things.graph import Graph
from tests.families import with_hub
from tests.graphs import noise, planted, symmetric
from tests.scores import overlap

MODEL = Model.symmetric(2, 3, 0.15)


@pytest.fixture(scope="module")
def faint():
    """A graph, its groups, and the overlap that is reached without a hub."""
    graph, truth = planted(25_000, MODEL.affinity, 1)
    return graph, truth, overlap(truth, infer(graph).assignment)


@pytest.mark.parametrize("options", [{}, {"groups": 2}, {"model": MODEL}], ids=["nothing", "groups", "model"])
@pytest.mark.parametrize("reach", [0.01, 0.1, 0.3, 0.6])
def test_a_hub_that_links_at_random_changes_nothing(faint, reach, options):
    graph, truth, without = faint
    found = infer(with_hub(graph, reach, 2), **options)
    assert (found.groups, found.edge_use.hubs) == (2, "own_rates")
    assert overlap(truth, found.assignment[:-1]) == pytest.approx(without, abs=0.02)


@pytest.mark.parametrize("task", [infer, cluster])
@pytest.mark.parametrize("reaches", [0.5 ** np.arange(1, 11), [0.2] * 20], ids=["without a gap", "many"])
def test_several_hubs(faint, task, reaches):
    graph, truth, without = faint
    for seed, reach in enumerate(reaches):
        graph = with_hub(graph, reach, seed + 2)
    assert overlap(truth, task(graph).assignment[: len(truth)]) > without - 0.05


def test_a_hub_whose_edges_have_their_own_label(faint):
    graph, truth, without = faint
    graph = with_hub(graph, 0.3, 2)
    label = (graph.target == len(truth)).astype(np.uint8)
    found = infer(Graph.from_edges(graph.node_count, graph.source, graph.target, label=label, edge_labels=("a", "b")))
    assert found.model.edge_labels == ("a", "b")
    assert overlap(truth, found.assignment[:-1]) > without - 0.05


def test_mean_field_hears_a_hub_too(faint):
    graph, truth, _ = faint
    alone, found = (infer(one, method="mean_field") for one in (graph, with_hub(graph, 0.9 * truth, 2)))
    assert overlap(truth, found.assignment[:-1]) > overlap(truth, alone.assignment) + 0.1


def test_a_hub_that_prefers_a_group_tells_of_its_neighbours(faint):
    graph, truth, without = faint
    found = infer(with_hub(graph, np.where(truth, 0.6, 0.1), 2))
    assert found.groups == 2
    assert overlap(truth, found.assignment[:-1]) > without + 0.03
    assert found.certainty == pytest.approx((1 + overlap(truth, found.assignment[:-1])) / 2, abs=0.03)


def test_hubs_alone_can_show_groups():
    """Each group follows three hubs of its own, and the other edges are random."""
    graph, _ = planted(5000, [[3]], 1)
    truth = np.arange(5000) % 2
    for hub in range(6):
        graph = with_hub(graph, np.r_[np.where(truth == hub % 2, 0.7, 0.02), np.zeros(hub)], hub)
    found = infer(graph)
    assert overlap(truth, found.at(min(4, found.groups)).assignment[:5000]) > 0.8


@pytest.mark.parametrize("heavy", [False, True])
def test_a_hub_of_a_directed_graph(heavy):
    graph, truth = planted(20_000, symmetric(3, 6, 3) / 2, 1, directed=True, heavy=heavy)
    found = infer(with_hub(graph, 0.3, 2))
    assert found.groups == 3
    assert overlap(truth, found.assignment[:-1]) > overlap(truth, infer(graph).assignment) - 0.05


def test_a_hub_makes_no_groups_in_noise():
    graphs = [with_hub(noise(seed, 5000), 0.05 + seed % 7 / 10, seed) for seed in range(20)]
    assert sum(infer(graph).groups > 1 for graph in graphs) <= 1
