"""What other tools write: their own formats, and their dialects of the common ones."""

import bz2
import gzip
import io
import json
import pickle
import re
import tarfile
import zipfile

import networkx as nx
import numpy as np
import pytest
import scipy.io
from scipy import sparse

from core.api import InputError, read_network
from core.formats.options import Limits
from core.things.errors import LimitError
from tests.calls import KARATE, ok, upload
from tests.readings import lines, notes, offered, pairs, read, rows, sample_graph
from tests.test_formats import damaged
from tests.writers import written

PATH = [("a", "b"), ("b", "c")]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("separator", [";", " ", "\t"])
def test_adjacency_lists(seed, separator):
    graph = sample_graph(seed, [str, "n{}".format][seed % 2], *[(12, 20), (40, 160), (400, 700)][seed % 3])
    graph.add_node("999" if seed % 2 == 0 else "n999")
    both_ways = lines(([node, *graph[node]] for node in graph), separator)
    for content in (both_ways, written(lambda file: nx.write_adjlist(graph, file, delimiter=separator))):
        assert set(read(content).ids.cast(str)) == set(graph)
        assert (pairs(rows(content)), read(content).graph.weight) == (pairs(graph.edges), None)


def nominations(count, name):
    rng = np.random.default_rng(0)
    return [[name(node), *(name((node + step) % 30) for step in 1 + rng.permutation(29)[:count])] for node in range(30)]


@pytest.mark.parametrize("name", [str, "pupil {}".format])
@pytest.mark.parametrize("header", [[], [["who", "choice1", "choice2", "choice3", "choice4"]]])
def test_as_many_neighbours_on_every_line(name, header):
    table = nominations(4, name)
    arcs = {(row[0], other) for row in table for other in row[1:]}
    assert set(rows(lines(header + table), directed=True)) == arcs


def test_two_numbered_neighbours_could_be_a_weight():
    content = lines(nominations(2, lambda node: node + 1))
    assert [len(rows(content, directed=True, **options)) for options in offered(content)] == [60, 30, 30]


def test_a_hub_far_down_a_list_loses_no_neighbour():
    table = [[k, *range(k + 1, k + 2 + k % 5)] for k in range(500)] + [[999, *range(400)]]
    assert read(lines(table)).graph.edge_count == sum(len(row) - 1 for row in table)


@pytest.mark.parametrize(
    "content",
    ["a pp b\nb pd c\na pp c\nc pd d\ne\n", "a\tpp\tb\tc\nb\tpd\tc\nc\tpd\td\ne\n", "e\na pp b c\nb pd c\nc pd d\n"],
)
def test_sif(content):
    assert rows(content) == [("a", "b", "pp"), ("a", "c", "pp"), ("b", "c", "pd"), ("c", "d", "pd")]
    assert (read(content).reading.format, read(content).graph.node_count) == ("sif", 5)


def test_sif_of_two_sides_and_with_spaces_in_names():
    bound = [(f"drug {a}", f"gene {b}") for a, b in sample_graph().edges]
    assert pairs(rows(lines(((a, "binds", b) for a, b in bound), "\t"))) == pairs(bound)


@pytest.mark.parametrize(
    "content",
    [
        "DL N = 3\nLabels:\na,b,c\nData:\n0 1 0\n1 0 1\n0 1 0\n",
        "dl n=3 format=fullmatrix labels embedded\ndata:\na b c\na 0 1 0\nb 1 0\n1\nc 0 1 0",
        'DL\nN=3\nFORMAT = FULLMATRIX DIAGONAL PRESENT\nROW LABELS:\n"a"\n"b"\n"c"\nCOLUMN LABELS:\n"a"\n"b"\n"c"\n'
        "DATA:\n0 1 0 1 0 1 0 1 0",
        "dl n=3 format=lowerhalf diagonal=absent\nlabels:\na b c\ndata:\n1\n0 1\n",
        "dl n=3 format=uh\nlabels:\na b c\ndata:\n0 1 0\n0 1\n0\n",
        "dl n=3, format=edgelist1\nlabels:\na b c\ndata:\n1 2\n2 3 1\n",
        "dl n=3\nformat = edgelist1\nlabels embedded:\ndata:\na b\nB c\n",
        "dl n=3 format=nodelist1\nlabels:\na b c\ndata:\n2 1 3\n",
    ],
)
def test_ucinet(content):
    assert rows(content) == PATH


