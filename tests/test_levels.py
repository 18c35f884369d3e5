"""Many groups, and levels: on graphs with known answers, on real ones, and through the API."""

import io
import itertools

import networkx as nx
import numpy as np
import polars as pl
import pytest

from core.api import Control, Model, cluster, compare, generate, infer
from core.fitting.likelihood import count_edges
from core.things.graph import Graph
from tests.calls import ok, refusal, result
from tests.families import cliques, clouds, many_groups, nested
from tests.graphs import blocks, dense_planted, edges_of, karate, planted, symmetric
from tests.reference import CHOSEN_ON, HELD_OUT, as_csv
from tests.scores import ari, description_length, nmi


@pytest.mark.parametrize("job", [infer, cluster])
@pytest.mark.parametrize(
    ("count", "size", "ring"), [(30, 5, True), (20, 5, False), (12, 4, True), (1500, 6, True), (3000, 4, False)]
)
def test_no_two_cliques_are_joined(job, count, size, ring):
    graph, truth = cliques(count, size, ring=ring)
    found = job(graph)
    assert (found.groups, compare(truth, found).accuracy) == (count, 1)


@pytest.mark.parametrize("seed", range(3))
def test_clouds_are_recommended_and_finer_levels_offered(seed):
    graph, truth = clouds(3000, 8, seed)
    found = infer(graph)
    assert found.groups == 8
    assert compare(truth, found).accuracy > 0.97
    assert found.levels[0].groups > 50
    assert len(found.levels) <= 6
    for finer, coarser in itertools.pairwise(found.levels):
        assert np.mean(finer.parents[finer.assignment] == coarser.assignment) > 0.8


