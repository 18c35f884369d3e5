"""A graph on the nodes 0 … n − 1, with all that its source said of it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from core.things.arrays import Array, Floats, Ints
from core.things.edges import MAX_LABELS, MAX_NODES, Edges, join
from core.things.errors import InputError, LimitError
from core.things.weight_classes import WeightClass, own_labels

MAX_EDGES = 1_000_000_000  # an edge's two ends are numbered in 32 bits
NO_SIDE = -1


@dataclass(frozen=True)
class Cleanup:
    """What became of the rows that are no edges of their own."""

    self_loops: int = 0  # kept apart, in `Graph.loops`
    repeated_edges: int = 0  # joined to another row
    zero_weights: int = 0  # as given, or as the sum of joined rows


@dataclass(frozen=True, eq=False)
class Graph:
    """Make one with `from_edges` or `as_graph`. What its parts mean to a model is decided in `fitting.meaning`.

    Attributes
    ----------
    node_count
        Nodes without edges count too.
    edges
        Distinct, between distinct nodes, and sorted by their lower end, then their higher one. Where the rows had no
        weights but repeated, an edge's weight is its count.
    loops
        The edges from a node to itself, in the same form.
    directed
        Whether an edge runs from its source to its target alone.
    edge_labels
        The names that the edges' labels index.
    side
        In a two-sided graph, 0 or 1 for each node, and every edge joins the two, in either direction. A node without
        edges may have NO_SIDE.
    ids
        The nodes' names, as a list or a polars Series. None if they have only their numbers.
    cleanup
        What became of the other rows.
    side_names
        The headers of the two sides' columns, where the source has them.
    weight_classes
        Only in a graph as a model sees it: the range of weights that each edge label stands for.
    """

    node_count: int
    edges: Edges = field(repr=False)
    loops: Edges = field(repr=False)
    directed: bool = False
    edge_labels: tuple[str, ...] = ()
    side: Ints | None = field(default=None, repr=False)
    ids: Any = field(default=None, repr=False)
    cleanup: Cleanup = field(default_factory=Cleanup)
    side_names: tuple[str, ...] = field(default=(), repr=False)
    weight_classes: tuple[WeightClass, ...] = field(default=(), repr=False)

    @classmethod
    def from_edges(
        cls,
        node_count: int,
        source: Ints,
        target: Ints,
        *,
        weight: Floats | None = None,
        label: Ints | None = None,
        edge_labels: tuple[str, ...] = (),
        one_way: bool | Array | None = None,
        directed: bool | None = None,
        side: Ints | None = None,
        ids: Any = None,
    ) -> "Graph":
        """The graph that some rows describe. Every file and every Python object becomes a graph here.

        Parameters
        ----------
        node_count, edge_labels, side, ids
            As the attributes.
        source, target, weight, label
            An entry for each row, as it was given. A weight of zero is no edge. See `edges.join` for repeats.
        one_way
            What the rows' source says of their direction: of all rows, of each row, or nothing.
        directed
            What the user asks for. If true, an edge that is not one-way runs both ways. By default a graph is directed
            if it has a one-way edge without a mirror image.
        """
        check_size(node_count, len(source), len(edge_labels))
        given = Edges(source, target, None if weight is None else np.asarray(weight, float), label)
        if directed is None and not np.any(one_way):
            directed = False
        if directed is not False and one_way is not None:
            given = _as_arcs(given, np.broadcast_to(one_way, len(given)))
        rows = given.without_zeros()
        is_loop = rows.source == rows.target
        loop_rows = rows[is_loop]
        joined, directed = join(rows[~is_loop] if len(loop_rows) else rows, directed)
        edges, loops = joined.without_zeros(), join(loop_rows, directed=True)[0].without_zeros()
        if not all(part.weight is None or np.isfinite(part.weight).all() for part in (edges, loops)):
            raise InputError(
                "A weight is not a finite number, or those of a repeated edge add up to more than a number can hold."
            )
        side = None if side is None else _checked_sides(side, node_count, edges)
        cleanup = Cleanup(
            self_loops=len(loop_rows),
            repeated_edges=len(rows) - len(loop_rows) - len(joined),
            zero_weights=len(given) - len(rows) + len(joined) - len(edges),
        )
        return cls(node_count, edges, loops, directed, edge_labels, side, ids, cleanup)

    def with_edges(self, edges: Edges, edge_labels: tuple[str, ...], directed: bool) -> "Graph":
        """A graph on the same nodes, made of the rows `edges` alone, with these `edge_labels`, `directed` or not.

        It keeps the sides if its edges do, and the classes of weight if its labels do.
        """
        graph = Graph.from_edges(
            self.node_count, **vars(edges), edge_labels=edge_labels, directed=directed, ids=self.ids
        )
        if edge_labels == self.edge_labels:
            graph = replace(graph, weight_classes=self.weight_classes)
        return graph.with_sides_if_crossed(self.side, self.side_names)

    def among(self, is_kept: Array) -> "Graph":
        """The graph among the nodes for which `is_kept` is true, in their order, and without their ids."""
        if is_kept.all():
            return self
        edges, number = self.edges[is_kept[self.source] & is_kept[self.target]], np.cumsum(is_kept, dtype=np.int32) - 1
        rows = replace(edges, source=number[edges.source], target=number[edges.target])
        side = None if self.side is None else self.side[is_kept]
        return Graph.from_edges(
            int(number[-1]) + 1, **vars(rows), edge_labels=self.edge_labels, directed=self.directed, side=side
        )

    def with_sides_if_crossed(self, side: Ints | None, side_names: tuple[str, ...]) -> "Graph":
        """The same graph with this `side` for each node and these `side_names`, if every edge joins the two sides."""
        return (
            replace(self, side=side, side_names=side_names) if side is not None and crosses(side, self.edges) else self
        )

    def without_sides(self) -> "Graph":
        """The same graph as one set of nodes."""
        return replace(self, side=None, side_names=())

    def without_weights(self) -> "Graph":
        """The same graph without its weights or counts."""
        return replace(self, edges=replace(self.edges, weight=None), loops=replace(self.loops, weight=None))

    @property
    def source(self) -> Ints:
        """Each edge's first end, which is the lower one if undirected."""
        return self.edges.source

    @property
    def target(self) -> Ints:
        """Each edge's second end."""
        return self.edges.target

    @property
    def weight(self) -> Floats | None:
        """Each edge's weight or count."""
        return self.edges.weight

    @property
    def label(self) -> Ints | None:
        """Each edge's place in `edge_labels`."""
        return self.edges.label

    @property
    def edge_count(self) -> int:
        """Without the loops. A pair counts once for each label, and for each direction."""
        return len(self.edges)

    @property
    def label_count(self) -> int:
        """A graph without labels has one kind of edge."""
        return max(len(self.edge_labels), 1)

    @property
    def own_labels(self) -> tuple[str, ...]:
        """The edge labels, without any classes of weight."""
        return own_labels(self.weight_classes)[1] if self.weight_classes else self.edge_labels

    @property
    def fewest_groups(self) -> int:
        """In a partition that says anything: two, or two on each side."""
        return 2 * self.side_count

    @property
    def side_count(self) -> int:
        """1 or 2. No group holds both sides, so this is also the number of groups in a graph without structure."""
        return 1 if self.side is None else 2

    def group_sides(self, assignment: Ints, groups: int) -> Ints | None:
        """The side of each of the `groups` of an `assignment`, in a two-sided graph."""
        if self.side is None:
            return None
        sides = np.zeros(groups, np.int8)
        sides[assignment] = self.side
        return sides

    @cached_property
    def label_edges(self) -> Floats:
        """The number of edges with each label."""
        counts = [self.edge_count] if self.label is None else np.bincount(self.label, minlength=self.label_count)
        return np.array(counts, float)

    @property
    def mean_degree(self) -> float:
        """The mean out-degree, if directed."""
        return self.edge_count * (1 if self.directed else 2) / self.node_count

    @property
    def density(self) -> float:
        """The edges for each pair of nodes that could have one."""
        pairs = self.node_count * (self.node_count - 1) / 2
        if self.side is not None:
            pairs = float(np.count_nonzero(self.side == 0) * np.count_nonzero(self.side == 1))
        return self.edge_count / max(pairs * (1 + self.directed), 1)

    @property
    def dense(self) -> bool:
        """Whether (1 − p)^N is far from e^(−Np), which it is once Np² > 1."""
        return self.mean_degree**2 > self.node_count

    @cached_property
    def one_label_per_pair(self) -> bool:
        """Whether the labels exclude each other."""
        source, target = self.source, self.target
        return self.label is None or not ((source[1:] == source[:-1]) & (target[1:] == target[:-1])).any()

    @cached_property
    def degrees(self) -> Ints:
        """Nodes × (out, in), or one column if undirected. Each label on a pair counts, and weights do not."""
        out, into = (np.bincount(ends, minlength=self.node_count) for ends in (self.source, self.target))
        return np.column_stack([out, into] if self.directed else [out + into])

    def adjacency(self) -> sparse.csr_array:
        """The weighted adjacency matrix without the loops, symmetric unless the graph is directed."""
        entries = self.edges.weights_or_ones(), (self.source, self.target)
        matrix = sparse.csr_array(entries, shape=(self.node_count,) * 2)
        return matrix if self.directed else matrix + matrix.T


