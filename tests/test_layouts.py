"""The many ways to lay out one graph all give that graph, or a refusal whose advice does."""

import json
import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

from core.api import InputError
from tests.calls import ok
from tests.readings import lines, notes, offered, pairs, read, rows, sample_graph
from tests.test_formats import damaged
from tests.writers import written

GRAPH = sample_graph(name="n{}".format)
EDGES = list(GRAPH.edges)
NUMBERED = sample_graph()
ARRAY = np.array(list(NUMBERED.edges), int)
MATRIX = nx.to_pandas_adjacency(GRAPH, dtype=int)
ON_OR_ABOVE = ~np.tri(len(MATRIX), k=-1, dtype=bool)


def with_neighbours(line):
    return "".join(line(node, list(GRAPH[node])) + "\n" for node in GRAPH)


def padded(graph, gap):
    width = max(dict(graph.degree).values())
    table = ([node, *graph[node], *[gap] * (width - graph.degree[node])] for node in graph)
    return lines([["who", *(f"friend{k}" for k in range(width))], *table])


LAYOUTS = {
    "colon and spaces": with_neighbours(lambda node, others: f"{node}: {' '.join(others)}"),
    "colon and commas": with_neighbours(lambda node, others: f"{node}: {', '.join(others)}"),
    "colon and a list": with_neighbours(lambda node, others: f"{node}: {others}"),
    "a cell of neighbours": with_neighbours(lambda node, others: f"{node}\t{','.join(others)}"),
    "a quoted cell": "name,friends\n" + with_neighbours(lambda node, others: f'{node},"{others}"'),
    "padded with NA": padded(GRAPH, "NA"),
    "TRUE and FALSE": MATRIX.astype(bool).to_csv(),
    "booleans in Parquet": written(MATRIX.astype(bool).to_parquet),
    "crosses": MATRIX.map(lambda cell: "x" * cell).to_csv(),
    "R's distances": MATRIX.mask(ON_OR_ABOVE).iloc[1:, :-1].to_csv(),
    "their mirror": MATRIX.mask(ON_OR_ABOVE.T).iloc[:-1, 1:].to_csv(),
    "PHYLIP": f"{len(MATRIX)}\n" + MATRIX.to_csv(header=False, sep=" "),
    "names beside a triangle": lines([name, *MATRIX.iloc[k, :k]] for k, name in enumerate(MATRIX)),
    "Markdown": "| source | target |\n|:---|---:|\n" + "".join(f"| {a} | {b} |\n" for a, b in EDGES),
    "tuples": "".join(f"({a}, {b}),\n" for a, b in EDGES),
    "joined by pandas": pd.DataFrame(EDGES[:70]).to_csv() + pd.DataFrame(EDGES[70:]).to_csv(),
    "triples": lines([("subject", "predicate", "object"), *((a, "knows", b) for a, b in EDGES)]),
    "fenced": f"```json\n{json.dumps({'edges': EDGES})}\n```\n",
    "JSON lists": json.dumps(nx.to_dict_of_lists(GRAPH)),
    "JSON maps": json.dumps(nx.to_dict_of_dicts(GRAPH)),
    "JSON adjacency": json.dumps(nx.adjacency_data(GRAPH)),
    "JSON columns": nx.to_pandas_edgelist(GRAPH).to_json(),
    "JSON split": nx.to_pandas_edgelist(GRAPH).to_json(orient="split"),
    "JSON with times first": json.dumps([[1_600_000_000 + k, *edge] for k, edge in enumerate(EDGES)]),
    "JSON graph format": json.dumps({"graphs": [{"edges": [{"source": a, "target": b} for a, b in EDGES]}]}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_named_nodes(layout):
    found = rows(LAYOUTS[layout])
    assert (pairs(found), {len(row) for row in found}) == (pairs(EDGES), {2})
    assert set(read(LAYOUTS[layout]).ids) == set(GRAPH)


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name.startswith("JSON")])
def test_json_as_a_bare_body(embedded, layout):
    assert ok(embedded.http.post("/v1/graphs", content=LAYOUTS[layout]), 201)["edge_count"] == len(EDGES)


