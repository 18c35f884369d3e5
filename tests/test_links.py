"""Missing and suspicious links, in Python and through HTTP."""

import io
import itertools
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest

from core.api import Control, InputError, ReadOptions, as_graph, links, read_network
from core.formats.options import Limits
from core.formats.pairs import read_pairs
from core.tasks.links.blocks import level_of, likeliest_pairs
from core.tasks.links.features import features_of
from core.tasks.links.noise import noise_pairs
from core.tasks.links.ties import Pairs, Ties
from core.tasks.links.walks import count_walks, shared_neighbours
from core.things.graph import Graph
from tests import hidden
from tests.calls import KARATE, ok, refusal, upload
from tests.graphs import blocks, edges_of, karate, planted


def clustered(nodes=600, seed=0):
    """Sparse, with uneven degrees and many small groups."""
    return planted(nodes, blocks(20, 150, 0.5), seed, heavy=True)[0]


def ends(found):
    return [(link.source, link.target) for link in found]


def test_walks_agree_with_powers_of_the_matrix():
    graph = karate()[0]
    rows, adjacency = Ties(graph, False).neighbours, graph.adjacency().toarray()
    pairs, degrees = Pairs.of(*np.triu_indices(34, 1)), adjacency.sum(axis=1)
    expected = []
    for u, v in zip(*pairs, strict=True):
        through = np.diag(~np.isin(np.arange(34), (u, v)) / degrees)
        expected.append([(np.linalg.matrix_power(adjacency @ through, k) @ adjacency)[u, v] for k in (1, 2, 3, 4)])
    found = np.vstack([shared_neighbours(rows, rows, rows, *pairs, 64)[0], count_walks(rows, *pairs, 4096).between])
    np.testing.assert_allclose(found.T, expected, rtol=1e-4, atol=1e-20)
    sampled = count_walks(rows, *pairs, 16).between
    np.testing.assert_allclose(sampled.mean(axis=1), found[1:].mean(axis=1), rtol=0.15)


@pytest.mark.parametrize("directed", [False, True])
def test_a_link_has_the_features_that_it_would_have_if_absent(directed):
    graph = planted(60, [blocks(2, 5, 1), blocks(2, 1, 2)], 1, directed=directed)[0]
    ties = Ties(graph, False)
    for place in range(0, ties.links.size, 9):
        pair, rates = ties.links.at([place]), np.zeros((1, 1))
        is_kept = (graph.source != pair.source) | (graph.target != pair.target)
        rest = Ties(replace(graph, edges=graph.edges[is_kept]), False)
        own, without = (features_of(one, one.layers(like=graph), pair, rates).columns for one in (ties, rest))
        np.testing.assert_allclose(own, without, rtol=1e-5)


@pytest.mark.parametrize("directed", [False, True])
def test_noise_is_drawn_at_the_rate_that_is_claimed(directed):
    ties = Ties(planted(30, [[4]], 2, directed=directed, heavy=True)[0], False)
    drawn = ties.absent(noise_pairs(ties, 200_000, np.random.default_rng(0)))
    _, first, counts = np.unique(drawn.keys, return_index=True, return_counts=True)
    claimed = 200_000 * features_of(ties, [], drawn.at(first), np.zeros((1, len(first)))).noise
    assert len(first) == ties.pair_count - ties.links.size
    assert (abs(counts - claimed) < 5 * np.sqrt(claimed) + 0.04 * claimed).all()


def test_the_heap_finds_the_block_models_best_pairs():
    graph, truth = planted(90, [[2, 9, 1], [1, 2, 9], [9, 1, 4]], 3, directed=True, heavy=True)
    edges, (out, into) = np.eye(3)[truth].T @ graph.adjacency() @ np.eye(3)[truth], graph.degrees.T
    rate = (edges + 0.5) / (np.outer(edges.sum(axis=1), edges.sum(axis=0)) / edges.sum() + 0.5)
    expected, ties = np.outer(out, into) * rate[np.ix_(truth, truth)], Ties(graph, False)
    found = likeliest_pairs(level_of(ties, truth), ties, 200)
    np.testing.assert_allclose(expected[found], np.sort(expected, axis=None)[::-1][:200], rtol=1e-5)


