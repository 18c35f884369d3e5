"""Node features: a table keyed by node id, or a matrix whose rows follow the `nodes` table."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from core.formats.content import detect, unpack
from core.formats.ids import ABSENT, locate
from core.formats.matrix import read_matrix
from core.formats.node_table import read_matched_table
from core.formats.options import Limits
from core.formats.sided_ids import SidedIds
from core.formats.table import MISSING, Table, as_numbers
from core.formats.words import one_spelling
from core.things.arrays import Floats, Ints
from core.things.errors import InputError


def read_features(
    given: Any, ids: pl.Series, listed: Ints, limits: Limits, sided: SidedIds | None = None
) -> tuple[sparse.csr_array, list[str]]:
    """A row for each of the `ids` from the file or JSON `given`, within `limits`, and notes on what did not match.

    `listed` is the order of the `nodes` table, and `sided` the sides of a graph that has two.
    """
    data = unpack(given, limits) if isinstance(given, bytes) else given
    if not isinstance(data, bytes) or (kind := detect(data)) not in ("npz", "mtx"):
        return features_from_table(read_matched_table(data, ids, limits, sided), ids)
    matrix, position = sparse.csr_array(read_matrix(data, kind, limits), dtype=float), _matrix_rows(ids, listed)
    if matrix.shape[0] != len(position):
        raise InputError(
            f"The matrix has {matrix.shape[0]:,} rows, but {len(position):,} nodes are listed. "
            "Its rows follow the `nodes` table."
        )
    used, columns = np.unique(matrix.indices, return_inverse=True)
    matrix = sparse.csr_array((matrix.data, columns, matrix.indptr), shape=(len(position), max(len(used), 1)))
    return _placed(matrix, position, ids, [])


def features_from_table(table: Table, ids: pl.Series) -> tuple[sparse.csr_array, list[str]]:
    """As `read_features`, from a `table` whose first column holds some of the `ids`."""
    position, notes = locate(ids, table.columns[0]), []
    if (position == ABSENT).all():
        raise InputError(
            "No row is for a node of the graph. "
            f"The first column must hold node ids, but begins with {str(table.columns[0][0])[:40]!r}."
        )
    if len(strangers := table.columns[0].filter(position == ABSENT)):
        notes.append(
            f"features: {len(strangers):,} rows are for ids that are not in the graph, such as {str(strangers[0])!r}."
        )
    return _placed(_encoded(table, notes)[position != ABSENT], position[position != ABSENT], ids, notes)


def _placed(
    matrix: sparse.csr_array, position: Ints, ids: pl.Series, notes: list[str]
) -> tuple[sparse.csr_array, list[str]]:
    """Move each row to its node's position."""
    if not np.isfinite(matrix.data).all() or np.abs(matrix.data).max(initial=0) > 1e30:
        raise InputError("A value is infinite, or not a number.")
    rows = np.bincount(position, minlength=len(ids))
    if rows.max() > 1:
        raise InputError(f"Node {str(ids[int(rows.argmax())])!r} has more than one row. Keep one.")
    if len(position) < len(ids):
        notes.append(
            f"features: {len(ids) - len(position):,} nodes have no row, such as {str(ids[int(rows.argmin())])!r}. "
            "Their cells count as empty."
        )
    placing = sparse.csr_array(
        (np.ones(len(position)), (position, np.arange(len(position)))), shape=(len(ids), len(position))
    )
    placed = placing @ matrix
    placed.sort_indices()
    return placed, notes


def _matrix_rows(ids: pl.Series, listed: Ints) -> Ints:
    if len(listed):
        return listed
    if ids.dtype.is_integer() and ids[0] in (0, 1) and ids[-1] - ids[0] == len(ids) - 1:
        return np.arange(len(ids))
    raise InputError(
        "A matrix does not say which row is which node. Send a `nodes` table that lists them in its order."
    )


def _encoded(table: Table, notes: list[str]) -> sparse.csr_array:
    """Numbers stay, and each category gets a column of its own."""
    blocks = []
    for index, column in enumerate(table.columns[1:], 1):
        if (numbers := table.numbers(index)) is not None:
            blocks.append(sparse.csc_array(_completed(numbers)))
            continue
        unread = column.filter(as_numbers(column, table.name_of(index)).is_null() & ~column.is_in(MISSING))
        if len(unread) < 0.05 * column.count() and column.n_unique() > 20:
            raise InputError(
                f"Column {table.name_of(index)!r} holds numbers, and also {unread[0][:40]!r}. "
                "Correct that cell or empty it."
            )
        if column.n_unique() > max(len(column) // 2, 20):
            notes.append(f"features: column {table.name_of(index)!r} is not used, since its values hardly repeat.")
            continue
        category = one_spelling(column)[0].rank("dense").fill_null(0).to_numpy().astype(np.int32)
        blocks.append(sparse.csc_array((np.ones(len(column)), (np.arange(len(column)), category)))[:, 1:])
    if not blocks:
        raise InputError("The table has no usable column beside the node ids.")
    return sparse.hstack(blocks, format="csr")


def _completed(numbers: Floats) -> Floats:
    """An empty cell is stored as zero, so a column that is seldom zero is centred first.

    A second column marks the gaps.
    """
    empty = np.isnan(numbers)
    filled = numbers[~empty]
    centre = (
        filled.mean()
        if np.count_nonzero(filled) > 0.5 * len(filled) and np.isfinite(filled).all() and len(np.unique(filled)) > 2
        else 0
    )
    values = np.where(empty, 0, numbers - centre)
    return np.column_stack([values, empty] if empty.any() else [values])