def test_ucinet_with_two_modes_several_matrices_and_too_few_cells():
    modes = read("dl nr=2, nc=3\nrow labels:\nx y\ncol labels:\na b c\ndata:\n1 1 0\n0 2 1\n")
    assert dict(zip(modes.ids, modes.graph.side, strict=True)) == {"x": 0, "y": 0, "a": 1, "b": 1, "c": 1}
    several = "dl n=3 nm=2 format=lh diagonal absent\nmatrix labels:\nlikes helps\ndata:\n1 1 0\n0 1 1\n"
    assert rows(several) == [("1", "2", "likes"), ("1", "3", "helps"), ("1", "3", "likes"), ("2", "3", "helps")]
    with pytest.raises(InputError, match="cut short"):
        read(several[:-4])


DOT = """/* made by hand */ strict digraph "a graph" {
  graph [rankdir=LR]; node [shape=box]; size = "4,4"
  a -> b:port:n -> {c "d \\"2\\""} [weight=2.5]  // a chain
  subgraph cluster_0 { edge [weight=3]; c -> e [dir=back]; label=<<b>x</b>> }
# a line of the preprocessor
  a -> b; "al" + "one" [age=7]
}"""


def test_dot():
    assert rows(DOT) == [("a", "b", 2.5), ("b", "c", 2.5), ("b", 'd "2"', 2.5), ("e", "c", 3)]
    assert read(DOT).nodes.filter(node="alone").rows(named=True) == [{"node": "alone", "shape": "box", "age": "7"}]
    assert rows("graph{a--b--c}") == PATH
    with pytest.raises(InputError, match=r"line 3 .* cut short"):
        read(DOT[: DOT.index("{c")])


XGMML = """<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
<graph label="n" directed="1" xmlns:cy="http://www.cytoscape.org" xmlns="http://www.cs.rpi.edu/XGMML">
<node id="71" label="a"><att name="age" value="7" type="integer" cy:type="Integer"/><graphics x="1"/></node>
<node id="72" label="b"/><node id="73" label="c"/>
<edge source="71" target="72" label="a (pp) b" cy:directed="1"><att name="weight" value="2" type="real"/></edge>
<edge source="72" target="73" label="b (pp) c" cy:directed="0"/></graph>"""


def test_xgmml():
    assert rows(XGMML) == [("a", "b", 2), ("b", "c", 1), ("c", "b", 1)]
    assert (read(XGMML).nodes["age"].to_list(), read(XGMML).attribute_types["age"]) == (["7", None, None], "long")


ARCS = sparse.csr_array(np.array([[0, 2.0, 0], [0, 0, 3], [4, 0, 0]]))


def matlab(**variables):
    return written(lambda file: scipy.io.savemat(file, variables, do_compression=True))


def test_matlab():
    names = np.array(["x", "y", "z"], object)
    network = read(matlab(Problem={"A": ARCS, "names": names}, local_info=np.ones((3, 7)), year=[5, 6, 7]))
    np.testing.assert_array_equal(network.graph.adjacency().toarray(), ARCS.toarray())
    assert network.nodes.rows() == [(1, "x", 5), (2, "y", 6), (3, "z", 7)]
    assert "Not used: local_info." in network.reading.notes
    both = matlab(before=ARCS.toarray(), after=ARCS.T)
    assert rows(both, **offered(both)[0])[0] == ("1", "2", 2)


def test_matlab_that_is_damaged_or_too_large():
    with pytest.raises(InputError, match="cut short"):
        read(matlab(A=ARCS)[:-9])
    with pytest.raises(LimitError, match="UNPACKED_BYTES"):
        read_network(matlab(A=np.zeros((600, 600))), limits=Limits(unpacked_bytes=1 << 20))


