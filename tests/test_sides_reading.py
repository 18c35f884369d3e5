"""Two-sided graphs: how they are read, how tables name their nodes, and how they are downloaded."""

import io
import json

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from core.api import InputError, ReadOptions, as_graph, classify, compare, read_network
from core.formats.beliefs import read_priors
from core.formats.colouring import CONVINCING_CYCLES, Colouring
from core.formats.export import edge_frame
from core.formats.features import read_features
from core.formats.kinds import kinds_named
from core.formats.node_table import labels_from_table, read_matched_table
from core.formats.options import Limits
from core.formats.sided_ids import SidedIds
from core.formats.wide import read_wide_table
from core.things.edges import Edges
from core.things.graph import NO_SIDE, Graph
from tests.calls import KARATE, ok, refusal, result, upload
from tests.writers import written

USERS, FILMS = 40, 24
LIKED = np.random.default_rng(0).random((USERS, FILMS)) < np.kron([[0.7, 0.05], [0.05, 0.7]], np.ones((20, 12)))
PAIRS = (np.argwhere(LIKED) + 1).tolist()
NAMED = [(f"u{user}", f"i{film}") for user, film in PAIRS]


def table(header, rows):
    return "".join(f"{line}\n" for line in [header, *(",".join(map(str, row)) for row in rows)] if line).encode()


RATINGS = table("userId,movieId,rating,timestamp", [(*pair, 1 + k % 5, 10**9 + k) for k, pair in enumerate(PAIRS)])


def read(content, nodes=None, **options):
    return read_network(content, ReadOptions(**options), nodes)


def sides(graph):
    """The ids on each side, or None."""
    if graph.side is None:
        return None
    ids = list(range(graph.node_count) if graph.ids is None else graph.ids)
    return [{node for node, own in zip(ids, graph.side, strict=True) if own == side} for side in (0, 1)]


def sizes(graph):
    return sides(graph) and list(map(len, sides(graph)))


NAMED_SIDES = [{user for user, _ in NAMED}, {film for _, film in NAMED}]


def test_users_and_films_that_are_numbered_alike_stay_apart():
    network = read(RATINGS)
    expected = {(f"left:{user}", f"right:{film}", 1 + k % 5) for k, (user, film) in enumerate(PAIRS)}
    assert set(edge_frame(network.graph, network.ids).rows()) == expected
    assert sizes(network.graph) == sizes(as_graph(pd.read_csv(io.BytesIO(RATINGS)))) == [USERS, FILMS]
    assert any("bipartite=false" in note for note in network.reading.notes)
    backwards = table("timestamp,movieId,userId", [(10**9 + k, *pair[::-1]) for k, pair in enumerate(PAIRS)])
    assert sizes(read(backwards).graph) == [FILMS, USERS]
    merged = read(RATINGS, bipartite=False).graph
    assert (merged.node_count, merged.side) == (USERS, None)


@pytest.mark.parametrize(
    "header", ["user,item", "customer_id,product_id", "Doc ID,Word ID", "USERID,MOVIEID", "plants,pollinators"]
)
def test_a_header_of_two_kinds_gives_two_sides(header):
    assert kinds_named(*header.split(",")) == "two"
    assert sizes(read(table(header, PAIRS)).graph) == [USERS, FILMS]


@pytest.mark.parametrize(
    "header",
    [
        "source,target",
        "from,to",
        "user1,user2",
        "employee,manager",
        "employee_id,manager_id",
        "citing,cited",
        "follower,followee",
        "i,j",
        "FromNodeId,ToNodeId",
        "user_id,friend_id",
        "geneA,geneB",
        "pre,post",
        "caller,callee",
        "start_station,end_station",
    ],
)
def test_a_header_of_one_kind_gives_one_set_of_nodes(header):
    network = read(table(header, PAIRS))
    assert (network.graph.node_count, network.graph.side) == (USERS, None)
    assert not any("bipartite" in note for note in network.reading.notes)