def crosses(side: Ints, edges: Edges) -> bool:
    """Whether each of the `edges` joins a node whose `side` is 0 to one whose side is 1."""
    return bool((side[edges.source] + side[edges.target] == 1).all())


def _checked_sides(side: Ints, node_count: int, edges: Edges) -> Ints:
    if np.shape(side) != (node_count,) or not np.isin(side, (NO_SIDE, 0, 1)).all():
        raise InputError("`side` must hold 0 or 1 for each node, or −1 for one without edges.")
    if not crosses(side := np.asarray(side, np.int8), edges):
        raise InputError("Every edge of a two-sided graph must join side 0 to side 1. Correct `side`, or leave it out.")
    return side


def check_size(node_count: int, row_count: int, label_count: int = 0) -> None:
    """Refuse a `node_count`, `row_count` or `label_count` that no graph can hold."""
    if node_count < 1:
        raise InputError("The graph has no nodes. Send at least one edge.")
    if node_count > MAX_NODES or row_count > MAX_EDGES or label_count > MAX_LABELS:
        raise LimitError(f"A graph holds at most {MAX_NODES:,} nodes, {MAX_EDGES:,} edges and {MAX_LABELS} labels.")


def _as_arcs(rows: Edges, one_way: Array) -> Edges:
    """Give each undirected edge both directions. It is joined first, as it may be listed from both ends already."""
    stays = one_way | (rows.source == rows.target) | (False if rows.weight is None else rows.weight == 0)
    if stays.all():
        return rows
    both_ways = join(rows[~stays], directed=False)[0]
    return rows[stays] + both_ways + both_ways.reversed()
