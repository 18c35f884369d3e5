"""Read any supported file as a graph with named nodes."""

from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from core.formats.adjacency import read_adjacency
from core.formats.content import detect, parse_json, unpack
from core.formats.edge_list import read_edge_list
from core.formats.edge_table import EdgeTable
from core.formats.ids import ABSENT, locate, number_nodes
from core.formats.matrix import read_matrix_graph
from core.formats.node_table import read_node_table
from core.formats.options import NO_COLUMN, Limits, ReadOptions
from core.formats.pajek import read_pajek
from core.formats.records import read_json_graph, read_markup
from core.formats.sided_ids import SidedIds
from core.formats.sides import NOTICED, find_sides, marked_sides, notes_on_shared_numbers, with_ends_apart
from core.formats.table import read_table
from core.formats.wide import read_wide_table
from core.formats.words import holds_classes, one_spelling
from core.things.arrays import Ints
from core.things.edges import Edges, are_mutual, join
from core.things.errors import InputError, blame
from core.things.graph import NO_SIDE, Graph

_COUNTED = "Repeated rows were counted, and the counts are the weights. Set weight=none to do without."


@dataclass(frozen=True)
class Reading:
    """How a file was read."""

    format: str
    columns: dict[str, str]
    direction: str
    notes: list[str]


@dataclass(frozen=True)
class Network:
    """A graph, with its nodes' ids and attributes."""

    graph: Graph
    nodes: pl.DataFrame  # the ids, in the column "node", and then the attributes
    listed: Ints  # the nodes in the order of the `nodes` table, which a matrix of features follows
    reading: Reading

    @property
    def ids(self) -> pl.Series:
        """In the order of the graph's nodes."""
        return self.nodes["node"]


def read_network(
    given: Any, options: ReadOptions | None = None, nodes: Any = None, limits: Limits | None = None
) -> Network:
    """Read a graph in any format that the service takes.

    Parameters
    ----------
    given
        A file's bytes, or parsed JSON.
    options
        What the file does not tell, or should be overruled in.
    nodes
        A table of more nodes and of attributes, likewise as bytes or JSON.
    limits
        On the sizes of both.
    """
    if isinstance(given, str | PathLike):
        raise InputError("read_network takes a file's bytes, as from Path(name).read_bytes().")
    options, limits = options or ReadOptions(), limits or Limits()
    return assemble(_read_edges(given, options, limits), options, nodes, limits)


def assemble(edges: EdgeTable, options: ReadOptions, nodes: Any, limits: Limits) -> Network:
    """Number the nodes of `edges` and of the table `nodes`, and make the graph that `options` ask for, in `limits`."""
    row_count = len(edges.source)
    least = row_count // 2 if edges.is_matrix else row_count  # a matrix may hold each edge twice
    limits.check("edges", least, f"The graph has at least {least:,} edges")
    if not row_count:
        raise InputError("The graph has no edges. Send at least one.")
    edges = with_ends_apart(edges, options.bipartite, limits)
    frame, source, target, listed = _numbered(edges, limits)
    weight = None if options.weight == NO_COLUMN else edges.weight
    sided = _sided_ids(edges, Edges(source, target, weight), frame, options.bipartite)
    side = sided.side if sided else None
    if nodes is not None:
        frame, renumbered, listed, side = _with_table(frame, sided, source, target, nodes, edges.notes, limits)
        source, target = renumbered[source], renumbered[target]
    limits.check("nodes", len(frame), f"The graph has {len(frame):,} nodes")

    label, edge_labels = _edge_labels(edges, options, limits)
    graph = Graph.from_edges(
        len(frame),
        source,
        target,
        weight=weight,
        label=label,
        edge_labels=edge_labels,
        one_way=edges.one_way,
        directed=options.directed,
        side=side,
        ids=frame["node"],
    )
    graph = replace(graph, side_names=sided.names) if sided else graph
    limits.check("edges", graph.edge_count, f"The graph has {graph.edge_count:,} edges")
    if options.weight == NO_COLUMN:
        graph = graph.without_weights()
        if options.directed is None and graph.directed and are_mutual(graph.edges):  # only the counts differed
            graph = replace(graph, edges=graph.edges[graph.source < graph.target], directed=False)
    if edges.is_matrix:  # the two triangles of a matrix are no repeats
        graph = replace(graph, cleanup=replace(graph.cleanup, repeated_edges=0))
    notes = edges.notes + _notes_on_meaning(edges, graph)
    return Network(graph, frame, listed, Reading(edges.format, edges.columns, _direction(edges, options, graph), notes))


