"""A graph as link prediction sees it. A link is a pair of nodes with an edge, of whatever label, sign or weight."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from core.fitting.weights import has_signs
from core.kernels.gather import Rows
from core.tasks.links.walks import are_listed
from core.things.arrays import Array, Floats, Ints, sums
from core.things.edges import Edges
from core.things.graph import NO_SIDE, Graph

MOST_LABELS = 4  # the commonest, which have layers of their own


class Pairs(NamedTuple):
    """Pairs of nodes, as two parallel arrays."""

    source: Ints
    target: Ints

    @classmethod
    def of(cls, source: Ints, target: Ints) -> "Pairs":
        """In the one form that the kernels are compiled for."""
        return cls(np.ascontiguousarray(source, np.int32), np.ascontiguousarray(target, np.int32))

    @classmethod
    def joined(cls, *parts: "Pairs") -> "Pairs":
        """The `parts`, one after another."""
        return cls.of(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        """How many there are."""
        return len(self.source)

    @property
    def keys(self) -> Ints:
        """One number for each."""
        return self.source.astype(np.int64) << 32 | self.target

    def at(self, chosen: Array | slice) -> "Pairs":
        """The `chosen` ones."""
        return Pairs.of(self.source[chosen], self.target[chosen])

    def distinct(self) -> "Pairs":
        """Without the repeats that stand side by side, as those of a pair's several labels do."""
        return self.at(np.diff(self.keys, prepend=-1) != 0)

    def turned(self, chosen: Array | bool = True) -> "Pairs":
        """With the `chosen` ones from target to source."""
        return Pairs.of(np.where(chosen, self.target, self.source), np.where(chosen, self.source, self.target))


class Layer(NamedTuple):
    """Some of a graph's edges, or all with their weights."""

    rows: Rows
    totals: Floats  # of each row


