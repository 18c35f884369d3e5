"""Matrices: Matrix Market, SciPy's .npz and NumPy's .npy."""

import io
import re

import numpy as np
import polars as pl
import scipy.io
from scipy import sparse

from core.formats.content import reading
from core.formats.edge_table import EdgeTable
from core.formats.options import Format, Limits
from core.things.arrays import Array
from core.things.errors import InputError


def read_matrix(data: bytes, kind: Format, limits: Limits) -> sparse.coo_array | Array:
    with reading("matrix file"):
        matrix = _matrix_market(data, limits) if kind == "mtx" else _numpy(data)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"The matrix must have two dimensions and real numbers, not the shape {matrix.shape} and type "
            f"{matrix.dtype}."
        )
    limits.check("nodes", max(matrix.shape), f"The matrix has {max(matrix.shape):,} rows or columns")
    return sparse.coo_array(matrix) if sparse.issparse(matrix) else matrix


def _matrix_market(data: bytes, limits: Limits) -> sparse.coo_array | Array:
    data = re.sub(rb"(?i)\A\s*%%?MatrixMarket", b"%%MatrixMarket", data).rstrip() + b"\n"
    if b"\0" in data:
        raise ValueError("it holds zero bytes")
    rows, columns, entries, *_ = scipy.io.mminfo(io.BytesIO(data))
    limits.check("nodes", max(rows, columns), f"The matrix declares {max(rows, columns):,} rows or columns")
    limits.check("edges", entries, f"The matrix declares {entries:,} entries")
    if entries > len(data):
        raise ValueError(f"it declares {entries:,} entries")
    return scipy.io.mmread(io.BytesIO(data), spmatrix=False)


def _numpy(data: bytes) -> sparse.sparray | Array:
    loaded = np.load(io.BytesIO(data), allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return loaded
    if len(loaded.files) == 1:
        return loaded[loaded.files[0]]
    matrix = sparse.load_npz(io.BytesIO(data))
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix


def read_matrix_graph(data: bytes, kind: Format, limits: Limits) -> EdgeTable:
    """Nodes are numbered as the format numbers rows: from 1 in Matrix Market, and from 0 in NumPy."""
    matrix = read_matrix(data, kind, limits)
    rows, columns = (pl.int_range(size, eager=True) + (kind == "mtx") for size in matrix.shape)
    if len(rows) == len(columns):
        return matrix_edges(kind, sparse.coo_array(matrix, dtype=float), rows)
    if len(columns) == 2 and isinstance(matrix, np.ndarray) and matrix.dtype.kind in "iu":
        return EdgeTable(
            kind, pl.Series(matrix[:, 0]), pl.Series(matrix[:, 1]), notes=["Each row of the array is an edge."]
        )
    return matrix_edges(
        kind, sparse.coo_array(matrix, dtype=float), "row:" + rows.cast(pl.String), "column:" + columns.cast(pl.String)
    )


def matrix_edges(kind: str, matrix: sparse.coo_array, ids: pl.Series, column_ids: pl.Series | None = None) -> EdgeTable:
    """An edge for each entry that is not zero.

    With `column_ids`, rows and columns are two sides of a bipartite graph.
    """
    if not np.isfinite(matrix.data).all():
        raise InputError("The matrix has an entry that is not a finite number.")
    matrix.eliminate_zeros()
    directed = column_ids is None and bool((matrix != matrix.T).nnz)
    if column_ids is None and not directed:
        matrix = sparse.triu(matrix, format="coo")
    weight = None if (matrix.data == 1).all() else matrix.data
    edges = EdgeTable(
        kind,
        ids.gather(matrix.row),
        (ids if column_ids is None else column_ids).gather(matrix.col),
        weight,
        None,
        directed,
        ids,
    )
    if column_ids is not None:
        edges.nodes = pl.concat([ids, column_ids]).unique()
        edges.notes.append("The matrix is not square, so its rows and columns are the two sides of a bipartite graph.")
    return edges