SQUARE = nx.to_numpy_array(NUMBERED, [str(node) for node in range(len(NUMBERED))], dtype=int)
NUMBERED_LAYOUTS = {
    "sizes above": f"{len(NUMBERED)} {len(ARRAY)}\n" + lines(ARRAY, " "),
    "two colons": lines(ARRAY, "::"),
    "savetxt": written(lambda file: np.savetxt(file, ARRAY)),
    "floats among gaps": padded(nx.relabel_nodes(NUMBERED, "{}.0".format), ""),
    "lower triangle": lines(row[: k + 1] for k, row in enumerate(SQUARE)),
    "upper triangle": lines(row[k:] for k, row in enumerate(SQUARE)),
    "without its diagonal": lines(row[k + 1 :] for k, row in enumerate(SQUARE[:-1])),
    "JSON matrix": json.dumps(SQUARE.tolist()),
    "JSON edge_index": json.dumps(ARRAY.T.tolist()),
    "vectors": written(lambda file: np.savez(file, dst=ARRAY[:, 1], src=ARRAY[:, 0])),
}


@pytest.mark.parametrize("layout", NUMBERED_LAYOUTS)
def test_numbered_nodes(layout):
    assert rows(NUMBERED_LAYOUTS[layout]) == rows(lines(ARRAY))


def test_a_complete_graphs_adjacency_list_is_no_triangle():
    assert len(rows(written(lambda file: nx.write_adjlist(nx.complete_graph(9), file)))) == 36


def test_three_weighted_edges_are_no_matrix():
    assert rows("1,2,3\n2,3,3\n3,4,1\n") == [("1", "2", 3), ("2", "3", 3), ("3", "4", 1)]


def test_lists_in_cells_can_be_kept_whole():
    assert len(rows(LAYOUTS["a cell of neighbours"], format="edgelist")) == len(GRAPH)


def test_names_with_commas_and_colons_are_no_lists():
    for edges in ([(f"Ash, {a}", f"Ash, {b}") for a, b in EDGES], [(f"{k}: a", f"{k + 1}: a") for k in range(9)]):
        assert pairs(rows(lines(edges, "\t"))) == pairs(edges)


def test_weights_in_arrays():
    weights = np.arange(1, len(ARRAY) + 1) / 4
    expected = rows(lines((*edge, weight) for edge, weight in zip(ARRAY, weights, strict=True)))
    assert rows(written(lambda file: np.savez(file, edge_index=ARRAY.T, edge_weight=weights))) == expected
    assert rows(written(lambda file: np.save(file, np.c_[ARRAY, weights, 1.6e9 + weights * 4]))) == expected


def test_matlab_of_version_4_and_a_square_among_other_matrices():
    assert len(rows(written(lambda file: scipy.io.savemat(file, {"A": SQUARE * 1.0}, format="4")))) == len(ARRAY)
    both = written(lambda file: scipy.io.savemat(file, {"xy": np.ones((40, 2)), "links": sparse.csc_array(SQUARE)}))
    assert len(rows(both, **offered(both)[0])) == len(ARRAY)


ATTENDED = pd.DataFrame(np.random.default_rng(0).random((12, 5)) < 0.5, list(MATRIX)[:12], list("PQRST"))


@pytest.mark.parametrize(
    ("content", "width"),
    [
        (ATTENDED.to_csv(), 5),
        (ATTENDED.map(lambda cell: "X" * cell).to_csv(index_label="who"), 5),
        (ATTENDED.astype(int).to_csv(sep=" ").lstrip(), 5),
        (ATTENDED.astype(int).iloc[:, :2].to_csv(), 2),
    ],
    ids=["booleans", "crosses", "write.table", "two columns"],
)
def test_who_attended_what(content, width):
    cells = ATTENDED.iloc[:, :width].stack()
    assert pairs(rows(content)) == pairs(cells[cells].index)


def test_two_bare_columns_of_0_and_1_are_refused():
    content = lines([(0, 1), (1, 1), (1, 0), (0, 1), (1, 1), (1, 0)])
    assert [read(content, **options).graph.node_count for options in offered(content)] == [8, 2]


