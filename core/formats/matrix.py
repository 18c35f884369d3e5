"""Matrices: Matrix Market, SciPy's .npz and NumPy's .npy."""

import io
import re
from dataclasses import replace

import numpy as np
import polars as pl
import scipy.io
from scipy import sparse

from core.formats.content import reading
from core.formats.edge_table import EdgeTable
from core.formats.options import Format, Limits
from core.formats.sided_ids import MATRIX_PREFIXES, told_apart
from core.things.arrays import Array, Floats, Ints
from core.things.edges import Edges
from core.things.errors import InputError


def read_matrix(data: bytes, kind: Format, limits: Limits) -> sparse.coo_array | Array:
    """The matrix in `data`, a file of this `kind`, within `limits`."""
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
    """The graph in `data`, a file of this `kind`, within `limits`.

    Nodes are numbered as the format numbers rows: from 1 in Matrix Market, and from 0 in NumPy.
    """
    matrix = read_matrix(data, kind, limits)
    rows, columns = (pl.int_range(size, eager=True) + (kind == "mtx") for size in matrix.shape)
    if len(rows) == len(columns):
        return matrix_edges(kind, matrix, rows)
    if isinstance(matrix, np.ndarray) and (edges := listed_edges(matrix)) is not None:
        source, target = pl.Series(edges[:, 0]), pl.Series(edges[:, 1])
        return EdgeTable(kind, source, target, notes=["Each row of the array is an edge."])
    return matrix_edges(kind, matrix, rows, columns)


def listed_edges(array: Array) -> Ints | None:
    """A dense `array` as m × 2 node numbers, or None if it is a matrix. One that could be either is refused."""
    rows, columns = array.shape
    if columns == 2 and (array.dtype.kind in "iu" or (rows > 2 and _are_node_numbers(array))):
        return array.astype(np.int64, copy=False)
    could_be_ends = array[:, :2] if columns == 3 < rows else array if rows == 2 < columns else array[:0]
    if _are_node_numbers(could_be_ends):
        raise InputError(
            f"A {rows:,} × {columns:,} array like this could be a list of edges or a two-sided matrix. "
            "Give edges as an m × 2 array or as a table with a header, and a matrix as a sparse one."
        )
    return None


def _are_node_numbers(values: Array) -> bool:
    """Whole numbers, and not all of them 0 or 1."""
    return bool(values.size and values.min() >= 0 and 1 < values.max() < 2**53 and (values == np.round(values)).all())


def without_gaps(matrix: Floats) -> Floats:
    """`matrix` with zero for NaN: an empty cell of a table is no edge."""
    return np.where(gaps, 0, matrix) if (gaps := np.isnan(matrix)).any() else matrix


def entries_of(matrix: sparse.sparray | Array, two_sided: bool) -> Edges:
    """The entries of `matrix` that are not zero, from row to column. If `two_sided`, the columns follow the rows."""
    entries = sparse.coo_array(matrix if sparse.issparse(matrix) else matrix.astype(float, copy=False), dtype=float)
    if not np.isfinite(entries.data).all():
        raise InputError("The matrix has an entry that is not a finite number.")
    edges = Edges(entries.row, entries.col + two_sided * matrix.shape[0], entries.data).without_zeros()
    return replace(edges, weight=None) if (edges.weights_or_ones() == 1).all() else edges


def matrix_edges(
    kind: str, matrix: sparse.sparray | Array, ids: pl.Series, column_ids: pl.Series | None = None
) -> EdgeTable:
    """What a `matrix` from a file of this `kind` says, whose rows have these `ids`.

    With `column_ids`, rows and columns are the two sides of a graph.
    """
    entries = entries_of(matrix, two_sided=column_ids is not None)
    edges = EdgeTable(kind, pl.Series(entries.source), pl.Series(entries.target), entries.weight, is_matrix=True)
    if column_ids is None:
        return replace(edges, nodes=ids, one_way=True)
    ids, column_ids = told_apart(ids.cast(pl.String), column_ids.cast(pl.String), MATRIX_PREFIXES)
    note = "The rows and the columns of the matrix are different nodes."
    return replace(edges, nodes=pl.concat([ids, column_ids]), first_side=ids, notes=[note])
