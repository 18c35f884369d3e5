"""Graphs in JSON: a list of edges, or the nodes and links of NetworkX, D3, Cytoscape and Neo4j."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from core.formats import words
from core.formats.edge_list import read_edge_list
from core.formats.edge_table import EdgeTable
from core.formats.json_tables import as_table, with_edges_listed
from core.formats.options import Limits, ReadOptions
from core.formats.records import Record, add_edge_attributes, attribute_columns, attribute_types, id_column, shown
from core.formats.times import are_times, note_on_times
from core.things.errors import InputError

EDGE_KEYS = ("edges", "links", "rels", "relationships")
_NESTED = ("data", "attributes", "properties", "metadata")  # where a node or an edge may keep its attributes


def read_json_graph(document: Any, options: ReadOptions, limits: Limits) -> EdgeTable:
    """A `document` such as `{"edges": [[source, target, weight or label], …]}`, or one of nodes and links.

    `options` name its attributes, and `limits` bound it.
    """
    if table := as_table(document, limits):
        has_header = options.header or bool(words.named_ends([cell or "" for cell in table.first_row]))
        return read_edge_list(replace(table, decimal=options.decimal), replace(options, header=has_header))
    is_listed = not isinstance(document, dict) or document.keys() & {*EDGE_KEYS, "elements"}
    nodes, rows, directed = _parts(document if is_listed else with_edges_listed(document))
    limits.check("edges", len(rows), f"The graph has {len(rows):,} edges")
    records = [_edge_record(row, index) for index, row in enumerate(rows)]
    keys = _end_keys(records[0] if records else {"source": 0, "target": 0}, options)
    source, target = ([record.get(key) for record in records] for key in keys)
    if records and records[0].get("type") == "relationship":  # Neo4j's are directed, and hold their ends whole
        directed = True
        source, target = (
            [end.get("id") if isinstance(end, dict) else end for end in ends] for ends in (source, target)
        )
    edges = EdgeTable("json", id_column(source, "Edge"), id_column(target, "Edge"), one_way=directed)
    edges.end_names = tuple(keys)
    if records and "directed" in records[0]:
        edges.one_way = np.array([record.get("directed", directed) is True for record in records])
    add_edge_attributes(edges, records, options, (*keys, "directed", "group", "type"))
    is_unnamed = rows and isinstance(rows[0], list) and not any(isinstance(extra, dict) for extra in rows[0])
    if is_unnamed and not options.weight and edges.weight is not None and are_times(pl.Series(edges.weight)):
        edges.weight = None
        edges.notes.append(note_on_times("the edges' numbers", f"weight={edges.columns.pop('weight')}"))
    if nodes:
        _add_nodes(edges, nodes, all(isinstance(end, int) for end in source), limits)
    return edges


def _parts(document: Any) -> tuple[list[Record], list[Any], bool | None]:
    """The nodes, the edges, and what the document says of their direction."""
    directed = None
    if isinstance(document, dict) and isinstance(graphs := document.get("graphs"), list) and len(graphs) == 1:
        document = graphs[0]
    for wrapper in ("graph", "elements", None):
        if not isinstance(document, dict):
            break
        stated = (part.get("directed") for part in (document, document.get("data")) if isinstance(part, dict))
        directed = next((flag for flag in stated if isinstance(flag, bool)), directed)
        if isinstance(settings := document.get("options"), dict) and settings.get("type") == "directed":  # Graphology
            directed = True
        if wrapper and not document.keys() & EDGE_KEYS:
            document = document.get(wrapper, document)
    if isinstance(document, list):  # Cytoscape.js and Neo4j put nodes and edges in one list
        document = {
            "nodes": list(filter(_is_node, document)),
            "edges": [element for element in document if not _is_node(element)],
        }
    document = document if isinstance(document, dict) else {}
    rows, nodes = next((document[key] for key in EDGE_KEYS if key in document), None), document.get("nodes") or []
    if isinstance(nodes, dict) and all(isinstance(node, dict) for node in nodes.values()):
        nodes = [{"id": name, **node} for name, node in nodes.items()]
    rows = list(rows.values()) if isinstance(rows, dict) and "rels" in document else rows
    if not isinstance(rows, list) or not isinstance(nodes, list):
        raise InputError(
            'A JSON graph needs a list of edges, as in {"edges": [["a", "b"]]}. Its "nodes" are a list too.'
        )
    return [_node_record(node) for node in nodes], rows, directed


def _is_node(element: Any) -> bool:
    if not isinstance(element, dict):
        return False
    data = element.get("data")
    return element.get("type") == "node" or (
        isinstance(data, dict) and "source" not in element and "target" not in data
    )


def _unwrapped(record: Record) -> Record:
    for key in () if record.keys().isdisjoint(_NESTED) else _NESTED:
        if isinstance(nested := record.get(key), dict):
            rest = {name: value for name, value in record.items() if name != key}
            # Neo4j's own id and ends are what the edges refer to, whatever the user's properties are called.
            return nested | rest if key == "properties" else rest | nested
    return record


def _node_record(node: Any) -> Record:
    if not isinstance(node, dict):
        return {"id": node}
    if node.get("type") == "node" and isinstance(node.get("labels"), list):
        node = {
            "id": node.get("id"),
            "labels": ":".join(map(str, node["labels"])),
            "properties": node.get("properties"),
        }
    if node.get("group") == "nodes" and "data" in node:
        node = {"data": node["data"]}
    return _unwrapped(node)


def _edge_record(row: Any, index: int) -> Record:
    if isinstance(row, dict):
        return _unwrapped(row)
    if not isinstance(row, list) or not 2 <= len(row) <= 4:
        raise InputError(
            f"Edge {index + 1} is {shown(row)}. An edge is [source, target], perhaps followed by a weight and a label."
        )
    record = {"source": row[0], "target": row[1]}
    for extra in row[2:]:
        record |= (
            extra
            if isinstance(extra, dict)
            else {"label" if isinstance(extra, str) or "weight" in record else "weight": extra}
        )
    return record


def _end_keys(record: Record, options: ReadOptions) -> list[str]:
    names, keys = list(map(str, record)), list[str]()
    for asked, usual, pattern in (
        (options.source, ("source", "from"), words.SOURCE),
        (options.target, ("target", "to"), words.TARGET),
    ):
        alike = [name for name in names if pattern.fullmatch(words.plain(name))]
        alike += [names[place] for place in words.named_ends(names) if names[place] not in keys]
        key = asked or next((name for name in (*usual, *alike) if name in names), None)
        if key is None or key not in names:
            raise InputError(
                f"The edges have no {asked or usual[0]}, but {', '.join(names[:12]) or 'nothing'}. "
                "Name their two ends with `source` and `target`."
            )
        keys.append(key)
    return keys


def _add_nodes(edges: EdgeTable, nodes: list[Record], ends_are_integers: bool, limits: Limits) -> None:
    key = next((key for key in ("id", "key", "name", "label") if all(key in node for node in nodes)), "")
    edges.nodes = id_column([node[key] for node in nodes] if key else range(len(nodes)), "Node")
    edges.attributes, edges.attribute_types = attribute_columns(nodes, limits, key), attribute_types(nodes)
    positions = [column.cast(pl.UInt32, strict=False) for column in (edges.source, edges.target)]
    by_name = key in ("id", "key") and edges.source.is_in(edges.nodes.implode()).any()
    if not by_name and ends_are_integers and all((p.fill_null(len(nodes)) < len(nodes)).all() for p in positions):
        if edges.nodes.is_duplicated().any():
            edges.nodes, edges.attributes = pl.int_range(len(nodes), eager=True), attribute_columns(nodes, limits)
        edges.source, edges.target = (edges.nodes.gather(position) for position in positions)
        edges.notes.append("Links refer to nodes by their position.")
