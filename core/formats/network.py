"""Read any supported file as a graph with named nodes."""

from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from core.formats.added_nodes import add_nodes, spread
from core.formats.edge_table import EdgeTable
from core.formats.ids import ABSENT, as_whole_numbers, locate, number_nodes
from core.formats.lookalikes import notes_on_ids, without_fixed_spaces
from core.formats.matrix import check_not_triangular
from core.formats.options import NO_COLUMN, Limits, ReadOptions
from core.formats.readers import read_edges
from core.formats.reading import Reading
from core.formats.sided_ids import SidedIds
from core.formats.sides import NOTICED, find_sides, marked_sides, notes_on_shared_numbers, with_ends_apart
from core.formats.times import are_written_times, note_on_times
from core.formats.words import holds_classes, one_spelling
from core.things.arrays import Ints
from core.things.edges import Edges, are_mutual, join
from core.things.errors import InputError
from core.things.graph import Graph

_COUNTED = "Repeated rows were counted, and the counts are the weights. Set weight=none to do without."
_RESPELLINGS = {
    as_whole_numbers: "The ids are whole numbers. A final .0 was left off, and an exponent written out.",
    without_fixed_spaces: "Ids that differ only by a no-break space were joined.",
}


@dataclass(frozen=True)
class Network:
    """A graph, with its nodes' ids and attributes."""

    graph: Graph
    nodes: pl.DataFrame  # the ids, in the column "node", and then the attributes
    listed: Ints  # the nodes in the order of the `nodes` table, which a matrix of features follows
    reading: Reading
    attribute_types: dict[str, str] = field(default_factory=dict)  # those that a file declares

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
    edges = read_edges(given, options, limits)
    if options.directed is None and not options.bipartite:
        check_not_triangular(edges)
    return assemble(edges, options, nodes, limits)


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
    side, types = sided.side if sided else None, edges.attribute_types
    if nodes is not None:
        added = add_nodes(nodes, frame, sided, Edges(source, target), options.encoding, limits)
        frame, renumbered, listed, side = added.frame, added.renumbered, added.listed, added.side
        types, edges.notes = added.types(types), edges.notes + added.notes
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
    reading = Reading(edges.format, edges.columns, _direction(edges, options, graph), notes)
    return Network(graph, frame, listed, reading, types)


def revised(network: Network, options: ReadOptions, nodes: Any, limits: Limits) -> Network:
    """A `network` that was read earlier, with a table of more `nodes` within `limits`.

    `options` can take away its direction, sides, weights or labels.
    """
    graph, frame, listed, reading = network.graph, network.nodes, network.listed, network.reading
    for name, value in vars(options).items():
        takes_away = name in ("directed", "bipartite", "encoding") or (
            name in ("weight", "label") and value == NO_COLUMN
        )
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
    side, types = graph.side, network.attribute_types
    if nodes is not None:
        added = add_nodes(nodes, frame, SidedIds.of(graph), graph.edges, options.encoding, limits)
        frame, renumbered, listed, side = added.frame, added.renumbered, added.listed, added.side
        types, notes = added.types(types), notes + added.notes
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
    return Network(changed.without_weights() if options.weight else changed, frame, listed, reading, types)


def _numbered(edges: EdgeTable, limits: Limits) -> tuple[pl.DataFrame, Ints, Ints, Ints]:
    """The nodes with their attributes, and the numbers of the sources, the targets and the declared nodes."""
    if edges.nodes is not None and (edges.is_matrix or edges.is_numbered):
        ids, (listed,) = number_nodes([edges.nodes], limits)
        source, target = listed[edges.source.to_numpy()], listed[edges.target.to_numpy()]
        listed = listed[:0] if edges.is_numbered else listed
    else:
        columns = [column for column in (edges.source, edges.target, edges.nodes) if column is not None]
        ids, (source, target, *declared) = number_nodes(columns, limits)
        listed = declared[0] if declared else np.empty(0, np.int32)
        for respell, note in _RESPELLINGS.items():
            if (joined := respell(ids)) is not None and joined.gather(np.unique(listed)).is_unique().all():
                ids, (renumbered,) = number_nodes([joined], limits)
                source, target, listed = renumbered[source], renumbered[target], renumbered[listed]
                edges.notes.append(note)
    edges.notes += notes_on_ids(ids)
    return ids.to_frame().with_columns(spread(edges.attributes, listed, ids)), source, target, listed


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
        if bipartite is None and ids.dtype.is_integer() and edges.nodes is None and edges.one_way is None:
            edges.notes += notes_on_shared_numbers(rows, len(ids), edges.end_names)
        return None
    return SidedIds(ids, side, () if (side[rows.source] == 1).any() else edges.end_names)


def _edge_labels(edges: EdgeTable, options: ReadOptions, limits: Limits) -> tuple[Ints | None, tuple[str, ...]]:
    if edges.label is None or options.label == NO_COLUMN:
        return None, ()
    if not options.label and are_written_times(edges.label):
        name = edges.columns.pop("label", "label")
        edges.notes.append(note_on_times(name, f"label={name}"))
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
    if edges.is_matrix and edges.one_way is False:
        return "Undirected: one triangle of the matrix is left empty."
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
