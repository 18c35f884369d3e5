"""The graph in a file of arrays: a matrix, or a list of edges, and perhaps a vector for each attribute of the nodes."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from core.formats import words
from core.formats.arrays import choose_matrix, read_arrays
from core.formats.edge_list import read_edge_list
from core.formats.edge_table import EdgeTable
from core.formats.ends import has_clear_ends
from core.formats.matrix import edge_rows, matrix_edges
from core.formats.options import Format, Limits, ReadOptions
from core.formats.rectangle import WIDEST_EDGE_LIST
from core.formats.table import Table
from core.things.arrays import Array
from core.things.errors import InputError

_USUAL_NAME = re.compile(r"(?i)a|g|w|cij|adj(acency)?(_?mat(rix)?)?|net(work)?|graph|edges|edge_?(index|list)")


def read_array_graph(data: bytes, kind: Format, options: ReadOptions, limits: Limits) -> EdgeTable:
    """The graph in `data`, a file of this `kind`, as `options` ask and within `limits`.

    Nodes are numbered as the format numbers rows: from 0 in NumPy, and from 1 in Matrix Market and MATLAB.
    """
    arrays, as_list = read_arrays(data, kind, limits), replace(options, format="edgelist", header=False)
    if not options.sheet and (table := _of_vectors(arrays, kind)):
        return read_edge_list(table, as_list)
    matrix, others, notes = choose_matrix(arrays, limits, _USUAL_NAME, options.sheet)
    if (listed := _as_list(matrix, options, kind)) is not None:
        table = _table(list(listed.T), kind)
        weights = [name for name in others if words.WEIGHT.fullmatch(words.plain(name))]
        if listed.shape[1] == 2 and weights and _is_vector(others[weights[0]], len(listed)):
            table = _table([*listed.T, others.pop(weights[0]).ravel()], kind, ["source", "target", weights[0]])
        edges = read_edge_list(table, as_list)
        way = "row" if listed is matrix else "column"
        notes.append(f"Each {way} of the array is an edge. If it is a matrix, set format=adjacency.")
    else:
        rows, columns = (pl.int_range(size, eager=True) + (kind != "npz") for size in matrix.shape)
        edges = matrix_edges(kind, matrix, rows, None if len(rows) == len(columns) else columns)
        if len(rows) == len(columns) and not options.bipartite:
            vectors = [name for name, array in others.items() if _is_vector(array, len(rows))]
            edges.attributes = [pl.Series(name, others.pop(name).ravel().tolist()) for name in vectors]
    edges.notes += notes + [f"Not used: {', '.join(list(others)[:20])}."] * bool(others)
    return edges


def _of_vectors(arrays: dict[str, Any], kind: Format) -> Table | None:
    """The `arrays` as columns, if all are vectors of one length, and two are named as the ends of edges are."""
    vectors = list(arrays.values())
    if not (words.named_ends(list(arrays)) and all(_is_vector(vector, vectors[0].size) for vector in vectors)):
        return None
    return _table([vector.ravel() for vector in vectors], kind, list(arrays))


def _as_list(matrix: Any, options: ReadOptions, kind: Format) -> Array | None:
    if sparse.issparse(matrix) or options.format == "adjacency":
        if options.format == "edgelist":
            raise InputError("The file holds a sparse matrix, and no list of edges. Leave `format` out.")
        return None
    rows: Array | None = edge_rows(matrix)
    if rows is None and WIDEST_EDGE_LIST >= matrix.shape[1] > 3 and len(matrix) > WIDEST_EDGE_LIST:
        rows = matrix if has_clear_ends(_table(list(matrix.T), kind)) else None
    if rows is None and (options.format == "edgelist" or options.source):
        rows = matrix if len(matrix) >= matrix.shape[1] else matrix.T
    return rows if matrix.size and (matrix.shape != (2, 2) or options.format == "edgelist") else None


def _table(vectors: list[Array], kind: Format, names: list[str] | None = None) -> Table:
    """NumPy has one type for all columns, so node numbers beside weights are floats."""
    columns = [
        pl.Series(column.astype(np.int64 if (np.abs(column) < 2**53).all() and not (column % 1).any() else float))
        if column.dtype.kind in "bf"
        else pl.Series(column)
        for column in vectors
    ]
    return Table(columns, pl.int_range(1, len(columns[0]) + 1, eager=True), kind, names)


def _is_vector(array: Any, length: int) -> bool:
    is_plain = isinstance(array, np.ndarray) and array.dtype.kind in "biufU"
    return is_plain and array.size == length and length in array.shape
