"""What an edge means: rows become one graph however they are said, and every job reads it alike."""

import io
import json
from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
from scipy import sparse
from scipy.sparse.linalg import spsolve

from core.api import InputError, ReadOptions, as_graph, classify, cluster, compare, infer, read_network
from core.formats.export import edge_frame
from core.things.graph import Graph
from tests.calls import ok, refusal, result, upload
from tests.graphs import blocks, edges_of, planted
from tests.test_classify import METHODS, accuracy, some_known
from tests.writers import WRITERS, written
from worker import arrayfile


def table(rows, header="source,target"):
    return "".join(f"{line}\n" for line in (header, *(",".join(map(str, row)) for row in rows))).encode()


def edges_in(content, **options):
    network = read_network(content, ReadOptions(**options))
    return edge_frame(network.graph, network.ids).rows()


def matrix_market(matrix, **options):
    return written(lambda file: scipy.io.mmwrite(file, sparse.coo_array(matrix), **options))


@pytest.mark.parametrize("seed", range(3))
def test_a_symmetric_graph_that_is_read_as_directed_runs_both_ways_and_has_no_groups(embedded, seed):
    random = nx.gnm_random_graph(600, 2400, seed)
    content = matrix_market(nx.to_scipy_sparse_array(random), symmetry="symmetric")
    stored = upload(embedded.http, content, directed=True)
    assert (stored["directed"], stored["edge_count"]) == (True, 4800)
    for route in ("infer", "cluster"):
        found = result(embedded.http, route, graph=stored["id"])
        assert (found["groups"], found["detectability"]["phase"]) == (1, "undetectable")
        assert "both ways" in found["notes"][0]
    assert as_graph(random, directed=True).edge_count == 4800
    assert infer(random, directed=True).groups == cluster(random, directed=True).groups == 1


def mostly_returned(graph, share, rng):
    """Each edge in a random direction, and this share of them in the other too."""
    arcs = rng.permuted(edges_of(graph), axis=1)
    return np.r_[arcs, arcs[rng.random(len(arcs)) < share, ::-1]]


@pytest.mark.parametrize("share", [0.1, 0.5, 0.999])
@pytest.mark.parametrize("job", [infer, cluster])
def test_returned_edges_make_no_groups_and_hide_none(job, share):
    rng = np.random.default_rng(1)
    noise, (grouped, truth) = planted(1500, [[9]], 1)[0], planted(1500, blocks(3, 24, 2), 1)
    found = job(mostly_returned(noise, share, rng), directed=True)
    assert (found.groups, found.edge_use.reciprocity) == (1, "discounted")
    found = job(mostly_returned(grouped, share, rng), directed=True)
    assert found.groups == 3
    assert compare(truth, found).accuracy > 0.98


@pytest.mark.parametrize("affinity", [[[8]], blocks(4, 150, 5), blocks(2, 0, 150)], ids=["sparse", "dense", "sided"])
def test_edges_that_are_returned_by_chance_all_count(affinity):
    assert infer(planted(400, affinity, 1, directed=True)[0], 2).edge_use.reciprocity == "none"


def test_bins_of_unequal_flows_make_no_groups():
    flows = planted(600, [[10]], 1)[0].adjacency()
    flows.data = np.random.default_rng(0).uniform(1, 9, flows.nnz)
    for found in (infer(flows, weights="bins"), cluster(flows, weights="bins")):
        assert (found.groups, found.edge_use.reciprocity) == (1, "discounted")


def test_a_graph_of_foes_alone():
    graph, truth = planted(1000, blocks(2, 0.5, 12), 1)
    known = some_known(truth, 0.05)
    assert accuracy(classify(-graph.adjacency(), known), truth, known) > 0.98


def friends_and_foes(nodes=2000):
    """Without their signs, the edges say nothing."""
    labelled, truth = planted(nodes, [blocks(2, 0.5, 7.5), blocks(2, 7.5, 0.5)], 1)
    signed = Graph.from_edges(nodes, labelled.source, labelled.target, weight=2.0 * labelled.label - 1)
    return labelled, signed, truth