def of_kind(kind):
    rng = np.random.default_rng(0)
    if kind == "directed":
        return planted(500, 0.3 + 80 * np.roll(np.eye(10), 1, axis=1), 1, directed=True)[0]
    if kind == "two-sided":
        graph, truth = planted(600, np.kron([[0, 1], [1, 0]], blocks(10, 180, 1)), 1)
        return Graph.from_edges(600, graph.source, graph.target, side=truth // 10)
    if kind == "labelled":
        return planted(500, [blocks(10, 50, 0.2), blocks(10, 40, 0.5)], 1)[0]
    if kind == "dense":
        return as_graph(nx.random_geometric_graph(120, 0.5, seed=1))
    graph = clustered()
    weight = rng.lognormal(size=graph.edge_count) * rng.choice([1, 1, -1], graph.edge_count)
    return replace(graph, edges=replace(graph.edges, weight=weight)) if kind == "signed" else graph


@pytest.mark.parametrize("kind", ["plain", "directed", "two-sided", "labelled", "signed", "dense"])
def test_hidden_links_are_found_as_well_as_estimated(kind):
    rest, lost, absent = hidden.split(graph := of_kind(kind), 0)
    found = links(rest, np.vstack([lost, absent]), 20)
    auc = hidden.auc(found.scores, len(lost))
    assert auc > 0.88
    assert found.estimated_auc == pytest.approx(auc, abs=0.03)
    assert found.estimated_auc_interval[0] < found.estimated_auc <= found.estimated_auc_interval[1]
    assert (found.conclusion, found.converged, found.linked.any()) == ("predictable", True, False)
    adjacency = abs(rest.adjacency())
    assert [bool(adjacency[pair]) for pair in ends(found.missing + found.suspicious)] == [False] * 20 + [True] * 20
    if graph.side is not None:
        assert {(graph.side[u], graph.side[v]) for u, v in ends(found.missing)} == {(0, 1)}


def test_weights_tell_which_neighbours_count():
    """Each node has strong ties to its own small group, among many weak ones that go anywhere."""
    strong, weak = (planted(600, affinity, 1)[0] for affinity in (blocks(60, 240, 0), [[14]]))
    weight = np.r_[np.full(strong.edge_count, 5.0), np.ones(weak.edge_count)]
    rest, lost, absent = hidden.split(
        Graph.from_edges(600, *np.vstack([edges_of(strong), edges_of(weak)]).T, weight=weight), 0
    )
    lost = lost[strong.adjacency()[*lost.T] > 0]
    used, ignored = (links(rest, np.vstack([lost, absent]), 0, weights=use).scores for use in ("auto", "ignore"))
    assert hidden.auc(used, len(lost)) > hidden.auc(ignored, len(lost)) + 0.03


def test_faint_groups_predict_links():
    found = links(planted(3000, blocks(3, 1, 14), 1)[0], top=0)
    assert found.conclusion == "predictable"
    assert found.estimated_auc > 0.58


@pytest.mark.parametrize("heavy", [False, True])
def test_a_random_graph_has_nothing_beyond_degrees(heavy):
    found = links(planted(2500, [[10]], 4, heavy=heavy)[0], top=0)
    assert found.conclusion == "degrees_only"
    assert found.estimated_auc == pytest.approx(found.degree_auc, abs=0.03)


@pytest.mark.parametrize("graph", [nx.path_graph(2), nx.cycle_graph(9), nx.complete_graph(30), nx.star_graph(20)])
def test_it_says_when_it_cannot_know(graph):
    found = links(graph, top=1000)
    assert (found.conclusion, found.estimated_auc) == ("unknown", None)
    assert "too few" in found.explanation
    assert (len(found.missing), len(found.suspicious)) == (len(list(nx.non_edges(graph))), graph.size())
    assert all(0 < link.score <= 1 for link in found.missing + found.suspicious)


def test_spurious_links_are_suspicious_and_score_as_if_absent():
    graph, truth = planted(800, blocks(20, 200, 0), 5)
    false = hidden.absent_pairs(graph, 12, np.random.default_rng(0))
    false = np.sort(false[truth[false[:, 0]] != truth[false[:, 1]]], axis=1)
    true = edges_of(graph)[::100]
    found = links(np.vstack([edges_of(graph), false]), true, len(false))
    assert len(set(ends(found.suspicious)) & set(map(tuple, false.tolist()))) >= len(false) - 1
    without = links(np.vstack([np.delete(edges_of(graph), np.s_[::100], axis=0), false]), true, 0)
    assert found.linked.all()
    assert not without.linked.any()
    ratios = np.log(found.scores / without.scores)
    assert abs(ratios.mean()) < 0.15
    assert ratios.std() < 0.7


@pytest.mark.parametrize("kind", ["triangles", "far apart"])
def test_the_top_links_agree_with_scoring_all_pairs(kind):
    if kind == "triangles":
        graph = as_graph(nx.powerlaw_cluster_graph(400, 4, 0.7, seed=1))
    else:  # links join partner groups, so the best are never two steps apart
        graph = planted(400, np.kron(np.eye(4), [[0, 50], [50, 0]]), 1, heavy=True)[0]
    every = np.column_stack(np.triu_indices(400, 1))
    found = links(graph, every, 50)
    best = np.argsort(np.where(found.linked, 1, -found.scores))[:50]
    assert len(set(ends(found.missing)) & set(map(tuple, every[best].tolist()))) >= 45
    assert [link.score for link in found.missing] == sorted((link.score for link in found.missing), reverse=True)
    if kind == "far apart":
        assert not any((graph.adjacency() @ graph.adjacency())[pair] for pair in ends(found.missing))


def test_hubs_are_not_expanded():
    """Two hubs share 60,000 neighbours, which makes billions of pairs two steps apart."""
    leaves = np.arange(2, 60_002)
    found = links(np.vstack([np.column_stack([leaves * 0 + hub, leaves]) for hub in (0, 1)])[1:], top=1)
    assert ends(found.missing) == [(0, 2)]


def test_pairs_go_by_id_and_the_seed_decides():
    graph = nx.relabel_nodes(nx.Graph(nx.karate_club_graph().edges), lambda node: ("member", node))
    a, b, c = (("member", node) for node in (0, 1, 33))
    found = links(graph, [(a, b), (b, a), (a, c), (a, a)], 3)
    assert found.scores[0] == found.scores[1] > found.scores[2] > found.scores[3] == 0
    assert found.linked.tolist() == [True, True, False, False]
    assert found.notes == ["1 of the pairs join a node to itself, and so have the score 0."]
    assert not any(graph.has_edge(*pair) for pair in ends(found.missing))
    assert links(graph, top=3).missing == found.missing != links(graph, top=3, seed=1).missing


def test_pairs_of_two_sides_in_python():
    edges = pd.DataFrame({"user": [1, 1, 2, 2, 3], "film": [1, 2, 2, 3, 3]})
    frame = links(edges, pd.DataFrame({"film": [2, 1], "seen": ["x", "y"], "user": [1, 2]}), bipartite=True)
    listed = links(edges, [(1, 2), ("right:1", 2), ("left:1", "left:2")], bipartite=True)
    assert frame.linked.tolist() == [True, False]
    assert listed.scores.tolist() == [*frame.scores, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pairs": [(0, 1), (2, 99)]}, "pairs: 99 in pair 2 is not a node"),
        ({"pairs": [0, 1]}, "A pair is two node ids"),
        ({"pairs": "pairs.csv"}, "must be a list"),
        ({"top": -1}, "top=-1"),
        ({"top": 10**6}, "past the limit"),
        ({"weights": "bins"}, "needs edge weights"),
        ({"max_memory": 1000}, "past max_memory"),
    ],
)
def test_bad_calls_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        links(karate()[0], **options)


