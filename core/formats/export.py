"""Graphs and per-node answers, written for other tools. Large ones come in pieces."""

import io
import itertools
from collections.abc import Iterable, Iterator
from xml.sax.saxutils import quoteattr

import numpy as np
import polars as pl

from core.formats.notation import FORMULA_MARKS
from core.formats.stacks import stacks
from core.things.arrays import Ints
from core.things.edges import Edges
from core.things.errors import InputError
from core.things.graph import NO_SIDE, Graph

PIECE_CELLS = 1 << 20
_FORMULA = f"^{FORMULA_MARKS}"
_NUMBER = r"^-\d+(\.\d+)?$"  # a spreadsheet reads these as numbers, and runs nothing
_NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}


def edge_frame(graph: Graph, ids: pl.Series, edges: Edges | None = None) -> pl.DataFrame:
    """The edges of `graph`, or these `edges` of it, between its nodes' `ids`."""
    edges = graph.edges if edges is None else edges
    if graph.side is not None and any(graph.side_names) and not graph.directed:  # a column for each, as it came
        edges = edges.turned(graph.side[edges.source] == 1)
    columns = {"source": ids.gather(edges.source), "target": ids.gather(edges.target)}
    if edges.weight is not None:
        columns["weight"] = pl.Series(edges.weight)
    if edges.label is not None:
        columns["label"] = pl.Series(graph.edge_labels).gather(edges.label)
    return pl.DataFrame(columns)


