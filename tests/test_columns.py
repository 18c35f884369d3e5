"""A table's columns are chosen by what they hold. Where that is unclear, a refusal names an option that works."""

import csv
import io
import zipfile

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from core.api import InputError, infer
from core.formats.options import Limits
from core.formats.wide import read_wide_table
from tests.readings import advice, lines, notes, offered, pairs, read, rows, sample_graph
from tests.writers import written

GRAPH = sample_graph()
EDGES = list(GRAPH.edges)


def test_awkward_cases(shared):
    folder = shared.SHARED / "data" / "cases"
    cases = list(csv.DictReader((folder / "expected.csv").read_text("utf-8").splitlines()))
    assert len(cases) == len(list(folder.iterdir())) - 1
    for case in cases:
        content = (folder / case["file"]).read_bytes()
        try:
            graph = read(content).graph
        except InputError as refusal:
            graph = read(content, **next(o for o in advice(str(refusal)) if case["may_ask_for"] in o)).graph
        linked = pairs(zip(graph.source, graph.target, strict=True))
        assert (graph.node_count, len(linked)) == (int(case["nodes"]), int(case["edges"])), case["file"]
        assert case["directed"] in ("either", "yes" if graph.directed else "no"), case["file"]
        assert infer(graph).groups == int(case["groups"]), case["file"]


EXTRAS = {
    "unix time": lambda rng, count: rng.integers(1_500_000_000, 1_600_000_000, count),
    "milliseconds": lambda rng, count: np.sort(rng.integers(15 * 10**11, 16 * 10**11, count)),
    "clock": lambda rng, count: 20 * np.sort(rng.integers(1, 2000, count)),
    "date": lambda rng, count: [f"{day:02}/03/2021" for day in rng.integers(1, 29, count)],
    "date and time": lambda rng, count: [f"2021-03-04T10:{minute:02}:00Z" for minute in rng.integers(0, 60, count)],
    "year": lambda rng, count: rng.integers(1990, 2020, count),
    "row number": lambda rng, count: range(1, count + 1),
    "edge id": lambda rng, count: [f"EBI-{number}" for number in rng.permutation(10**5)[:count]],
    "relation": lambda rng, count: rng.choice(["binds", "blocks", "makes"], count),
    "score": lambda rng, count: rng.uniform(0.01, 1, count).round(3),
    "rating": lambda rng, count: rng.integers(1, 6, count),
}


@pytest.mark.parametrize("seed", range(120))
def test_the_ends_are_found_wherever_they_stand(seed):
    rng = np.random.default_rng(seed)
    name = [str, "n{}".format, lambda node: str(1000 + 7 * node)][seed % 3]
    size = int(rng.choice([20, 60, 300]))
    edges = rng.permuted(list(sample_graph(seed, name, size, size * int(rng.integers(2, 6))).edges), axis=1)
    edges = edges if seed % 2 else rng.permutation(edges)
    kinds = rng.choice(list(EXTRAS), rng.integers(1, 4), replace=False)
    columns, names = [EXTRAS[kind](rng, len(edges)) for kind in kinds], ["Spalte", "Feld", "Wert"][: len(kinds)]
    first = int(rng.integers(len(columns) + 1))
    columns[first:first], names[first:first] = edges.T, ["Anrufer", "Partner"]
    content = lines([names] * (seed % 4 == 0) + list(zip(*columns, strict=True)), "\t")
    try:
        found = rows(content)
    except InputError as refusal:
        found = rows(content, source=str(first + 1), target=str(first + 2))
        assert {"rating", "row number", "clock"} & set(kinds[:first]), refusal  # noqa: PT017
    assert pairs(found) == pairs(edges), (kinds, first)


