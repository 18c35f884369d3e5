"""Cavity as a library: what the calls take, and how they refuse."""

import inspect
import re
import time

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import cavity
from cavity import Control, InputError, Model, as_graph, classify, cluster, compare, infer
from core import api
from tests.graphs import blocks, planted

KARATE = nx.karate_club_graph()
CLUBS = dict(KARATE.nodes(data="club"))
LEADERS = {0: "Mr. Hi", 33: "Officer"}
MODEL = Model.symmetric(2, 4, 0.1)


def test_cavity_is_the_api_and_documents_every_parameter():
    assert cavity.__all__ == api.__all__
    for name in cavity.__all__:
        public = getattr(cavity, name)
        assert public is getattr(api, name)
        if public is not InputError:
            listed = re.findall(r"(?m)^\w+(?:, \w+)*$", inspect.getdoc(public))
            assert set(inspect.signature(public).parameters) <= set(", ".join(listed).split(", ")), name


MISTAKES = {
    "Did you mean 'relational'": lambda: classify(KARATE, LEADERS, method="relatonal"),
    "Did you mean 'bins'": lambda: infer(KARATE, weights="bin"),
    "weights='Bins'": lambda: cluster(KARATE, weights="Bins"),
    "method='bp'": lambda: infer(KARATE, method="bp"),
    "method='spectrum'": lambda: cluster(KARATE, method="spectrum"),
    "classifier='tree'": lambda: classify(KARATE, LEADERS, classifier="tree"),
    "aggregates='sum'": lambda: classify(KARATE, LEADERS, aggregates=["count", "sum"]),
    "belongs to method=iterative": lambda: classify(KARATE, LEADERS, method="auto", classifier="svm"),
    "format='csv'": lambda: cavity.ReadOptions(format="csv"),
    "groups='2'": lambda: infer(KARATE, "2"),
    "groups=2.5": lambda: cluster(KARATE, 2.5),
    "restarts=0": lambda: infer(KARATE, restarts=0),
    "seed=-1": lambda: cavity.generate(MODEL, 10, seed=-1),
    "time_limit=0": lambda: infer(KARATE, time_limit=0),
    "directed='false'": lambda: infer(KARATE, directed="false"),
    "degree_corrected='no'": lambda: infer(KARATE, degree_corrected="no"),
    "must be a Model": lambda: cavity.detectability({"groups": 2}),
    "epsilon must be": lambda: cavity.phase_diagram(2, 3, "0.1"),
    "numbers only": lambda: Model.create([0.5, 0.5], [[1, "x"], ["x", 1]]),
    "use read_network": lambda: infer("edges.csv"),
    "not a finite number": lambda: infer(np.full((4, 4), np.nan)),
    "could be a list of edges": lambda: infer(np.array([[0, 1, 5], [1, 2, 5], [2, 3, 5], [3, 0, 5]])),
    "2 × 3 array": lambda: infer(np.array([[0, 1, 2], [1, 2, 0]])),
    "names no attribute": lambda: as_graph(KARATE, weight="wieght"),
    "known: 99 is not a node": lambda: classify(KARATE, {99: "x"}),
    "known: It has 2 entries": lambda: classify(KARATE, ["x", "y"]),
    "known: It labels no node": lambda: classify(KARATE, [None] * 34),
    "features: It has 3 rows": lambda: classify(KARATE, LEADERS, np.ones((3, 2))),
    "priors: It needs": lambda: classify(KARATE, LEADERS, priors=[1, 2, 3]),
    "potential: It needs": lambda: classify(KARATE, LEADERS, potential=[[1, 2]]),
    "34 is not a node": lambda: compare(pd.Series(CLUBS).rename({33: 34}), infer(KARATE)),
    "could be a list of edges or a matrix": lambda: infer(pd.DataFrame({"u": [1, 2, 3], "w": [2, 3, 1]}, list("xyz"))),
    "has no target": lambda: infer([("a", "b"), ("b", None)]),
    "names of columns": lambda: as_graph(pd.DataFrame([[1, 2]]), source=1),
    "features: It must be a matrix": lambda: classify(KARATE, LEADERS, [[1, 2], [3]]),
    "truth: It must hold": lambda: compare([[1, 2], [3]], [0, 1]),
    "a file's bytes": lambda: cavity.read_network("edges.csv"),
    "views of 1 to 2": lambda: infer(KARATE, 2).coarser(3),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises(InputError, match=re.escape(message)):
        MISTAKES[message]()


def attendance():
    """Two crowds of 30, each with its own 8 events."""
    return np.random.default_rng(0).random((60, 16)) < np.kron(blocks(2, 0.8, 0.05), np.ones((30, 8)))


@pytest.mark.parametrize("form", [np.asarray, lambda x: x.astype(int), sparse.csr_array, pd.DataFrame])
def test_a_rectangular_matrix_has_two_sides(form):
    graph = as_graph(form(attendance()))
    assert (graph.node_count, graph.edge_count, graph.directed) == (76, attendance().sum(), False)
    assert graph.side.tolist() == [0] * 60 + [1] * 16
    assert compare(np.repeat(range(4), [30, 30, 8, 8]), infer(graph, 4)).accuracy == 1


def test_a_frame_with_names_on_both_sides_is_a_matrix():
    named = nx.relabel_nodes(KARATE, "member {}".format)
    frame = nx.to_pandas_adjacency(named)
    for form in (frame[frame.columns[::-1]], frame.reset_index(), pl.from_pandas(frame.reset_index())):
        graph = as_graph(form)
        assert graph.ids == list(named)
        np.testing.assert_array_equal(graph.adjacency().toarray(), frame)
    assert as_graph(pd.crosstab(np.array([0, 1, 2, 0]), np.array(list("xyzy")))).ids == [0, 1, 2, "x", "y", "z"]
    assert as_graph(pd.DataFrame(attendance()[:, :4], columns=list("wxyz"))).node_count == 64

    visits = as_graph(pd.crosstab(pd.Series([1, 1, 2, 3], name="user"), pd.Series([1, 2, 2, 2], name="film")))
    assert visits.ids == ["row:1", "row:2", "row:3", "column:1", "column:2"]
    assert visits.edge_count == 4


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_of_edges_keeps_its_ids_weights_and_labels(frame):
    columns = {"when": [1, 2, 3, 4], "To": list("bcaa"), "From": list("abcb"), "n": [2, 3, 4, 5], "label": list("xyxy")}
    graph = as_graph(frame(columns), weight="n", directed=True)
    assert (graph.ids, graph.edge_labels) == (["a", "b", "c"], ("x", "y"))
    assert graph.adjacency().toarray().tolist() == [[0, 2, 0], [5, 0, 3], [4, 0, 0]]
    assert as_graph(frame({"source": [1.0, 2.0], "target": [2, 30]})).ids == [1, 2, 30]
    with pytest.raises(InputError, match="line 2"):
        as_graph(frame({"source": ["a", "b"], "target": ["b", None]}))


@pytest.mark.parametrize(
    "known",
    [
        LEADERS,
        {"0": "Mr. Hi", "33": "Officer"},
        [LEADERS.get(node) for node in KARATE],
        np.array([LEADERS.get(node, "") for node in KARATE]),
        LEADERS | {3: pd.NA, 4: np.nan},
        pd.Series(LEADERS),
        pd.Series(LEADERS).reindex(range(34))[::-1],
        pd.Series(LEADERS, dtype="category").reindex(range(34)),
        pl.Series([LEADERS.get(node) for node in KARATE]),
        pd.DataFrame(LEADERS.items(), columns=["node", "club"]),
    ],
    ids=lambda known: type(known).__name__,
)
def test_text_labels(known):
    found = classify(KARATE, known)
    assert found.classes == ["Mr. Hi", "Officer"]
    assert [node for node, label in zip(found.ids, found.labels, strict=True) if label != CLUBS[node]] == [8]
    assert compare(CLUBS, found).accuracy == pytest.approx(33 / 34)
    assert compare(list(CLUBS.values()), found.labels).accuracy == pytest.approx(33 / 34)


def test_numbers_as_labels():
    for known in ({0: -1, 33: 1}, pd.Series({0: -1, 33: 1}), pd.Series({0: 2019, 33: 2020}), np.r_[0.0, [-1] * 32, 1]):
        np.testing.assert_array_equal(classify(KARATE, known).assignment, classify(KARATE, LEADERS).assignment)


def test_results_and_tables_are_compared_by_id():
    backwards = nx.Graph(reversed(list(KARATE.edges)))
    assert list(backwards) != list(KARATE)
    assert compare(infer(backwards), infer(KARATE)).accuracy == 1
    assert compare(CLUBS, pl.DataFrame(list(CLUBS.items())[::-1], orient="row")).accuracy == 1


def test_a_networkx_graph_is_directed_if_it_says_so():
    assert as_graph(KARATE.to_directed()).directed
    assert infer(KARATE.to_directed(), model=Model.planted(2, 8, 1, directed=True)).model.directed


def test_an_option_selects_its_method_and_takes_classes_by_name():
    potential = {"crook": {"crook": 1, "fence": 9}, "fence": {"crook": 9, "fence": 1}}
    found = classify(nx.path_graph("abc"), {"a": "crook"}, potential=potential, priors={"crook": 1, "fence": 1})
    assert found.labels == ["crook", "fence", "crook"]
    np.testing.assert_allclose(found.marginals[:, 0], [1, 0.1, 0.82], atol=1e-5)
    priors = pd.Series({"fence": 1, "crook": 100})
    assert classify(nx.path_graph("abc"), {"a": "crook"}, potential=potential, priors=priors).labels == ["crook"] * 3


def test_features_in_a_frame_are_matched_by_id():
    random, truth = planted(400, blocks(2, 4, 4), 1)
    frame = pd.DataFrame({"hat": np.array(["red", "blue"])[truth], "age": np.nan}).sample(frac=1, random_state=1)
    known = dict(enumerate(truth[:100]))
    for features in (frame, frame.rename_axis("node").reset_index()):
        assert classify(random, known, features).labels == truth.tolist()


def test_every_call_takes_a_time_limit():
    graph, truth = planted(5000, blocks(2, 5, 1), 1)
    known = np.where(np.arange(5000) % 20, -1, truth)
    for found in (
        infer(graph, time_limit=1e-9),
        cluster(graph, time_limit=1e-9),
        classify(graph, known, time_limit=1e-9),
    ):
        assert not found.converged
    assert cavity.phase_diagram(2, 3, [0.1, 0.2], time_limit=1e-9) == []
    unsettled = cavity.detectability(Model.symmetric(2, 3, 0.5), time_limit=1e-9)
    assert (unsettled.converged, unsettled.best_overlap) == (False, 0)
    assert "time limit" in unsettled.explanation
    with pytest.raises(InputError, match="time limit"):
        cavity.generate(MODEL, 1000, time_limit=1e-9)


def test_a_control_and_a_time_limit_both_hold():
    stages = []
    assert infer(KARATE, time_limit=1e6, control=Control(listener=lambda stage, _: stages.append(stage))).converged
    assert "looking at the spectrum" in stages
    spent = Control(1e-9)
    time.sleep(0.001)
    assert not infer(KARATE, time_limit=1e6, control=spent).converged


def test_a_frames_row_that_equals_its_column_names_is_an_edge():
    frame = pd.DataFrame([["1", "0"], ["1", "2"], ["2", "3"]], columns=[1, 0])
    assert as_graph(frame).edge_count == 3