def revised(network: Network, options: ReadOptions, nodes: Any, limits: Limits) -> Network:
    """A `network` that was read earlier, with a table of more `nodes` within `limits`.

    `options` can take away its direction, sides, weights or labels.
    """
    graph, frame, listed, reading = network.graph, network.nodes, network.listed, network.reading
    for name, value in vars(options).items():
        takes_away = name in ("directed", "bipartite") or (name in ("weight", "label") and value == NO_COLUMN)
        if value is not None and not takes_away:
            raise InputError(
                f"`{name}` says how to read a file, and this graph has been read. Upload the file again with it."
            )
    if options.directed and not graph.directed:
        raise InputError("The graph was stored as undirected. Upload the file again with directed=true.")
    if options.bipartite and graph.side is None:
        raise InputError("The graph was stored without sides. Upload the file again with bipartite=true.")
    renumbered: Ints = np.arange(graph.node_count)
    notes = [note for note in reading.notes if note != _COUNTED or not options.weight]
    if options.bipartite is False and graph.side is not None:
        graph = graph.without_sides()
        notes = [
            *(note for note in notes if note != NOTICED),
            "Its sides were taken away, and its nodes stay as they were.",
        ]
    side = graph.side
    if nodes is not None:
        sided = SidedIds.of(graph)
        frame, renumbered, listed, side = _with_table(frame, sided, graph.source, graph.target, nodes, notes, limits)
        limits.check("nodes", len(frame), f"The graph has {len(frame):,} nodes")

    def moved(edges: Edges) -> Edges:
        weight, label = None if options.weight else edges.weight, None if options.label else edges.label
        return Edges(renumbered[edges.source], renumbered[edges.target], weight, label)

    changed = Graph.from_edges(
        len(frame),
        **vars(moved(graph.edges)),
        edge_labels=() if options.label else graph.edge_labels,
        directed=graph.directed and options.directed is not False,
        side=side,
        ids=frame["node"],
    )
    cleanup = replace(changed.cleanup, self_loops=len(graph.loops))
    changed = replace(
        changed, loops=join(moved(graph.loops), directed=True)[0], cleanup=cleanup, side_names=graph.side_names
    )
    columns = {part: name for part, name in reading.columns.items() if getattr(options, part) is None}
    direction = reading.direction if changed.directed == graph.directed else "Undirected, as requested."
    reading = Reading(reading.format, columns, direction, notes)
    return Network(changed.without_weights() if options.weight else changed, frame, listed, reading)


def _numbered(edges: EdgeTable, limits: Limits) -> tuple[pl.DataFrame, Ints, Ints, Ints]:
    """The nodes with their attributes, and the numbers of the sources, the targets and the declared nodes."""
    if edges.nodes is None:
        ids, (source, target) = number_nodes([edges.source, edges.target], limits)
        return ids.to_frame(), source, target, np.empty(0, np.int32)
    if edges.is_matrix or edges.is_numbered:
        ids, (listed,) = number_nodes([edges.nodes], limits)
        source, target = listed[edges.source.to_numpy()], listed[edges.target.to_numpy()]
        listed = listed[:0] if edges.is_numbered else listed
    else:
        ids, (source, target, listed) = number_nodes([edges.source, edges.target, edges.nodes], limits)
    return ids.to_frame().with_columns(_spread(edges.attributes, listed, ids)), source, target, listed


