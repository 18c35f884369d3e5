"""A graph on the nodes 0 … n − 1, in a form that does not depend on the order of its rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from core.kernels.layout import Layout, arrange
from core.things.arrays import Array, Floats, Ints
from core.things.errors import InputError, LimitError

MAX_LABELS = 64  # a pair's labels are the bits of one word
MAX_NODES = 1 << 28  # two ends, a direction and a label share one sort key
MAX_EDGES = 1_000_000_000  # slots are numbered in 32 bits


@dataclass(frozen=True)
class Cleanup:
    self_loops: int = 0
    repeated_edges: int = 0


@dataclass(frozen=True)
class Graph:
    """Distinct edges without loops. Make one with `from_edges` or `as_graph`."""

    source: Ints
    target: Ints
    weight: Floats | None
    label: Ints | None
    edge_labels: tuple[str, ...]
    layout: Layout
    cleanup: Cleanup = field(default_factory=Cleanup)

    @property
    def node_count(self) -> int:
        return self.layout.node_count

    @property
    def edge_count(self) -> int:
        return len(self.source)

    @property
    def directed(self) -> bool:
        return self.layout.directed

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
        directed: bool = False,
    ) -> "Graph":
        """Drop loops and join repeated rows, adding up their weights. `label` indexes `edge_labels`."""
        if node_count < 1:
            raise InputError("The graph has no nodes. Send at least one edge.")
        if node_count > MAX_NODES or len(source) > MAX_EDGES or len(edge_labels) > MAX_LABELS:
            raise LimitError(f"A graph holds at most {MAX_NODES:,} nodes, {MAX_EDGES:,} edges and {MAX_LABELS} labels.")
        proper = source != target
        loops = len(source) - int(np.count_nonzero(proper))
        keys = _sort_keys(source, target, label, directed)
        if loops:
            keys, weight = keys[proper], None if weight is None else weight[proper]
        row_count = len(keys)
        keys, weight = _distinct(keys, weight)

        low, high = (keys >> 35).astype(np.int32), (keys >> 7).astype(np.int32) & MAX_NODES - 1
        if directed:
            downward = (keys & 64).astype(bool)
            low, high = np.where(downward, high, low), np.where(downward, low, high)
        label = None if label is None else keys.astype(np.uint8) & 63
        layout = arrange(node_count, low, high, label, max(len(edge_labels), 1), directed)
        return cls(low, high, weight, label, edge_labels, layout, Cleanup(loops, row_count - len(keys)))

    def relabelled(self, label: Ints | None, edge_labels: tuple[str, ...], directed: bool) -> "Graph":
        """The same edges with other labels or direction, and no weights."""
        source, target = self.source, self.target
        return Graph.from_edges(
            self.node_count, source, target, label=label, edge_labels=edge_labels, directed=directed
        )

    def adjacency(self) -> sparse.csr_array:
        """The weighted adjacency matrix, symmetric unless the graph is directed."""
        weight = np.ones(self.edge_count) if self.weight is None else self.weight
        matrix = sparse.csr_array((weight, (self.source, self.target)), shape=(self.node_count,) * 2)
        return matrix if self.directed else matrix + matrix.T


def _sort_keys(source: Ints, target: Ints, label: Ints | None, directed: bool) -> Ints:
    """From the top bit down: the lower end, the higher end, whether the edge runs downward, its label."""
    keys: Ints = np.minimum(source, target).astype(np.int64)
    keys <<= 28
    keys |= np.maximum(source, target)
    keys <<= 7
    if directed:
        keys |= (source > target).astype(np.uint8) << 6
    if label is not None:
        keys |= label
    return keys


def _distinct(keys: Ints, weight: Floats | None) -> tuple[Ints, Floats | None]:
    if weight is None:
        keys.sort()
    else:
        order = np.argsort(keys)
        keys, weight = keys[order], weight[order].astype(float)
    first = np.r_[True, keys[1:] != keys[:-1]][: len(keys)]
    if first.all():
        return keys, weight
    if weight is not None:
        # Add in order of size, so that the last bits of a sum do not depend on the order of the rows.
        shared = np.flatnonzero(~first | np.r_[~first[1:], False])
        weight[shared] = weight[shared][np.lexsort((weight[shared], keys[shared]))]
        weight = np.add.reduceat(weight, np.flatnonzero(first))
    return keys[first], weight


def as_graph(data: Any, *, directed: bool | None = None) -> Graph:
    """A Graph from a SciPy sparse matrix, an m × 2 array of node numbers or a NetworkX graph.

    Nodes keep their order: rows of the matrix, numbers in the array, or `list(graph)`. By default a matrix
    is directed if it is not symmetric, and an edge array is undirected.
    """
    if isinstance(data, Graph):
        if directed not in (None, data.directed):
            raise InputError("A Graph keeps its direction. Set `directed` when you make it.")
        return data
    if sparse.issparse(data):
        return _from_matrix(sparse.csr_array(data), directed)
    if hasattr(data, "is_directed"):
        return _from_networkx(data, data.is_directed() if directed is None else directed)
    edges: Array = np.asarray(data)
    if edges.ndim != 2 or edges.shape[1] != 2 or edges.dtype.kind not in "iu" or not len(edges) or edges.min() < 0:
        raise InputError("A graph is a SciPy sparse matrix, a NetworkX graph or an m × 2 array of node numbers from 0.")
    edges = edges.astype(np.int64, copy=False)
    return Graph.from_edges(int(edges.max()) + 1, edges[:, 0], edges[:, 1], directed=bool(directed))


def _from_matrix(matrix: sparse.csr_array, directed: bool | None) -> Graph:
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"An adjacency matrix must be square, not {matrix.shape[0]} × {matrix.shape[1]}.")
    symmetric = (matrix != matrix.T).nnz == 0
    directed = not symmetric if directed is None else directed
    entries = (sparse.triu(matrix) if symmetric and not directed else matrix).tocoo(copy=True)
    entries.eliminate_zeros()
    weight = None if (entries.data == 1).all() else entries.data
    return Graph.from_edges(matrix.shape[0], entries.row, entries.col, weight=weight, directed=directed)


def _from_networkx(graph: Any, directed: bool) -> Graph:
    number = {node: index for index, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    ends = np.array([(number[u], number[v]) for u, v, _ in edges], np.int64).reshape(-1, 2)
    weight = np.array([data.get("weight", 1) for *_, data in edges], float)
    names, label = np.unique([str(data.get("label", "")) for *_, data in edges], return_inverse=True)
    labelled = holds_classes(len(names), len(edges))
    return Graph.from_edges(
        len(number),
        ends[:, 0],
        ends[:, 1],
        weight=None if (weight == 1).all() else weight,
        label=label if labelled else None,
        edge_labels=tuple(names.tolist()) if labelled else (),
        directed=directed,
    )


def holds_classes(distinct: int, edge_count: int, max_labels: int = MAX_LABELS) -> bool:
    """Whether a column with this many distinct values sorts the edges into classes, and does not name them."""
    return 2 <= distinct <= min(max_labels, max(edge_count // 2, min(2, edge_count - 1)))
