"""Graphs, pairs and time limits on which link prediction could mislead."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from core.api import InputError, ReadOptions, links, read_network
from core.formats.options import Limits
from core.formats.pairs import read_pairs
from core.tasks.links import check, search, task
from core.things.graph import Graph
from tests.graphs import blocks, edges_of, planted


def ends(found):
    return [(link.source, link.target) for link in found]


@pytest.mark.parametrize("sending", [0, 1])
def test_two_sides_that_are_joined_one_way_have_no_pairs_the_other_way(sending):
    rng, side = np.random.default_rng(0), np.repeat([sending, 1 - sending], [200, 100])
    buyers, goods = np.divmod(rng.choice(200 * 100, 1200, replace=False), 100)
    found = links(Graph.from_edges(300, buyers, 200 + goods, directed=True, side=side), [(0, 200), (200, 0)], 2000)
    assert found.estimated_auc == pytest.approx(0.5, abs=0.06)  # the links are random
    assert [(side[u], side[v]) for u, v in ends(found.missing)] == [(sending, 1 - sending)] * 2000
    assert found.scores[0] > found.scores[1] == 0
    assert "against the direction" in found.notes[0]


def test_a_plain_guess_returns_links_only_where_others_are_returned():
    one_way = nx.DiGraph([(u, u + step) for u in range(5) for step in (1, 2)])
    assert not any(one_way.has_edge(v, u) for u, v in ends(links(one_way, top=5).missing))
    mutual = nx.cycle_graph(7).to_directed()
    mutual.remove_edge(3, 2)
    assert ends(links(mutual, top=1).missing) == [(3, 2)]


def test_leaves_do_not_crowd_false_links_out_of_a_large_graphs_list(monkeypatch):
    core, truth = planted(300, blocks(5, 60, 0), 0)
    false = [(0, int(node)) for node in np.flatnonzero(truth != truth[0])[:2]]
    lone_pairs = np.arange(300, 700).reshape(-1, 2)
    monkeypatch.setattr(search, "ALL_LINKS_UP_TO", 100)
    assert set(false) <= set(ends(links(np.vstack([edges_of(core), lone_pairs, false]), top=5).suspicious))


def test_no_time_for_a_block_model_is_no_proof_that_there_are_no_groups(monkeypatch):
    monkeypatch.setattr(task, "FIRST_STEPS", 10**15)
    found = links(planted(3000, blocks(3, 1, 14), 1)[0], top=0, time_limit=600)
    assert (found.conclusion, found.converged) == ("unknown", False)
    assert "time was too short" in found.explanation


def test_a_large_star_is_told_why_it_cannot_be_checked():
    assert "only link cannot be used" in links(nx.star_graph(200), top=0).explanation


@pytest.mark.parametrize("table", [b"source,target\na,b\nfrom,to\n", [["a", "b"], ["from", "to"]]])
def test_a_pair_that_looks_like_a_header_is_kept(table):
    network = read_network(b"x,y\na,b\nb,from\nfrom,a\nto,b\n", ReadOptions(header=True))
    assert read_pairs(table, network, Limits()).given.rows() == [("a", "b"), ("from", "to")]


def test_the_header_of_a_joined_file_is_left_out():
    network = read_network(b"x,y\na,b\nb,c\n", ReadOptions(header=True))
    assert read_pairs(b"x,y\na,b\nx,y\na,c\n", network, Limits()).given.rows() == [("a", "b"), ("a", "c")]


def test_every_row_of_a_data_frame_gets_its_score():
    graph, pairs = nx.relabel_nodes(nx.path_graph(4), dict(enumerate("abcd"))), [("a", "b"), ("d", "a"), ("c", "d")]
    assert links(graph, pd.DataFrame(pairs, columns=["a", "b"])).linked.tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("pairs", "message"), [(pd.DataFrame({"u": [7], "v": ["a"]}), "written alike"), (np.array(7), "must be a list")]
)
def test_unclear_pairs_are_refused(pairs, message):
    with pytest.raises(InputError, match=message):
        links(nx.Graph([(7, "7"), (7, "a")]), pairs)


def test_a_gain_that_is_too_small_to_be_sure_of_is_not_called_random(monkeypatch):
    """A larger graph with the same gain over its degrees is `predictable`."""
    aucs = iter([(0.8, 1e-4), (0.7, 1e-4), (0.64, 0.02**2), (0.6, 1e-4)])
    monkeypatch.setattr(check, "_auc", lambda *_: next(aucs))
    assert links(nx.karate_club_graph(), top=0).conclusion == "unknown"
