"""Every format: as published, as written by other libraries, and damaged."""

import csv
import gzip
import io
from contextlib import suppress

import networkx as nx
import numpy as np
import pytest

from core.api import InputError, ReadOptions, read_network
from core.formats.export import edge_frame
from core.formats.options import Limits
from core.things.errors import LimitError
from tests.calls import CLUBS, KARATE, ok, result, upload
from tests.writers import EDGE_LISTS, PACKINGS, WITH_NODES, WRITERS, random_graph, zipped


def test_published_files(shared, embedded):
    folder = shared.SHARED / "data" / "formats"
    rows = list(csv.DictReader((folder / "expected.csv").read_text().splitlines()))
    assert len(rows) == 24
    for row in rows:
        content = (folder / row["file"]).read_bytes()
        graph, undirected = upload(embedded.http, content), upload(embedded.http, content, directed=False, label="none")
        assert graph["node_count"] == int(row["nodes"]), row["file"]
        assert undirected["edge_count"] == int(row["undirected_edges"]), row["file"]
        assert graph["directed"] == (row["directed"] == "yes"), row["file"]


def weights_of(edges, directed):
    return {(a, b) if directed else frozenset((a, b)): weight for a, b, weight in edges}


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("seed", range(6))
def test_a_random_graph_reads_back(kind, seed):
    graph = random_graph(kind, seed)
    directed, content = graph.is_directed(), PACKINGS[seed // 2](WRITERS[kind](graph))
    network = read_network(content, ReadOptions(directed if kind in EDGE_LISTS else None))
    ids = network.ids.cast(str)
    assert network.graph.directed == directed
    assert set(ids) == {node for node, degree in graph.degree if degree or kind in WITH_NODES}
    read = weights_of(edge_frame(network.graph, ids).iter_rows(), directed)
    assert read == weights_of(graph.edges(data="weight"), directed)


def damaged(content, rng):
    data = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        start = int(rng.integers(len(data) + 1))
        span = slice(start, start + int(rng.choice([0, 1, 8, 200])))
        data[span] = [b"", rng.bytes(3), data[span] * 3, b"9" * 25, b'"', b"\n", b"-1"][rng.integers(7)]
    return bytes(data)


@pytest.mark.parametrize("kind", WRITERS)
def test_damaged_bytes_give_a_refusal_or_a_graph(kind):
    rng, content = np.random.default_rng(0), WRITERS[kind](random_graph(kind, 1))
    for turn in range(150):
        with suppress(InputError):
            graph = read_network(damaged(PACKINGS[turn % 10 == 0](content), rng)).graph
            assert graph.edge_count == 0 or max(graph.source.max(), graph.target.max()) < graph.node_count


@pytest.mark.parametrize("kind", ["excel", "parquet", "adjacency", "gml", "graphml", "gexf", "json", "mtx", "npz"])
def test_a_file_that_is_cut_short_is_no_smaller_graph(kind):
    whole = WRITERS[kind](random_graph(kind, 2))
    for content in (whole, gzip.compress(whole), zipped(whole)):
        for share in (0.3, 0.6, 0.9):
            with pytest.raises(InputError):
                read_network(content[: int(share * len(content))])


LAUGHS = (
    b'<?xml version="1.0"?><!DOCTYPE g [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><graphml><graph>&b;</graph></graphml>'
)
HUGE_MATRIX = b"%%MatrixMarket matrix coordinate pattern general\n1000000000000 1000000000000 1\n1 2\n"


@pytest.mark.parametrize(
    ("content", "setting"),
    [
        (gzip.compress(b"1,2\n" * 500_000), "UNPACKED_BYTES"),
        (zipped(b"1,2\n" * 500_000), "UNPACKED_BYTES"),
        (HUGE_MATRIX, "NODES"),
        (b"*Vertices 1000000000000\n*Edges\n1 2\n", "NODES"),
        (b"[" * 5000, "NESTING"),
        (b"graph [" + b" a [" * 5000, "NESTING"),
        (b"<graphml>" + b"<a>" * 5000, "NESTING"),
        (b"a," + b"b" * 2000, "ID_LENGTH"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_past_a_limit_the_refusal_names_its_setting(content, setting):
    with pytest.raises(LimitError, match=f"CAVITY_MAX_{setting}"):
        read_network(content, limits=Limits(unpacked_bytes=1 << 20))


def test_xml_entities_are_never_expanded():
    with pytest.raises(InputError, match="entities"):
        read_network(LAUGHS)


def test_a_label_column_is_used_only_where_it_holds_classes():
    def labels(name):
        rows = "".join(f"{k},{k + 1},{name(k)}\n" for k in range(200))
        return read_network(f"source,target,label\n{rows}".encode()).graph.edge_labels

    assert labels(lambda k: "xyz"[k % 3]) == ("x", "y", "z")
    assert labels("edge {}".format) == ()


def test_attributes_come_in_and_go_out_with_the_answer(embedded):
    http, content = embedded.http, WRITERS["graphml"](nx.karate_club_graph())
    job = ok(http.post("/v1/infer", files={"graph": content}, data={"truth": "club"}))
    assert job["result"]["accuracy"] == result(http, "infer", {"graph": KARATE, "truth": CLUBS})["accuracy"]
    back = nx.read_graphml(io.BytesIO(http.get(job["links"]["graph_graphml"]).content))
    assert dict(back.nodes(data="group")) == {node["id"]: node["group"] for node in job["result"]["nodes"]}
    assert (back.nodes["0"]["club"], back["0"]["1"]["weight"], len(back.edges)) == ("Mr. Hi", 4, 78)