def pieces(row_count: int, width: int) -> Iterator[slice]:
    """Cut `row_count` rows of this `width` into at least one piece, each small enough to hold in memory."""
    step = max(PIECE_CELLS // width, 1)
    return (slice(start, start + step) for start in range(0, max(row_count, 1), step))


def edge_frames(graph: Graph, ids: pl.Series, loops: bool) -> Iterator[pl.DataFrame]:
    """The edges of `graph` between its nodes' `ids`, in pieces. If asked, its `loops` follow them."""
    edges = graph.edges + graph.loops if loops and len(graph.loops) else graph.edges
    return (edge_frame(graph, ids, edges[rows]) for rows in pieces(len(edges), 4))


def node_frame(graph: Graph, nodes: pl.DataFrame) -> pl.DataFrame:
    """The ids and attributes `nodes`, and each node's side if `graph` has two."""
    if graph.side is None:
        return nodes
    return with_new_column(nodes, side_column(graph.side))


def side_column(side: Ints) -> pl.Series:
    """Each node's `side`, which is empty where it has none."""
    return pl.Series("side", side).replace(NO_SIDE, None)


def with_new_column(frame: pl.DataFrame, column: pl.Series) -> pl.DataFrame:
    """Add `column` to `frame`. A name that is in use gets `cavity_` before it."""
    name = column.name
    while name in frame.columns:
        name = f"cavity_{name}"
    return frame.hstack([column.alias(name)])


def write_csv(frames: Iterable[pl.DataFrame], *, escape: bool = True) -> Iterator[bytes]:
    """`frames` as one table. With `escape`, text that a spreadsheet would run gets a leading apostrophe."""
    for index, frame in enumerate(frames):
        if index == 0:
            yield _csv_rows(pl.DataFrame([frame.columns], orient="row"), escape)
        yield _csv_rows(frame, escape)


def _csv_rows(frame: pl.DataFrame, escape: bool) -> bytes:
    if escape and (suspects := _columns_with(_FORMULA, frame)):
        text = pl.nth(suspects)
        risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
        frame = frame.with_columns(pl.when(risky).then("'" + text).otherwise(text).name.keep())
    buffer = io.BytesIO()
    frame.write_csv(buffer, include_header=False)
    return buffer.getvalue()


def _columns_with(pattern: str, frame: pl.DataFrame) -> list[int]:
    """The places of the columns of text in which some cell has the `pattern`."""
    columns, found = frame.get_columns(), list[int]()
    for stack in stacks(columns, [place for place, kind in enumerate(frame.dtypes) if kind == pl.String]):
        if (has_it := stack.cells.str.contains(pattern).fill_null(False)).any():
            found += itertools.compress(stack.places, np.asarray(stack.by_column(has_it).any(axis=1)))
    return found


def write_parquet(frames: Iterable[pl.DataFrame]) -> bytes:
    """`frames` as one table. Ids are text in Parquet too, whatever they look like."""
    buffer = io.BytesIO()
    ids = pl.col("^(node|source|target)$")
    pl.concat(frames).with_columns(ids.cast(pl.String)).write_parquet(buffer, compression="snappy")
    return buffer.getvalue()


def write_graphml(graph: Graph, nodes: pl.DataFrame, loops: bool) -> Iterator[bytes]:
    """`graph`, with or without its `loops`. `nodes` holds the ids, in the column "node", and then the attributes.

    NetworkX's writer would need the whole graph as Python objects.
    """
    if _columns_with(_NOT_XML, nodes) or pl.Series([*nodes.columns, *graph.edge_labels]).str.contains(_NOT_XML).any():
        raise InputError(
            "An id or attribute holds a control character, which XML cannot carry. Download Parquet or CSV."
        )
    return _graphml(graph, nodes, loops)


def _graphml(graph: Graph, nodes: pl.DataFrame, loops: bool) -> Iterator[bytes]:
    head = ['<?xml version="1.0" encoding="UTF-8"?>', '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">']
    frames = edge_frames(graph, nodes["node"], loops)
    first = next(frames)
    for element, columns in (("node", nodes.get_columns()[1:]), ("edge", first.get_columns()[2:])):
        for index, column in enumerate(columns):
            kind = _graphml_type(column.dtype)
            head.append(
                f'<key id="{element}{index}" for="{element}" attr.name={quoteattr(column.name)} attr.type="{kind}"/>'
            )
    yield "\n".join([*head, f'<graph edgedefault="{"directed" if graph.directed else "undirected"}">\n']).encode()
    for rows in pieces(len(nodes), 4 * nodes.width):
        yield _elements("node", ["id"], nodes[rows])
    for frame in itertools.chain([first], frames):
        yield _elements("edge", ["source", "target"], frame)
    yield b"</graph>\n</graphml>\n"


def _graphml_type(kind: pl.DataType) -> str:
    return (
        "double" if kind.is_float() else "long" if kind.is_integer() else "boolean" if kind == pl.Boolean else "string"
    )


def _as_xml(cells: pl.Expr) -> pl.Expr:
    return cells.cast(pl.String).str.replace_many(_ENTITIES)


def _data_elements(element: str, columns: list[pl.Series]) -> pl.Series:
    """Those of each row, joined. The `columns` are taken end to end, since there may be thousands."""
    height, width = len(columns[0]), len(columns)
    row, key = np.divmod(np.arange(height * width), width)
    cells = pl.concat([column.cast(pl.String) for column in columns]).gather(key * height + row)
    data = pl.format(f'<data key="{element}{{}}">{{}}</data>', "key", _as_xml(pl.col("cell"))).fill_null("")
    rows = pl.DataFrame({"key": key, "cell": cells}).select(data).to_series().reshape((height, width))
    return rows.arr.join("")


def _elements(element: str, attributes: list[str], frame: pl.DataFrame) -> bytes:
    opening = [pl.format(f' {name}="{{}}"', _as_xml(pl.nth(index))) for index, name in enumerate(attributes)]
    columns = frame.get_columns()[len(attributes) :]
    data = [pl.lit(_data_elements(element, columns))] if columns else []
    line = pl.concat_str(
        pl.lit(f"<{element}"), *opening, pl.lit(">"), *data, pl.lit(f"</{element}>\n"), ignore_nulls=True
    )
    return str(frame.select(line.str.join("")).item()).encode()