@pytest.mark.parametrize("method", [method for method in METHODS if method != "relational"])
def test_foes_are_no_friends(method):
    labelled, signed, truth = friends_and_foes()
    known = some_known(truth, 0.3)
    with_labels = accuracy(classify(labelled, known), truth, known)
    assert with_labels > 0.98
    assert accuracy(classify(signed, known, method=method), truth, known) > with_labels - (
        0.005 if method == "auto" else 0.04
    )


def test_foes_are_no_friends_where_too_few_are_known_to_validate():
    _, signed, truth = friends_and_foes()
    known = np.full(len(truth), -1)
    known[[np.argmax(truth == 0), np.argmax(truth == 1)]] = 0, 1
    assert accuracy(classify(signed, known, method="belief_propagation"), truth, known) > 0.98
    assert accuracy(classify(signed, known), truth, known) > 0.98


@pytest.mark.parametrize("options", [{"method": "relational"}, {"potential": [[2, 1], [1, 2]]}])
def test_a_method_that_cannot_tell_foes_refuses_them(options):
    _, signed, truth = friends_and_foes(100)
    with pytest.raises(InputError, match="negative"):
        classify(signed, some_known(truth, 0.3), **options)


def test_zero_is_no_edge_but_its_nodes_stay(embedded):
    rows = [(a, b, int({a, b} in ({0, 1}, {1, 2}))) for a in range(5) for b in range(5)]
    stored = upload(embedded.http, table(rows, "source,target,weight"))
    assert (stored["node_count"], stored["edge_count"]) == (5, 2)
    assert stored["cleanup"] == {"self_loops": 0, "repeated_edges": 2, "zero_weights": 21}
    assert embedded.http.get(f"/v1/graphs/{stored['id']}/edges.csv").text == "source,target,weight\n0,1,1.0\n1,2,1.0\n"
    nothing = table([(1, 2, 0), (2, 3, 0)], "source,target,weight")
    assert "no edges" in refusal(embedded.http.post("/v1/infer", files={"graph": nothing}))


FLOWS = np.array([[0, 9, 2, 1], [-9, 0, 3, 4], [5, 1, 0, 7], [2, 4, 6, 0]])


@pytest.mark.parametrize("kind", ["adjacency", "mtx", "npz", "graphml", "gml", "pajek", "json"])
def test_unequal_flows_are_directed(kind):
    graph = read_network(WRITERS[kind](nx.from_numpy_array(FLOWS, create_using=nx.DiGraph))).graph
    assert graph.directed
    np.testing.assert_array_equal(graph.adjacency().toarray(), FLOWS)


def test_a_matrix_that_is_symmetric_but_for_rounding_is_undirected():
    correlations = np.corrcoef(np.random.default_rng(0).normal(size=(30, 50)))
    assert (correlations != correlations.T).any()
    for matrix in (correlations, correlations.astype(np.float32)):
        graph = as_graph(matrix)
        assert (graph.directed, graph.edge_count, len(graph.loops)) == (False, 435, 30)
        np.testing.assert_allclose(graph.adjacency().toarray() + np.eye(30), correlations, atol=1e-6)


def test_repeated_rows_are_counted(embedded):
    messages = table(["ab", "ba", "ab", "bc", "cd", "cd"])
    stored = upload(embedded.http, messages)
    assert stored["weighted"]
    edges = embedded.http.get(f"/v1/graphs/{stored['id']}/edges.csv").text
    assert edges == "source,target,weight\na,b,3.0\nb,c,1.0\nc,d,2.0\n"
    assert edges_in(messages, directed=True) == [("a", "b", 2), ("b", "a", 1), ("b", "c", 1), ("c", "d", 2)]
    assert edges_in(messages, weight="none") == [("a", "b"), ("b", "c"), ("c", "d")]
    arcs = json.dumps({"edges": list(map(list, ["ab", "ba", "ab"])), "directed": True}).encode()
    assert (edges_in(arcs), edges_in(arcs, weight="none")) == ([("a", "b", 2), ("b", "a", 1)], [("a", "b")])
    found = result(embedded.http, "classify", graph=stored["id"], known={"a": "x", "c": "y"}, method="relational")
    assert found["nodes"][1]["marginals"] == pytest.approx([3 / 4, 1 / 4])


