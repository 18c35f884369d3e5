"""What each group is, and finding nodes: against SciPy's exact tests, NetworkX's counts and the downloads."""

import itertools
from collections import Counter
from dataclasses import asdict

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

from core.api import InputError, infer, read_network
from core.judging.rank_sum import rank_sum_p
from core.tasks.describe import ends
from core.tasks.describe.task import describe
from core.things.graph import Graph
from tests.calls import CLUBS, KARATE, ok, refusal, submit
from tests.families import cliques, ring
from tests.test_stored import FORMATS, restored
from worker.database import connect
from worker.groups import describe_groups
from worker.node_search import select_nodes
from worker.settings import Settings
from worker.store import Store


def marks_of(labels, **attributes):
    return [group.marks for group in describe(ring(len(labels), 1), labels, attributes).groups]


def p_of(values, members):
    ties = np.unique(values, return_counts=True)[1]
    return rank_sum_p(ties, np.array([members.shape[1]] * len(members)), stats.rankdata(values)[members].sum(axis=1))


@pytest.mark.parametrize("size", [2, 3, 8, 30])
def test_the_rank_test_is_near_the_exact_one_far_into_its_tail(size):
    values = np.arange(60)
    members = np.array([np.r_[: size - 1, last] for last in (size - 1, size, size + 4)])
    exact = [stats.mannwhitneyu(one, np.setdiff1d(values, one), method="exact").pvalue for one in members]
    np.testing.assert_allclose(p_of(values, members), exact, rtol=0.15)
    np.testing.assert_allclose(p_of(-values, members), exact, rtol=0.15)


@pytest.mark.parametrize("counts", [[56, 1, 1, 1, 1], [50, 7, 3], [4, 52, 4], [12] * 5, [30] + [1] * 30])
def test_the_rank_test_keeps_its_level_with_ties(counts):
    """Over every group of three."""
    p = p_of(np.repeat(np.arange(len(counts)), counts), np.array(list(itertools.combinations(range(60), 3))))
    assert p.min() < 0.02
    for level in np.geomspace(1e-5, 0.03, 30):
        assert np.mean(p <= level) <= 1.2 * level


def test_marks_have_scipys_p_and_plain_effect_sizes():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], [20, 60, 120])
    tissue = np.where((labels == 0) & (rng.random(200) < 0.9), "liver", rng.choice(["liver", "gut", "skin"], 200))
    level = np.round(rng.normal(size=200) - 1.2 * (labels == 0), 1)
    tissue[::9], level[::7] = "NA", np.nan
    marks = {mark.attribute: mark for mark in marks_of(labels, tissue=tissue, level=level)[0]}

    mark, (inside, outside) = marks["tissue"], (tissue[(tissue != "NA") & part] for part in (labels == 0, labels > 0))
    table = [[np.sum(part == "liver"), np.sum(part != "liver")] for part in (inside, outside)]
    assert (mark.kind, mark.value, mark.count, mark.nodes) == ("category", "liver", table[0][0], len(inside))
    assert (mark.share, mark.share_elsewhere) == (np.mean(inside == "liver"), np.mean(outside == "liver"))
    assert mark.p == pytest.approx(stats.fisher_exact(table, alternative="greater").pvalue)
    assert mark.adjusted_p == pytest.approx(mark.p * 2 * 3 * 3)

    mark, (inside, outside) = marks["level"], (level[~np.isnan(level) & part] for part in (labels == 0, labels > 0))
    assert (mark.kind, mark.median, mark.median_elsewhere) == ("lower", np.median(inside), np.median(outside))
    assert mark.superiority == pytest.approx(stats.mannwhitneyu(inside, outside).statistic / inside.size / outside.size)
    assert mark.adjusted_p == pytest.approx(mark.p * 2 * 3)


@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_medians_elsewhere_are_numpys(decimals):
    rng = np.random.default_rng(decimals)
    labels = rng.integers(9, size=401)
    values = np.round(labels + rng.normal(size=401), decimals) + 0.5
    found = [(group, mark) for group, marks in enumerate(marks_of(labels, x=values)) for mark in marks]
    assert len(found) >= 4
    assert [mark.median_elsewhere for _, mark in found] == [np.median(values[labels != group]) for group, _ in found]


