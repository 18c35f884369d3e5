"""The graph in a file of arrays: a matrix, or a list of edges, and perhaps a vector for each attribute of the nodes."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from core.formats.arrays import read_matrix
from core.formats.edge_list import read_edge_list
from core.formats.edge_table import EdgeTable
from core.formats.matrix import edge_rows, matrix_edges
from core.formats.options import Format, Limits, ReadOptions
from core.formats.table import Table
from core.things.arrays import Array
from core.things.errors import InputError

_USUAL_NAME = re.compile(r"(?i)a|w|cij|adj(acency)?(_?mat(rix)?)?|net(work)?|graph|edges|edge_?(index|list)")


def read_array_graph(data: bytes, kind: Format, options: ReadOptions, limits: Limits) -> EdgeTable:
    """The graph in `data`, a file of this `kind`, as `options` ask and within `limits`.

    Nodes are numbered as the format numbers rows: from 0 in NumPy, and from 1 in Matrix Market and MATLAB.
    """
    matrix, others, notes = read_matrix(data, kind, limits, _USUAL_NAME, options.sheet)
    if (listed := _as_list(matrix, options)) is not None:
        edges = read_edge_list(_table(listed, kind), replace(options, format="edgelist", header=False))
        notes.append(f"Each {'row' if listed is matrix else 'column'} of the array is an edge.")
        notes += ["If it is a matrix, set format=adjacency."]
    else:
        rows, columns = (pl.int_range(size, eager=True) + (kind != "npz") for size in matrix.shape)
        edges = matrix_edges(kind, matrix, rows, None if len(rows) == len(columns) else columns)
        if len(rows) == len(columns) and not options.bipartite:
            vectors = [name for name, array in others.items() if _is_vector(array, len(rows))]
            edges.attributes = [pl.Series(name, others.pop(name).ravel().tolist()) for name in vectors]
    edges.notes += notes + [f"Not used: {', '.join(list(others)[:20])}."] * bool(others)
    return edges


def _as_list(matrix: Any, options: ReadOptions) -> Array | None:
    if sparse.issparse(matrix) or options.format == "adjacency":
        if options.format == "edgelist":
            raise InputError("The file holds a sparse matrix, and no list of edges. Leave `format` out.")
        return None
    rows: Array | None = edge_rows(matrix)
    if rows is None and (options.format == "edgelist" or options.source):
        rows = matrix if len(matrix) >= matrix.shape[1] else matrix.T
    return rows if matrix.size and (matrix.shape != (2, 2) or options.format == "edgelist") else None


def _table(rows: Array, kind: Format) -> Table:
    """NumPy has one type for all columns, so node numbers beside weights are floats."""
    columns = [
        pl.Series(column.astype(np.int64 if (np.abs(column) < 2**53).all() and not (column % 1).any() else float))
        if rows.dtype.kind in "bf"
        else pl.Series(column)
        for column in rows.T
    ]
    return Table(columns, pl.int_range(1, len(rows) + 1, eager=True), kind)


def _is_vector(array: Any, length: int) -> bool:
    is_plain = isinstance(array, np.ndarray) and array.dtype.kind in "biufU"
    return is_plain and array.size == length and length in array.shape
