"""A matrix as a graph. An array may also be a list of edges."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy import sparse

from core.formats.edge_table import EdgeTable
from core.formats.sided_ids import MATRIX_PREFIXES, told_apart
from core.things.arrays import Array, Floats, Ints
from core.things.edges import Edges
from core.things.errors import InputError

CONVINCING_ENTRIES = 10  # fewer may be symmetric, lie in one triangle, or add up, by chance


def listed_edges(array: Array) -> Ints | None:
    """A dense `array` as m × 2 node numbers, or None if it is a matrix. One that could be either is refused."""
    if (rows := edge_rows(array)) is None:
        return None
    if array.shape[1] == 2:
        return rows.astype(np.int64, copy=False)
    raise InputError(
        "A {:,} × {:,} array like this could be a list of edges or a two-sided matrix. ".format(*array.shape)
        + "Give edges as an m × 2 array or as a table with a header, and a matrix as a sparse one."
    )


def edge_rows(array: Array) -> Array | None:
    """A dense `array` with an edge in each row, if two or three of its columns or rows begin with node numbers."""
    if array.shape[1] == 2 and array.dtype.kind in "iu":
        return array
    rows = array if len(array) > array.shape[1] else array.T
    return rows if rows.shape[1] in (2, 3) and len(rows) > rows.shape[1] and _are_node_numbers(rows[:, :2]) else None


def _are_node_numbers(values: Array) -> bool:
    """Whole numbers, and not all of them 0 or 1."""
    return bool(values.size and values.min() >= 0 and 1 < values.max() < 2**53 and (values == np.round(values)).all())


def without_gaps(matrix: Floats) -> Floats:
    """`matrix` with zero for NaN: an empty cell of a table is no edge."""
    return np.where(gaps, 0, matrix) if (gaps := np.isnan(matrix)).any() else matrix


def _is_half_empty(square: Floats) -> bool:
    """Whether one triangle is left empty, while the other has no gaps or writes its zeros."""
    if len(square) < 3 or not (np.isnan(square[0, -1]) or np.isnan(square[-1, 0])):
        return False
    above = ~np.tri(len(square), dtype=bool)
    return any(
        np.isnan(empty).all() and (not np.isnan(filled).any() or (filled == 0).any())
        for empty, filled in ((square[above], square.T[above]), (square.T[above], square[above]))
    )


def check_not_triangular(edges: EdgeTable) -> None:
    """Refuse `edges` from a matrix with only zeros on one side of its diagonal, which does not tell its direction."""
    if edges.is_matrix and edges.one_way is True:
        above, below = int((edges.source < edges.target).sum()), int((edges.source > edges.target).sum())
        if min(above, below) == 0 and above + below >= CONVINCING_ENTRIES:
            raise InputError(
                "The matrix has entries on one side of its diagonal only. Set directed=false if it is half of a "
                "symmetric one, or directed=true if each edge runs from its row to its column."
            )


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

    With `column_ids`, rows and columns are the two sides of a graph. In a dense matrix, NaN is an empty cell.
    """
    is_half = False
    if isinstance(matrix, np.ndarray):
        is_half, matrix = column_ids is None and _is_half_empty(matrix), without_gaps(matrix)
    entries = entries_of(matrix, two_sided=column_ids is not None)
    edges = EdgeTable(kind, pl.Series(entries.source), pl.Series(entries.target), entries.weight, is_matrix=True)
    if column_ids is None:
        return replace(edges, nodes=ids, one_way=not is_half)
    ids, column_ids = told_apart(ids.cast(pl.String), column_ids.cast(pl.String), MATRIX_PREFIXES)
    note = "The rows and the columns of the matrix are different nodes."
    return replace(edges, nodes=pl.concat([ids, column_ids]), first_side=ids, notes=[note])