@pytest.mark.parametrize(("graph", "features"), [("adj_matrix.", "attr_matrix."), ("adj_", "attr_")])
def test_an_npz_of_several_arrays(graph, features):
    arrays = {"labels": np.array([1, 0, 1]), "class_names": np.array([{"pickled": 1}])}
    for prefix, matrix in ((graph, ARCS), (features, sparse.csr_array(np.eye(3)))):
        arrays |= {prefix + part: getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}
    network = read(written(lambda file: np.savez(file, **arrays)))
    np.testing.assert_array_equal(network.graph.adjacency().toarray(), ARCS.toarray())
    assert network.nodes["labels"].to_list() == [1, 0, 1]


NEO4J_NODES = [{"type": "node", "id": name, "labels": ["P"], "properties": {"id": 9, "age": 7}} for name in "abcd"]
NEO4J_EDGES = [
    {
        "id": "0",
        "type": "relationship",
        "label": kind,
        "start": {"id": a},
        "end": {"id": b},
        "properties": {"weight": 2},
    }
    for a, b, kind in (("a", "b", "KNOWS"), ("b", "c", "OWES"), ("c", "a", "OWES"))
]
NEO4J = {
    "csv": '"_id","_labels","weight","_start","_end","_type","weight"\n'
    + "".join(f'"{name}",":P","70",,,,\n' for name in "abcd")
    + ',,,"a","b","KNOWS","2"\n,,,"b","c","OWES","2"\n,,,"c","a","OWES","2"\n',
    "admin": ":START_ID(P),weight:int,:END_ID(P),:TYPE\na,2,b,KNOWS\nb,2,c,OWES\nc,2,a,OWES\n",
    "json lines": "\n".join(map(json.dumps, NEO4J_NODES + NEO4J_EDGES)),
    "json": json.dumps({"nodes": NEO4J_NODES, "rels": NEO4J_EDGES}),
}


@pytest.mark.parametrize("form", NEO4J)
def test_neo4j(embedded, form):
    assert rows(NEO4J[form]) == [("a", "b", 2, "KNOWS"), ("c", "a", 2, "OWES"), ("b", "c", 2, "OWES")]
    assert upload(embedded.http, NEO4J[form])["node_count"] == (3 if form == "admin" else 4)


def graphml(body, keys="", direction="undirected"):
    return (
        f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{keys}'
        f'<graph edgedefault="{direction}">{body}</graph></graphml>'
    )


def test_graphml_defaults_nested_graphs_and_undeclared_keys():
    key = '<key id="w" for="edge" attr.name="weight" attr.type="double"><default>2.5</default></key>'
    inner = '<graph edgedefault="undirected"><node id="c"><data key="age">7</data></node><edge source="b" target="c"/>'
    content = graphml(
        f'<node id="g">{inner}</graph></node><edge source="a" target="b"><data key="w">4</data></edge>', key
    )
    assert rows(content) == [("a", "b", 4), ("b", "c", 2.5)]
    assert read(content).nodes.rows() == [("a", None), ("b", None), ("c", "7"), ("g", None)]


def gexf(edges, nodes="", attributes="", graph='defaultedgetype="undirected"'):
    return (
        f'<gexf xmlns="http://gexf.net/1.3" version="1.3"><graph {graph}>{attributes}'
        f"<nodes>{nodes}</nodes><edges>{edges}</edges></graph></gexf>"
    )


def test_gephis_kinds_of_edge():
    expected = [("a", "b", "foe"), ("a", "b", "friend"), ("b", "c", "foe")]
    for wrap, name in ((graphml, "label"), (gexf, "kind")):
        assert (
            rows(wrap("".join(f'<edge source="{a}" target="{b}" {name}="{k}"/>' for a, b, k in expected))) == expected
        )
    assert rows(lines([("Source", "Target", "Kind", "Label"), *((*row, "") for row in expected)])) == expected


def test_gephis_mixed_graphs():
    for content in (
        graphml('<edge source="a" target="b" directed="true"/><edge source="b" target="c"/>'),
        gexf(
            '<edge source="a" target="b"/><edge source="b" target="c" type="undirected"/>',
            graph='defaultedgetype="directed"',
        ),
    ):
        assert rows(content) == [("a", "b"), ("b", "c"), ("c", "b")]