def undirected_markup(kind, pairs):
    """By hand, since NetworkX would not write an undirected edge's ends in the order given."""
    nodes = sorted({node for pair in pairs for node in pair})
    if kind == "gml":
        body = [f"node [ id {a} ]" for a in nodes] + [f"edge [ source {a} target {b} ]" for a, b in pairs]
        return f"graph [\n directed 0\n{' '.join(body)}\n]".encode()
    node_list = "".join(f'<node id="{a}"/>' for a in nodes)
    edge_list = "".join(f'<edge id="e{k}" source="{a}" target="{b}"/>' for k, (a, b) in enumerate(pairs))
    return {
        "graphml": '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
        f'<graph edgedefault="undirected">{node_list}{edge_list}</graph></graphml>',
        "gexf": '<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2"><graph defaultedgetype="undirected">'
        f"<nodes>{node_list}</nodes><edges>{edge_list}</edges></graph></gexf>",
        "pajek": f"*Vertices {len(nodes)}\n*Edges\n" + "".join(f"{a} {b}\n" for a, b in pairs),
        "gephi": table([(*pair, "Undirected") for pair in pairs], "Source,Target,Type").decode(),
        "csv": table(pairs).decode(),
    }[kind].encode()


@pytest.mark.parametrize("kind", ["csv", "gephi", "pajek", "gml", "graphml", "gexf"])
def test_an_edge_that_is_listed_from_both_ends_counts_once(kind):
    both_ends = undirected_markup(kind, [(1, 2), (2, 1), (2, 3), (3, 2)])
    assert edges_in(both_ends) == [(1, 2), (2, 3)]
    assert edges_in(both_ends, directed=True) == [(1, 2), (2, 1), (2, 3), (3, 2)]
    assert edges_in(undirected_markup(kind, [(1, 2), (1, 2), (2, 3), (3, 2)])) == [(1, 2, 2), (2, 3, 2)]


def test_a_file_with_both_kinds_of_edge():
    mixed = table([("a", "b", "Directed", 2), ("b", "c", "Undirected", 5)], "Source,Target,Type,Weight")
    assert edges_in(mixed) == [("a", "b", 2), ("b", "c", 5), ("c", "b", 5)]
    assert edges_in(mixed, directed=False) == [("a", "b", 2), ("b", "c", 5)]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [1e39, 1e-50, 1e300, 1e-310])
def test_the_unit_of_the_weights_changes_no_class(method, scale):
    bare, truth = planted(600, blocks(2, 12, 2), 1)
    weight, known = np.random.default_rng(1).uniform(0.5, 2, bare.edge_count), some_known(truth, 0.4)
    near_one, scaled = (
        classify(Graph.from_edges(600, bare.source, bare.target, weight=weight * unit), known, method=method)
        for unit in (1, scale)
    )
    assert accuracy(near_one, truth, known) > 0.9
    np.testing.assert_allclose(scaled.marginals, near_one.marginals, atol=2e-3)


@pytest.mark.parametrize("method", METHODS)
def test_a_few_huge_weights_do_not_silence_the_rest(method):
    bare, truth = planted(600, blocks(2, 12, 2), 1)
    weight, known = np.ones(bare.edge_count), some_known(truth, 0.4)
    weight[::500], weight[1::500] = 1e39, 1e-50
    graph = Graph.from_edges(600, bare.source, bare.target, weight=weight)
    assert accuracy(classify(graph, known, method=method), truth, known) > 0.88


def test_relational_solves_its_system_over_many_orders_of_magnitude():
    bare, truth = planted(500, blocks(2, 14, 4), 2)
    weight, known = 10 ** np.random.default_rng(2).uniform(-4, 4, bare.edge_count), some_known(truth, 0.1)
    matrix = Graph.from_edges(500, bare.source, bare.target, weight=weight).adjacency()
    free = known < 0
    system = (sparse.diags_array(matrix.sum(axis=1)) - matrix).tocsr()[free][:, free]
    exact = spsolve(system, matrix[free][:, ~free] @ known[~free])
    np.testing.assert_allclose(classify(matrix, known, method="relational").marginals[free, 1], exact, atol=1e-4)


