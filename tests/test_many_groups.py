"""Nothing that holds a group's number, or a node's probabilities, has a limit of 256."""

import io

import networkx as nx
import numpy as np
import polars as pl
import pytest

from core.api import Model, generate
from core.fitting.likelihood import count_edges
from core.kernels.likeliest import likeliest
from core.things.fit import Memberships, Merge, coarse_groups
from tests.calls import ok, upload
from tests.graphs import blocks
from worker import arrayfile
from worker.answers import Answers

GROUPS = 300
PAIRED = [Merge(group, group + 150, 1.0) for group in range(150)] + [Merge(0, group, 2.0) for group in range(1, 150)]


def memberships():
    """Node i is in group i mod 300, and else in the next, or in that which its own is first joined to."""
    own, nodes = np.arange(600) % GROUPS, np.arange(600)
    table = np.zeros((600, GROUPS), np.float32)
    table[nodes, own], table[nodes, (own + 1) % GROUPS], table[nodes, (own + 150) % GROUPS] = 0.5, 0.375, 0.125
    return table, Memberships.of_table(table, likeliest(table)[0])


def test_group_299_stays_299():
    graph, truth = generate(Model(np.full(GROUPS, 1 / GROUPS), blocks(GROUPS, 900, 0)[None]), 900)
    assert np.bincount(truth).tolist() == [3] * GROUPS
    np.testing.assert_array_equal(count_edges(graph, truth, GROUPS)[0], 6 * np.eye(GROUPS))
    assert memberships()[1].assignment[299] == 299


@pytest.mark.parametrize("groups", [300, 280, 150, 1])
def test_the_likeliest_few_join_as_the_full_table_does(groups):
    table, found = memberships()
    assert found.probabilities.shape == (600, 4)
    coarse = coarse_groups(PAIRED, groups)
    joined, expected = found.joined(coarse), table @ np.eye(groups)[coarse]
    np.testing.assert_array_equal(joined.table(), expected)
    np.testing.assert_array_equal(joined.assignment, expected.argmax(axis=1))
    np.testing.assert_array_equal(joined.probability, expected.max(axis=1))


def test_an_answer_with_many_groups_is_stored_and_served(embedded):
    http = embedded.http
    graph = upload(http, "".join(f"{node},{node + GROUPS}\n" for node in range(GROUPS)).encode())["id"]
    job = ok(http.post("/v1/infer", json={"graph": graph, "groups": 2}))
    answers, links = Answers(pl.Series("node", range(600)), memberships()[1], PAIRED), job["links"]
    with arrayfile.draft(answers.pack(), embedded.data / "drafts") as file:
        file.publish(embedded.data / "results" / f"{job['id']}.cavity")

    node = ok(http.get(links["nodes"], params={"offset": 299}))["nodes"][0]
    assert (node["group"], node["marginals"]) == (299, None)
    assert [tuple(entry.values()) for entry in node["likeliest"]] == [(299, 0.5), (0, 0.375), (149, 0.125)]
    assert http.get(links["nodes_csv"]).text.splitlines()[300] == "299,299,299,0.5,0,0.375,149,0.125,,0.0"
    coarser = pl.read_parquet(http.get(links["nodes_parquet"], params={"groups": 150}).content)
    assert (coarser.width, coarser[299, "group"], coarser[299, "p_149"]) == (152, 149, 0.625)
    assert nx.read_graphml(io.BytesIO(http.get(links["graph_graphml"]).content)).nodes["299"]["group"] == 299
    assert ok(http.get(links["report"] + ".json"))["views"][-1]["group"][299] == 299