def test_gephis_times_and_types():
    content = gexf(
        '<edge source="a" target="b" start="2020-01-01T10:00:00"/>'
        '<edge source="b" target="c"><spells><spell endopen="2021-01-01T00:00:00"/></spells></edge>',
        '<node id="a"><attvalues><attvalue for="0" value="7" start="2020-01-01T10:00:00"/></attvalues></node>',
        '<attributes class="node" mode="dynamic"><attribute id="0" title="age" type="short"/></attributes>',
        'mode="dynamic" timeformat="dateTime"',
    )
    assert (rows(content), read(content).nodes["age"][0], read(content).attribute_types["age"]) == (PATH, "7", "long")
    assert "changes over time" in notes(content)


def test_igraphs_graphml_is_matched_by_name():
    nodes = "".join(f'<node id="n{k}"><data key="v_name">{name}</data></node>' for k, name in enumerate("abc"))
    edges = '<edge source="n0" target="n1"/><edge source="n1" target="n2"/>'
    assert rows(graphml(nodes + edges, '<key id="v_name" for="node" attr.name="name" attr.type="string"/>')) == PATH


def test_igraphs_gml_with_exponents():
    edges = "edge [ source 0 target 1 weight 5e-05 ] edge [ source 1 target 2 weight 1.5E+3 ]"
    content = f'graph [ node [ id 0 name "1e5" ] node [ id 1 name "b" x NaN ] node [ id 2 name "c" ] {edges} ]'
    assert rows(content) == [("1e5", "b", 5e-05), ("b", "c", 1500)]


def test_gephis_gml():
    nodes = 'node [ id 0 label "a" ] node [ id 1 label "b" ] node [ id 2 label "c" remark "two\nlines" key 7 ]'
    edges = "edge [ source 0 target 1 value 2 directed 1 ] edge [ source 1 target 2 directed 0 ]"
    content = f"graph\n[\n  Creator Gephi\n  {nodes} {edges} ]"
    assert rows(content) == [("a", "b", 2), ("b", "c", 1), ("c", "b", 1)]
    assert read(content).nodes.select("remark", "key").row(2) == ("two\nlines", "7")
    assert "1 edge(s) have no `value`" in notes(content)
    with pytest.raises(InputError, match="undefined target 5"):
        read(content.replace("target 2", "target 5"))


def test_pajeks_relations_by_line_and_later_networks():
    content = "*Vertices 3\n*Arcs\n1: 1 2\n1: 1 3\n2: 2 3\n*Vertices 2\n*Arcs\n2 1\n"
    assert rows(content) == [("1", "2", "1"), ("1", "3", "1"), ("2", "3", "2")]
    assert "Only the first network" in notes(content)


def test_graphologys_direction():
    assert rows({"options": {"type": "directed"}, "edges": [{"source": "b", "target": "a"}]}) == [("b", "a")]


def test_a_count_after_a_pajek_section_is_no_label():
    assert rows("*Vertices 4\n*Arcs 2\n1 2\n2 3\n*Edges 1\n3 4\n") == [("1", "2"), ("2", "3"), ("3", "4"), ("4", "3")]
    assert read('*Vertices 3\n*Arcs :1 "x"\n1 2\n1 3\n*Arcs :2 "y"\n2 3\n').graph.edge_labels == ("x", "y")


def test_cytoscape_json(embedded):
    document = nx.cytoscape_data(nx.DiGraph([("b", "a"), ("b", "c")]))
    assert rows(document) == [("b", "a"), ("b", "c")]
    assert ok(embedded.http.post("/v1/graphs", json=document), 201)["directed"]
    flat = [{"group": "nodes", "data": {"id": name}} for name in "abcd"]
    flat += [{"data": {"id": a + b, "source": a, "target": b}} for a, b in PATH]
    for content in (flat, {"elements": flat}):
        assert (rows(content), read(content).nodes.rows()) == (PATH, [(name,) for name in "abcd"])


