"""`nodes`, `truth`, `known`, `features` and `priors` as other tools save them, and the way back to those tools."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from core.api import InputError
from core.formats.beliefs import read_priors
from core.formats.features import read_features
from core.formats.node_table import labels_from_table, read_node_table
from core.formats.options import Limits
from tests.calls import ASYNC, CLUBS, KARATE, ok, refusal, result, upload
from tests.readings import lines, read
from tests.writers import WRITERS, written

NETWORK = read(KARATE)
IDS = NETWORK.ids


def labels(content):
    found = labels_from_table(read_node_table(content, IDS, Limits()), IDS)
    return {node: found.classes[code] for node, code in zip(IDS, found.codes, strict=True) if code >= 0}


@pytest.mark.parametrize("gap", ["NA", "#N/A", "nan", "NULL", "<NA>", "#REF!", "#NV", "\\N"])
@pytest.mark.parametrize("classes", [("Mr. Hi", "Officer"), ("A", "B"), ("0", "1")])
def test_what_tools_write_for_no_label(gap, classes):
    content = lines([("node", "club"), (1, classes[0]), *((k, gap) for k in range(2, 34)), (34, classes[1])])
    assert labels(content.encode()) == {1: classes[0], 34: classes[1]}


def test_among_regions_na_is_north_america():
    assert labels(b"node,region\n1,EU\n2,NA\n3,AS\n4,#N/A\n") == {1: "EU", 2: "NA", 3: "AS"}


@pytest.mark.parametrize(
    ("known", "truth"), [(("1.0", "2.0"), ("1", "2")), (("mr. hi.", "officer"), ("Mr. Hi", "Officer")), ("ab", "AB")]
)
def test_known_and_truth_may_spell_a_class_differently(embedded, known, truth):
    files = {
        "graph": KARATE,
        "known": f"node,club\n1,{known[0]}\n34,{known[1]}\n".encode(),
        "truth": CLUBS.replace(b"Mr. Hi", truth[0].encode()).replace(b"Officer", truth[1].encode()),
    }
    job = ok(embedded.http.post("/v1/classify", files=files, data={"method": "relational"}))
    assert job["result"]["accuracy"] > 0.9
    assert f"{truth[0]!r} as {known[0]!r}" in job["reading"]["truth"]["notes"][-1]


def test_ids_that_pandas_made_floats_of():
    assert labels(b"node,club\n1.0,x\n2.0,y\n") == {1: "x", 2: "y"}
    assert read("1.0,2.0\n", b"node,club\n1,x\n").nodes.rows() == [("1.0", "x"), ("2.0", None)]


def test_two_tables_of_labels_that_were_joined():
    assert labels(b"node,club\n1,x\nnode,club\n2,y\n") == {1: "x", 2: "y"}


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(1, 35), pd.Index(np.arange(1, 35)), pd.Index(map(str, range(1, 35)), name="member")]
)
def test_parquet_with_its_ids_in_the_index(index):
    frame = pd.DataFrame({"age": np.arange(34) % 9 + 20, "club": list("xy") * 17}, index)
    for content in (written(frame.to_parquet), written(frame.rename_axis("who").reset_index().to_parquet)):
        nodes = read(KARATE, content).nodes
        assert (nodes.columns, nodes.rows()) == (
            ["node", "age", "club"],
            list(frame.set_axis(range(1, 35)).itertuples()),
        )


def test_the_ids_are_the_column_that_names_nodes():
    assert labels(b"Verein,Mitglied\nx,1\ny,2\nx,3\n") == {1: "x", 2: "y", 3: "x"}


def test_the_labels_are_the_column_that_holds_classes():
    assert labels(b"node,who,Verein,remark\n1,a,x,ok\n2,b,y,ok\n3,c,x,ok\n4,d,y,ok\n5,e,x,ok\n") == dict(
        zip(range(1, 6), "xyxyx", strict=True)
    )


def test_a_word_that_may_mean_no_label_is_pointed_out():
    table = read_node_table(b"node,club\n1,x\n2,None\n", IDS, Limits())
    assert "'None' was taken for a class" in labels_from_table(table, IDS).notes[-1]


def test_ids_are_matched_as_they_look():
    network = read("from,to\nAnn Ash,Zoë\n", "Details,,\nnode,age,town\nAnn\xa0Ash,7,a\nZoe\u0308,9,b\n".encode())
    assert network.nodes.rows() == [("Ann Ash", "7", "a"), ("Zoë", "9", "b")]


def test_a_row_of_totals_changes_no_feature():
    table = "node,x\n1,1\n2,2\n3,6\n"
    for content in (table, table + "Total,9\n"):
        matrix = read_features(content.encode(), IDS, NETWORK.listed, Limits())[0]
        assert matrix.toarray()[:3].tolist() == [[-2], [-1], [3]]


def features(*cells):
    content = lines([("node", "x"), *enumerate(cells, 1)], ";").encode()
    matrix, notes, reading = read_features(content, IDS, NETWORK.listed, Limits())
    return matrix.toarray()[: len(cells)].tolist(), " ".join(notes + reading.notes)


def test_a_spreadsheets_error_in_a_feature_is_a_gap():
    values, notes = features(1.5, "#DIV/0!", 2.5, 3.5)
    assert values == features(1.5, "", 2.5, 3.5)[0] == [[-1, 0], [0, 1], [0, 0], [1, 0]]
    assert "#DIV/0!" in notes
    with pytest.raises(InputError, match="'about 2' on line 3"):
        features(1.5, "about 2", 2.5, 3.5)
    assert "Categories: x" in features(1, 2, "3+", "3+", 1)[1]


def test_features_with_units():
    assert features("USD 3.50", "USD 2")[0] == features("R$ 3,50", "R$ 2")[0] == [[3.5], [2]]
    assert features("2.5%", "50%")[0] == [[0.025], [0.5]]
    assert features("$3.50", "-$2.00")[0] == features("3,50 €", "-2,00 €")[0] == [[3.5], [-2]]


@pytest.mark.parametrize("header", ["NODE,MR. HI,OFFICER", "node,P_mr. hi,P_officer"])
def test_priors_in_another_letter_case(header):
    classes = ["Mr. Hi", "Officer"]
    assert read_priors(f"{header}\n1,1,4\n".encode(), classes, IDS, Limits())[0][:2].tolist() == [[0.25, 1], [1, 1]]
    assert read_priors({"officer": 4, "MR. HI": 1}, classes, IDS, Limits())[0].tolist() == [[0.25, 1]]


def test_the_encoding_holds_for_the_tables_too(embedded):
    http, known = embedded.http, "node\tclub\n1\tCafé\n34\tThé\n".encode("utf-16")
    fields = {"graph": upload(http)["id"], "method": "relational"}
    assert "encoding=utf-16" in refusal(http.post("/v1/classify", files={"known": known}, data=fields))
    assert result(http, "classify", {"known": known}, encoding="utf-16", **fields)["classes"] == ["Café", "Thé"]
    by_attribute = result(http, "classify", {"nodes": known}, encoding="utf-16", known="club", **fields)
    assert by_attribute["classes"] == ["Café", "Thé"]


def test_a_job_shows_how_its_files_were_read(embedded):
    http = embedded.http
    files = {
        "graph": b"".join(b"1600000000,%s\n" % row for row in KARATE.splitlines()[1:]),
        "known": b"node;club\n1;x\n2;NA\n34;y\n",
        "features": b"id,age,town\n1,30,Oslo\n2,41,oslo\n3,9,Oslo\n",
    }
    job = http.post("/v1/classify", files=files, data={"method": "relational"}, headers=ASYNC).json()
    reading = job["reading"]
    assert reading["graph"]["columns"] == {"source": "column 2", "target": "column 3"}
    assert reading["known"]["columns"] == {"node": "node", "label": "club"}
    assert "Taken for no label: NA, in 1 cell(s)." in reading["known"]["notes"]
    assert {"Numbers: age.", "Spellings were joined: 'oslo' as 'Oslo'."} <= set(reading["features"]["notes"])
    assert ok(http.get(job["links"]["self"], headers={"Prefer": "wait=60"}))["reading"] == reading


def exported(http, **files):
    job = ok(http.post("/v1/cluster", files=files, data={"groups": 2}))
    return nx.parse_graphml(http.get(job["links"]["graph_graphml"]).content).nodes


@pytest.mark.parametrize("kind", ["graphml", "gexf", "json"])
def test_exported_graphml_keeps_declared_types(embedded, kind):
    graph, attributes = nx.karate_club_graph(), {"SUID": 2**40, "share": 1.0, "selected": True, "code": "12"}
    graph.nodes[0].update(attributes)
    back = exported(embedded.http, graph=WRITERS[kind](graph))["0"]
    assert [(back[name], type(back[name])) for name in attributes] == [(v, type(v)) for v in attributes.values()]


def test_exported_graphml_types_a_tables_columns(embedded):
    table = b"node,age,share,paid,postcode\n1,30,0.50,TRUE,01234\n2,NA,2,FALSE,98765\n"
    nodes = exported(embedded.http, graph=KARATE, nodes=table)
    assert [repr(nodes["1"][name]) for name in ("age", "share", "paid", "postcode")] == ["30", "0.5", "True", "'01234'"]
    assert "age" not in nodes["2"]