def test_loops_are_kept_and_come_back_when_asked_for(embedded):
    http = embedded.http
    stored = upload(http, table(["ab", "bc", "ca", "cc", "cc", "dd"]))
    assert (stored["edge_count"], stored["weighted"], stored["cleanup"]["self_loops"]) == (3, False, 3)
    job = ok(http.post("/v1/infer", json={"graph": stored["id"], "nodes": ["A"]}))
    for graph in (f"/v1/graphs/{stored['id']}", job["links"]["graph"]):
        assert http.get(f"{graph}/edges.csv").text == "source,target\na,b\na,c\nb,c\n"
        whole = pl.read_csv(http.get(f"{graph}/edges.csv?loops=true").content)
        assert whole.rows()[2:] == [("b", "c", 1), ("c", "c", 2), ("d", "d", 1)]
    back = nx.read_graphml(io.BytesIO(http.get(job["links"]["graph_graphml"] + "?loops=true").content))
    assert back["c"]["c"]["weight"] == 2


TWO_SIDED = {
    "table": (b",x,y,z,w\na,1,0,1,1\nb,0,1,1,0\n", {"a", "b"}),
    "matrix": (matrix_market([[1, 0, 1], [0, 1, 1]]), {"row:1", "row:2"}),
    "konect": (b"% bip unweighted\n1 1\n1 3\n2 2\n2 3\n", {"left:1", "left:2"}),
    "pajek": (b"*Vertices 5 2\n*Edges\n1 3\n1 5\n2 4\n2 5\n", {"1", "2"}),
}


@pytest.mark.parametrize("kind", TWO_SIDED)
def test_sides_are_kept(embedded, kind):
    http, (content, first) = embedded.http, TWO_SIDED[kind]
    stored = upload(http, content)
    assert stored["sides"] == [2, stored["node_count"] - 2]
    wider = ok(http.post("/v1/graphs", json={"graph": stored["id"], "nodes": ["extra"]}), 201)
    sides = dict(pl.read_csv(http.get(f"/v1/graphs/{wider['id']}/nodes.csv").content).rows())
    assert sides.pop("extra") is None
    assert sides == {node: int(node not in first) for node in sides}


@pytest.mark.parametrize("seed", range(40))
def test_rows_are_joined_as_a_dictionary_would(seed):
    rng, directed, weighted = np.random.default_rng(seed), bool(seed & 1), bool(seed & 2)
    rows = rng.integers([0, 0, 0, -2], [5, 5, 2, 3], (rng.integers(1, 30), 4))
    rows = np.r_[rows, rows[:, [1, 0, 2, 3]]] if seed % 5 == 0 else rows
    arcs = Counter()
    for a, b, label, weight in rows.tolist():
        if weight or not weighted:
            arcs[a, b, label] += weight if weighted else 1
    mirrored = all(arcs.get((b, a, label)) == weight for (a, b, label), weight in arcs.items())
    expected = Counter()
    for (a, b, label), weight in arcs.items():
        if directed or a <= b:
            expected[a, b, label] += weight
        elif not mirrored:
            expected[b, a, label] += weight

    source, target, label, weight = rng.permutation(rows).T
    graph = Graph.from_edges(
        5, source, target, weight=weight if weighted else None, label=label, edge_labels=("x", "y"), directed=directed
    )
    kept = graph.edges + graph.loops
    found = dict(zip(zip(kept.source, kept.target, kept.label, strict=True), kept.weights_or_ones(), strict=True))
    assert found == {edge: weight for edge, weight in expected.items() if weight}


def one_graph(seed):
    """A planted graph as a matrix of counts. By turns it is undirected, directed, and without repeats."""
    rng, directed = np.random.default_rng(seed), seed % 3 == 1
    graph, truth = planted(90, blocks(2, 18, 2), seed, directed=directed)
    counts = np.zeros((90, 90), int)
    counts[tuple(edges_of(graph).T)] = 1 if seed % 3 == 2 else rng.integers(1, 4, graph.edge_count)
    return counts if directed else counts + counts.T, directed, truth