def test_shuffled_attributes_seldom_mark_anything():
    rng, labels = np.random.default_rng(1), np.repeat(np.arange(24), [2, 3, 5, 10, 20, 60] * 4)
    graph, nodes = ring(len(labels), 1), len(labels)
    columns = {
        "colour": rng.zipf(1.5, nodes).astype(str),
        "level": rng.normal(size=nodes),
        "mostly_zero": rng.random(nodes) * (rng.random(nodes) < 0.05),
        "count": rng.poisson(1, nodes),
    }
    answers = (describe(graph, rng.permutation(labels), columns) for _ in range(100))
    assert sum(any(group.marks for group in answer.groups) for answer in answers) <= 5


def test_codes_are_categories_ages_are_amounts_and_ids_are_nothing():
    rng, labels = np.random.default_rng(2), np.repeat(np.arange(4), 100)
    columns = {
        "office": np.where(rng.random(400) < 0.8, np.array([310, 101, 950, 205])[labels], 500),
        "age": np.round(30 + 8 * labels + 5 * rng.normal(size=400)),
    }
    plain = describe(ring(400, 1), labels, columns)
    office, age = ({m.attribute: m for m in plain.groups[3].marks}[name] for name in columns)
    assert (office.value, age.kind, plain.groups[3].mark_count) == ("205", "higher", 2)
    assert {mark.kind for group in plain.groups for mark in group.marks if mark.attribute == "office"} == {"category"}
    ids = {"name": [f"n{k}" for k in range(400)], "row": range(400), "userId": np.arange(400) * 7, "same": [1] * 400}
    with_ids = describe(ring(400, 1), labels, columns | ids | {"empty": [None] * 400})
    assert with_ids.groups == plain.groups
    assert with_ids.notes[0].endswith("name, row, userId, same, empty.")


