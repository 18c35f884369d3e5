"""Two-sided graphs: no group holds both sides, and the sides alone are no structure."""

import itertools
import math

import numpy as np
import polars as pl
import pytest
from scipy.special import logsumexp

from core.api import InputError, Model, cluster, compare, detectability, generate, infer
from core.fitting.degrees import rewired
from core.fitting.likelihood import one_group
from core.things.graph import Graph
from tests.calls import ok, refusal, result
from tests.scores import nmi
from tests.weighted import two_sided

PAIRED = 0.01 + 0.2 * np.eye(4)
THREE_BY_FIVE = 0.01 + 0.1 * np.array([[1, 0, 0, 1, 0], [0, 1, 0, 1, 1], [0, 0, 1, 0, 1]])


def assert_apart(found, side):
    for groups in {2, 3, found.groups, *(level.groups for level in found.levels)}:
        if groups <= found.levels[0].groups:
            view = found.at(groups)
            assert len(set(zip(view.assignment, side, strict=True))) == len(set(view.assignment))
            side_of_group = np.bincount(view.assignment, side, groups) > 0
            assert view.table()[(side[:, None] != side_of_group) & (view.sizes > 0)].max(initial=0) < 1e-6
            np.testing.assert_allclose(view.table().sum(axis=1), 1, atol=1e-4)


@pytest.mark.parametrize("job", [infer, cluster])
@pytest.mark.parametrize("heavy", [False, True])
@pytest.mark.parametrize(
    ("sizes", "chances"), [((400, 300), PAIRED), ((600, 600), THREE_BY_FIVE), ((3000, 2000), 1e-4 + 0.15 * np.eye(40))]
)
def test_each_side_has_its_own_groups(job, sizes, chances, heavy):
    graph, truth = two_sided(sizes, chances, 1, heavy=heavy)
    found = job(graph)
    assert found.groups_by_side == pytest.approx(list(chances.shape), rel=0.05)
    assert 0.97 < compare(truth, found).accuracy == pytest.approx(found.certainty, abs=0.015)
    assert_apart(found, graph.side)


@pytest.mark.parametrize("heavy", [False, True])
@pytest.mark.parametrize(
    ("sizes", "chance"), [((20, 15), 0.3), ((60, 40), 0.5), ((300, 30), 0.1), ((2000, 1000), 0.003), ((9, 7), 1)]
)
def test_a_random_two_sided_graph_has_no_structure(sizes, chance, heavy):
    for seed in range(3):
        found = infer(two_sided(sizes, [[chance]], seed, heavy=heavy)[0])
        assert (found.groups_by_side, found.detectability.phase, found.estimated_overlap) == ([1, 1], "undetectable", 0)
        assert "Beyond the two sides" in found.detectability.explanation


@pytest.mark.parametrize("groups", [2, 3, 5, 8, 30])
def test_a_given_number_of_groups_is_shared_between_the_sides(groups):
    graph, _ = two_sided((200, 120), PAIRED, 1)
    found = infer(graph, groups)
    assert (sum(found.groups_by_side), np.count_nonzero(found.memberships.sizes)) == (groups, groups)
    assert_apart(found, graph.side)


@pytest.mark.parametrize(("sizes", "groups"), [((1, 40), 5), ((2, 2), 4), ((20, 30), 50)])
def test_no_side_has_more_groups_than_nodes(sizes, groups):
    assert np.count_nonzero(infer(two_sided(sizes, [[1]], 0)[0], groups).memberships.sizes) == groups


def test_edges_that_all_run_one_way_add_no_group():
    graph, _ = two_sided((200, 160), 0.02 + 0.28 * np.eye(4), 0)
    assert infer(Graph.from_edges(360, graph.source, graph.target, directed=True, side=graph.side)).groups == 8


def test_dense_noise_that_runs_both_ways():
    there, back = (two_sided((60, 60), [[0.9]], seed)[0] for seed in range(2))
    edges = there.edges + back.edges.reversed()
    assert infer(Graph.from_edges(120, edges.source, edges.target, directed=True, side=there.side)).groups == 2


def test_one_group_is_refused():
    graph, _ = two_sided((200, 120), PAIRED, 1)
    for limit in ("groups", "max_groups"):
        with pytest.raises(InputError, match="bipartite=false"):
            infer(graph, **{limit: 1})
    with pytest.raises(InputError, match="views of 2 to 8"):
        infer(graph).at(1)
    assert infer(graph, 1, bipartite=False).groups == 1


@pytest.mark.parametrize("heavy", [False, True])
def test_nodes_without_edges_stay_on_their_side(heavy):
    graph, _ = two_sided((400, 300), PAIRED, 1, heavy=heavy)
    side = np.r_[graph.side, [0, 1, 1, 0]]
    assert_apart(infer(Graph.from_edges(704, graph.source, graph.target, side=side)), side)