def test_unknown_kinds_are_never_merged_in_silence():
    content = table("skipper,harbour", PAIRS)
    with pytest.raises(InputError, match=r"bipartite=true.*bipartite=false"):
        read(content)
    assert sizes(read(content, bipartite=True).graph) == [USERS, FILMS]
    assert read(content, bipartite=False).graph.node_count == USERS
    without_loops = read(table("skipper,mate", [(a, b) for a, b in PAIRS if a != b]))
    assert without_loops.graph.side is None
    assert any("bipartite=true" in note for note in without_loops.reading.notes)


@pytest.mark.parametrize("header", ["user,item", "skipper,harbour", ""])
def test_ids_that_differ_keep_their_names(header):
    assert sides(read(table(header, NAMED)).graph) == NAMED_SIDES


COLUMNS = {
    "csv": lambda **options: read(table("source,target", PAIRS), **options).graph,
    "json": lambda **options: read({"edges": PAIRS}, **options).graph,
    "npy": lambda **options: read(written(lambda file: np.save(file, PAIRS)), **options).graph,
    "array": lambda **options: as_graph(np.array(PAIRS), **options),
    "frame": lambda **options: as_graph(pd.DataFrame(PAIRS), **options),
}


@pytest.mark.parametrize("form", COLUMNS)
def test_bipartite_parts_two_columns(form):
    assert COLUMNS[form]().side is None
    graph = COLUMNS[form](bipartite=True)
    assert sides(graph) == [{f"left:{k + 1}" for k in range(USERS)}, {f"right:{k + 1}" for k in range(FILMS)}]
    assert graph.edge_count == len(PAIRS)


_AMOUNTS = np.random.default_rng(1)
CELLS = {
    "ones": LIKED.astype(int),
    "sparse counts": LIKED * _AMOUNTS.integers(1, 50, LIKED.shape),
    "counts": _AMOUNTS.integers(1, 500, LIKED.shape),
    "sparse reals": LIKED * _AMOUNTS.lognormal(size=LIKED.shape).round(6),
    "signed": _AMOUNTS.normal(size=LIKED.shape).round(6),
    "narrow": LIKED[:, :3].astype(int),
    "wide": LIKED.T[:7].astype(int),
    "a row more than columns": _AMOUNTS.random((9, 8)).round(6),
}
LAYOUTS = {
    "pandas": lambda frame: frame.to_csv(),
    "no index": lambda frame: frame.to_csv(index=False),
    "bare": lambda frame: frame.to_csv(index=False, header=False, sep=" "),
    "R": lambda frame: frame.rename(index=lambda k: k + 1).add_prefix("V").to_csv(quoting=2),
    "names above": lambda frame: frame.add_prefix("film").to_csv(index=False),
    "names beside": lambda frame: frame.add_prefix("bird", axis=0).to_csv(header=False),
    "a named corner": lambda frame: frame.add_prefix("bird", axis=0).add_prefix("isle").to_csv(index_label="species"),
    "ids": lambda frame: frame.rename(columns=lambda k: f"V{k + 1}").to_csv(index_label="id"),
    "pivot": lambda frame: frame.rename(columns=lambda k: 3 * k + 2).to_csv(index_label="userId"),
}


def entries(network):
    """The matrix of a two-sided network, whose ids end in numbers that give their order."""
    numbers = network.ids.cast(str).str.extract(r"(\d+)$").cast(int).to_numpy()
    rows, columns = (np.flatnonzero(network.graph.side == side) for side in (0, 1))
    return network.graph.adjacency().toarray()[rows[numbers[rows].argsort()]][:, columns[numbers[columns].argsort()]]


