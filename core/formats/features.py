"""Node features: a table keyed by node id, or a matrix whose rows follow the `nodes` table."""

import re
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from core.formats.arrays import ARRAY_FORMATS, choose_matrix, read_arrays
from core.formats.content import unpack
from core.formats.ids import ABSENT, locate
from core.formats.node_table import read_matched_table
from core.formats.notation import SPREADSHEET_ERRORS
from core.formats.options import Limits
from core.formats.reading import TableReading
from core.formats.sided_ids import SidedIds
from core.formats.signs import detect
from core.formats.table import Table, unread_cells
from core.formats.words import one_spelling
from core.things.arrays import Floats, Ints
from core.things.errors import InputError

_USUAL_NAME = re.compile(r"(?i)x|(node_?)?(attr(ibute)?s?|feat(ure)?s?)(_?matrix)?")
FEW_VALUES = 20  # that numbers may have and yet be categories, such as 1, 2, 3 and "more"
STRAY_SHARE = 0.25  # of a column's cells. With more text, it is no column of numbers


def read_features(
    given: Any, ids: pl.Series, listed: Ints, limits: Limits, sided: SidedIds | None = None
) -> tuple[sparse.csr_array, list[str], TableReading]:
    """A row for each of the `ids` from the file or JSON `given`, within `limits`; what did not match; and the reading.

    `listed` is the order of the `nodes` table, and `sided` the sides of a graph that has two.
    """
    data = unpack(given, limits) if isinstance(given, bytes) else given
    if not isinstance(data, bytes) or (kind := detect(data)) not in ARRAY_FORMATS:
        table = read_matched_table(data, ids, limits, sided)
        return *features_from_table(table, ids), TableReading(table.format, {"node": table.name_of(0)}, table.notes)
    chosen = choose_matrix(read_arrays(data, kind, limits), limits, _USUAL_NAME)
    matrix, position = sparse.csr_array(chosen.matrix, dtype=float), _matrix_rows(ids, listed)
    if matrix.shape[0] != len(position):
        raise InputError(
            f"The matrix has {matrix.shape[0]:,} rows, but {len(position):,} nodes are listed. "
            "Its rows follow the `nodes` table."
        )
    used, columns = np.unique(matrix.indices, return_inverse=True)
    matrix = sparse.csr_array((matrix.data, columns, matrix.indptr), shape=(len(position), max(len(used), 1)))
    order = "the nodes as they were listed" if len(listed) else "the nodes in the order of their numbers"
    return *_placed(matrix, position, ids, []), TableReading(kind, {}, [*chosen.notes, f"Its rows are {order}."])


def features_from_table(table: Table, ids: pl.Series) -> tuple[sparse.csr_array, list[str]]:
    """The features in a `table` whose first column holds some of the `ids`, and notes on what did not match."""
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
        table = table.filtered(pl.Series(position != ABSENT))  # a row of totals must not shift a column's mean
    return _placed(_encoded(table, notes), position[position != ABSENT], ids, notes)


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
    """Numbers stay, and each category gets a column of its own. The table's notes say which is which."""
    blocks, kinds = [], {"Numbers": list[str](), "Categories": list[str]()}
    for index, column in enumerate(table.columns[1:], 1):
        name = table.name_of(index)
        if (numbers := _numbers(table, index, notes)) is not None:
            blocks.append(sparse.csc_array(_completed(numbers)))
            kinds["Numbers"].append(name)
        elif column.n_unique() > max(len(column) // 2, FEW_VALUES):
            notes.append(f"features: column {name!r} is not used, since its values hardly repeat.")
        else:
            column, joined = one_spelling(column)
            category = column.rank("dense").fill_null(0).to_numpy().astype(np.int32)
            blocks.append(sparse.csc_array((np.ones(len(column)), (np.arange(len(column)), category)))[:, 1:])
            kinds["Categories"].append(name)
            table.notes.extend(joined)
    if not blocks:
        raise InputError("The table has no usable column beside the node ids.")
    for kind, names in kinds.items():
        more = f" and {len(names) - 20:,} more" if len(names) > 20 else ""
        table.notes.extend([f"{kind}: {', '.join(names[:20])}{more}."] * bool(names))
    return sparse.hstack(blocks, format="csr")


def _numbers(table: Table, index: int, notes: list[str]) -> Floats | None:
    """The column at `index`, unless it holds categories. A spreadsheet's error is a gap, and other text is refused."""
    column, name = table.columns[index], table.name_of(index)
    values = table.notation.numbers(column, name)
    if len(infinite := values.is_infinite().arg_true()):
        raise InputError(
            f"Column {name!r} is infinite on line {table.lines[infinite[0]]}. Correct that cell or empty it."
        )
    if not len(unread := unread_cells(column, values, errors_are_gaps=True)):
        if values.null_count() > column.null_count() and len(errors := column.filter(column.is_in(SPREADSHEET_ERRORS))):
            notes.append(f"features: in column {name!r}, {len(errors):,} cell(s) such as {errors[0]} count as empty.")
        return values.to_numpy()
    are_measured = values.n_unique() > FEW_VALUES or (values != values.round()).any()
    if len(unread) <= max(STRAY_SHARE * column.count(), 1) and (
        are_measured or (len(unread) == 1 < values.n_unique() // 2)
    ):
        raise InputError(
            f"Column {name!r} holds numbers, and also {column[unread[0]][:40]!r} on line {table.lines[unread[0]]}. "
            "Correct that cell or empty it."
        )
    return None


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