def files_that_say(counts, directed, rng):
    """Each is a file, and whether it needs to be told its direction."""
    graph = nx.from_numpy_array(counts, create_using=nx.DiGraph if directed else nx.Graph)
    once = [(a, b) if directed or rng.random() < 0.5 else (b, a) for a, b in graph.edges]
    each_message = rng.permutation([pair for pair in once for _ in range(counts[pair])])
    all_pairs = [(*pair, count) for pair, count in np.ndenumerate(counts)]
    header, as_arcs = "source,target,weight", {"directed": directed}
    yield table([(*pair, counts[pair]) for pair in once], header), as_arcs
    yield table(each_message), as_arcs
    yield table([*each_message, (3, 3), (7, 7)]), as_arcs
    yield table(all_pairs, header), as_arcs
    yield table(all_pairs, header), {"directed": True}
    yield table([(a, b, count * 1024) for a, b, count in all_pairs if count], header), as_arcs
    yield table([(a, b) for a, b, count in all_pairs for _ in range(count)]), as_arcs
    yield json.dumps({"edges": each_message.tolist(), "directed": directed}).encode(), {}
    for kind in ("adjacency", "npz", "graphml", "gexf", "gml", "json"):
        yield WRITERS[kind](graph), {}
        yield WRITERS[kind](graph), {"directed": True}
    yield WRITERS["graphml"](graph.to_directed()), {}


def as_stored(server, graph):
    """All of its file but the account of how it was read."""
    bundle = arrayfile.read(server.data / "graphs" / f"{graph}.cavity")
    return {name: array.tobytes() for name, array in bundle.arrays.items()}, bundle.meta | {"reading": None}


def without_units(fields):
    """Without what tells how the graph was written down."""
    return {
        key: fields[key] for key in fields.keys() - {"edges", "notes", "typical", "typical_weights", "weights_mattered"}
    }


@pytest.mark.parametrize("seed", range(3))
def test_one_graph_in_any_file_gives_one_answer_in_every_kind_of_job(embedded, seed):
    counts, directed, truth = one_graph(seed)
    known = {str(node): str(truth[node]) for node in range(0, 90, 6)}
    jobs = {"infer": {}, "cluster": {}, "classify": {"known": known}, "detectability": {"groups": 2}}
    answers, seen = [], []
    for content, options in files_that_say(counts, directed, np.random.default_rng(seed)):
        graph = upload(embedded.http, content, **options)["id"]
        if (stored := as_stored(embedded, graph)) in seen:  # the same input again
            continue
        seen.append(stored)
        results = [result(embedded.http, route, graph=graph, **fields) for route, fields in jobs.items()]
        for node in (node for found in results for node in found.get("nodes", ())):
            del node["degree"]  # it counts an edge that runs both ways twice
        answers.append(json.loads(json.dumps(results), object_hook=without_units))
        assert answers[-1] == answers[0], content[:200]
    assert answers[0][0]["groups"] == 2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("job", [infer, cluster, classify])
def test_one_graph_as_any_python_object_gives_one_answer(job, seed):
    counts, directed, truth = one_graph(seed)
    graph = nx.from_numpy_array(counts, create_using=nx.DiGraph if directed else nx.Graph)
    each_message = np.array([pair for pair in graph.edges for _ in range(counts[pair])])
    multigraph = nx.empty_graph(90, nx.MultiDiGraph if directed else nx.MultiGraph)
    multigraph.add_edges_from(each_message.tolist())
    declared = [counts, counts.tolist(), sparse.csr_matrix(counts), pd.DataFrame(counts), graph, multigraph]
    undeclared = [
        each_message,
        each_message.astype(float),
        nx.to_pandas_edgelist(graph),
        pd.DataFrame(each_message),
        pl.DataFrame(each_message, ["from", "to"]),
    ]
    arguments = [some_known(truth, 0.2)] if job is classify else []
    first = job(counts, *arguments).marginals
    for forms, direction in ((declared, None), (declared, True), (undeclared, directed)):
        for form in forms:
            np.testing.assert_array_equal(job(form, *arguments, directed=direction).marginals, first)
