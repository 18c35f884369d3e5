"""Read any supported file as a graph with named nodes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from core.formats.content import detect, parse_json, unpack
from core.formats.edge_list import read_edge_list
from core.formats.edge_table import EdgeTable
from core.formats.export import edge_frame
from core.formats.ids import ABSENT, locate, number_nodes
from core.formats.matrix import read_matrix_graph
from core.formats.node_table import read_node_table
from core.formats.options import NO_COLUMN, Limits, ReadOptions
from core.formats.pajek import read_pajek
from core.formats.records import read_json_graph, read_markup
from core.formats.table import read_table
from core.formats.words import one_spelling
from core.things.arrays import Ints
from core.things.errors import InputError, blame
from core.things.graph import Graph, holds_classes


@dataclass(frozen=True)
class Reading:
    """How a file was read."""

    format: str
    columns: dict[str, str]
    direction: str
    notes: list[str]


@dataclass(frozen=True)
class Network:
    graph: Graph
    nodes: pl.DataFrame  # the ids, in the column "node", and then the attributes
    listed: Ints  # the nodes in the order of the `nodes` table, which a matrix of features follows
    reading: Reading

    @property
    def ids(self) -> pl.Series:
        return self.nodes["node"]


def read_network(
    given: Any, options: ReadOptions | None = None, nodes: Any = None, limits: Limits | None = None
) -> Network:
    """`given` and `nodes` are each a file's bytes or parsed JSON."""
    options, limits = options or ReadOptions(), limits or Limits()
    return _assemble(_read_edges(given, options, limits), options, nodes, limits)


def revised(network: Network, options: ReadOptions, nodes: Any, limits: Limits) -> Network:
    """A network that was read earlier, with more nodes or attributes, or without its direction, weights or labels."""
    graph, reading = network.graph, network.reading
    for name, value in vars(options).items():
        if value is not None and name != "directed" and (name not in ("weight", "label") or value != NO_COLUMN):
            raise InputError(
                f"`{name}` says how to read a file, and this graph has been read. Upload the file again with it."
            )
    if options.directed and not graph.directed:
        raise InputError("The graph was stored as undirected. Upload the file again with directed=true.")
    frame = edge_frame(graph, network.ids)
    edges = EdgeTable(reading.format, frame["source"], frame["target"], nodes=network.ids, notes=list(reading.notes))
    edges.attributes = network.nodes.get_columns()[1:]
    edges.weight = None if options.weight else graph.weight
    edges.label = None if options.label else frame.get_column("label", default=None)
    edges.columns = {part: name for part, name in reading.columns.items() if getattr(options, part) is None}
    directed = graph.directed and options.directed is not False
    result = _assemble(edges, ReadOptions(directed, label="label"), nodes, limits)
    return replace(result, listed=network.listed) if nodes is None else result


def _assemble(edges: EdgeTable, options: ReadOptions, nodes: Any, limits: Limits) -> Network:
    limits.check("edges", len(edges.source), f"The graph has {len(edges.source):,} edges")
    if not len(edges.source):
        raise InputError("The graph has no edges. Send at least one.")
    declared = [] if edges.nodes is None else [(edges.nodes, edges.attributes)]
    if nodes is not None:
        with blame("nodes"):
            declared.append(_declared_by(nodes, edges, limits))
    ids, (source, target, *positions) = number_nodes(
        [edges.source, edges.target, *(column for column, _ in declared)], limits
    )
    limits.check("nodes", len(ids), f"The graph has {len(ids):,} nodes")
    frame = ids.to_frame()
    for position, (_, attributes) in zip(positions, declared, strict=True):
        frame = frame.with_columns(_spread(attributes, position, ids))

    label, edge_labels = _edge_labels(edges, options, limits)
    directed, why = _direction(edges, options, source, target, label)
    graph = Graph.from_edges(
        len(ids), source, target, weight=edges.weight, label=label, edge_labels=edge_labels, directed=directed
    )
    if graph.weight is not None and not np.isfinite(graph.weight).all():
        raise InputError("The weights of a repeated edge add up to more than a number can hold. Scale them down.")
    return Network(
        graph,
        frame,
        positions[-1] if positions else np.empty(0, np.int32),
        Reading(edges.format, edges.columns, why, edges.notes),
    )