def test_progress_cancelling_and_the_time_limit():
    graph, heard = edges_of(planted(2000, [[20]], 0)[0]), []

    def cancel(stage, fraction):
        heard.append(fraction)
        if stage == "looking for missing links":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        links(karate()[0], control=Control(listener=cancel))
    assert heard == sorted(heard)
    assert len(set(heard)) > 3
    late = links(graph, graph, 5, time_limit=1e-6)
    assert (late.converged, late.conclusion, len(late.missing), len(late.suspicious)) == (False, "unknown", 5, 5)
    assert "by their degrees alone" in late.notes[0]
    assert (late.scores > 0).all()


NAMES = b"who,whom\nann,bob\nbob,cy\ncy,dee\n"
NUMBERS = b"1,2\n2,3\n3,100000\n"
SIDES = b"user,film\n1,1\n1,2\n2,2\n3,1\n"


@pytest.mark.parametrize(
    ("graph", "table", "expected"),
    [
        (NAMES, b"cy,ann\ncy,ann\nann,bob\n", "cy ann, cy ann, ann bob"),
        (NAMES, b"cy ann", "cy ann"),
        (NAMES, b"\xef\xbb\xbfTarget;Note;Source\r\nann;x;cy\r\n", "cy ann"),
        (NAMES, b"whom,who\nann,cy\n", "cy ann"),
        (NAMES, b"u\tv\ncy\tann\n", "cy ann"),
        (NAMES, b",0,1\n0,cy,ann\n1,bob,dee\n", "cy ann, bob dee"),
        (NAMES, b"7,cy,0.5,ann\n8,bob,0.1,dee\n", "cy ann, bob dee"),
        (NAMES, [{"target": "ann", "source": "cy"}], "cy ann"),
        (NAMES, {"source": ["cy"], "target": ["ann"]}, "cy ann"),
        (NUMBERS, b"3.0,1e+05\n1.0,3\n", "3 100000, 1 3"),
        (NUMBERS, b"first,second\n3,1\n", "3 1"),
        (NUMBERS, b"3,2,1\n1,3,1\n", "3 2, 1 3"),
        (NUMBERS, [[3, 1], ["2", 3]], "3 1, 2 3"),
        (SIDES, b"2,1\n", "left:2 right:1"),
        (SIDES, b"film,user\n1,2\n", "left:2 right:1"),
        (SIDES, b"right:1,left:2\nright:1,3\n", "right:1 left:2, right:1 left:3"),
    ],
)
def test_pairs_are_read_as_people_save_them(graph, table, expected):
    network = read_network(graph, ReadOptions(header=graph != NUMBERS, bipartite=graph == SIDES))
    found = read_pairs(table, network, Limits()).ends
    assert ", ".join(" ".join(str(network.ids[node]) for node in pair) for pair in found.tolist()) == expected


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (b"ann,bob\nann,zed\n", "'zed' on line 2 is not a node"),
        (b"zed,yan\nann,bob\n", "'zed' on line 1 is not a node.*If that line is a header"),
        (b"source,target\n", "no pairs"),
        (b"source,target\nann,bob\ncy,\n", "line 3 is short"),
        (b"ann\nbob\n", "one column"),
        ([], "empty"),
        ("pairs.csv", "put @ before"),
    ],
)
def test_bad_pairs_are_refused(table, message):
    with pytest.raises(InputError, match=message):
        read_pairs(table, read_network(NAMES, ReadOptions(header=True)), Limits())


