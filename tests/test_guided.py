"""`start` and `known`: resuming, growing graphs, pinned nodes and the planted start."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from core.api import InputError, Model, compare, generate, infer, phase_diagram
from core.fitting.beliefs import Beliefs, Couplings, Marginals
from core.things.graph import Graph
from tests import families, weighted
from tests.calls import CLUBS, KARATE, ok, refusal, result, running, submit, upload
from tests.graphs import blocks, edges_of, karate, planted, symmetric
from tests.reference import as_csv

THREE = 0.01 + 0.15 * np.eye(3)
COLOURING = Model.planted(5, 0, 14.5 * 5 / 4)
KINDS = {
    "faint": lambda: planted(5000, symmetric(3, 5, 1.8), 1),
    "disassortative": lambda: planted(2000, symmetric(2, 6, -4), 1),
    "directed cycle": lambda: planted(1500, 1 + 12 * np.roll(np.eye(3), 1, axis=1), 1, directed=True),
    "labelled": lambda: planted(1500, [blocks(2, 6, 1), blocks(2, 1, 6)], 1),
    "core and periphery": lambda: planted(2000, [[60, 6], [6, 4]], 1, sizes=[0.15, 0.85]),
    "many groups": lambda: families.many_groups(6000, 1),
    "two sides": lambda: weighted.two_sided((300, 200), THREE, 1),
    "correlations": lambda: weighted.correlations(120, 4),
}


def some(truth, share, seed=0):
    return np.where(np.random.default_rng(seed).random(len(truth)) < share, truth, -1)


def labels_of(found):
    return np.array([-1 if label is None else label for label in found.group_labels])[found.assignment]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_graph_resumes_and_takes_labels(kind):
    graph, truth = KINDS[kind]()
    first = infer(graph)
    accuracy, again = compare(truth, first).accuracy, infer(graph, start=first, seed=1)
    assert np.mean(again.assignment == first.assignment) > 0.97
    assert (again.groups, again.detectability.conclusion) == (first.groups, "groups")
    assert again.certainty == pytest.approx(first.certainty, abs=0.03)
    for field in ("start", "known"):
        found = infer(graph, **{field: (given := some(truth, 0.4))})
        assert np.mean(labels_of(found)[given < 0] == truth[given < 0]) > accuracy - 0.04
    assert (labels_of(found) == given)[given >= 0].all()
    assert (found.probability[given >= 0] == 1).all()


@pytest.mark.parametrize("name", ["cora", "citeseer"])
def test_a_real_graph_resumes_and_its_model_does_as_well_or_says_so(shared, name):
    graph = shared.labelled_graph(name)[0]
    first = infer(graph)
    for model in (None, first.model):
        assert np.mean(infer(graph, model=model, start=first).assignment == first.assignment) >= 0.95
    alone = [infer(graph, model=first.model, seed=seed) for seed in range(3)]
    assert alone[0].free_energy <= first.free_energy
    for found in alone:
        gains = found.detectability.free_energy_gain / first.detectability.free_energy_gain
        assert gains > 0.98 if found.converged else "worse than the given model" in found.detectability.explanation


def test_only_a_model_that_promises_too_much_is_said_to_fall_short():
    for seed in range(5):
        graph = generate(true := Model.symmetric(3, 10, 0.03), 1000, seed=seed)[0]
        assert infer(graph, model=true).fits_model
    found = infer(generate(Model.symmetric(3, 10, 0.2), 3000)[0], model=Model.symmetric(3, 10, 0.08))
    assert (found.fits_model, found.converged) == (False, False)


@pytest.mark.parametrize("kind", ["faint", "disassortative", "many groups", "two sides"])
def test_an_older_graphs_answer_starts_a_newer_one(kind):
    graph, truth = KINDS[kind]()
    rng, ids = np.random.default_rng(0), np.array([f"n{node}" for node in range(graph.node_count)])
    is_old = rng.random(graph.node_count) < 0.9
    old = replace(graph.among(is_old), ids=list(ids[is_old]))
    first = infer(old)
    found = infer(replace(graph, ids=list(ids)), start=first)
    assert found.groups == first.groups
    assert np.mean(found.assignment[is_old] == first.assignment) > (0.75 if kind == "faint" else 0.95)
    assert compare(truth, found).accuracy > compare(truth[is_old], first).accuracy - 0.02


def test_a_group_that_has_lost_its_nodes_keeps_its_number():
    graph = families.cliques(20, 6, ring=True)[0]
    first = infer(replace(graph, ids=list(range(120))))
    stays = first.assignment != 3
    found = infer(replace(graph.among(stays), ids=list(np.flatnonzero(stays))), start=first)
    assert (found.groups, found.memberships.sizes[3]) == (20, 0)
    assert (found.assignment == first.assignment[stays]).all()
    assert np.isfinite([found.evidence, found.free_energy]).all()


def test_a_noisy_start_grows_into_faint_groups():
    graph, truth = KINDS["faint"]()
    noisy = np.where(some(truth, 0.4) < 0, np.random.default_rng(1).permutation(truth), truth)
    assert np.mean(infer(graph, start=noisy).assignment == truth) > compare(truth, infer(graph)).accuracy - 0.02


def test_pinned_marginals_are_exact_on_a_tree():
    """With no field, against enumeration. The free nodes' prior is what the pinned ones leave of the groups' places."""
    graph = Graph.from_edges(8, np.array([0, 0, 1, 1, 2, 4, 4]), np.array([1, 2, 3, 4, 5, 6, 7]))
    pins, sizes = np.array([-1, -1, -1, 0, -1, 2, -1, 0]), np.array([0.5, 0.25, 0.25])
    affinity = np.array([[5, 1, 2], [1, 4, 1], [2, 1, 3.0]])
    prior, exact = 8 * sizes - [2, 0, 1], np.zeros((8, 3))
    for groups in map(np.array, itertools.product(*(range(3) if pin < 0 else [pin] for pin in pins))):
        weight = prior[groups[pins < 0]].prod() * affinity[groups[graph.source], groups[graph.target]].prod()
        exact[np.arange(8), groups] += weight
    beliefs = Beliefs(graph, 3, pins=pins)
    beliefs.couple(Couplings(np.log(sizes)[None], np.log(affinity)[None], np.zeros((3, 3))))
    beliefs.start(Marginals.of_nodes(np.full((8, 3), 1 / 3)))
    for _ in range(10):
        beliefs.sweep()
    np.testing.assert_allclose(beliefs.marginals.by_node(), exact / exact[0].sum(), atol=1e-5)


@pytest.mark.parametrize(("signal", "share"), [(2.2, 0.05), (2.2, 0.005), (7, 0.05)])
def test_groups_without_a_known_member_are_found(signal, share):
    graph, truth = planted(4000, symmetric(4, 10, signal), 2)
    known = some(np.where(truth < 2, truth, -1), share)
    for groups in (None, 4):
        found = infer(graph, groups, known=known)
        assert found.group_labels == [0, 1, None, None]
        assert compare(truth, found).accuracy == pytest.approx(found.certainty, abs=0.03)
    assert infer(graph, known=known, max_groups=3).group_labels == [0, 1, None]


def test_a_class_may_be_several_communities_and_a_wrong_label_stays():
    graph, truth = planted(2000, symmetric(4, 12, 8), 1)
    known = some(truth // 2, 0.1)
    known[0] = 1 - truth[0] // 2
    found = infer(graph, known=known)
    assert found.groups == 2
    assert np.mean(found.assignment == truth // 2) > 0.97
    assert found.assignment[0] == known[0]


def test_labels_reveal_groups_below_the_threshold_and_none_in_noise():
    graph, truth = planted(6000, symmetric(2, 4, 0.8), 1)
    found = infer(graph, known=(known := some(truth, 0.15)))
    assert (found.detectability.conclusion, found.detectability.phase) == ("groups", "undetectable")
    assert (
        0.3 < compare(np.where(known < 0, truth, -1), found).overlap == pytest.approx(found.estimated_overlap, abs=0.1)
    )
    for seed, field in itertools.product(range(4), ("start", "known")):
        noise, labels = planted(500, blocks(2, 5, 5), seed, heavy=seed % 2)
        assert infer(noise, **{field: some(labels, 0.3)}).detectability.conclusion == "none_found"


def test_known_labels_that_were_fitted_to_noise_show_no_groups():
    noise = planted(500, [[6]], 1)[0]
    fitted = infer(noise, 2, model=Model.symmetric(2, 6, 0.1))
    assert infer(noise, known=fitted).detectability.conclusion == "none_found"
    assert "If they came from these edges" in infer(noise, known=fitted.assignment).detectability.explanation


def test_a_fitted_model_keeps_its_verdict():
    graph = karate()[0]
    assert infer(graph, model=infer(graph).model).detectability.conclusion == "groups"


def test_resuming_keeps_the_certainty_of_distinct_groups():
    graph = families.cliques(60, 8, ring=True)[0]
    assert infer(graph, start=infer(graph)).certainty > 0.99


def test_a_start_may_have_more_groups_than_the_graph_has_nodes():
    graph = replace(families.cliques(12, 4, ring=True)[0], ids=list(range(48)))
    found = infer(replace(graph.among(np.arange(48) < 8), ids=list(range(8))), start=infer(graph, 12))
    assert found.groups == 12


def test_a_start_on_one_side_of_a_complete_graph_of_votes():
    rng, party, bill = np.random.default_rng(0), np.arange(100) % 2, np.arange(16) // 8
    votes = (party[:, None] == bill) ^ (rng.random((100, 16)) < 0.15)
    member, subject = np.indices(votes.shape).reshape(2, -1)
    labels = {"label": votes.ravel().astype(np.uint8), "edge_labels": ("no", "yes")}
    graph = Graph.from_edges(116, member, 100 + subject, **labels, side=np.repeat([0, 1], [100, 16]))
    found = infer(graph, start=np.r_[party, np.full(16, -1)])
    assert compare(np.r_[party, 2 + bill], found).accuracy > 0.98


@pytest.mark.parametrize("field", ["start", "known"])
def test_labels_on_one_side_or_on_both(field):
    graph, truth = KINDS["two sides"]()
    for labels in (np.where(graph.side == 0, truth, -1), truth % 3):
        found = infer(graph, **{field: some(labels, 0.3)})
        assert found.groups_by_side == [3, 3]
        assert compare(truth, found).accuracy > 0.97


@pytest.mark.parametrize("field", ["start", "known"])
def test_a_model_sets_the_order(field):
    model = Model.create([0.2, 0.3, 0.5], [[30, 2, 2], [2, 20, 2], [2, 2, 12]])
    graph, truth = generate(model, 2000, seed=1)
    for names in (["z", "y", "x"], [2, 0, 1], [0, 1, 2]):
        found = infer(graph, model=model, **{field: {node: names[truth[node]] for node in range(0, 2000, 3)}})
        assert found.group_labels == names
        assert np.mean(found.assignment == truth) > 0.97


def test_known_classes_name_the_groups_of_a_start():
    graph = karate()[0]
    first = infer(graph)
    for method in ("belief_propagation", "mean_field"):
        found = infer(graph, start=first, known=dict.fromkeys([0, 1, 8], "coach"), method=method)
        assert found.group_labels[first.assignment[0]] == "coach"
        assert found.assignment[8] == first.assignment[0] != first.assignment[8]


def test_the_planted_start_shows_the_hard_phase():
    graph, truth = generate(COLOURING, 10_000, seed=1)
    blind = infer(graph, model=COLOURING)
    assert compare(truth, blind).overlap < 0.1
    for model in (COLOURING, None):
        informed = infer(graph, model=model, start=truth)
        assert 0.85 < compare(truth, informed).overlap == pytest.approx(informed.estimated_overlap, abs=0.02)
        assert (informed.detectability.phase, informed.detectability.conclusion) == ("hard", "groups")
        assert informed.free_energy < blind.free_energy


def test_a_phase_diagram_of_colouring():
    """The hard phase begins at 13.23 (Zdeborová and Krzakala 2007), and the easy one at (q − 1)²."""
    diagram = phase_diagram(5, [12, 14.5, 17], c_in=0, node_count=5000, trials=1)
    assert [point.phase for point in diagram] == ["undetectable", "hard", "easy"]
    assert [point.informed_overlap for point in diagram] == pytest.approx([0, 0.92, 0.96], abs=0.04)
    assert diagram[1].overlap < 0.2 < 0.85 < diagram[1].predicted_informed_overlap
    assert [(one.phase, one.mean_degree, one.epsilon) for one in diagram.boundaries] == [
        ("hard", pytest.approx(13.23, abs=0.15), None),
        ("easy", pytest.approx(16), None),
    ]
    both = phase_diagram(2, 3, [10, 0.1], node_count=300, trials=1).boundaries
    assert [one.epsilon for one in both] == pytest.approx([2 - 3**0.5, 2 + 3**0.5])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"start": {0: "a", 1: "b"}, "groups": 3}, "there are 2 groups and not 3"),
        ({"known": {0: "a", 1: "b", 2: "c"}, "max_groups": 2}, "takes 3 groups"),
        ({"known": {0: "a", 1: "b", 2: "c"}, "model": Model.symmetric(2, 4, 0.1)}, "more than the model"),
        ({"start": {0: "a"}, "known": {0: "b", 1: "c"}}, "no group left"),
        ({"start": {99: "a"}}, "start: 99 is not a node"),
        ({"known": [None] * 34}, "known: It labels no node"),
    ],
)
def test_labels_that_cannot_hold_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        infer(karate()[0], **options)


def test_a_jobs_address_stands_for_its_answer(embedded):
    http, graph = embedded.http, families.nested(2, 3, 60, 1)[0]
    edges = edges_of(graph)
    old = ok(http.post("/v1/infer", files={"graph": as_csv(edges[edges.max(axis=1) < 340])}))
    address, newer = old["links"]["self"], upload(http, as_csv(edges))["id"]
    found = result(http, "infer", graph=newer, start=address, truth=f"{embedded.url}{address}")
    before, after = ({node["id"]: node["group"] for node in one["nodes"]} for one in (old["result"], found))
    assert len(after) == 360
    assert np.mean([after[node] == group for node, group in before.items()]) >= 0.95
    assert (found["scored_nodes"], found["accuracy"]) == (340, pytest.approx(1, abs=0.05))
    assert result(http, "infer", graph=newer, start=f"{address}?groups=2")["group_labels"] == ["0", "1"]
    assert result(http, "classify", graph=newer, known=address)["known_nodes"] == 340


def test_known_nodes_are_not_scored_and_name_their_groups(embedded):
    known = b"node,club\n1,Mr. Hi\n34,Officer\n"
    job = ok(embedded.http.post("/v1/infer", files={"graph": KARATE, "truth": CLUBS, "known": known}))
    found, links = job["result"], job["links"]
    assert ok(embedded.http.get(links["nodes"], params={"group": "Officer"}))["nodes"][-1]["label"] == "Officer"
    assert ok(embedded.http.get(links["groups"], params={"offset": 1}))["groups"][0]["label"] == "Officer"
    resumed = result(embedded.http, "infer", graph=job["request"]["graph"], start=links["self"])
    assert resumed["group_labels"] == found["group_labels"]
    assert (found["group_labels"], found["scored_nodes"]) == (["Mr. Hi", "Officer"], 32)


def test_a_download_stands_for_its_job(embedded):
    http, edges = embedded.http, edges_of(families.cliques(4, 6, ring=True)[0])
    graph = upload(http, "".join(f"@{a},@{b}\n" for a, b in edges).encode())["id"]
    job = ok(http.post("/v1/infer", json={"graph": graph, "known": {"@0": "=red"}}))
    found = result(http, "infer", {"start": http.get(job["links"]["nodes_csv"]).content}, graph=graph)
    assert found["group_labels"] == ["=red", "new 1", "new 2", "new 3"]
    assert [node["group"] for node in found["nodes"]] == [node["group"] for node in job["result"]["nodes"]]

    noise = upload(http, as_csv(edges_of(planted(500, [[6]], 1)[0])))["id"]
    fitted = ok(http.post("/v1/cluster", json={"graph": noise, "groups": 2}))["links"]["nodes_csv"]
    found = result(http, "infer", {"known": http.get(fitted).content}, graph=noise)
    assert found["detectability"]["conclusion"] == "none_found"


def test_a_job_without_an_answer_is_refused(embedded):
    http = embedded.http
    graph, unfinished = upload(http)["id"], running(http, submit(http))
    forecast = ok(http.post("/v1/detectability", json={"model": {"groups": 2, "mean_degree": 3, "epsilon": 0.1}}))
    other = ok(http.post("/v1/infer", json={"graph": {"edges": [["a", "b"]]}}))
    try:
        for address, status, cause in [
            ("/v1/jobs/0123", 404, "no such job"),
            (unfinished, 409, "running"),
            (forecast["links"]["self"], 422, "no answer for each node"),
            (other["links"]["self"], 422, "no node of this graph"),
        ]:
            detail = refusal(http.post("/v1/infer", json={"graph": graph, "start": address}), status)
            assert detail.startswith("start: ")
            assert cause in detail
    finally:
        http.delete(unfinished)