def _sided_ids(edges: EdgeTable, rows: Edges, frame: pl.DataFrame, bipartite: bool | None) -> SidedIds | None:
    """The sides of the nodes in `frame`, if they have two. `rows` are the `edges` between their numbers."""
    ids, declared = frame["node"], marked_sides(frame.get_columns()[1:])
    if edges.first_side is not None:
        declared = {"bipartite": (locate(edges.first_side, ids) == ABSENT).astype(np.int8)}
    side, notes = find_sides(rows, len(ids), bipartite, declared.values(), ids)
    if bipartite is not False and "bipartite" in declared and side is not declared["bipartite"]:
        edges.notes.append("The sides that the file declares are not used, since not every edge joins them.")
    edges.notes += notes
    if side is None:
        if bipartite is None and ids.dtype.is_integer():
            edges.notes += notes_on_shared_numbers(rows, len(ids), edges.end_names)
        return None
    return SidedIds(ids, side, () if (side[rows.source] == 1).any() else edges.end_names)


def _with_table(
    frame: pl.DataFrame,
    sided: SidedIds | None,
    source: Ints,
    target: Ints,
    nodes: Any,
    notes: list[str],
    limits: Limits,
) -> tuple[pl.DataFrame, Ints, Ints, Ints | None]:
    """Add a `nodes` table. Returns all the nodes, the earlier ones' numbers among them, the table's, and the sides."""
    has_edge = np.zeros(len(frame), bool)
    has_edge[source] = has_edge[target] = True
    linked = frame["node"].filter(has_edge) if has_edge.any() else frame["node"]
    with blame("nodes"):
        table = read_node_table(nodes, linked, limits, sided)
        table, stated = sided.matched(table) if sided else (table, None)
        declared = table.columns[0]
        if len(apart := declared.filter(locate(linked, declared) == ABSENT)):
            if len(apart) == len(declared) >= max(len(linked) // 2, 10):
                raise InputError(
                    f"None of its ids, such as {str(declared[0])[:40]!r}, is among the edges', "
                    f"such as {str(linked[0])[:40]!r}. Ids must match exactly."
                )
            notes.append(f"The `nodes` table has {len(apart):,} without an edge, such as {str(apart[0])[:40]!r}.")
    ids, (renumbered, listed) = number_nodes([frame["node"], declared], limits)
    attributes = [column.alias(table.name_of(index)) for index, column in enumerate(table.columns[1:], 1)]
    earlier = ids.to_frame().with_columns(_spread(frame.get_columns()[1:], renumbered, ids))
    side = None
    if sided and stated is not None:
        side = np.full(len(ids), NO_SIDE, np.int8)
        side[renumbered], side[listed] = sided.side, stated
    return earlier.with_columns(_spread(attributes, listed, ids)), renumbered, listed, side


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
        case "edgelist" | "adjacency" if (wide := read_wide_table(data, limits)) and (
            matrix := read_adjacency(wide, options)
        ):
            return matrix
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
    if edges.label is None or options.label == NO_COLUMN:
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


def _direction(edges: EdgeTable, options: ReadOptions, graph: Graph) -> str:
    """Why the graph has the direction that it has."""
    if options.directed is not None:
        return f"{'Directed' if graph.directed else 'Undirected'}, as requested."
    if edges.one_way is None:
        return "Undirected, since the file does not say. Set directed=true if the order of the ends matters."
    if edges.is_matrix:
        return "Directed: the matrix is not symmetric." if graph.directed else "Undirected: the matrix is symmetric."
    if not np.any(edges.one_way):
        return "Undirected, as the file says."
    if graph.directed:
        return "Directed, as the file says."
    return "Undirected: the file says directed, but every edge is there both ways."


def _notes_on_meaning(edges: EdgeTable, graph: Graph) -> list[str]:
    notes = []
    if graph.directed and edges.one_way is not None and not np.all(edges.one_way):
        notes.append("The edges that the file calls undirected count in both directions.")
    if edges.weight is None and graph.weight is not None:
        notes.append(_COUNTED)
    if zeros := graph.cleanup.zero_weights:
        notes.append(f"A weight of zero, as given or as a sum, is no edge: {zeros:,} such were left out.")
    return notes