def test_direction_and_weights_between_the_sides():
    graph, truth = two_sided((300, 300), np.full((2, 2), 0.1), 1)
    rng, agree = np.random.default_rng(0), truth[graph.source] == truth[graph.target] - 2
    is_back = rng.random(len(agree)) < np.where(agree, 0.9, 0.1)
    ends = np.where(is_back, [graph.target, graph.source], [graph.source, graph.target])
    for rows in (
        Graph.from_edges(600, *ends, directed=True, side=graph.side),
        Graph.from_edges(600, graph.source, graph.target, weight=rng.exponential(1 + 6 * agree), side=graph.side),
    ):
        assert compare(truth, infer(rows)).accuracy > 0.99
        copy = rewired(rows, rng)
        np.testing.assert_array_equal(copy.side, rows.side)
        np.testing.assert_array_equal(copy.degrees, rows.degrees)


def test_the_likelihood_is_that_of_all_partitions_that_keep_the_sides():
    """On a tree, and with so many nodes that have no edge that the field is exact."""
    nodes, edges = 4000, [(0, 2000), (0, 2001), (1, 2001), (1, 2002)]
    affinity = np.kron([[0, 1], [1, 0]], [[3e-3, 1e-3], [1e-3, 3e-3]])
    graph = Graph.from_edges(nodes, *np.array(edges).T, side=np.arange(nodes) // 2000)
    found = infer(graph, model=Model.create([0.25] * 4, affinity, sides=[0, 0, 1, 1]))
    place = {0: 0, 1: 1, 2000: 2, 2001: 3, 2002: 4}
    logs = [
        sum(math.log(affinity[groups[place[i]], groups[place[j]]]) for i, j in edges) + 5 * math.log(0.5)
        for groups in itertools.product(*[(0, 1)] * 2, *[(2, 3)] * 3)
    ]
    expected_edges = 2000 * 2000 * 2e-3 / nodes
    assert -nodes * found.free_energy == pytest.approx(logsumexp(logs) - expected_edges, abs=0.02)
    assert one_group(graph, False)[1] == pytest.approx(4 * math.log(4 * nodes / 2000**2) - 4)


def test_a_two_sided_model_goes_round():
    """Its threshold is √(c₀ c₁) λ², with λ = (c_in − c_out) / (c_in + c_out)."""
    paired = np.array([[18.0, 2], [2, 18]])
    affinity = np.block([[0 * paired, paired], [paired, 0 * paired]])
    model = Model.create([1 / 3, 1 / 3, 1 / 6, 1 / 6], affinity, sides=[0, 0, 1, 1])
    forecast = detectability(model)
    assert forecast.kesten_stigum == pytest.approx(math.sqrt(10 / 3 * 20 / 3) * 0.8**2)
    graph, truth = generate(model, 30_000)
    for found in (infer(graph, model=model), infer(graph)):
        assert found.groups_by_side == [2, 2]
        assert 2 * compare(truth, found).accuracy - 1 == pytest.approx(forecast.predicted_overlap, abs=0.02)
        assert found.detectability.free_energy_gain == pytest.approx(forecast.free_energy_gain, abs=0.02)
    faint = Model.create(model.group_sizes, np.minimum(affinity, 3), sides=model.sides)
    assert detectability(faint).phase == "undetectable"
    with pytest.raises(InputError, match="links two groups of one side"):
        Model.create(model.group_sizes, affinity + 1, sides=model.sides)


def test_both_sides_numbered_from_one(embedded):
    http, (graph, truth) = embedded.http, two_sided((120, 80), 0.02 + 0.6 * np.eye(4), 1)
    number = np.arange(200) - 120 * graph.side.astype(int) + 1
    files = {
        "graph": pl.DataFrame({"a": number[graph.source], "b": number[graph.target]}).write_csv().encode(),
        "truth": pl.DataFrame({"node": number, "side": graph.side, "label": truth % 4}).write_csv().encode(),
    }
    job = ok(http.post("/v1/infer", files=files, data={"bipartite": True}))
    found = job["result"]
    assert (found["groups"], found["groups_by_side"], found["accuracy"]) == (8, [4, 4], 1)
    assert all(found["model"]["sides"][node["group"]] == node["side"] for node in found["nodes"])
    halves = pl.read_csv(http.get(job["links"]["nodes_csv"], params={"groups": 2}).content)
    assert (halves["group"] == halves["side"]).all()
    assert "views of 2 to 8" in refusal(http.get(job["links"]["nodes_csv"], params={"groups": 1}))
    assert '"groups_by_side":[4,4]' in http.get(job["links"]["report"]).text
    again = result(http, "infer", graph=job["request"]["graph"], model=found["model"])
    assert [node["group"] for node in again["nodes"]] == [node["group"] for node in found["nodes"]]


def test_the_senates_parties_are_a_level(shared):
    network, truth = shared.real_graph("senate-cosponsor")
    found = infer(network.graph)
    assert max(nmi(truth[truth >= 0], level.assignment[truth >= 0]) for level in found.levels) > 0.8
    assert_apart(found, network.graph.side)
