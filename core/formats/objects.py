"""Graphs that are Python objects already: arrays, matrices, NetworkX graphs and data frames."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from core.formats import words
from core.formats.edge_list import read_edge_list
from core.formats.frames import column_slice, columns_of, is_frame, numbers_of
from core.formats.matrix import entries_of, listed_edges, without_gaps
from core.formats.network import Network, assemble
from core.formats.options import NO_COLUMN, Limits, ReadOptions
from core.formats.records import text_column
from core.formats.rectangle import EDGE_COLUMNS
from core.formats.sided_ids import MATRIX_PREFIXES, told_apart
from core.formats.sides import MARKERS, find_sides, marked_sides
from core.formats.table import Table
from core.things.arrays import Floats, Ints
from core.things.edges import Edges
from core.things.errors import InputError
from core.things.graph import Graph, check_size

_FORMS = (
    "A graph is a dense or sparse matrix, an m × 2 array of node numbers from 0, a data frame of edges, "
    "or a NetworkX graph. For a file, use read_network."
)


def as_graph(
    data: Any,
    *,
    directed: bool | None = None,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    label: str | None = None,
    bipartite: bool | None = None,
) -> Graph:
    """A Graph from whatever form it has in Python. Its `ids` give the order of the nodes.

    Parameters
    ----------
    data
        A matrix, dense, sparse or as a data frame. Its nodes are its rows, and if it is not square, then its columns.
        An m × 2 array of node numbers. A NetworkX graph, whose nodes stand as in `list(data)`. A pandas or polars frame
        of edges, whose ids are sorted. Or what `read_network` returns.
    directed
        By default a matrix is directed if it is not symmetric, a NetworkX graph is as it says, and a list of edges is
        undirected.
    source, target, weight, label
        The columns of a frame of edges, where their names do not tell. The last two can also name a NetworkX graph's
        edge attributes, or be "none".
    bipartite
        True if the two columns, or the rows and columns, name different things, even where their ids coincide. False
        for a graph without sides. By default a matrix that is not square has two sides, and so has a graph whose
        header, node attributes or edges show them.
    """
    if not all(name is None or isinstance(name, str) for name in (source, target, weight, label)):
        raise InputError("`source`, `target`, `weight` and `label` are the names of columns, as text.")
    options = ReadOptions(directed, "edgelist", source, target, weight, label, bipartite=bipartite)
    if is_frame(data) and (source or target or not _is_matrix(data)):
        return _from_edge_frame(data, options)
    is_networkx = hasattr(data, "is_directed") and hasattr(data, "nodes")
    if source or target or not (is_networkx or {weight, label} <= {None, NO_COLUMN}):
        raise InputError("`source`, `target`, `weight` and `label` name columns, and this graph has none.")
    if isinstance(data, Graph | Network):
        graph = data.graph if isinstance(data, Network) else data
        if directed not in (None, graph.directed) or label:
            raise InputError("A Graph keeps its direction and labels. Set `directed` and `label` when you make it.")
        if bipartite and graph.side is None:
            raise InputError("This Graph has no sides. Set `bipartite` when you make it.")
        graph = graph.without_sides() if bipartite is False and graph.side is not None else graph
    elif is_networkx:
        graph = _from_networkx(data, options)
    elif is_frame(data):
        graph = _from_matrix_frame(data, options)
    else:
        graph = _from_matrix(data, options) if sparse.issparse(data) else _from_array(data, options)
    return graph.without_weights() if weight == NO_COLUMN else graph


def _from_array(data: Any, options: ReadOptions) -> Graph:
    try:
        array = np.asarray(data)
    except ValueError:  # rows of unequal length
        raise InputError(_FORMS) from None
    if array.ndim == 2 and array.shape[1] == 2 and array.dtype.kind in "UO":
        ends = pl.DataFrame([text_column(array[:, 0].tolist(), "source"), text_column(array[:, 1].tolist(), "target")])
        return _from_edge_frame(ends, options)
    if array.ndim != 2 or array.dtype.kind not in "biuf" or not array.size:
        raise InputError(_FORMS)
    if (edges := listed_edges(array)) is None:
        return _from_matrix(array, options)
    if edges.min() < 0:
        raise InputError(_FORMS)
    if options.bipartite:
        return _from_edge_frame(pl.DataFrame(edges, ["source", "target"], orient="row"), options)
    rows, node_count = Edges(edges[:, 0], edges[:, 1]), int(edges.max()) + 1
    check_size(node_count, len(rows))  # before anything is made for each node
    side = find_sides(rows, node_count, options.bipartite)[0]
    return Graph.from_edges(node_count, rows.source, rows.target, directed=options.directed, side=side)


def _from_matrix(matrix: Any, options: ReadOptions, ids: list[Any] | None = None, two_sided: bool = False) -> Graph:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError("A matrix must have two dimensions and real numbers.")
    rows, columns = matrix.shape
    two_sided |= rows != columns or bool(options.bipartite)
    entries, node_count = entries_of(matrix, two_sided), rows + two_sided * columns
    check_size(node_count, len(entries))
    declared = [np.repeat(np.arange(2, dtype=np.int8), [rows, columns])] if two_sided else []
    return Graph.from_edges(
        node_count,
        **vars(entries),
        one_way=None if two_sided else True,
        directed=options.directed,
        side=find_sides(entries, node_count, options.bipartite, declared)[0],
        ids=ids,
    )


def _with_row_names(frame: Any) -> tuple[Floats | None, list[Any], list[Any] | None]:
    """The cells if they are numbers, the columns' names, and the rows'.

    Rows are named by an index that is no mere count, or by a first column of text.
    """
    names, index = list(frame.columns), getattr(frame, "index", None)
    if index is not None and (list(index) != list(range(len(frame))) or frame.columns.name is not None):
        return numbers_of(frame), names, list(index)
    if len(names) > 2:
        (first,) = columns_of(column_slice(frame, slice(1)))
        if first.dtype == pl.String and first.is_unique().all():
            return numbers_of(column_slice(frame, slice(1, None))), names[1:], first.to_list()
    return numbers_of(frame), names, None


def _is_matrix(frame: Any) -> bool:
    """Whether a frame of numbers cannot be a list of edges. One that could be either is refused."""
    if words.named_ends(list(map(str, frame.columns))):
        return False
    cells, names, rows = _with_row_names(frame)
    if cells is None:
        return False
    if rows is not None and sorted(map(str, rows)) == sorted(map(str, names)):
        return True
    is_crosstab = getattr(frame.columns, "name", None) is not None
    if is_crosstab or len(names) > EDGE_COLUMNS or (rows is None and len(frame) == len(names) > 2):
        return True
    if np.isin(without_gaps(cells), (0, 1)).all() and len(frame) > 2:
        return True
    if rows is not None and len(names) == len(frame.columns) and not all(isinstance(row, int) for row in rows):
        raise InputError(
            "This data frame could be a list of edges or a matrix. For edges, name the ends with as_graph's `source` "
            "and `target`. For a matrix, give a sparse one."
        )
    return False


def _from_matrix_frame(frame: Any, options: ReadOptions) -> Graph:
    """Rows without names of their own stand as the columns do."""
    cells, names, rows = _with_row_names(frame)
    assert cells is not None
    matrix = without_gaps(cells)
    if rows is None and len(frame) == len(names) and not options.bipartite:
        return _from_matrix(matrix, options, names)
    rows, place = rows or list(range(len(frame))), {str(name): index for index, name in enumerate(names)}
    if sorted(map(str, rows)) == sorted(place) and len(place) == len(names) and not options.bipartite:
        order = [place[str(row)] for row in rows]
        return _from_matrix(matrix if order == sorted(order) else matrix[:, order], options, rows)
    as_text = pl.Series(map(str, rows)), pl.Series(map(str, names))
    apart = pl.concat(told_apart(*as_text, MATRIX_PREFIXES))
    ids = rows + names if apart.equals(pl.concat(as_text)) else apart.to_list()
    graph = _from_matrix(matrix, options, ids, two_sided=True)
    axes = (frame.index, frame.columns) if hasattr(frame, "index") and graph.side is not None else ()
    return replace(graph, side_names=tuple(str(axis.name or "") for axis in axes))


def _from_edge_frame(frame: Any, options: ReadOptions) -> Graph:
    columns, names = columns_of(frame), list(map(str, frame.columns))
    if not len(frame) or len(columns) < 2:
        raise InputError("A data frame of edges needs at least one row, and a column for each end.")
    if list(frame.columns) == list(range(len(names))) and not (options.source or options.target):
        extras = ("weight" if column.dtype.is_numeric() else "label" for column in columns[2:])
        names = ["source", "target", *extras]
    table = Table(columns, pl.int_range(1, len(frame) + 1, eager=True), "data frame", names)
    edges = read_edge_list(table, options)
    graph = assemble(edges, options, None, Limits()).graph
    return replace(graph, ids=(graph.ids.cast(pl.String) if edges.source.dtype == pl.String else graph.ids).to_list())


def _from_networkx(graph: Any, options: ReadOptions) -> Graph:
    number, edges = {node: index for index, node in enumerate(graph)}, list(graph.edges(data=True))
    for part, name in (("weight", options.weight), ("label", options.label)):
        if name not in (None, NO_COLUMN) and not any(name in data for *_, data in edges):
            raise InputError(f"{part}={name!r} names no attribute of the graph's edges.")
    ends = np.array([(number[u], number[v]) for u, v, _ in edges], np.int64).reshape(-1, 2)
    try:
        weight = np.array([data.get(options.weight or "weight", 1) for *_, data in edges], float)
    except (TypeError, ValueError):
        raise InputError('An edge has a weight that is not a number. Correct it, or set weight="none".') from None
    names, label = np.unique([str(data.get(options.label or "label", "")) for *_, data in edges], return_inverse=True)
    labelled = options.label not in (None, NO_COLUMN) or words.holds_classes(len(names), len(edges))
    return Graph.from_edges(
        len(number),
        ends[:, 0],
        ends[:, 1],
        weight=None if (weight == 1).all() else weight,
        label=label if labelled else None,
        edge_labels=tuple(names.tolist()) if labelled else (),
        one_way=graph.is_directed(),
        directed=graph.is_directed() if options.directed is None else options.directed,
        side=_networkx_sides(graph, Edges(ends[:, 0], ends[:, 1], weight), options.bipartite),
        ids=list(graph),
    )


def _networkx_sides(graph: Any, rows: Edges, bipartite: bool | None) -> Ints | None:
    """An undirected graph's nodes and ends stand in the order in which they were added, so its ids order the sides."""
    ids = list(graph)
    marks = (
        pl.Series(name, [None if mark is None else str(mark) for _, mark in graph.nodes(data=name)], pl.String)
        for name in MARKERS
    )
    keys = ids if all(isinstance(node, int) for node in ids) else list(map(str, ids))
    order = None if graph.is_directed() else np.array(sorted(range(len(ids)), key=keys.__getitem__), int)
    return find_sides(rows, len(ids), bipartite, marked_sides(marks).values(), ids, order)[0]