def test_a_file_as_people_save_it_gives_the_same_marks():
    edges = "".join(f"n{k},n{(k + 1) % 60}\n" for k in range(60)).encode()
    labels = {f"n{k}": k // 30 for k in range(60)}
    clean = "".join(f"n{k};{k}.5;{'gut' if k < 30 else 'skin'}\n" for k in range(60)) + "x;;\n"
    messy = clean.replace(".5", ",5").replace("n3;3,5;gut", "n3;3,5; Gut").replace("x;;", "x;n.d.;NA")
    first, second = (
        describe(read_network(edges, nodes=f"node;level;tissue\n{rows}".encode()), labels) for rows in (clean, messy)
    )
    assert [mark.kind for mark in first.groups[0].marks] == ["category", "lower"]
    assert first == second


@pytest.mark.parametrize("directed", [False, True])
def test_edges_are_counted_as_by_hand(directed, monkeypatch):
    monkeypatch.setattr(ends, "PIECE", 1)
    rng = np.random.default_rng(3)
    labels, rows = rng.integers(8, size=60), rng.integers(60, size=(2, 500))
    options = {"weight": rng.normal(size=500), "label": rng.integers(2, size=500).astype(np.uint8)}
    graph = Graph.from_edges(60, *rows, **options, edge_labels=("a", "b"), directed=directed)
    source, target, weight = labels[graph.source], labels[graph.target], abs(graph.weight)
    for group in describe(graph, labels).groups:
        sends, receives = source == group.group, target == group.group
        own, inside = sends | receives, sends & receives
        assert (group.edges, group.edges_inside, group.share_inside) == (own.sum(), inside.sum(), inside[own].mean())
        assert group.weight_share_inside == pytest.approx(weight[inside].sum() / weight[own].sum())
        kind = own & (graph.label == 1) & (graph.weight < 0)
        assert tuple(asdict(group.by_label[3]).values()) == ("b, negative", kind.sum(), inside[kind].mean())
        other = np.where(sends, target, source)
        heaviest = np.argsort(-np.bincount(other[own & ~inside], weight[own & ~inside]))[:5]
        assert [link.group for link in group.linked_groups] == heaviest.tolist()
        for link in group.linked_groups:
            out, into = np.sum(sends & (target == link.group)), np.sum(receives & (source == link.group))
            assert (link.edges, link.outgoing, link.incoming) == (
                out + into,
                *([out, into] if directed else [None] * 2),
            )


def test_typical_members_are_neither_the_first_nor_the_bridges_nor_alone():
    graph = nx.empty_graph(["alone", "leaf"])
    graph.add_edges_from(nx.ring_of_cliques(4, 7).edges)
    graph.add_edge("leaf", 0)
    sets = [{"alone", "leaf", *range(7)}, *(set(range(start, start + 7)) for start in (7, 14, 21))]
    first = describe(graph, sets).groups[0]
    assert (first.size, first.isolated_nodes) == (9, 1)
    assert {member.id for member in first.typical_members} <= {0, 2, 3, 4, 5, 6}


def test_guessed_groups_of_isolated_nodes_mark_nothing():
    graph = nx.karate_club_graph()
    graph.add_nodes_from(range(34, 90))
    answer = describe(graph, infer(graph, 2), {"active": [node < 34 for node in graph], "x": np.arange(90) % 2})
    assert [group.marks for group in answer.groups] == [[], []]
    assert sum(group.isolated_nodes for group in answer.groups) == 56


def test_attributes_are_tested_within_a_side():
    graph = nx.Graph((f"u{k}", f"v{j}") for k in range(40) for j in range(40) if k // 20 == j // 20)
    labels = {node: node[0] + str(int(node[1:]) // 20) for node in graph}
    sized = {node: int(node[1:]) % 5 + 0.5 + 100 * (node[0] == "u") for node in graph}
    genre = {node: label for node, label in labels.items() if node[0] == "v"}
    groups = describe(graph, labels, {"size": sized, "genre": genre}, bipartite=True).groups
    assert [(group.side, group.share_inside, group.linked_groups[0].group) for group in groups[::2]] == [
        (0, 0, "v0"),
        (1, 0, "u0"),
    ]
    assert [[(mark.value, mark.share_elsewhere, mark.side) for mark in group.marks] for group in groups] == [
        [],
        [],
        [("v0", 0, 1)],
        [("v1", 0, 1)],
    ]


def test_every_form_of_attributes_and_labels_gives_one_answer():
    graph = nx.relabel_nodes(nx.karate_club_graph(), lambda node: f"m{node}")
    found, clubs = infer(graph), dict(graph.nodes(data="club"))
    expected = describe(graph, found)
    assert [len(group.marks) for group in expected.groups] == [1, 1]
    frame = pd.DataFrame({"club": clubs | {"stranger": "Officer"}}).iloc[::-1]
    for attributes in (
        {"club": clubs},
        {"club": list(clubs.values())},
        {"club": frame["club"]},
        dict(graph.nodes(data=True)),
        frame,
        frame.reset_index(names="who"),
        pl.DataFrame({"club": list(clubs.values()), "node": list(clubs)}).reverse(),
        read_network("\n".join(nx.generate_graphml(graph)).encode()),
    ):
        assert describe(graph, found, attributes) == expected
    reordered = read_network("\n".join(nx.generate_graphml(graph)).encode())
    assert [group.marks for group in describe(reordered, found).groups] == [group.marks for group in expected.groups]
    assert [group.size for group in describe(graph, found, groups=1).groups] == [34]
    partly = describe(graph, {"m0": 7, "m1": 7, "m33": 900}).groups
    assert [(group.group, group.size, group.edges_inside) for group in partly] == [(7, 2, 1), (900, 1, 0)]
    for message, call in {
        "attributes: None of its ids": lambda: describe(graph, found, {"club": {"x": 1}}),
        "attributes: It has 2 rows": lambda: describe(graph, found, {"club": [1, 2]}),
        "attributes: Node 'm1' is listed twice": lambda: describe(graph, found, pl.DataFrame({"node": ["m1"] * 2})),
        "labels: It has 2 entries": lambda: describe(graph, [0, 1]),
        "groups: only": lambda: describe(graph, clubs, groups=2),
    }.items():
        with pytest.raises(InputError, match=message):
            call()


def pages(http, address, name, **params):
    page = ok(http.get(address, params=params))
    items = page[name]
    while page["next"]:
        page = ok(http.get(page["next"]))
        items += page[name]
    assert page["total"] == len(items)
    return items


def test_pages_and_views_agree_with_the_download(embedded):
    http, (graph, truth) = embedded.http, cliques(12, 10, ring=True)
    edges, nodes = (
        np.column_stack([graph.source, graph.target]).tolist(),
        {k: {"x": f"c{truth[k]}"} for k in range(120)},
    )
    links = ok(http.post("/v1/cluster", json={"graph": {"edges": edges}, "nodes": nodes, "groups": 12}))["links"]
    for view in (12, 5):
        table = pl.read_csv(http.get(links["nodes_csv"], params={"groups": view}).content)
        groups = pages(http, links["groups"], "groups", groups=view)
        assert [group["size"] for group in groups] == np.bincount(table["group"]).tolist()
        assert any(group["marks"] for group in groups)
        assert pages(http, links["groups"], "groups", groups=view, limit=2) == groups
        members = pages(http, links["nodes"], "nodes", groups=view, group=1, limit=7)
        assert [int(node["id"]) for node in members] == table.filter(group=1)["node"].to_list()
    assert ok(http.get(links["groups"], params={"offset": 99}))["groups"] == []
    assert "up to 12" in refusal(http.get(links["groups"], params={"groups": 13}))
    assert "0 to 4" in refusal(http.get(links["nodes"], params={"groups": 5, "group": 5}))
    assert "no such job" in refusal(http.get("/v1/jobs/unknown/groups"), 404)
    unfinished = submit(http)
    assert "has no answer" in refusal(http.get(f"{unfinished}/groups"), 409)
    http.delete(unfinished)


def test_classes_are_groups_and_outlive_their_graph(embedded):
    http, files = embedded.http, {"graph": KARATE, "nodes": CLUBS, "known": b"node,label\n1,red\n34,blue\n"}
    links = ok(http.post("/v1/classify", files=files))["links"]
    nodes, groups = pages(http, links["nodes"], "nodes"), pages(http, links["groups"], "groups")
    assert {group["group"]: group["size"] for group in groups} == Counter(node["label"] for node in nodes)
    assert [(group["marks"][0]["value"], group["linked_groups"][0]["group"]) for group in groups] == [
        ("Officer", "red"),
        ("Mr. Hi", "blue"),
    ]
    red = [node for node in nodes if node["label"] == "red"]
    for sort, sign in (("probability", 1), ("-probability", -1)):
        expected = sorted(red, key=lambda node, sign=sign: sign * node["probability"])
        assert pages(http, links["nodes"], "nodes", group="red", sort=sort, limit=4) == expected
    assert "'blue', 'red'" in refusal(http.get(links["nodes"], params={"group": 0}))

    http.delete(links["graph"])
    page = ok(http.get(links["groups"]))
    assert "was deleted" in page["notes"][0]
    assert [(group["size"], group["edges"], len(group["typical_members"])) for group in page["groups"]] == [
        (group["size"], None, 5) for group in groups
    ]


def test_groups_of_two_sides_say_which(embedded):
    edges = [[user, film] for user in range(24) for film in range(24) if user // 12 == film // 12]
    nodes = {f"right:{film}": {"genre": "ab"[film // 12]} for film in range(24)}
    request = {"graph": {"edges": edges}, "nodes": nodes, "bipartite": True, "groups": 4}
    groups = pages(embedded.http, ok(embedded.http.post("/v1/infer", json=request))["links"]["groups"], "groups")
    assert sorted((group["side"], group["mark_count"]) for group in groups) == [(0, 0), (0, 0), (1, 1), (1, 1)]
    assert all(groups[group["linked_groups"][0]["group"]]["side"] != group["side"] for group in groups)


def test_search_is_literal_with_the_best_match_first(embedded):
    http, ids = embedded.http, ["Xa.b", "A.B2", " a.b ", "a.b", "acb", "É(*"]
    job = ok(http.post("/v1/infer", json={"graph": {"edges": list(itertools.combinations(ids, 2))}, "groups": 1}))

    def found(search, **params):
        return [node["id"] for node in pages(http, job["links"]["nodes"], "nodes", search=search, limit=2, **params)]

    assert found("a.b") == found("a.b", group=0) == ["a.b", " a.b ", "A.B2", "Xa.b"]
    assert found("a.b", sort="probability")[0] == "a.b"
    assert (found("é(*"), found(".*"), len(found(""))) == (["É(*"], [], 6)


def test_jobs_of_release_0_1_are_described(tmp_path):
    """One of them has lost its graph."""
    settings = Settings(data_dir=restored(FORMATS[0], tmp_path).data)
    store = Store(connect(settings), settings)
    with store.engine.connect() as connection:
        jobs = connection.exec_driver_sql("SELECT id, graph FROM jobs WHERE status = 'succeeded'").all()
    store.engine.dispose()
    seen = set()
    for job, graph in (row for row in jobs if store.path("results", row.id).exists()):
        answers, groups = store.answers(job), describe_groups(store, job, graph, None, 0, 100)["groups"]
        nodes = answers.records(select_nodes(answers, None, None, "probability", 0, 1000)[0])
        assert Counter({group["group"]: group["size"] for group in groups}) == Counter(n[answers.key] for n in nodes)
        seen.add(has_graph := store.path("graphs", graph).exists())
        if has_graph:
            edges = store.network(graph).graph.edges.without_zeros()
            assert sum(group["edges"] + group["edges_inside"] for group in groups) == 2 * len(edges)
    assert seen == {True, False}
