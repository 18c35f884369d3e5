"""JSON that is no list of edge records: a table by rows or by columns, or a map from each node to its neighbours."""

from typing import Any

import polars as pl

from core.formats import words
from core.formats.options import Limits
from core.formats.records import text_column
from core.formats.rectangle import EDGE_COLUMNS
from core.formats.table import Table


def as_table(document: Any, limits: Limits) -> Table | None:
    """A `document` of equally long bare rows, or of columns as pandas writes them, within `limits`. Else None."""
    names = None
    if isinstance(document, dict) and {"columns", "data"} <= document.keys() and isinstance(document["columns"], list):
        names, document = list(map(str, document["columns"])), document["data"]
    if isinstance(document, dict) and list(document) == ["edge_index"]:
        document = document["edge_index"]
    if isinstance(document, dict) and words.named_ends(names := list(map(str, document))):
        columns = [list(column.values()) if isinstance(column, dict) else column for column in document.values()]
    elif _is_grid(document):
        is_turned = len(document) == 2 and len(document[0]) > EDGE_COLUMNS  # as PyTorch's edge_index is
        columns = document if is_turned else list(map(list, zip(*document, strict=True)))
    else:
        return None
    if not _is_grid(columns) or len(columns) < 2 or len(names or columns) != len(columns):
        return None
    limits.check("edges", len(columns[0]), f"The graph has {len(columns[0]):,} edges")
    limits.check("columns", len(columns), f"The table has {len(columns):,} columns")
    cells = [text_column(column).replace("", None) for column in columns]
    return Table(cells, pl.int_range(1, len(cells[0]) + 1, eager=True), "json", names)


def _is_grid(rows: Any) -> bool:
    if not (isinstance(rows, list) and rows and all(isinstance(row, list) for row in rows)):
        return False
    return set(map(len, rows)) == {len(rows[0])} != {0} and not any(
        isinstance(cell, dict | list) for row in rows for cell in row
    )


def with_edges_listed(document: Any) -> Any:
    """`document` as nodes and edges, if it has them in another shape.

    That is pandas' records under a schema or by their index, NetworkX's `adjacency`, or a map to nodes' neighbours.
    """
    if not isinstance(document, dict):
        return document
    if document.keys() == {"schema", "data"}:
        return {"edges": document["data"]}
    if document and all(isinstance(row, dict) and {"source", "target"} <= row.keys() for row in document.values()):
        return {"edges": list(document.values())}
    nodes, lists = document.get("nodes"), document.get("adjacency")
    if isinstance(nodes, list) and isinstance(lists, list) and len(nodes) == len(lists):
        edges = [
            {"source": node.get("id"), "target": link.get("id"), **link}
            for node, links in zip(nodes, lists, strict=True)
            if isinstance(node, dict) and isinstance(links, list)
            for link in links
            if isinstance(link, dict)
        ]
        return {"directed": document.get("directed"), "nodes": nodes, "edges": edges}
    if len(document) < 2 or not all(isinstance(others, dict | list) for others in document.values()):
        return document
    edges = [
        {"source": node, "target": other, **_attributes(others[other] if isinstance(others, dict) else {})}
        for node, others in document.items()
        for other in others
    ]
    are_nodes = sum(str(edge["target"]) in document for edge in edges)
    return {"nodes": list(document), "edges": edges} if 2 * are_nodes > len(edges) else document


def _attributes(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {"weight": value}
