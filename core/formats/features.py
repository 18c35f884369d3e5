"""Node features: a table keyed by node id, or a matrix whose rows follow the `nodes` table."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from core.formats.arrays import ARRAY_FORMATS, choose_matrix, read_arrays
from core.formats.content import unpack
from core.formats.ids import ABSENT, locate
from core.formats.node_table import read_matched_table
from core.formats.notation import MISSING, SPREADSHEET_ERRORS
from core.formats.options import Limits
from core.formats.reading import TableReading
from core.formats.sided_ids import SidedIds
from core.formats.signs import detect
from core.formats.stacks import Stack, stacks
from core.formats.table import Table
from core.formats.words import MAX_CATEGORIES, usual_spellings
from core.things.arrays import Array, Floats, Ints
from core.things.errors import InputError

_USUAL_NAME = re.compile(r"(?i)x|(node_?)?(attr(ibute)?s?|feat(ure)?s?)(_?matrix)?")
_EMPTY = -1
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


class _Encoded(NamedTuple):
    """The entries that one column of a table gives, in so many columns of the matrix."""

    kind: str
    rows: Ints
    columns: Ints
    values: Floats
    width: int


def _encoded(table: Table, notes: list[str]) -> sparse.csr_array:
    """Numbers stay, and each category gets a column of its own. The table's notes say which is which."""
    is_text, found = [column.dtype == pl.String for column in table.columns], dict[int, _Encoded]()
    columns = [
        cells if text else cells.cast(pl.Float64, strict=False)
        for cells, text in zip(table.columns, is_text, strict=True)
    ]
    for of_text in (False, True):
        for stack in stacks(columns, [place for place in range(1, len(columns)) if is_text[place] == of_text]):
            found.update(_encoded_stack(table, stack, notes))
    if not found:
        raise InputError("The table has no usable column beside the node ids.")
    places = sorted(found)
    for kind in ("Numbers", "Categories"):
        names = [table.name_of(place) for place in places if found[place].kind == kind]
        more = f" and {len(names) - 20:,} more" if len(names) > 20 else ""
        table.notes.extend([f"{kind}: {', '.join(names[:20])}{more}."] * bool(names))
    _, rows, own_columns, values, widths = zip(*(found[place] for place in places), strict=True)
    shifted = np.concatenate(own_columns) + np.repeat(np.cumsum([0, *widths[:-1]]), list(map(len, rows)))
    return sparse.csr_array((np.concatenate(values), (np.concatenate(rows), shifted)), shape=(len(table), sum(widths)))


def _encoded_stack(table: Table, stack: Stack, notes: list[str]) -> Iterator[tuple[int, _Encoded]]:
    """Each column that is of use, with its place. A spreadsheet's error is a gap."""
    cells = stack.cells
    values = table.notation.stacked_numbers(cells, list(map(table.name_of, stack.places)))
    numbers = stack.by_column(values)
    is_error = is_unread = np.zeros(numbers.shape, bool)
    if values.null_count() > cells.null_count():
        is_error = stack.by_column(cells.is_in(SPREADSHEET_ERRORS).fill_null(False))
        is_unread = stack.by_column((values.is_null() & ~cells.is_in(MISSING)).fill_null(False)) & ~is_error
    if is_unread.any():
        texts = cells.drop_nulls().unique().sort()
        codes = stack.by_column(cells.cast(pl.Enum(texts)).to_physical().cast(pl.Int32).fill_null(_EMPTY))
        spellings = texts.to_numpy()
    for index, place in enumerate(stack.places):
        name, unread = table.name_of(place), np.flatnonzero(is_unread[index])
        _check_numbers(table, place, numbers[index], unread)
        if not len(unread):
            if len(errors := np.flatnonzero(is_error[index])):
                example = table.columns[place][int(errors[0])]
                notes.append(f"features: in column {name!r}, {len(errors):,} cell(s) such as {example} count as empty.")
            completed = _completed(numbers[index])
            rows, columns = np.nonzero(completed)
            yield place, _Encoded("Numbers", rows, columns, completed[rows, columns], completed.shape[1])
        elif categories := _categories(codes[index], spellings, table.notes):
            yield place, categories
        else:
            notes.append(f"features: column {name!r} is not used, since its values hardly repeat.")


def _check_numbers(table: Table, place: int, numbers: Floats, unread: Ints) -> None:
    """Refuse the column at `place` if it is infinite, or holds `numbers` but for the text in a few `unread` rows."""
    column, name = table.columns[place], table.name_of(place)
    if (is_infinite := np.isinf(numbers)).any():
        line = table.lines[int(is_infinite.argmax())]
        raise InputError(f"Column {name!r} is infinite on line {line}. Correct that cell or empty it.")
    if not 0 < len(unread) <= max(STRAY_SHARE * (len(column) - column.null_count()), 1):
        return
    distinct, row = np.unique(numbers), int(unread[0])
    are_measured = len(distinct) > FEW_VALUES or (distinct % 1 > 0).any()
    if are_measured or len(unread) == 1 < len(distinct) // 2:
        raise InputError(
            f"Column {name!r} holds numbers, and also {column[row][:40]!r} on line {table.lines[row]}. "
            "Correct that cell or empty it."
        )


def _categories(codes: Ints, spellings: Array, notes: list[str]) -> _Encoded | None:
    """Of a column whose `codes` are places among the sorted `spellings`. None if its values hardly repeat."""
    rows = np.flatnonzero(codes != _EMPTY)
    distinct, category, counts = np.unique(codes[rows], return_inverse=True, return_counts=True)
    if len(distinct) + (len(rows) < len(codes)) > max(len(codes) // 2, FEW_VALUES):
        return None
    if len(distinct) <= MAX_CATEGORIES:
        names = spellings[distinct]
        changed, joined = usual_spellings(names[np.argsort(-counts, kind="stable")])
        if changed:
            distinct, merged = np.unique([changed.get(name, name) for name in names], return_inverse=True)
            category = merged[category]
            notes.extend(joined)
    return _Encoded("Categories", rows, category, np.ones(len(rows)), len(distinct))


def _completed(numbers: Floats) -> Floats:
    """An empty cell is stored as zero, so a column that is seldom zero is centred first.

    A second column marks the gaps.
    """
    empty = np.isnan(numbers)
    filled = numbers[~empty]
    is_dense = np.count_nonzero(filled) > 0.5 * len(filled)
    has_three_values = is_dense and ((filled.min() < filled) & (filled < filled.max())).any()
    centre = filled.mean() if has_three_values else 0
    values = np.where(empty, 0, numbers - centre)
    return np.column_stack([values, empty] if empty.any() else [values])
