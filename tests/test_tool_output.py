"""What pandas, R, igraph, NetworkX and other tools write without being told how: read right, or refused by name."""

import itertools
import json
import tarfile
import time

import networkx as nx
import numpy as np
import pytest
import yaml

from core.api import InputError
from core.things.errors import LimitError
from tests.readings import lines, offered, pairs, read, rows

KARATE, NOVEL = nx.karate_club_graph(), nx.les_miserables_graph()
both_graphs = pytest.mark.parametrize("graph", [KARATE, NOVEL], ids=["numbers", "names"])


def weights(edges):
    return {frozenset(map(str, edge[:2])): edge[2] for edge in edges}


def assert_is(graph, content, **options):
    assert weights(rows(content, **options)) == weights(graph.edges(data="weight"))


@both_graphs
def test_a_stacked_matrix_has_its_ends_in_an_unnamed_index(graph):
    assert_is(graph, nx.to_pandas_adjacency(graph).stack().to_csv())


@pytest.mark.parametrize("choose", [itertools.combinations, itertools.permutations])
def test_where_every_pair_has_a_row_its_number_is_the_weight(choose):
    matrix = nx.to_numpy_array(KARATE)
    table = lines([("Var1", "Var2", "Freq"), *((a, b, int(matrix[a, b])) for a, b in choose(KARATE, 2))])
    assert_is(KARATE, table)
    assert read(table, weight="none").graph.edge_count == 34 * 33 // 2


def test_a_number_of_unknown_name_is_no_weight_in_a_sparse_graph():
    assert read(lines([("Var1", "Var2", "Freq"), *KARATE.edges(data="weight")])).graph.weight is None


def test_a_square_under_the_names_that_r_makes_up_is_one_set_of_nodes():
    table = lines([[f"V{node}" for node in range(1, 35)], *nx.to_numpy_array(KARATE)])
    assert_is(nx.relabel_nodes(KARATE, lambda node: f"V{node + 1}"), table)


@both_graphs
@pytest.mark.parametrize("place", [0, 7, 34])
def test_a_matrix_may_have_its_columns_in_any_order(graph, place):
    matrix = nx.to_pandas_adjacency(graph).iloc[:, ::-1]
    matrix.insert(place, "name", matrix.index)
    assert_is(graph, matrix.to_csv(index=False))


def test_edges_in_columns_of_text_are_no_two_sided_matrix():
    table = lines(np.array(KARATE.edges).T)
    assert offered(table) == [{"format": "adjacency"}]
    assert read(table, format="adjacency").graph.node_count == 2 + 78


@pytest.mark.parametrize("orient", ["index", "table"])
def test_pandas_json_of_records(orient):
    assert_is(NOVEL, nx.to_pandas_edgelist(NOVEL).to_json(orient=orient))


def test_an_edge_index_under_its_name():
    assert pairs(rows(json.dumps({"edge_index": np.array(KARATE.edges).T.tolist()}))) == pairs(KARATE.edges)


def test_row_numbers_names_and_weights_are_no_list_of_neighbours():
    assert_is(NOVEL, nx.to_pandas_edgelist(NOVEL).to_csv(header=False))


def test_cytoscape_names_each_edge_by_its_ends():
    names = [f"{a} ({'pp' if len(a) % 2 else 'pd'}) {b}" for a, b in NOVEL.edges]
    table = lines([("SUID", "name", "selected", "shared name"), *((k, n, "false", n) for k, n in enumerate(names))])
    assert pairs(rows(table)) == pairs(NOVEL.edges)
    assert read(table).graph.edge_labels == ("pd", "pp")


def test_a_column_and_its_copy_are_not_the_ends():
    table = lines((a, a, b) for a, b in NOVEL.edges)
    assert pairs(rows(table)) == pairs(NOVEL.edges)


@pytest.mark.parametrize("order", [range(7), range(6, -1, -1), [3, 0, 5, 1, 4, 6, 2]])
def test_neo4j_columns_in_any_order(order):
    table = [
        ("_id", "_labels", "name", "_start", "_end", "_type", "weight"),
        *((node, ":Person", f"p{node}", "", "", "", "") for node in KARATE),
        *(("", "", "", a, b, "KNOWS", weight) for a, b, weight in KARATE.edges(data="weight")),
    ]
    content = lines([row[place] for place in order] for row in table)
    assert_is(KARATE, content)
    assert read(content).nodes["name"].to_list() == [f"p{node}" for node in KARATE]


@pytest.mark.parametrize("header", ["i,j", "a,b"])
def test_small_letters_head_columns_of_capitals(header):
    assert pairs(rows(f"{header}\nA,B\nB,C\nC,D\nA,C\n")) == pairs(["AB", "BC", "CD", "AC"])


def test_weight_over_numbers_is_a_header_although_its_neighbours_are_nodes():
    assert rows("A,B,weight\nA,B,2\nB,C,3\n") == [("A", "B", 2), ("B", "C", 3)]


@pytest.mark.parametrize("header", [("gene_a", "gene_b", "score"), ("V1", "V2", "distance"), None])
def test_small_whole_weights_do_not_rival_the_ends(header):
    for seed in range(40):
        graph = nx.barabasi_albert_graph(20, 2, seed) if seed % 2 else nx.random_labeled_tree(20, seed=seed)
        values = np.random.default_rng(seed).integers(1, 21, len(graph.edges))
        table = [(*edge, value) for edge, value in zip(graph.edges, values, strict=True)]
        if header or any(target == value for _, target, value in table):  # else both pairs are simple graphs
            assert pairs(rows(lines([header, *table] if header else table))) == pairs(graph.edges)


def refusal(content):
    with pytest.raises(InputError) as raised:
        read(content)
    return str(raised.value)