def test_ratings_without_a_header():
    rng = np.random.default_rng(0)
    rated = [(user, film, 1 + film % 5) for user in range(1, 61) for film in range(1, 41) if rng.random() < 0.2]
    assert [read(lines(rated), **options).graph.node_count for options in offered(lines(rated))] == [100, 60]
    records = [{"userId": user, "movieId": film} for user, film, _ in rated]
    assert read(records).graph.node_count == 100
    assert "bipartite=true" in notes(lines(rng.integers(0, 40, (600, 2))))


def test_days_in_the_range_of_the_ids():
    rng = np.random.default_rng(0)
    edges = rng.permuted(list(sample_graph(edges=500).edges), axis=1)
    content = lines((rng.integers(1, 40), *edge) for edge in edges)
    assert pairs(rows(content, **offered(content)[1])) == pairs(edges)


def test_times_do_not_become_nodes():
    content = lines((1_600_000_000 + 20 * k, a) for k, (a, _) in enumerate(EDGES))
    assert len(rows(content, **offered(content)[0])) == len(EDGES)


@pytest.mark.parametrize("time", ["2020Q{}", "2020-W0{}", "1,600,000,00{}"])
def test_more_ways_to_write_a_time(time):
    assert rows(lines(((*edge, time.format(1 + k % 4)) for k, edge in enumerate(EDGES)), "\t")) == rows(lines(EDGES))


@pytest.mark.parametrize("header", ["predator,prey", "mentor,mentee", "husband,wife"])
def test_roles_head_a_small_graph(header):
    assert rows(f"{header}\nann,bob\ncyd,dan\n") == [("ann", "bob"), ("cyd", "dan")]


def test_r_writes_round_ids_with_an_exponent():
    network = read("from,to\n99999,1e+05\n100000,100001\n", b"node,club\n1e+05,x\n")
    assert network.nodes.rows() == [(99999, None), (100000, "x"), (100001, None)]


@pytest.mark.parametrize(
    ("row", "note"),
    [("3,NA", "'NA' was taken for a node"), ("-,-", "but for 1 such as '-'"), ("3,1.23457E+11", "rounded")],
)
def test_an_odd_id_stays_and_is_pointed_out(row, note):
    assert note in notes(lines([*ARRAY, [row]]))


def test_ids_that_look_alike_stay_apart_and_are_pointed_out():
    content = "from,to\nZoë,Bob\nZoe\u0308,Bob\n"
    assert (read(content).graph.node_count, "only in spacing" in notes(content)) == (3, True)


def test_a_no_break_space_makes_no_second_node():
    assert rows("from,to\nAnn Ash,Bob\nAnn\xa0Ash,Cyd\xa0Fox\n") == [("Ann Ash", "Bob"), ("Ann Ash", "Cyd\xa0Fox")]


def test_a_quote_that_begins_a_cell():
    assert rows('from;to\n"Big" Al;Bob\n') == [('"Big" Al', "Bob")]


def test_a_sheet_of_remarks_is_passed_over():
    def write(file):
        with pd.ExcelWriter(file) as book:
            pd.DataFrame({"Notes": ["From the survey"]}).to_excel(book, sheet_name="About", index=False)
            nx.to_pandas_edgelist(GRAPH).to_excel(book, sheet_name="Data", index=False)

    assert pairs(rows(written(write))) == pairs(EDGES)
    assert "Other sheets: About" in notes(written(write))


def test_matrix_market_with_old_line_ends():
    assert rows("%%MatrixMarket matrix coordinate pattern symmetric\r2 2 1\r2 1\r") == [("1", "2")]


@pytest.mark.parametrize("layout", [*LAYOUTS, *NUMBERED_LAYOUTS])
def test_damage_gives_a_graph_or_a_refusal_in_words(layout):
    content, rng = (LAYOUTS | NUMBERED_LAYOUTS)[layout], np.random.default_rng(0)
    for _ in range(12):
        try:
            message = notes(damaged(content.encode() if isinstance(content, str) else content, rng))
        except InputError as refusal:
            message = str(refusal)
        assert not re.search(r"<class|object at|Error|dtype", message)


def test_metis_is_named():
    content = f"{len(SQUARE)} {len(ARRAY)}\n" + lines((np.flatnonzero(row) + 1 for row in SQUARE), " ")
    with pytest.raises(InputError, match="METIS"):
        read(content)