def _declared_by(nodes: Any, edges: EdgeTable, limits: Limits) -> tuple[pl.Series, list[pl.Series]]:
    """The ids and the attributes of a `nodes` table."""
    linked = number_nodes([edges.source, edges.target], limits)[0]
    table = read_node_table(nodes, linked, limits)
    ids = table.columns[0]
    if len(apart := ids.filter(locate(linked, ids) == ABSENT)):
        if len(apart) == len(ids) >= max(len(linked) // 2, 10):
            raise InputError(
                f"None of its ids, such as {str(ids[0])[:40]!r}, is among the edges', such as {str(linked[0])[:40]!r}. "
                "Ids must match exactly."
            )
        edges.notes.append(f"The `nodes` table has {len(apart):,} without an edge, such as {str(apart[0])[:40]!r}.")
    return ids, [column.alias(table.name_of(index)) for index, column in enumerate(table.columns[1:], 1)]


def _read_edges(given: Any, options: ReadOptions, limits: Limits) -> EdgeTable:
    if not isinstance(given, bytes):
        return read_json_graph(given, options, limits)
    data = unpack(given, limits)
    match kind := options.format or detect(data):
        case "json":
            return read_json_graph(parse_json(data, limits), options, limits)
        case "gml" | "graphml" | "gexf":
            return read_markup(data, kind, options, limits)
        case "pajek":
            return read_pajek(data, limits)
        case "mtx" | "npz":
            return read_matrix_graph(data, kind, limits)
        case _:
            return read_edge_list(read_table(data, limits, options.sheet), options)


def _spread(attributes: list[pl.Series], position: Ints, ids: pl.Series) -> list[pl.Series]:
    """Attributes in the order of the graph's nodes, under names that differ from each other and from "node"."""
    row = np.full(len(ids), -1)
    row[position] = np.arange(len(position))
    rows, repeats = pl.Series(row).replace(-1, None), np.flatnonzero(row[position] != np.arange(len(position)))
    result: dict[str, pl.Series] = {}
    for column in attributes:
        name = column.name
        while (
            name in ("node", *result) or name == "*" or name.startswith("^")
        ):  # polars takes the last two for patterns
            name = f"_{name}"
        result[name] = column.gather(rows).alias(name)
        if (clash := column.gather(repeats).ne_missing(result[name].gather(position[repeats]))).any():
            node = ids[int(position[repeats[clash.arg_max()]])]
            raise InputError(f"Node {str(node)!r} is listed twice, with different values of {column.name!r}. Keep one.")
    return list(result.values())


def _edge_labels(edges: EdgeTable, options: ReadOptions, limits: Limits) -> tuple[Ints | None, tuple[str, ...]]:
    if edges.label is None:
        return None, ()
    column, notes = one_spelling(edges.label.cast(pl.String).fill_null(""))
    names = column.unique().sort()
    if options.label:
        limits.check("labels", len(names), f"The edges have {len(names):,} different labels")
    elif not holds_classes(len(names), len(column), limits.labels):
        reason = (
            "it has one value"
            if len(names) == 1
            else f"its {len(names):,} values name the edges, and are not classes of them"
        )
        edges.notes.append(f"{edges.columns.pop('label', 'The label')} is not used as an edge label: {reason}.")
        return None, ()
    edges.notes += notes
    return column.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.uint8), tuple(names)


def _direction(
    edges: EdgeTable, options: ReadOptions, source: Ints, target: Ints, label: Ints | None
) -> tuple[bool, str]:
    if options.directed is not None:
        return options.directed, f"{'Directed' if options.directed else 'Undirected'}, as requested."
    if edges.directed is None:
        return False, "Undirected, since the file does not say. Set directed=true if the order of the ends matters."
    if not edges.directed:
        return False, "Undirected, as the file says."
    keys = (
        a.astype(np.int64) << 34 | b.astype(np.int64) << 6 | (0 if label is None else label)
        for a, b in ((source, target), (target, source))
    )
    one, other = (pl.Series(key).sort().unique(maintain_order=True) for key in keys)
    if one.equals(other):
        return False, "Undirected: the file says directed, but every edge is there both ways."
    return True, "Directed, as the file says."