@both_graphs
@pytest.mark.parametrize("weighted", [True, False])
def test_lgl_is_named(graph, weighted):
    table = []
    for node, edges in itertools.groupby(graph.edges(data="weight"), key=lambda edge: edge[0]):
        table += [("#", node), *(edge[1 : 2 + weighted] for edge in edges)]
    assert "LGL" in refusal(lines(table, " "))


@both_graphs
def test_a_multiline_adjacency_list_is_named(graph):
    assert "multiline" in refusal("\n".join(nx.generate_multiline_adjlist(graph)))


@both_graphs
@pytest.mark.parametrize("write", [nx.to_graph6_bytes, nx.to_sparse6_bytes])
def test_graph6_is_named_without_its_header(graph, write):
    assert "graph6" in refusal(write(graph, header=False))


@pytest.mark.parametrize("flow", [False, None])
@pytest.mark.parametrize(
    "document",
    [nx.node_link_data(NOVEL), nx.to_dict_of_lists(NOVEL), nx.to_dict_of_dicts(NOVEL), list(map(list, KARATE.edges))],
)
def test_yaml_is_named(document, flow):
    assert "YAML" in refusal(yaml.safe_dump(document, default_flow_style=flow))


@pytest.mark.parametrize(
    ("content", "edges"),
    [
        ("# 2019\n1 2\n2 3\n# 2020\n3 4\n", ["12", "23", "34"]),
        ("# friends\na b\nb c\n# foes\nc d\n", ["ab", "bc", "cd"]),
        ("E|FG\nFG|H\n", [("E", "FG"), ("FG", "H")]),
        ("- 1 0 1\n1 - 1 0\n0 1 - 0\n1 0 0 -\n", ["01", "12", "03"]),
        ("- a b c\na 0 1 0\nb 1 0 1\nc 0 1 0\n", ["ab", "bc"]),
        ("a: [b, c]\nb: [c]\nc: [d]\n", ["ab", "ac", "bc", "cd"]),
    ],
)
def test_what_only_resembles_those_formats_is_read(content, edges):
    assert pairs(rows(content)) == pairs(edges)


def numbered(pattern, count):
    return "".join(map(pattern.format, range(count)))


@pytest.mark.parametrize(
    "body",
    [
        numbered("node[a{}=1];", 20_000),
        f"{numbered('n{},', 5000)} m [{numbered('a{}=1,', 5000)}]",
        f"{{{numbered('n{} ', 2000)}}} -- {{{numbered('m{} ', 2000)}}}",
    ],
    ids=["defaults", "attributes", "edges"],
)
def test_a_short_dot_file_cannot_stand_for_gigabytes(body):
    with pytest.raises(LimitError, match="CAVITY_MAX_MARKUP_BYTES"):
        read(f"graph {{ {body}; a -- b }}")


def test_blanks_in_a_dl_header_take_no_time():
    start = time.process_time()
    assert pairs(rows("dl n=3 format=el1 labels" + " " * 100_000 + "x\ndata:\n1 2\n")) == pairs(["12"])
    assert time.process_time() - start < 5  # a minute, if each blank is tried with each other


def test_lines_that_could_begin_yaml_in_two_ways_are_tried_once():
    assert len(rows(numbered("---{}: b\n", 100))) == 100


def test_a_dl_matrix_without_columns_is_refused_before_its_rows_are_walked():
    assert "must state its size" in refusal("dl nr=1000000 nc=0 format=fullmatrix\ndata:\n")


def test_a_tar_file_is_not_listed_without_end():
    assert "over 10,000 files" in refusal(tarfile.TarInfo("empty").tobuf() * 10_001)


def test_a_reading_that_was_only_tried_leaves_no_notes():
    found = [note for note in read("a;b;1.200\nb;c;950\nc;d;12.000\n").reading.notes if "thousands" in note]
    assert found == ["In column 3, a point marks thousands, as in 1.200."]


def test_a_byte_order_mark_outranks_the_encoding_of_the_other_files():
    network = read("\ufeffsource,target\né,b\n", "id,town\né,Köln\n".encode("cp1252"), encoding="windows-1252")
    assert network.nodes.rows() == [("b", None), ("é", "Köln")]


@pytest.mark.parametrize("wrong", ["mat", "npz", "mtx", "graphml"])
def test_a_file_of_another_format_than_was_named_is_not_called_damaged(wrong):
    with pytest.raises(InputError, match="Leave `format` out"):
        read(lines(KARATE.edges), format=wrong)


def test_advice_names_the_ends_after_row_numbers():
    table = lines((row, *edge) for row, edge in enumerate(nx.barabasi_albert_graph(30, 2, 0).edges))
    assert (ends := {"source": "2", "target": "3"}) in offered(table)
    assert pairs(rows(table, **ends)) == pairs(nx.barabasi_albert_graph(30, 2, 0).edges)


def test_a_log_by_day_is_not_read_with_days_for_nodes():
    edges, rng = list(nx.full_rary_tree(3, 30).edges), np.random.default_rng(0)
    table = lines((1 + row // 6, *edges[rng.integers(len(edges))]) for row in range(120))
    assert (ends := {"source": "2", "target": "3"}) in offered(table)
    assert pairs(rows(table, **ends)) <= pairs(edges)


@pytest.mark.parametrize("size", [6, 8, 12, 20])
def test_small_adjacency_lists_of_networkx(size):
    for seed in range(20):
        for graph in (nx.barabasi_albert_graph(size, 2, seed), nx.random_labeled_tree(size + 4, seed=seed)):
            assert pairs(rows("\n".join(nx.generate_adjlist(graph)))) == pairs(graph.edges)