def tarred(mode="w:gz", **members):
    def write(file):
        with tarfile.open(fileobj=file, mode=mode) as archive:
            for name, content in members.items():
                member = tarfile.TarInfo(f"./data/{name}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))

    return written(write)


def test_more_packings():
    for content in (bz2.compress(KARATE, 1), tarred(karate=KARATE), tarred("w", karate=KARATE, README=b"?")):
        assert rows(content) == rows(KARATE)
    assert "only './data/edges'" in notes(tarred(edges=KARATE, nodes=b"1\n"))
    with pytest.raises(LimitError, match="UNPACKED_BYTES"):
        read_network(tarred(edges=b"1,2\n" * 10**6), limits=Limits(unpacked_bytes=1 << 20))


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16"])
@pytest.mark.parametrize(
    "text", ["from\tto\r\nRené\tZoë\r\n", "graph { René -- Zoë }", graphml('<edge source="René" target="Zoë"/>')]
)
def test_the_encoding_is_named_and_never_guessed(encoding, text):
    content = gzip.compress(text.encode(encoding))
    assert {"encoding": encoding} in offered(content)
    assert rows(content, encoding=encoding) == [("René", "Zoë")]


def test_an_encoding_that_does_not_fit():
    for encoding, cause in (("punycode", "not known"), ("utf-16", "not utf-16 text")):
        with pytest.raises(InputError, match=cause):
            read("a,b\nb,c\n", encoding=encoding)


def archive_of(name):
    def write(file):
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(name, "x")

    return written(write)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (pickle.dumps({}), "pickle"),
        (written(lambda file: np.save(file, np.array([{}]))), "pickled"),
        (gzip.compress(b"X\n\0\0\0\3"), "R data"),
        (b"MATLAB 7.3 MAT-file", "-v7"),
        (b"\x28\xb5\x2f\xfd\0", "Zstandard"),
        (archive_of("content.xml"), "OpenDocument"),
        (archive_of("graph/data.pkl"), "PyTorch"),
        (b"nodedef>name VARCHAR\na\nedgedef>node1 VARCHAR,node2 VARCHAR\na,a\n", "GUESS"),
        (b"c a remark\np edge 2 1\ne 1 2\n", "DIMACS"),
        (b'// mine\n{"edges": [[1, 2]]}', "JSON with a comment"),
        (b"a,b\nb,c\0\n", "Line 2 holds a NUL"),
        (b"1 Ann\n2 Bob\n#\n1 2\n", "Trivial Graph Format"),
        (b'[{"a": 1, "b": 2}]', "`source` and `target`"),
        (b'{"edges": [["a", null]]}', "lacks a node id"),
        (b'{"edges": [["a", {"id": true}]]}', '{"id": true}'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_read_is_named(content, name):
    with pytest.raises(InputError, match=re.escape(name)) as refusal:
        read(content)
    assert "damaged" not in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "setting"),
    [
        ("graph " + "{" * 5000, "NESTING"),
        ("graph { {" + " ".join(map(str, range(9000))) + "} -- {" + " ".join(map(str, range(9000))) + "} }", "MARKUP"),
        ("dl n=1000000000000 format=edgelist1\ndata:\n1 2\n", "NODES"),
    ],
    ids=["braces", "subgraphs", "size"],
)
def test_limits(content, setting):
    with pytest.raises(LimitError, match=setting):
        read(content)


SAMPLES = {
    "dot": DOT,
    "xgmml": XGMML,
    "dl": "dl n=3 nm=1 format=edgelist1\nlabels:\na b c\ndata:\n1 2 3\n2 3 1\n",
    "dl matrix": "dl nr=2 nc=2 labels embedded\ndata:\na b\nx 0 1\ny 1 1\n",
    "sif": "a pp b c\nb pd c\nc pd d\ne\n",
    "adjlist": lines(nominations(3, str)),
    **NEO4J,
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_no_message_shows_a_python_object(kind):
    rng = np.random.default_rng(0)
    for _ in range(120):
        try:
            message = notes(damaged(SAMPLES[kind].encode(), rng))
        except InputError as refusal:
            message = str(refusal)
        assert not re.search(r"<class|object at|\bNone\b|Error|dtype|(?<!')\bb'", message)