def test_a_job_scores_the_pairs_as_they_were_given(embedded):
    http = embedded.http
    given = [("34", "1"), ("1", "2"), ("34", "1"), ("5", "5")]
    table = "".join(f"{target};x;{source}\n" for source, target in [("from", "to"), *given]).encode()
    job = ok(http.post("/v1/links", files={"graph": KARATE, "pairs": table}, data={"top": 4}))
    result, expected = job["result"], links(read_network(KARATE), given, 4)
    assert job["reading"]["pairs"]["columns"] == {"source": "from", "target": "to"}
    rows = pl.read_csv(io.BytesIO(http.get(job["links"]["pairs_csv"]).content), infer_schema=False)
    assert rows.columns == ["source", "target", "score"]
    assert rows.select("source", "target").rows() == given
    assert rows["score"].cast(float).to_list() == [pair["score"] for pair in result["pairs"]]
    assert [pair["score"] for pair in result["pairs"]] == pytest.approx(expected.scores)
    assert [pair["linked"] for pair in result["pairs"]] == [False, True, False, False]
    assert result["estimated_auc"] == pytest.approx(expected.estimated_auc)
    assert [link["source"] for link in result["missing"]] == [str(link.source) for link in expected.missing]
    digest = ok(http.get(f"{job['links']['report']}.json"))["digest"]
    assert [listing["title"] for listing in digest["listings"]] == ["Your pairs", "Missing links", "Suspicious links"]
    assert ["Estimated AUC", f"{expected.estimated_auc:.3f}"] in digest["facts"]
    assert result["explanation"] in digest["explanation"]


def test_without_pairs_the_table_has_the_missing_links(embedded):
    http, edges = embedded.http, list(itertools.combinations(["=a", "b", "c", "d"], 2))[1:]
    job = ok(http.post("/v1/links", json={"graph": {"edges": edges}}))
    assert (job["result"]["estimated_auc"], job["result"]["pairs"]) == (None, None)
    score = job["result"]["missing"][0]["score"]
    assert http.get(job["links"]["pairs_csv"]).text == f"source,target,score\n'=a,b,{score}\n"
    assert ok(http.get(f"{job['links']['report']}.json"))["digest"]["doubtful"]
    assert http.get(job["links"]["report"]).status_code == 200


def test_bad_requests_are_refused(embedded):
    http = embedded.http

    def refused(**fields):
        return refusal(http.post("/v1/links", json={"graph": upload(http)["id"]} | fields))

    assert "pairs: '35' in pair 2 is not a node" in refused(pairs=[[1, 2], [35, 1]])
    assert "top" in refused(top=10**6)
    assert "no edge between two nodes" in refused(graph={"edges": [["a", "a"]]})