@dataclass(frozen=True, eq=False)
class Ties:
    """The links of `graph`, as sorted lists of neighbours. Each list is made when it is first needed."""

    graph: Graph
    weighted: bool  # whether the sizes of the weights count. Their signs always do

    @cached_property
    def links(self) -> Pairs:
        """Each once, and `oriented`."""
        ends = Pairs.of(self.graph.source, self.graph.target)
        if self.graph.label is not None:
            ends = ends.distinct()
        return ends if self.graph.side is None else self.oriented(ends)

    @cached_property
    def neighbours(self) -> Rows:
        """Each node's, in either direction."""
        return self._rows(self.graph.edges)

    @cached_property
    def out(self) -> Rows:
        """The nodes that each node links to."""
        return self._rows(self.graph.edges, one_way=True) if self.graph.directed else self.neighbours

    @cached_property
    def into(self) -> Rows:
        """The nodes that link to each node."""
        return self._rows(self.graph.edges.reversed(), one_way=True) if self.graph.directed else self.neighbours

    @cached_property
    def alternating(self) -> Rows:
        """Each node twice, as sender i and as receiver N + i. Walks here go with and against the edges by turns."""
        offsets = np.r_[self.out.offsets, self.out.offsets[-1] + self.into.offsets[1:]]
        return Rows(offsets, np.r_[self.out.entries + np.int32(self.graph.node_count), self.into.entries])

    def layers(self, like: Graph) -> list[Layer]:
        """One for the weights, one for each sign, and one for each common label, as far as the graph `like` has them.

        A weight counts by its rank, so that neither its unit nor a few huge ones matter.
        """
        edges, layers = self.graph.edges, list[Layer]()
        if edges.weight is not None and like.weight is not None:
            if self.weighted:
                place, counts = np.unique(np.abs(edges.weight), return_inverse=True, return_counts=True)[1:]
                layers.append(self._layer(edges, ((np.cumsum(counts) - counts / 2) / len(edges))[place] ** 2))
            if has_signs(like.weight):
                layers.append(self._layer(edges, np.sign(edges.weight)))
        if edges.label is not None:
            for label in np.argsort(-like.label_edges, kind="stable")[:MOST_LABELS]:
                own = edges[edges.label == label]
                layers.append(self._layer(own, np.ones(len(own))))
        return layers

    def _layer(self, edges: Edges, values: Floats) -> Layer:
        totals = sum(sums(ends, values, self.graph.node_count) for ends in (edges.source, edges.target))
        return Layer(self._rows(edges, values), np.asarray(totals, np.float32))

    def _rows(self, edges: Edges, values: Floats | None = None, *, one_way: bool = False) -> Rows:
        cells = np.ones(len(edges), bool) if values is None else values.astype(np.float32)
        ends = edges.source, edges.target
        if not one_way:  # in this order the rows come out sorted
            cells, ends = np.r_[cells, cells], (np.r_[edges.target, edges.source], np.r_[edges.source, edges.target])
        matrix = sparse.csr_array((cells, ends), shape=(self.graph.node_count,) * 2)
        rows = Rows(matrix.indptr.astype(np.int32, copy=False), matrix.indices.astype(np.int32, copy=False))
        return rows if values is None else rows._replace(values=matrix.data)

    @cached_property
    def sides(self) -> tuple[Ints, Ints]:
        """The nodes that can be at the one end of a link, and those that can be at the other."""
        if (side := self.graph.side) is None:
            return (np.arange(self.graph.node_count, dtype=np.int32),) * 2
        return np.flatnonzero(side == 0), np.flatnonzero(side == 1)

    @cached_property
    def sending_side(self) -> int | None:
        """The side that every link starts on, as from buyers to goods. None unless two sides are joined one way."""
        if not self.graph.directed or self.graph.side is None:
            return None
        senders = np.unique(self.graph.side[self.graph.source])
        return int(senders[0]) if len(senders) == 1 else None

    @cached_property
    def returned(self) -> int:
        """How many links have their reverse among the links."""
        return int(np.count_nonzero(self.has(self.links.turned())))

    @property
    def pair_count(self) -> int:
        """The pairs that could be links."""
        first, second = map(len, self.sides)
        unordered = first * (first - 1) // 2 if self.graph.side is None else first * second
        return unordered * (2 if self.graph.directed and self.sending_side is None else 1)

    def oriented(self, pairs: Pairs) -> Pairs:
        """Undirected `pairs` in one order: from side 0 to side 1, or else from the lower node to the higher."""
        if self.graph.directed:
            return pairs
        if (side := self.graph.side) is None:
            return pairs.turned(pairs.source > pairs.target)
        return pairs.turned((side[pairs.source] == 1) | (side[pairs.target] == 0))

    def can_link(self, pairs: Pairs) -> Array:
        """Whether each of the `pairs` is of two nodes, not known to be on one side, nor against the `sending_side`."""
        differ: Array = pairs.source != pairs.target
        if (side := self.graph.side) is None:
            return differ
        if (sending := self.sending_side) is not None:
            return np.asarray(differ & (side[pairs.source] != 1 - sending) & (side[pairs.target] != sending))
        return np.asarray(differ & ((side[pairs.source] != side[pairs.target]) | (side[pairs.source] == NO_SIDE)))

    def has(self, pairs: Pairs) -> Array:
        """Whether each of the `pairs` is a link."""
        return are_listed(self.out, *pairs)

    def is_only_link(self, links: Pairs) -> Array:
        """Whether each of the `links` is all that one of its ends has."""
        is_only = np.minimum(*(lengths(self.neighbours, end) for end in links)) == 1
        return np.asarray(is_only & ~self.has(links.turned()) if self.graph.directed else is_only)

    def absent(self, pairs: Pairs) -> Pairs:
        """Those of the `pairs` that could be links and are not, `oriented`."""
        return self.oriented(pairs.at(self.can_link(pairs) & ~self.has(pairs)))


def lengths(rows: Rows, nodes: Ints) -> Ints:
    """Those of the `rows` of these `nodes`."""
    return np.asarray(rows.offsets[nodes + 1] - rows.offsets[nodes])
