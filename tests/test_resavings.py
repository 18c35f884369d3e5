"""Tables as people really save them give the clean table's answer, or a message that names the cause."""

import io
import itertools
import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from core.api import InputError, read_network
from core.formats.export import edge_frame
from core.formats.features import read_features
from core.formats.node_table import labels_from_table, read_node_table
from core.formats.options import Limits
from tests.calls import CLUBS, KARATE
from tests.writers import written


def _frame(text):
    return pd.read_csv(io.StringIO(text), dtype=str)


def _rows(change):
    return lambda text: "".join(f"{change(row)}\n" for row in text.splitlines())


def _header(change):
    return lambda text: "\n".join([change(text.partition("\n")[0]), text.partition("\n")[2]])


RESAVINGS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "a space after each comma": lambda text: text.replace(",", ", "),
    "a byte-order mark": lambda text: "\ufeff" + text,
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "bare carriage returns": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "quotes": _rows(lambda row: '"' + row.replace(",", '","') + '"'),
    "a separator at each end": _rows(lambda row: f",{row},"),
    "capitals": _header(str.upper),
    "no header": _header(lambda _: ""),
    "a header in a comment": _header("# {}".format),
    "comments": lambda text: "# Zachary, 1977\n" + text.replace("\n2,", "\n# the next member\n2,", 1),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,\n", 5) + ",\n",
    "a title": lambda text: "Karate club\n\n" + text,
    "a title with empty cells": lambda text: "Karate club,\nExported in March,\n,\n" + text,
    "Excel's separator hint": lambda text: "sep=;\n" + text.replace(",", ";"),
    "R's row numbers": lambda text: _frame(text).rename(index=lambda k: k + 1).to_csv(quoting=1),
    "pandas' index": lambda text: _frame(text).to_csv(),
    "columns swapped": lambda text: _frame(text).iloc[:, ::-1].to_csv(index=False),
    "rows shuffled": lambda text: _frame(text).sample(frac=1, random_state=0).to_csv(index=False),
    "Excel, below empty rows": lambda text: written(lambda file: _frame(text).to_excel(file, index=False, startrow=2)),
    "Parquet": lambda text: written(_frame(text).to_parquet),
}


def resaved(content, how):
    again = RESAVINGS[how](content.decode())
    return again if isinstance(again, bytes) else again.encode()


def edges(content):
    network = read_network(content)
    return edge_frame(network.graph, network.ids.cast(str)).rows()


def labels(content):
    ids = read_network(KARATE).ids
    found = labels_from_table(read_node_table(content, ids, Limits()), ids)
    return found.codes.tolist(), found.classes, found.unmatched.to_list()


@pytest.mark.parametrize("how", RESAVINGS)
def test_an_edge_list(how):
    assert edges(resaved(KARATE, how)) == edges(KARATE)


@pytest.mark.parametrize("how", RESAVINGS)
def test_a_table_of_labels(how):
    assert labels(resaved(CLUBS, how)) == labels(CLUBS)


@pytest.mark.parametrize(
    ("cells", "weights"),
    [(("1,5", "2,25"), [1.5, 2.25]), (("1,234.5", "2"), [1234.5, 2]), (("1.234,5", "−2"), [1234.5, -2])],
)
def test_decimal_and_thousands_marks(cells, weights):
    assert [row[2] for row in edges("from;to;weight\na;b;{}\nb;c;{}\n".format(*cells).encode())] == weights


RING = "".join(f"n{k},n{(k + 1) % 12}\n" for k in range(12))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"from;to;weight\na;b;1,234\nb;c;2\n", "decimals or thousands"),
        (b"wer,wen\nann,bob\nbob,cyd\ncyd,dan\n", "header=true"),
        (f"source,target\n{RING}Smith, J,n1\n".encode(), "line 14"),
        ("source,target\nRené,Zoë\n".encode("latin-1"), "Line 2 is not UTF-8"),
        (KARATE.decode().encode("utf-16"), "UTF-8"),
        (KARATE.replace(b"\n", b""), "--data-binary"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_ambiguous_names_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        read_network(content)


MATRIX = nx.to_pandas_adjacency(nx.path_graph("abcdef"))


@pytest.mark.parametrize(
    "text",
    [
        MATRIX.rename(columns=str.upper).to_csv(),
        MATRIX.reset_index().iloc[:, ::-1].to_csv(index=False),
        MATRIX.to_csv(index=False),
    ],
    ids=["capitals", "names on the right", "no row names"],
)
def test_an_adjacency_matrix(text):
    assert edges(text.encode()) == list(itertools.pairwise("abcdef"))


@pytest.mark.parametrize("frame", [MATRIX.assign(total=2), MATRIX.assign(total=2).T, MATRIX.iloc[:, 1:]])
def test_a_matrix_with_a_line_too_many_or_too_few_is_no_edge_list(frame):
    with pytest.raises(InputError, match="only a row or only a column"):
        read_network(frame.rename_axis("name").to_csv().encode())


def test_a_class_in_another_spelling_is_the_same_class():
    assert labels(CLUBS.replace(b"Officer", b"OFFICER", 2).replace(b"Mr. Hi", "Mr.\u00a0Hi".encode(), 1)) == labels(
        CLUBS
    )
    assert labels(b"node,label\n1,Aa\n2,aa\n3,AA\n")[1] == ["AA", "Aa", "aa"]


def test_a_nodes_table_that_matches_nothing_is_refused():
    with pytest.raises(InputError, match="'1st'"):
        read_network(KARATE, nodes=re.sub(rb"(\d),", rb"\1st,", CLUBS))


def test_two_labels_for_one_node_are_refused():
    with pytest.raises(InputError, match="line 36"):
        labels(CLUBS + b"1,Officer\n")


def test_features_with_numbers_categories_and_gaps():
    network = read_network(b"source,target\na,b\nb,c\nc,d\n")
    table = b"node;paid;town\nc;1;Oslo\na;;Bergen\nb;0;Oslo\nz;1;Oslo\n"
    matrix, notes, _ = read_features(table, network.ids, network.listed, Limits())
    # paid, paid is missing, Bergen, Oslo
    np.testing.assert_array_equal(matrix.toarray(), [[0, 1, 1, 0], [0, 0, 0, 1], [1, 0, 0, 1], [0, 0, 0, 0]])
    assert "'z'" in notes[0]
    assert "'d'" in notes[1]