@pytest.mark.parametrize("cells", CELLS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_rectangular_table_is_two_sided(cells, layout):
    network = read(LAYOUTS[layout](pd.DataFrame(CELLS[cells])).encode())
    assert network.graph.side is not None
    np.testing.assert_array_equal(entries(network), CELLS[cells])


@pytest.mark.parametrize("layout", ["pandas", "no index", "bare", "R"])
@pytest.mark.parametrize("extras", [1, 2, 4])
def test_edges_with_more_columns_are_no_matrix(layout, extras):
    ends = np.array(nx.karate_club_graph().edges)
    frame = pd.DataFrame(ends).assign(**{f"x{k}": np.arange(1, 79) / 7 + k for k in range(extras)})
    content = LAYOUTS[layout](frame.set_axis(range(2 + extras), axis=1)).encode()
    graph = read(content, header=True if layout == "no index" else None).graph
    assert (graph.node_count, graph.edge_count, graph.side) == (34, 78, None)


def test_words_that_head_edges_may_be_columns_of_a_matrix():
    frame = pd.DataFrame(CELLS["ones"]).add_prefix("word").rename(columns={"word3": "from", "word9": "to"})
    graph = read(frame.add_prefix("letter", axis=0).to_csv().encode()).graph
    assert (sizes(graph), graph.edge_count) == ([USERS, FILMS], len(PAIRS))


def test_a_table_that_could_be_edges_or_a_matrix_is_refused():
    cells = np.random.default_rng(0).integers(1, 30, (50, 6))
    with pytest.raises(InputError, match="format=adjacency or format=edgelist"):
        read(table("", cells))
    np.testing.assert_array_equal(entries(read(table("", cells), format="adjacency")), cells)
    assert read(table("", cells), format="edgelist").graph.node_count == len(np.unique(cells[:, :2]))


def test_a_matrix_that_is_cut_short_is_no_rectangle():
    whole = nx.to_pandas_adjacency(nx.karate_club_graph(), dtype=int).to_csv().encode()
    for end in (len(whole) // 2, whole.index(b"\n20,") + 1):
        with pytest.raises(InputError, match="cut short"):
            read(whole[:end])


@pytest.mark.parametrize(
    ("cause", "spoil"),
    [
        ("line 2 has '#DIV/0!'", lambda frame: frame.astype(object).assign(isle0=["#DIV/0!", *frame.isle0[1:]])),
        ("line 2 has 'rare' in remark", lambda frame: frame.assign(remark="rare")),
        ("Two rows of the matrix are called 'bird0'", lambda frame: frame.rename(index={"bird1": "bird0"})),
        ("last row of the matrix is the sum", lambda frame: pd.concat([frame, frame.sum().to_frame("Total").T])),
        ("last column of the matrix is the sum", lambda frame: frame.assign(All=frame.sum(axis=1))),
    ],
)
def test_a_flawed_matrix_is_no_list_of_edges(cause, spoil):
    frame = pd.DataFrame(CELLS["sparse counts"]).add_prefix("bird", axis=0).add_prefix("isle")
    with pytest.raises(InputError, match=cause):
        read(spoil(frame).to_csv(index_label="species").encode())


@pytest.mark.parametrize("layout", ["pandas", "no index", "bare", "R"])
def test_a_square_has_two_sides_only_if_told(layout):
    square = CELLS["ones"][:FILMS]
    content = LAYOUTS[layout](pd.DataFrame(square)).encode()
    assert (read(content).graph.node_count, read(content).graph.side) == (FILMS, None)
    np.testing.assert_array_equal(entries(read(content, bipartite=True)), square)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_bipartite_overrules_the_shape_of_a_matrix(form):
    graph = as_graph(form(LIKED[:FILMS]), bipartite=True)
    assert graph.side.tolist() == [0] * FILMS + [1] * FILMS
    np.testing.assert_array_equal(graph.adjacency().toarray()[:FILMS, FILMS:], LIKED[:FILMS])
    assert as_graph(form(LIKED), bipartite=False).side is None


@pytest.mark.parametrize("shape", [(120, 120), (30, 120)])
def test_a_wide_matrix_reads_as_it_does_with_a_comment(shape):
    cells = np.corrcoef(np.random.default_rng(0).normal(size=(120, 30)))[: shape[0]]
    frame = pd.DataFrame(cells).add_prefix("g").add_prefix("g" if shape[0] == shape[1] else "h", axis=0)
    content = frame.mask(frame.abs() < 0.01).to_csv().encode()
    assert read_wide_table(content, Limits())
    assert not read_wide_table(content + b"# the end\n", Limits())
    quick, plain = read(content), read(content + b"# the end\n")
    assert (quick.reading, quick.graph.directed) == (plain.reading, False)
    assert edge_frame(quick.graph, quick.ids).equals(edge_frame(plain.graph, plain.ids))


ONE_SET = {
    "networkx": as_graph,
    "graphml": lambda graph, **options: read(written(lambda file: nx.write_graphml(graph, file)), **options).graph,
    "gml": lambda graph, **options: read(written(lambda file: nx.write_gml(graph, file)), **options).graph,
    "json": lambda graph, **options: read(json.dumps(nx.node_link_data(graph)).encode(), **options).graph,
}


@pytest.mark.parametrize("form", ONE_SET)
def test_one_set_of_nodes_is_parted_by_markers_or_edges(form):
    convert, path = ONE_SET[form], nx.path_graph("abcd")
    assert convert(path).side is None
    assert sides(convert(path, bipartite=True)) == [{"a", "c"}, {"b", "d"}]
    for marker, values in (("bipartite", (1, 0)), ("type", (True, False))):
        marked = path.copy()
        nx.set_node_attributes(marked, dict(zip("abcd", values * 2, strict=True)), marker)
        marked.add_node("alone")
        assert sides(convert(marked)) == [{"b", "d"}, {"a", "c"}]
        assert convert(marked, bipartite=False).side is None
        marked.add_edge("a", "c")
        assert convert(marked).side is None
        with pytest.raises(InputError, match="odd length"):
            convert(marked, bipartite=True)
    assert {*map(frozenset, sides(convert(nx.Graph(NAMED))))} == {*map(frozenset, NAMED_SIDES)}


def test_every_edge_joins_the_two_sides():
    pajek = read(b"*Vertices 4 2\n*Edges\n1 3\n2 3\n1 2\n")
    assert pajek.graph.side is None
    assert any("not used" in note for note in pajek.reading.notes)
    ends = np.array([0, 1]), np.array([1, 2])
    for side in ([0, 1, 1], [0, 1, NO_SIDE], [0, 1], [2, -1, 2]):
        with pytest.raises(InputError, match="side"):
            Graph.from_edges(3, *ends, side=np.array(side))
    graph = Graph.from_edges(4, *ends, side=np.array([0, 1, 0, NO_SIDE]))
    assert graph.with_edges(graph.edges[:1], (), False).side.tolist() == [0, 1, 0, NO_SIDE]
    assert graph.with_edges(Edges(np.array([0]), np.array([2])), (), False).side is None


@pytest.mark.parametrize("seed", range(30))
def test_the_colouring_agrees_with_networkx(seed):
    graph = nx.gnm_random_graph(60, 35, seed) if seed % 2 else nx.bipartite.gnmk_random_graph(30, 30, 70, seed)
    rng = np.random.default_rng(seed)
    ends = rng.permutation(60)[rng.permutation(list(graph.edges) * 2)]
    colouring = Colouring.of(Edges(*rng.permuted(ends, axis=1).T), 60)
    assert (colouring.clash is None) == nx.is_bipartite(graph)
    if colouring.clash is None:
        assert colouring.cycles == len(nx.cycle_basis(graph))
        assert (colouring.sides()[ends].sum(axis=1) == 1).all()


def test_sides_are_noticed_only_where_they_are_no_accident():
    few, enough = (nx.complete_bipartite_graph(2, cycles + 1) for cycles in (CONVINCING_CYCLES - 1, CONVINCING_CYCLES))
    apart = nx.Graph([(2 * k, 2 * k + 1) for k in range(99)])
    for graph in (few, apart, nx.star_graph(99), nx.path_graph(99), nx.cycle_graph(100), nx.balanced_tree(3, 5)):
        ends = np.array(graph.edges)
        assert as_graph(np.r_[ends, ends, ends[:, ::-1]], directed=True).side is None
    assert sizes(as_graph(np.array(enough.edges))) == sizes(as_graph(nx.to_numpy_array(enough)))
    assert sizes(as_graph(np.array(enough.edges))) == [2, CONVINCING_CYCLES + 1]
    assert as_graph(Graph.from_edges(len(enough), *np.array(enough.edges).T)).side is None
    assert read(table("source,target", NAMED), bipartite=False).graph.side is None


def test_components_are_oriented_by_their_columns_and_never_by_the_order_of_rows():
    mixed = [("z", "m"), ("m", "b"), ("b", "y")]
    rows = [*NAMED, ("a", "w"), ("x", "c"), *mixed]
    expected = [NAMED_SIDES[0] | {"a", "x", "b", "z"}, NAMED_SIDES[1] | {"w", "c", "m", "y"}]
    for order in (rows, rows[::-1]):
        assert sides(read(table("source,target", order)).graph) == expected
    assert sides(as_graph(nx.Graph(rows))) == sides(as_graph(nx.Graph(rows[::-1])))


def labels(given, content=RATINGS):
    network = read(content)
    matched = read_matched_table(given, network.ids, Limits(), SidedIds.of(network.graph))
    found = labels_from_table(matched, network.ids)
    return {node: found.classes[code] for node, code in zip(network.ids, found.codes, strict=True) if code >= 0}


@pytest.mark.parametrize(
    "given",
    [
        b"node,label\nright:1,x\nright:2,y\n",
        b"node,side,genre\n1,1,x\n2,1,y\n",
        b"id,genre,Side\n1,x,right\n2,y,Right\n",
        b"movieId,genre\n1,x\n2,y\n",
        b"genre,movie_id\nx,1\ny,2\n",
        b",movieId,genre\n0,1,x\n1,2,y\n",
        {"right:1": "x", "right:2": "y"},
        [{"id": 1, "side": 1, "genre": "x"}, {"id": 2, "side": 1, "genre": "y"}],
        [{"movieId": 1, "genre": "x"}, {"movieId": 2, "genre": "y"}],
    ],
)
def test_a_table_tells_the_sides_apart(given):
    assert labels(given) == {"right:1": "x", "right:2": "y"}


def test_a_plain_id_works_where_it_is_on_one_side():
    assert labels(b"30,x\n31,y\n") == {"left:30": "x", "left:31": "y"}
    assert labels(b"movieId,genre\n1,x\n30,y\n") == {"right:1": "x"}
    with pytest.raises(InputError, match=r"'2' is a node on each side.*'left:2'.*`side`.*userId or movieId"):
        labels(b"30,x\n2,y\n")
    with pytest.raises(InputError, match="not 'rihgt'"):
        labels(b"node,side,genre\n1,left,x\n2,left,y\n2,rihgt,x\n")


def test_a_column_of_other_sides_is_a_label():
    given, content = b"node,side\nu1,left\nu2,right\n", table("user,item", NAMED)
    assert labels(given, content) == {"u1": "left", "u2": "right"}


def test_nodes_features_and_priors_tell_the_sides_apart():
    network = read(RATINGS, b"movieId,year\n1,1999\n30,2005\n")
    assert dict(network.nodes.drop_nulls().rows()) == {"right:1": "1999", "right:30": "2005"}
    assert sizes(network.graph) == [USERS, FILMS + 1]
    ids, sided = network.ids, SidedIds.of(network.graph)
    user, film = ids.index_of("left:1"), ids.index_of("right:1")
    features = read_features(b"node,side,age\n1,0,30\n1,1,7\n", ids, network.listed, Limits(), sided)[0].toarray()
    assert features[[user, film]].tolist() == [[30], [7]]
    priors = read_priors(b"node,side,x,y\n1,0,1,0\n1,1,0,1\n", ["x", "y"], ids, Limits(), sided)[0]
    assert priors[[user, film]].tolist() == [[1, 0], [0, 1]]


def test_columns_of_unlike_ids_keep_them():
    graph = as_graph(pd.DataFrame({"user": [1, 2, 2], "item": [10, 10, 11]}))
    assert sides(graph) == [{1, 2}, {10, 11}]
    network = read(b"user,item\n1,a\n2,a\n2,007\n")
    assert (sides(network.graph), len(network.listed)) == ([{"1", "2"}, {"a", "007"}], 0)


def test_a_new_node_never_takes_the_id_of_the_other_side():
    network = read(b"user,item\n1,10\n2,11\n", b"item,colour\n1,red\n10,blue\n")
    assert dict(network.nodes.drop_nulls().rows()) == {"right:1": "red", "10": "blue"}
    assert sides(network.graph) == [{"1", "2"}, {"10", "11", "right:1"}]


def test_python_labels_tell_the_sides_apart():
    graph = as_graph(pd.read_csv(io.BytesIO(RATINGS)))
    expected = classify(graph, {"left:1": "x", "left:40": "y"}, method="relational")
    by_side = pd.DataFrame({"node": [1, 40], "side": 0, "taste": ["x", "y"]})
    for known in (by_side, pd.Series({1: "x", 40: "y"}).rename_axis("userId"), {"left:1": "x", 40: "y"}):
        assert classify(graph, known, method="relational").labels == expected.labels
    assert compare(by_side, expected).accuracy == 1
    with pytest.raises(InputError, match="each side"):
        classify(graph, {1: "x", 40: "y"})


@pytest.mark.parametrize("route", ["infer", "classify"])
def test_every_download_has_the_side_and_can_be_sent_back(embedded, route):
    http, graph = embedded.http, upload(embedded.http, RATINGS)["id"]
    fields = {"groups": 4} if route == "infer" else {"known": [{"userId": k, "taste": k // 21} for k in (1, 2, 39, 40)]}
    job = ok(http.post(f"/v1/{route}", json={"graph": graph, **fields}))
    expected = {f"left:{k + 1}": 0 for k in range(USERS)} | {f"right:{k + 1}": 1 for k in range(FILMS)}
    files = {name: http.get(job["links"][name]).content for name in ("nodes_csv", "nodes_parquet", "graph_graphml")}
    for nodes in (job["result"]["nodes"], ok(http.get(job["links"]["nodes"]))["nodes"]):
        assert {node["id"]: node["side"] for node in nodes} == expected
    for frame in (pl.read_csv(files["nodes_csv"]), pl.read_parquet(files["nodes_parquet"])):
        assert frame.columns[-3:] == ["probability", "degree", "side"]
        assert dict(frame.select("node", "side").rows()) == expected
    assert dict(nx.parse_graphml(files["graph_graphml"]).nodes(data="side")) == expected
    assert b"cavity_side" not in files["graph_graphml"]
    assert upload(http, files["graph_graphml"])["sides"] == [USERS, FILMS]
    for name in ("nodes_csv", "nodes_parquet") if route == "infer" else ():
        assert result(http, route, {"truth": files[name]}, graph=graph, **fields)["accuracy"] == 1


def test_downloaded_edges_have_a_column_for_each_side(embedded):
    graph = upload(embedded.http, table("user,item", NAMED))["id"]
    assert set(pl.read_csv(embedded.http.get(f"/v1/graphs/{graph}/edges.csv").content).rows()) == set(NAMED)


def test_bipartite_over_http(embedded):
    http, content = embedded.http, table("source,target", PAIRS)
    nodes = result(http, "cluster", {"graph": content}, bipartite=True, groups=2)["nodes"]
    assert sum(node["side"] for node in nodes) == FILMS
    assert "side" not in result(http, "cluster", {"graph": KARATE}, groups=2)["nodes"][0]
    two, one = upload(http, content, bipartite=True)["id"], upload(http, content)["id"]
    assert ok(http.post("/v1/cluster", json={"graph": two, "bipartite": True}))["request"]["graph"] == two
    without = ok(http.post("/v1/graphs", json={"graph": two, "bipartite": False}), 201)
    assert (without["sides"], without["node_count"]) == (None, USERS + FILMS)
    assert "Upload the file again" in refusal(http.post("/v1/cluster", json={"graph": one, "bipartite": True}))
