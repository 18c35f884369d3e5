"""Formats that list nodes and edges as records with attributes: JSON, GML, GraphML and GEXF."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl
from defusedxml import DefusedXmlException, ElementTree

from core.formats import words
from core.formats.content import check_brackets, reading
from core.formats.edge_table import EdgeTable
from core.formats.options import NO_COLUMN, Format, Limits, ReadOptions
from core.formats.table import as_numbers
from core.things.errors import InputError

Record = dict[str, Any]
_Link = tuple[Any, Any, Record]
_SCALARS = (str, int, float, bool)


def text_column(values: Iterable[Any], name: str = "") -> pl.Series:
    """A column with this `name`, of the `values` that are scalars as text. Anything else is missing."""
    return pl.Series(name, [str(value) if isinstance(value, _SCALARS) else None for value in values], pl.String)


def id_column(values: Sequence[Any], what: str) -> pl.Series:
    """`values` as node ids. `what` names one of them in a refusal."""
    if not set(map(type, values)) <= {str, int, float} or "" in values:
        index = next(k for k, value in enumerate(values) if type(value) not in (str, int, float) or value == "")
        raise InputError(
            f"{what} {index + 1} has {str(values[index])[:40]!r} for a node id. "
            "An id is text or a number, and not empty."
        )
    return pl.Series([str(value) for value in values], dtype=pl.String)


def attribute_columns(records: Sequence[Record], limits: Limits, skip: str = "") -> list[pl.Series]:
    """A column for each scalar field of the `records` but `skip`, within `limits`."""
    names = list(
        dict.fromkeys(
            name for record in records for name, value in record.items() if isinstance(value, _SCALARS) and name != skip
        )
    )
    limits.check(
        "markup_bytes",
        8 * len(names) * len(records),
        f"The nodes' attributes make {len(names) * len(records):,} cells of 8 bytes",
    )
    return [text_column((record.get(name) for record in records), str(name)) for name in names]


def read_json_graph(document: Any, options: ReadOptions, limits: Limits) -> EdgeTable:
    """A `document` such as `{"edges": [[source, target, weight or label], …]}`, or node-link JSON.

    The latter comes from D3, NetworkX or Cytoscape. `options` name its attributes, and `limits` bound it.
    """
    if isinstance(document, dict):
        document = next(
            (
                document[key]
                for key in ("elements", "graph")
                if isinstance(document.get(key), dict) and "edges" in document[key]
            ),
            document,
        )
    document = {"edges": document} if isinstance(document, list) else document
    rows = document.get("edges", document.get("links")) if isinstance(document, dict) else None
    if not isinstance(rows, list) or not isinstance(document.get("nodes") or [], list):
        raise InputError(
            'A JSON graph needs a list of edges, as in {"edges": [["a", "b"]]}. Its "nodes" are a list too.'
        )
    limits.check("edges", len(rows), f"The graph has {len(rows):,} edges")
    records = [_edge_record(row, index) for index, row in enumerate(rows)]
    ends = [
        id_column([record.get(name or usual, record.get(other)) for record in records], "Edge")
        for name, usual, other in ((options.source, "source", "from"), (options.target, "target", "to"))
    ]
    edges = EdgeTable(
        "json", ends[0], ends[1], one_way=document["directed"] if isinstance(document.get("directed"), bool) else None
    )
    _add_edge_attributes(edges, records, options)
    if nodes := [_unwrapped(node) if isinstance(node, dict) else {"id": node} for node in document.get("nodes") or []]:
        key = next((key for key in ("id", "key", "name", "label") if all(key in node for node in nodes)), "")
        edges.nodes = id_column([node[key] for node in nodes] if key else range(len(nodes)), "Node")
        edges.attributes = attribute_columns(nodes, limits, key)
        positions = [column.cast(pl.UInt32, strict=False) for column in ends]
        by_name = key in ("id", "key") and ends[0].is_in(edges.nodes.implode()).any()
        if (
            not by_name
            and all(isinstance(record.get("source"), int) for record in records)
            and all((p.fill_null(len(nodes)) < len(nodes)).all() for p in positions)
        ):
            if edges.nodes.is_duplicated().any():
                edges.nodes, edges.attributes = pl.int_range(len(nodes), eager=True), attribute_columns(nodes, limits)
            edges.source, edges.target = (edges.nodes.gather(position) for position in positions)
            edges.notes.append("Links refer to nodes by their position.")
    return edges


def _unwrapped(record: Record) -> Record:
    nested = record.get("data", record.get("attributes"))
    return {**record, **nested} if isinstance(nested, dict) else record


def _edge_record(row: Any, index: int) -> Record:
    if isinstance(row, dict):
        return _unwrapped(row)
    if not isinstance(row, list) or not 2 <= len(row) <= 4:
        raise InputError(
            f"Edge {index + 1} is {str(row)[:40]}. "
            "An edge is [source, target], perhaps followed by a weight and a label."
        )
    record = {"source": row[0], "target": row[1]}
    for extra in row[2:]:
        record |= (
            extra
            if isinstance(extra, dict)
            else {"label" if isinstance(extra, str) or "weight" in record else "weight": extra}
        )
    return record


def _add_edge_attributes(edges: EdgeTable, records: Sequence[Record], options: ReadOptions) -> None:
    names = [str(name) for name in dict.fromkeys(name for record in records for name in record)]
    for part, asked, pattern in (("weight", options.weight, words.WEIGHT), ("label", options.label, words.LABEL)):
        if asked not in (None, NO_COLUMN, *names):
            raise InputError(
                f"{part}={asked} names no edge attribute. The edges have {', '.join(names[:12]) or 'none'}."
            )
        found = words.find(pattern, names)
        name = asked or (part if part in names else NO_COLUMN if found is None else names[found])
        if name == NO_COLUMN:
            continue
        edges.columns[part], column = name, text_column(record.get(name) for record in records)
        if part == "label":
            edges.label = column
            continue
        weight = as_numbers(column.fill_null("1"), name)
        if (bad := ~weight.is_finite().fill_null(False)).any():
            raise InputError(
                f"Edge {(bad.arg_max() or 0) + 1} has a weight that is not a finite number. "
                "Correct it, or set weight=none."
            )
        edges.weight = weight.to_numpy()


def read_markup(data: bytes, kind: Format, options: ReadOptions, limits: Limits) -> EdgeTable:
    """`data` of the `kind` GML, GraphML or GEXF, through NetworkX, with the attributes that `options` name.

    NetworkX forgets which end of an undirected edge came first, which alone tells a file that lists its edges from both
    ends from one that repeats them. So that is read apart. `limits` bound the size and the nesting.
    """
    limits.check("markup_bytes", len(data), f"The {kind} file has {len(data):,} bytes")
    with reading(f"{kind} file"):
        graph, links, directed = _gml(data, limits) if kind == "gml" else _xml(data.lstrip(), kind, limits)
    defaults = graph.graph.get("node_default")
    nodes = [(defaults if isinstance(defaults, dict) else {}) | record for _, record in graph.nodes(data=True)]
    names = list(graph)
    labels = [node.get("label", node.get("name")) for node in nodes]
    if (
        kind == "gml"
        and all(isinstance(label, _SCALARS) and label != "" for label in labels)
        and len(set(map(str, labels))) == len(labels)
    ):
        nodes, names = [{"id": name, **node} for name, node in zip(names, nodes, strict=True)], labels
    name_of = dict(zip(graph, names, strict=True))
    source, target = (id_column([name_of[link[end]] for link in links], "Edge") for end in (0, 1))
    edges = EdgeTable(
        kind,
        source,
        target,
        None,
        None,
        directed,
        id_column(names, "Node"),
        attribute_columns(nodes, limits),
    )
    _add_edge_attributes(edges, [link[2] for link in links], options)
    return edges


def _gml(data: bytes, limits: Limits) -> tuple[Any, list[_Link], bool]:
    """Parsed as a directed multigraph, whatever it says: published files repeat edges without saying so."""
    import networkx as nx  # slow to import, and seldom needed

    check_brackets(data, limits, rb'"[^"]*"')
    text = re.sub(r'("[^"]*")|\b(directed|multigraph)(?=\s+\d)', lambda m: m[1] or f"stated_{m[2]}", data.decode())
    graph = nx.parse_gml(re.sub(r"\bgraph\s*\[", "graph [ directed 1 multigraph 1 ", text, count=1), label=None)
    return graph, list(graph.edges(data=True)), bool(graph.graph.get("stated_directed"))


def _xml(data: bytes, kind: Format, limits: Limits) -> tuple[Any, list[_Link], bool]:
    import networkx as nx

    unmatched = _listed_ends(data, limits)
    # NetworkX knows only some GEXF namespaces.
    file = io.BytesIO(re.sub(rb'(<gexf\b[^>]*?\sxmlns=")[^"]*', rb"\1http://www.gexf.net/1.2draft", data, count=1))
    graph = nx.read_graphml(file, force_multigraph=True) if kind == "graphml" else nx.read_gexf(file)
    links = []
    for first, second, record in graph.edges(data=True):
        source, target = (first, second) if graph.is_directed() or unmatched[first, second] > 0 else (second, first)
        unmatched[source, target] -= 1
        links.append((source, target, record))
    return graph, links, graph.is_directed()


def _listed_ends(data: bytes, limits: Limits) -> Counter[tuple[Any, Any]]:
    """How often each source and target stand in an edge. This pass also refuses entities and deep nesting."""
    depth, ends = 0, Counter[tuple[Any, Any]]()
    try:
        for event, element in ElementTree.iterparse(io.BytesIO(data), events=("start", "end")):
            depth += 1 if event == "start" else -1
            if depth > limits.nesting:
                limits.check("nesting", depth, f"XML elements are nested {depth} deep")
            if event == "start" and element.tag.endswith("edge"):
                ends[element.get("source"), element.get("target")] += 1
            element.clear()
    except DefusedXmlException:
        raise InputError("The XML declares entities, which are never expanded. Remove its DOCTYPE.") from None
    return ends
