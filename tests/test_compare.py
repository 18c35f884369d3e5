"""Partitions side by side: one model, a test that allows for optimising, and matched groups."""

import networkx as nx
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

from core.api import InputError, compare, compare_partitions, infer
from tests import families, weighted
from tests.calls import CLUBS, KARATE, ok, refusal, upload
from tests.graphs import blocks, edges_of, karate, noise, planted, symmetric


def as_networkx(graph):
    found = nx.empty_graph(graph.node_count)
    found.add_edges_from(edges_of(graph).tolist())
    return found


def test_optimised_partitions_of_random_graphs_are_not_beyond_chance():
    passed = []
    for seed in range(12):
        other = as_networkx(graph := noise(seed, 500))
        optimised = (
            nx.community.louvain_communities(other, seed=seed),
            nx.community.kernighan_lin_bisection(other, seed=1),
        )
        found = compare_partitions(graph, optimised).partitions
        assert found[0].modularity == pytest.approx(nx.community.modularity(other, optimised[0]))
        assert found[0].beyond_chance_if_fixed  # which shows how wrong the easier test would be
        passed += [one.beyond_chance for one in found]
    assert sum(passed) <= 1


@pytest.mark.parametrize("signal", [1.7, 7])
def test_real_groups_are_beyond_chance_even_if_faint(signal):
    graph, truth = planted(4000, symmetric(3, 9, signal), 1)
    rng = np.random.default_rng(0)
    shuffled = rng.permutation(truth)
    noisy = np.where(rng.random(4000) < 0.25, shuffled, truth)
    found = compare_partitions(graph, [noisy, truth, shuffled, np.zeros(4000, int)])
    assert [one.beyond_chance for one in found.partitions] == [True, True, False, False]
    assert [one.beyond_chance_if_fixed for one in found.partitions] == [True, True, False, False]
    assert found.best == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda: weighted.correlations(120, 4),
        lambda: weighted.flows(120, 4, directed=True),
        lambda: weighted.two_sided((200, 150), 0.01 + 0.2 * np.eye(4), 1),
        lambda: families.many_groups(5000, 1),
    ],
)
def test_the_truth_beats_a_coarser_and_a_random_partition(make):
    graph, truth = make()
    found = compare_partitions(graph, [truth // 2, truth, np.random.default_rng(0).permutation(truth)])
    assert found.best == 1
    assert [one.beyond_chance for one in found.partitions] == [True, True, False]


@pytest.mark.parametrize("affinity", [blocks(20, 70, 1.6), blocks(2, 5.95, 0.05)])
def test_louvain_is_beyond_chance_where_it_cuts_real_groups(affinity):
    graph = planted(3000, affinity, 1)[0]
    louvain = nx.community.louvain_communities(as_networkx(graph), seed=1)
    singletons = np.arange(graph.node_count)
    assert [one.beyond_chance for one in compare_partitions(graph, [louvain, singletons]).partitions] == [True, False]


def test_a_split_by_degree_is_chance_under_either_model():
    graph = planted(2000, [[8]], 1, heavy=True)[0]
    by_degree = (graph.degrees[:, 0] > 6).astype(int)
    plain, corrected = (compare_partitions(graph, [by_degree], degree_corrected=flag) for flag in (False, None))
    assert plain.partitions[0].evidence > 0 > corrected.partitions[0].evidence
    assert plain.best is corrected.best is None


def test_shared_noise_is_not_beyond_chance():
    for seed in range(3):
        matrix = np.corrcoef(np.random.default_rng(seed).normal(size=(150, 30)))
        leading = np.linalg.eigh(matrix)[1][:, -1]
        assert not compare_partitions(matrix, [(leading > 0).astype(int)]).partitions[0].beyond_chance


def test_groups_are_matched_and_moved_nodes_named():
    graph, truth = families.cliques(4, 6, ring=True)
    later = np.array(list("wxyz"), object)[truth]
    later[[0, 7]], later[[21, 22]], later[23] = "y", "new", None
    found = compare_partitions(graph, [truth, later])
    (pair,) = found.agreements
    assert (found.scored_nodes, [one.unlabelled_nodes for one in found.partitions]) == (23, [0, 1])
    assert pair.moved.tolist() == [0, 7, 21, 22]
    assert pair.matches == [
        (2, "y", 6, 8, 6),
        (0, "w", 6, 5, 5),
        (1, "x", 6, 5, 5),
        (3, "z", 5, 3, 3),
        (None, "new", 0, 2, 0),
    ]
    assert pair.ari == pytest.approx(adjusted_rand_score(truth[:23], later[:23]))


def test_a_partitions_score_does_not_depend_on_its_names_or_company():
    graph, truth = karate()
    alone = compare_partitions(graph, [truth]).partitions[0]
    assert compare_partitions(graph, [infer(graph, 4), ["ba"[k] for k in truth]]).partitions[1] == alone


def test_what_cannot_be_compared_is_refused():
    graph, truth = karate()
    for partitions, cause in [
        (truth, "must be a list"),
        ([truth] * 17, "limit of 16"),
        ([truth, truth[:5]], r"partitions\[1\]: It has 5 entries"),
        ([{0: "a"}, {1: "a"}], "nothing to score"),
    ]:
        with pytest.raises(InputError, match=cause):
            compare_partitions(graph, partitions)
    with pytest.raises(InputError, match="compare_partitions"):
        compare(graph, [truth, truth])
    assert compare_partitions(graph, [truth], time_limit=1e-9).partitions[0].beyond_chance is None


def test_over_http(embedded):
    http = embedded.http
    graph = upload(http)["id"]
    fitted = ok(http.post("/v1/infer", json={"graph": graph}))["links"]["self"]
    formulas = CLUBS.replace(b"Officer", b"=Officer")
    job = ok(
        http.post("/v1/compare", data={"graph": graph, "partitions": fitted}, files={"partitions": ("c.csv", formulas)})
    )
    found = job["result"]
    assert [(one["name"], one["beyond_chance"]) for one in found["partitions"]] == [(fitted, True), ("c.csv", True)]
    assert [(node["id"], node["groups"][1]) for node in found["moved"]] == [("9", "Mr. Hi")]
    assert http.get(job["links"]["moved_csv"]).text == "node,partition_0,partition_1\n9,0,Mr. Hi\n"
    assert pl.read_csv(http.get(job["links"]["matches_csv"]).content)["second"].to_list() == ["'=Officer", "Mr. Hi"]
    assert job["reading"]["partitions[1]"]["columns"]["label"] == "club"
    assert ok(http.get(f"{job['links']['report']}.json"))["digest"]["headline"] == f"{fitted} fits best"
    assert "has no moved.csv" in refusal(http.get(f"{fitted}/moved.csv"), 404)
    as_json = {"graph": graph, "partitions": [fitted, {"1": "a", "2": "b"}, {"99": "a"}]}
    assert refusal(http.post("/v1/compare", json=as_json)).startswith("partitions[2]: It labels no node")
    assert "partitions" in refusal(http.post("/v1/compare", files={"graph": KARATE}))
