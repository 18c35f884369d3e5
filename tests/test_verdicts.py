"""A verdict claims no more than was shown."""

import re

import networkx as nx
import numpy as np
import pytest
from sklearn.neighbors import kneighbors_graph

from core.api import Model, cluster, detectability, infer
from core.judging.verdict import of_structure
from core.things.graph import Graph
from tests.calls import CLUBS, KARATE, result
from tests.families import clouds, grid, nested, ring
from tests.graphs import blocks, dense_planted, karate, planted, symmetric
from tests.scores import nmi

COLOURING = blocks(5, 0, 14.5 * 5 / 4)  # in the hard phase
CONTINUA = {
    "a cloud": lambda: clouds(3000, 1, 1)[0],
    "a large cloud": lambda: clouds(20_000, 1, 1)[0],
    "a ring": lambda: ring(2000, 3),
    "a grid with diagonals": lambda: grid(50),
    "a grid, which has two sides": lambda: nx.grid_2d_graph(30, 30),
    "a grid in space": lambda: nx.grid_graph([10, 10, 10]),
    "an odd torus": lambda: nx.grid_2d_graph(31, 31, periodic=True),
    "a honeycomb": lambda: nx.hexagonal_lattice_graph(15, 15),
}


@pytest.mark.parametrize("task", [infer, cluster])
@pytest.mark.parametrize("options", [{"groups": 1}, {"max_groups": 1}])
def test_one_group_by_request_tests_nothing(task, options):
    verdict = task(nested(3, 1, 40, 1)[0], **options).detectability
    assert verdict.conclusion == "untested"
    assert "random" not in verdict.explanation


def test_the_search_cannot_rule_out_the_hard_phase():
    graph, _ = planted(10_000, COLOURING, 1)
    blind = infer(graph).detectability
    assert blind.conclusion == "none_found"
    assert "may still be there" in blind.explanation
    informed = infer(graph, model=Model.planted(5, 0, COLOURING[0, 1])).detectability
    assert (informed.phase, informed.conclusion) == ("hard", "out_of_reach")


def test_only_a_model_shows_that_no_method_can():
    model = Model.symmetric(2, 3, 0.5)
    assert detectability(model).conclusion == "impossible"
    assert infer(planted(5000, model.affinity, 1)[0], model=model).detectability.conclusion == "impossible"


@pytest.mark.parametrize("task", [infer, cluster])
def test_a_search_that_is_cut_short_says_so(task):
    found = task(planted(20_000, symmetric(2, 4, 1.5), 1)[0], time_limit=1e-6)
    assert (found.detectability.conclusion, found.stability, found.converged) == ("untested", None, False)
    assert "time limit" in found.detectability.explanation


@pytest.mark.parametrize("model", [Model.symmetric(2, 3, 0.5), Model.planted(5, 0, COLOURING[0, 1])])
def test_a_forecast_that_is_cut_short_invents_no_phase(model):
    verdict = detectability(model, time_limit=1e-6)
    assert (verdict.conclusion, verdict.converged, verdict.best_overlap) == ("untested", False, 0)
    assert verdict.phase != "hard"


def test_groups_are_claimed_only_where_they_beat_guessing():
    rng = np.random.default_rng(0)
    for chance, lead in zip(1 - 10 ** rng.uniform(-4, -0.1, 500), 10 ** rng.uniform(-4, 0, 500), strict=True):
        outcome = of_structure(chance + lead * (1 - chance), chance, 1.0, converged=True, fits_model=True)
        shares = [float(share) for share in re.findall(r"([\d.]+)%", outcome.explanation)]
        assert shares[0] > shares[1] if outcome.conclusion == "groups" else not shares
    assert of_structure(0.9001, 0.9, 1.0, converged=True, fits_model=True).conclusion == "too_faint"


@pytest.mark.parametrize("task", [infer, cluster])
def test_nodes_without_edges_change_no_certainty(task):
    graph, _ = karate()
    alone, padded = task(graph), task(Graph.from_edges(graph.node_count + 10, graph.source, graph.target))
    assert (alone.isolated_nodes, padded.isolated_nodes) == (0, 10)
    assert padded.certainty == pytest.approx(padded.probability[:34].mean())
    assert padded.certainty == pytest.approx(alone.certainty, abs=0.02)


def test_the_reply_counts_the_nodes_without_edges(embedded):
    http = embedded.http
    found = result(http, "infer", {"graph": KARATE, "nodes": CLUBS + b"35,Officer\n"})
    assert (found["isolated_nodes"], found["detectability"]["conclusion"]) == (1, "groups")
    assert any(note.startswith("1 node has no edge") for note in found["notes"])
    assert found["stability"] == found["levels"][-1]["stability"] > 0.9


@pytest.mark.parametrize(
    "make",
    CONTINUA.values(),
    ids=CONTINUA,
)
def test_a_continuum_has_no_natural_groups(make):
    found = infer(make())
    assert found.detectability.conclusion == "no_natural_groups"
    assert found.certainty < 0.85


def test_groups_in_a_row_or_in_a_space_are_groups():
    chain = 0.7 * np.eye(30) + 0.2 * (np.eye(30, k=1) + np.eye(30, k=-1))
    for (graph, _), groups in ((dense_planted([30] * 30, chain, 1), 30), (clouds(3000, 8, 1), 8)):
        found = infer(graph)
        assert (found.groups, found.detectability.conclusion) == (groups, "groups")


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_clouds_that_lie_apart_are_the_groups(count):
    truth = np.repeat(np.arange(count), 400)
    points = np.random.default_rng(count).normal(size=(len(truth), 2)) + 20 * truth[:, None]
    found = infer(np.column_stack(kneighbors_graph(points, 10).nonzero()))
    assert (found.groups, found.detectability.conclusion) == (count, "groups")
    assert nmi(truth, found.assignment) == pytest.approx(1)


@pytest.mark.parametrize("groups", [12, 40])
def test_asking_for_too_many_groups_makes_no_continuum(groups):
    found = infer(dense_planted([30] * 4, blocks(4, 0.4, 0.04), 1)[0], groups)
    assert found.detectability.conclusion == "groups"


def test_a_model_that_places_nodes_no_better_than_guessing_says_so():
    verdict = detectability(Model.create([0.9, 0.1], [[3, 3.2], [3.2, 5]]))
    assert (verdict.phase, verdict.conclusion) == ("easy", "too_faint")
    assert "%" not in verdict.explanation