def test_contacts_with_a_clock_before_and_classes_after():
    contacts = [(20 * (k // 3 + 1), a, b, f"{int(a) % 3}A", f"{int(b) % 3}A") for k, (a, b) in enumerate(EDGES * 2)]
    assert {row[2:] for row in rows(lines(contacts, "\t"))} == {(2,)}
    assert pairs(rows(lines(contacts, "\t"))) == pairs(EDGES)
    assert "The ends are column 2 and column 3" in notes(lines(contacts, "\t"))


def test_of_several_pairs_of_ids_the_complete_one_is_taken():
    def entrez(node):
        return "-" if int(node) < 4 else 5000 + int(node)

    header = ["#Interaction ID", "Entrez A", "Entrez B", "Symbol A", "Symbol B", "Source Database"]
    table = [(9000 + k, entrez(a), entrez(b), f"G{a}", f"G{b}", "BIOGRID") for k, (a, b) in enumerate(EDGES)]
    assert pairs(rows(lines([header, *table], "\t"))) == pairs((f"G{a}", f"G{b}") for a, b in EDGES)


@pytest.mark.parametrize(
    ("header", "extra"),
    [
        ("gene1,gene2,source", lambda k: ["KEGG" if k % 2 else "STRING"]),
        ("u,v,start,end", lambda k: [k % 30, k % 30 + k % 7]),
        ("u,v,from,to", lambda k: [f"2020-01-{1 + k % 20:02}", f"2020-01-{5 + k % 20:02}"]),
        ("home,away,home_score,away_score", lambda k: [60 + k % 50, 60 + 7 * k % 50]),
    ],
)
def test_names_of_ends_over_other_things(header, extra):
    assert pairs(rows(lines([[header], *([*edge, *extra(k)] for k, edge in enumerate(EDGES))]))) == pairs(EDGES)


def test_two_sides_share_no_ids():
    liked = [(f"u{a}", f"i{b}") for a, b in EDGES]
    for row in (lambda k, u, i: (u, i, 1 + k % 5, 1 + k % 4), lambda k, u, i: (1_600_000_000 + k, u, i)):
        assert pairs(rows(lines(row(k, *pair) for k, pair in enumerate(liked)))) == pairs(liked)


def test_two_plausible_pairs_of_ends_are_refused():
    rng = np.random.default_rng(0)
    table = np.c_[np.sort(rng.integers(1000, 1050, 400)), rng.integers(1, 40, (400, 2))]
    first, second = offered(lines(table))
    assert pairs(rows(lines(table), **first)) == pairs(table)
    assert pairs(rows(lines(table), **second)) == pairs(row for row in table[:, 1:] if row[0] != row[1])


@pytest.mark.parametrize("kind", ["unix time", "milliseconds", "date", "date and time", "year"])
def test_a_time_is_no_weight_and_no_label(kind):
    times = EXTRAS[kind](np.random.default_rng(0), len(EDGES))
    content = lines((*edge, time) for edge, time in zip(EDGES, times, strict=True))
    assert {len(row) for row in rows(content)} == {2}
    assert "times or dates in column 3" in notes(content)
    assert {row[2:] for row in rows(content.replace("\n", ",2.5\n"))} == {(2.5,)}


def test_numbers_that_look_like_times_can_be_named_as_weights():
    content = lines((*edge, 2000) for edge in EDGES)
    assert {row[2] for row in rows(content, **advice(notes(content))[0])} == {2000}
    assert read_json([[*edge, 1_600_000_000] for edge in EDGES]).weight is None


def read_json(edges):
    return read({"edges": edges}).graph


STAFF = [("Ann", "Bob"), ("Cyd", "Bob"), ("Dan", "Cyd"), ("Eve", "Cyd")]


@pytest.mark.parametrize("header", ["employee,manager", "coach,trainee", "wer,wen"])
def test_a_header_is_unlike_the_ids_below_it(header):
    assert pairs(rows(lines([[header], *STAFF]))) == pairs(STAFF)
    numbered = [(f"p{a}", f"p{b}") for a, b in EDGES[:4]]
    assert pairs(rows(lines([[header.title()], *numbered]))) == pairs(numbered)
    assert pairs(rows(lines([("p98", "p99"), *numbered]))) == pairs([("p98", "p99"), *numbered])


def test_a_first_row_that_could_be_either_is_refused():
    content = lines([("Teller", "Hearer"), *STAFF])
    assert [len(rows(content, **options)) for options in offered(content)] == [4, 5]


@pytest.mark.parametrize("header", ["source,target", "Anrufer,Partner", '"from","to"', "user,friend"])
def test_files_that_were_joined_have_one_header(header):
    first, second = lines([[header], *EDGES[:70]]), lines([[header], *EDGES[70:]])
    for content in (
        first + second,
        f"\ufeff{first}\ufeff{second}",
        first + second.upper(),
        first + lines([("src", "dst")]).replace("src,dst", "from,to") + lines(EDGES[70:]),
    ):
        assert rows(content) == rows(lines(EDGES))
        assert "line 72" in notes(content)


def test_a_joined_file_with_its_columns_swapped_is_refused():
    with pytest.raises(InputError, match="another order, on line 3"):
        read("source,target\na,b\ntarget,source\nc,b\n")


def test_nodes_may_be_called_as_columns_are():
    assert len(rows("source,target\nfrom,to\nfrom,here\nto,there\n")) == 3


def test_an_id_with_and_without_a_point_is_one_node():
    for content in (lines((a, f"{b}.0") for a, b in EDGES), lines((f"{a}.0", b, 1) for a, b in EDGES)):
        assert pairs(rows(content)) == pairs(EDGES)
    frame = pd.DataFrame(EDGES, columns=["source", "target"]).astype({"source": int, "target": float})
    assert pairs(rows(written(frame.to_parquet))) == pairs(rows({"edges": list(map(list, frame.itertuples(False)))}))
    assert pairs(rows(written(frame.to_parquet))) == pairs(EDGES)
    assert read("source,target\n007,7\n7.0,NA\n").graph.node_count == 4


def test_whole_numbers_as_google_sheets_stores_them():
    book = zipfile.ZipFile(io.BytesIO(written(pd.DataFrame({"from": [1, 2], "to": [2, "x"]}).to_excel)))

    def write(file):
        with zipfile.ZipFile(file, "w") as archive:
            for name in book.namelist():
                archive.writestr(name, book.read(name).replace(b't="n"><v>2<', b't="n"><v>2.0<'))

    assert b"2.0" in written(write)
    assert rows(written(write)) == [("1", "2"), ("2", "x")]


def weighted(cells, separator=";"):
    return lines([("from", "to", "weight"), *((k, k + 1, cell) for k, cell in enumerate(cells))], separator)


@pytest.mark.parametrize(
    ("cells", "separator", "weights"),
    [
        (["1.200", "950", "12.000"], ";", [1200, 950, 12000]),
        (["1.200.300", "4.500"], ";", [1200300, 4500]),
        (["1.200", "950", "12.000"], ",", [1.2, 950, 12]),
        (["1.200", "0.950", "12.000"], ";", [1.2, 0.95, 12]),
        (["1.25", "950"], ";", [1.25, 950]),
        (["$3.50", "$1,200.00"], ";", [3.5, 1200]),
        (["2,5 %", "50 %"], ";", [0.025, 0.5]),
    ],
)
def test_numbers_as_people_write_them(cells, separator, weights):
    assert [row[2] for row in rows(weighted(cells, separator))] == weights


@pytest.mark.parametrize(("cell", "weights"), [("1.234", [1.234, 1234]), ("1,234", [1234, 1.234])])
def test_a_mark_that_could_be_either_is_refused(cell, weights):
    content = weighted([cell, "950"])
    assert [rows(content, **options)[0][2] for options in offered(content)] == weights


def test_a_matrix_writes_its_numbers_one_way():
    assert rows(";a;b;c\na;0;1.200;950\nb;1.200;0;0\nc;950;0;0\n") == [("a", "b", 1200), ("a", "c", 950)]


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ('from,to\n12" pipe,valve\nvalve,tap\n', ['12" pipe', "tap", "valve"]),
        ('from,to\nvalve,pipe 12"\n"a, b",valve\n3" tap,valve\n', ['3" tap', "a, b", 'pipe 12"', "valve"]),
        ('from,to\n"Ann\n# 2, rear",Bob\n# a "remark\nBob,Cyd\n', ["Ann\n# 2, rear", "Bob", "Cyd"]),
        ('from\tto\nmi:"1"(a)\tmi:"2"(b)\n', ['mi:"1"(a)', 'mi:"2"(b)']),
    ],
)
def test_quotes(content, ids):
    assert read(content).ids.to_list() == ids


@pytest.mark.parametrize(
    ("one_way", "both_ways"),
    [("Orienté", "Non orienté"), ("Dirigida", "No dirigida"), ("Gerichtet", "Ungerichtet"), ("有向", "无向")],
)
def test_gephi_in_other_languages(one_way, both_ways):
    assert rows(f"Source,Destination,Typ\na,b,{one_way}\nb,c,{both_ways}\n") == [("a", "b"), ("b", "c"), ("c", "b")]


MATRIX = nx.to_pandas_adjacency(GRAPH, dtype=int)
BELOW = np.tri(len(MATRIX), dtype=bool)


@pytest.mark.parametrize("empty", [BELOW, BELOW.T, ~BELOW, ~BELOW.T], ids=["upper", "lower", "lower+", "upper+"])
@pytest.mark.parametrize("gap", ["", "NA"])
@pytest.mark.parametrize("named", [True, False])
def test_half_a_matrix_is_undirected(empty, gap, named):
    content = MATRIX.mask(empty).to_csv(na_rep=gap, header=named, index=named)
    graph = read(content).graph
    assert (graph.node_count, graph.directed, graph.side) == (len(MATRIX), False, None)
    assert pairs(rows(content)) == pairs(EDGES)


def test_a_triangle_beside_zeros_is_refused():
    content = MATRIX.mask(BELOW, 0).to_csv()
    graphs = [read(content, **options).graph for options in offered(content)]
    assert [(graph.directed, graph.edge_count) for graph in graphs] == [(False, len(EDGES)), (True, len(EDGES))]


@pytest.mark.parametrize("layout", [{}, {"index": False}, {"index": False, "header": False}, {"header": False}])
@pytest.mark.parametrize("save", ["csv", "excel"])
def test_a_node_whose_column_is_empty_stays(layout, save):
    frame = MATRIX.add_prefix("n").add_prefix("n", axis=0).mask(MATRIX.to_numpy() == 0)
    frame.iloc[:, -1] = np.nan
    content = frame.to_csv(**layout) if save == "csv" else written(lambda file: frame.to_excel(file, **layout))
    graph = read(content).graph
    assert (graph.node_count, graph.edge_count, graph.side) == (len(frame), frame.count().sum(), None)


@pytest.mark.parametrize(
    "layout", [{"index_label": "gene"}, {"index": False}, {"index": False, "header": False, "sep": " "}]
)
def test_a_wide_matrix_needs_no_empty_corner_to_be_read_quickly(layout):
    cells = np.corrcoef(np.random.default_rng(0).normal(size=(120, 30)))
    content = pd.DataFrame(cells).add_prefix("g").add_prefix("g", axis=0).to_csv(**layout).encode()
    assert read_wide_table(content, Limits())
    assert read(content).reading == read(content + b"# the end\n").reading
    assert rows(content) == rows(content + b"# the end\n")
    assert len(rows(content)) == 120 * 119 / 2


ARRAY = np.array(EDGES, int)
WEIGHTS = np.arange(1, len(ARRAY) + 1) / 4


@pytest.mark.parametrize("array", [ARRAY.T, ARRAY.astype(float), ARRAY.T.astype(np.float32)])
def test_an_array_of_edges(array):
    assert rows(written(lambda file: np.save(file, array))) == rows(lines(EDGES))


@pytest.mark.parametrize("weights", [WEIGHTS, 1 + np.arange(len(ARRAY)) % 5])
def test_an_array_of_edges_with_weights(weights):
    for array in (np.c_[ARRAY, weights], np.c_[ARRAY, weights].T):
        content = written(lambda file, array=array: np.save(file, array))
        assert rows(content) == rows(lines((*edge, weight) for edge, weight in zip(EDGES, weights, strict=True)))
        assert read(content, format="adjacency").graph.node_count == len(ARRAY) + 3