@pytest.mark.parametrize(("top", "below", "size"), [(4, 5, 60), (3, 3, 100), (6, 6, 50)])
def test_groups_in_groups_are_both_offered(top, below, size):
    graph, truth = nested(top, below, size, 1)
    fine, coarse = infer(graph).levels
    assert (fine.groups, coarse.groups) == (top * below, top)
    assert min(compare(truth, fine).accuracy, compare(truth // below, coarse).accuracy) > 0.98
    assert np.bincount(fine.parents).tolist() == [below] * top
    assert np.mean(fine.parents[fine.assignment] == coarse.assignment) > 0.99


@pytest.mark.parametrize("seed", range(4))
def test_small_groups_in_groups_are_offered_though_they_are_not_sharp(seed):
    assert {20, 5} <= {level.groups for level in infer(nested(5, 4, 40, seed)[0]).levels}


def test_hundreds_of_groups_of_unequal_size_with_calibrated_probabilities():
    graph, truth = many_groups(40_000, 1)
    found = infer(graph)
    scores = compare(truth, found)
    assert found.groups == pytest.approx(truth.max() + 1, rel=0.02)
    assert scores.nmi > 0.99
    assert found.certainty == pytest.approx(scores.accuracy, abs=0.01)
    assert found.memberships.probabilities.shape == (40_000, 4)


@pytest.mark.parametrize(("groups", "size"), [(40, 50), (120, 50), (70, 30)])
def test_sparse_communities_are_counted_between_two_rungs(groups, size):
    graph, truth = dense_planted([size] * groups, blocks(groups, 6 / size, 3 / (groups * size)), 0)
    found = infer(graph)
    assert found.groups == groups
    assert found.certainty == pytest.approx(compare(truth, found).accuracy, abs=0.01)


MANY = {
    "only in direction": (1 + 500 * np.roll(np.eye(40), 1, axis=1), {"directed": True, "heavy": True}),
    "only in labels": ([blocks(40, 400, 0.1), blocks(40, 0.1, 10)], {"heavy": True}),
    "bipartite pairs": (1 + 700 * np.eye(40)[::-1], {"heavy": True}),
    "bipartite pairs, all but apart": (0.1 + 700 * np.eye(40)[::-1], {}),
    "plain": (blocks(300, 3000, 1), {}),
}


@pytest.mark.parametrize("pattern", MANY)
def test_many_groups_of_any_pattern(pattern):
    affinity, options = MANY[pattern]
    graph, truth = planted(9000, affinity, 1, **options)
    found = infer(graph)
    assert found.groups == pytest.approx(truth.max() + 1, rel=0.05)
    assert found.counts.degree_corrected == options.get("heavy", False)
    assert compare(truth, found).nmi > 0.95


def test_many_faint_groups_get_calibrated_probabilities():
    graph, truth = planted(20_000, symmetric(24, 12, 2), 1, heavy=True)
    found = infer(graph)
    assert found.groups == 24
    assert found.certainty == pytest.approx(compare(truth, found).accuracy, abs=0.02)


@pytest.mark.parametrize("job", [infer, cluster])
@pytest.mark.parametrize("groups", [17, 600, 1200, 2000])
def test_a_given_number_of_groups_may_be_in_the_thousands(job, groups):
    graph, truth = cliques(1200, 6, ring=True)
    found = job(graph, groups)
    assert found.groups == len(found.levels) * groups
    assert found.memberships.sizes.all()
    pieces = len(np.unique(np.column_stack([truth, found.assignment]), axis=0))
    assert pieces == pytest.approx(max(groups, 1200), rel=0.02 * (groups > 1200)), "no clique is cut without need"


@pytest.mark.parametrize("groups", [None, 20])
def test_faint_groups_in_a_small_graph_are_left_to_the_spectrum(groups):
    graph, truth = planted(3000, symmetric(20, 12, 1.9), 1)
    found = infer(graph, groups)
    assert found.groups == 20
    assert 0.75 < compare(truth, found).accuracy == pytest.approx(found.certainty, abs=0.04)


def test_a_few_more_groups_than_were_found_spoil_no_others():
    graph, truth = many_groups(15_000, 2)
    assert compare(truth, infer(graph, infer(graph).groups + 3)).nmi > 0.985


@pytest.mark.parametrize(("tail", "seed"), [(1.1, 0), (1.1, 1), (1.1, 2), (1.1, 7), (1.5, 7), (1.5, 9)])
def test_hubs_make_no_groups_by_linking_only_once_or_often(tail, seed):
    rng = np.random.default_rng(seed)
    weights = rng.pareto(tail, 3000) + 1
    rows = rng.choice(3000, (12_000, 2), p=weights / weights.sum())
    assert infer(rows, weights="ignore").groups == infer(rows).groups == 1


@pytest.mark.parametrize("graph", [nx.wheel_graph(50), nx.disjoint_union(nx.cycle_graph(3), nx.empty_graph(20))])
def test_no_chosen_group_is_empty(graph):
    assert all(level.memberships.sizes.all() for level in infer(graph).levels)


def test_max_groups_bounds_every_level():
    assert infer(clouds(2000, 8, 1)[0], max_groups=12).groups == 8
    found = infer(cliques(100, 6, ring=True)[0], max_groups=40)
    assert (found.levels[0].groups, found.stopped_at_max_groups) == (40, True)
    assert not infer(cliques(100, 6, ring=True)[0], max_groups=101).stopped_at_max_groups


def test_cluster_does_not_sort_nodes_by_degree():
    graph, truth = planted(6000, blocks(2, 16, 3), 1, heavy=True)
    for found in (cluster(graph), cluster(graph, 2)):
        assert (found.groups, found.model.degree_corrected) == (2, True)
        assert compare(truth, found).accuracy > 0.9
    club, factions = karate()
    assert compare(factions, cluster(club, 2)).accuracy == 1


def test_nodes_without_edges_keep_the_groups_shares():
    ring = cliques(30, 5, ring=True)[0]
    found = infer(Graph.from_edges(160, ring.source, ring.target))
    assert found.groups == 30
    np.testing.assert_allclose(found.marginals[150:], 1 / 30)
    np.testing.assert_allclose(found.at(3).table().sum(axis=1), 1, atol=1e-6)
    np.testing.assert_allclose(found.probability[150:], 1 / 30)


def test_the_same_levels_for_any_threads(all_threads):
    graph = clouds(6000, 5, 1)[0]
    first, second = infer(graph), all_threads(infer, graph)
    for one, other in zip(first.levels, second.levels, strict=True):
        np.testing.assert_array_equal(one.marginals, other.marginals)


@pytest.mark.parametrize("groups", [None, 40])
def test_the_time_can_run_out_in_any_stage(groups):
    graph, looks = clouds(1500, 4, 1)[0], []
    infer(graph, groups, control=Control(listener=lambda *progress: looks.append(progress)))
    assert [fraction for _, fraction in looks] == sorted(fraction for _, fraction in looks)

    class Impatient(Control):
        def __init__(self, looks):
            super().__init__()
            self.left = looks

        def expired(self):
            self.left -= 1
            self.cut_short = self.left < 0
            return self.cut_short

    for allowed in np.linspace(0, len(looks) // 2, 25).astype(int):
        found = infer(graph, groups, control=(control := Impatient(allowed)))
        assert not found.converged
        assert control.left > -120, "it went on for long"
        assert found.groups == groups or not groups
        np.testing.assert_allclose(found.marginals.sum(axis=1), 1, atol=1e-4)


def test_the_recommended_level_of_real_graphs(shared):
    recommended, best = [], []
    for name in (*CHOSEN_ON, *HELD_OUT):
        graph, truth = shared.labelled_graph(name)
        for seed in range(2):
            found, known = infer(graph, seed=seed), truth >= 0
            recommended.append([score(truth[known], found.assignment[known]) for score in (nmi, ari)])
            best.append(max(ari(truth[known], level.assignment[known]) for level in found.levels))
    mean_nmi, mean_ari = np.mean(recommended, axis=0)
    assert mean_nmi >= 0.49
    assert mean_ari >= 0.41
    assert np.mean(best) >= 0.44


@pytest.mark.parametrize(("name", "graph_tools"), [("facebook-pages", 769_965), ("wiki", 52_348), ("cora", 35_532)])
def test_a_level_fits_as_well_as_graph_tool(shared, name, graph_tools):
    graph = shared.labelled_graph(name)[0]
    lengths = [description_length(graph, level.assignment) for level in infer(graph).levels]
    assert min(lengths) < 1.003 * graph_tools


def test_karate_and_adjnoun_have_two_groups(shared):
    for name, seed in itertools.product(("karate", "adjnoun"), range(5)):
        assert infer(shared.labelled_graph(name)[0], seed=seed).groups == 2


def test_cluster_finds_the_parties_of_the_blogs(shared):
    graph, truth = shared.labelled_graph("polblogs")
    assert min(compare(truth, cluster(graph, groups)).nmi for groups in (None, 2)) > 0.68


def test_group_299_stays_299():
    graph, truth = generate(Model(np.full(300, 1 / 300), blocks(300, 900, 0)[None]), 900)
    assert np.bincount(truth).tolist() == [3] * 300
    np.testing.assert_array_equal(count_edges(graph, truth, 300)[0], 6 * np.eye(300))


def test_levels_through_the_api(embedded):
    http = embedded.http
    graph, truth = clouds(2000, 5, 1)
    labels = pl.DataFrame({"node": range(2000), "label": truth}).write_csv().encode()
    job = ok(http.post("/v1/infer", files={"graph": as_csv(edges_of(graph)), "truth": labels}))
    found, levels = job["result"], job["result"]["levels"]
    counts = [level["groups"] for level in levels]
    assert counts == sorted(set(counts), reverse=True)
    shown = levels[counts.index(found["groups"])]
    assert (found["groups"], shown["model"], shown["ari"]) == (5, found["model"], found["ari"])

    def table(groups):
        return pl.read_csv(http.get(job["links"]["nodes_csv"], params={"groups": groups}).content)

    for groups in (*counts, counts[0] - 1, 1):
        nodes = table(groups)
        assert nodes.columns == ["node", "group", *(f"p_{k}" for k in range(groups)), "probability", "degree"]
        shares = nodes[:, 2:-2].to_numpy()
        np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-5)
        np.testing.assert_array_equal(shares[range(2000), nodes["group"]], nodes["probability"])
        np.testing.assert_array_equal(shares.max(axis=1), nodes["probability"])
        np.testing.assert_array_equal(nodes["degree"], graph.degrees[:, 0])
    for level, coarser in itertools.pairwise(levels):
        own, above = table(level["groups"])["group"].to_numpy(), table(coarser["groups"])["group"].to_numpy()
        assert (level["nmi"], level["ari"]) == pytest.approx((nmi(truth, own), ari(truth, own)))
        assert np.bincount(own) / 2000 == pytest.approx(level["model"]["group_sizes"])
        for group, parent in enumerate(level["parents"]):
            assert np.count_nonzero(above[own == group] == parent) == np.bincount(above[own == group]).max()
    assert f"views of 1 to {counts[0]}" in refusal(http.get(job["links"]["nodes"], params={"groups": counts[0] + 1}))
    assert result(http, "infer", graph=job["request"]["graph"], model=levels[-1]["model"])["groups"] == counts[-1]
    assert {view["groups"] for view in ok(http.get(job["links"]["report"] + ".json"))["views"]} >= set(counts)


def test_more_than_256_groups_through_the_api(embedded):
    http, (graph, truth) = embedded.http, cliques(300, 5, ring=True)
    job = ok(http.post("/v1/infer", json={"graph": edges_of(graph).tolist(), "truth": dict(enumerate(truth.tolist()))}))
    found, links = job["result"], job["links"]
    assert (found["groups"], found["accuracy"], found["ari"], found["confusion"]) == (300, 1, 1, None)
    assert {node["group"] for node in found["nodes"]} == set(range(300))
    node = found["nodes"][0]
    assert (node["marginals"], node["likeliest"][0]) == (None, {key: node[key] for key in ("group", "probability")})

    within = [block["affinity"] for block in found["model"]["blocks"] if block["source"] == block["target"]]
    assert within == pytest.approx([1500 * 20 / 25] * 300)
    assert "coarser level" in refusal(http.post("/v1/generate", json={"model": found["model"], "node_count": 3000}))

    table = pl.read_csv(http.get(links["nodes_csv"]).content)
    assert table.columns[:6] == ["node", "group", "probability", "degree", "group_2", "probability_2"]
    assert table["group"].to_list() == [node["group"] for node in found["nodes"]]
    for groups, width in ((280, 10), (256, 260)):
        view = pl.read_parquet(http.get(links["nodes_parquet"], params={"groups": groups}).content)
        assert (view["group"].n_unique(), view.width) == (groups, width)
        assert view.group_by(pl.Series(truth)).agg(pl.col("group").n_unique())["group"].max() == 1
    assert nx.read_graphml(io.BytesIO(http.get(links["graph_graphml"]).content)).nodes["0"]["group"] == node["group"]
    assert ok(http.get(links["report"] + ".json"))["views"][-1]["groups"] == 300
