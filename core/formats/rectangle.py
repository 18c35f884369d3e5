"""A table of numbers that is no square with one set of names: a two-sided matrix, or else a list of edges."""

import numpy as np
import polars as pl

from core.formats import words
from core.formats.ends import has_clear_ends
from core.formats.kinds import is_kind
from core.formats.notation import MISSING
from core.formats.table import Table
from core.things.arrays import Array, Floats
from core.things.errors import InputError

EDGE_COLUMNS = 4  # source, target, weight and label
WIDEST_EDGE_LIST = 20  # columns of nothing but whole numbers, whose ends have no telling names
SAMPLE_ROWS = 500
EMPTY_SHARE = 0.2  # of the rows. A sparse matrix has more that begin with zeros, and no graph loops so at node 0
MOSTLY = 0.75
LIKE_SIZE = 4  # the factor within which two columns' largest numbers are alike


def with_column_names(table: Table, header: bool | None) -> Table:
    """`table` with names, if `header` says that it has them, or its first row cannot be a row of a matrix."""
    if table.names is not None or header is False:
        return table
    corner, *cells = table.first_row
    is_worded = any(cell and not words.is_number(cell) and cell not in MISSING for cell in cells)
    has_corner = corner is None and table.columns[0].null_count() == 1
    # pandas numbers the columns, or heads those of a pivot table by sorted ids.
    numbers = np.array([int(cell) for cell in cells if cell and cell.isascii() and cell.isdigit() and len(cell) < 19])
    rises = len(numbers) == len(cells) > 1 and (np.diff(numbers) > 0).all()
    is_numbered = rises and (len(cells) > EDGE_COLUMNS or _counts_up(numbers) or is_kind(corner))
    return table.with_header() if header or is_worded or has_corner or is_numbered else table


def has_row_names(table: Table) -> bool:
    """Whether the first column of `table` names its rows, by its header or by what it holds."""
    column, corner = table.columns[0], None if table.names is None else table.names[0]
    if corner is not None and words.is_unnamed(corner):
        return True
    if (numbers := table.head(SAMPLE_ROWS).numbers(0)) is None:
        return True
    heads_ids = corner is not None and (is_kind(corner) or bool(words.ID.fullmatch(words.plain(corner))))
    return (heads_ids and column.is_unique().all()) or (len(numbers) > EDGE_COLUMNS and _counts_up(numbers))


def _counts_up(numbers: Array) -> bool:
    return bool(len(numbers) and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all())


def is_rectangle(table: Table) -> bool:
    """Whether `table` is a matrix, and no list of edges. One that could well be either is refused.

    The columns of a matrix are alike, where the ends of edges stand out from what follows them.
    """
    names = table.names or []
    if len(table) < 2:
        return False
    if named := words.named_ends(names):  # but the columns of a matrix may be any words, such as "from" and "to"
        return len(names) > WIDEST_EDGE_LIST and _is_numbers_without_ids(table.spread(SAMPLE_ROWS), named)
    if EDGE_COLUMNS <= len(table.columns) <= WIDEST_EDGE_LIST and has_clear_ends(table):
        return False
    has_corner = bool(names) and words.is_unnamed(names[0])
    first = int(has_row_names(table))
    width = len(table.columns) - first
    sample = table.spread(SAMPLE_ROWS)
    columns = [sample.numbers(index) for index in range(first, first + min(width, 2 * WIDEST_EDGE_LIST))]
    if width < 3:
        is_filled = width == 2 and first and len(table) > EDGE_COLUMNS and table.columns[0].is_unique().all()
        return bool(is_filled) and all(column is not None and np.isin(column, (0, 1)).all() for column in columns)
    if any(column is None for column in columns) or (first and not table.columns[0].is_unique().all()):
        return width > EDGE_COLUMNS and _is_numbers_without_ids(sample, [1, 2] if has_corner else [0, 1])
    cells = np.nan_to_num(np.array(columns, float).T)
    # Under an empty corner, the ends would follow the row names. Else the row names would be the first ends.
    ends, rest = np.hsplit(cells, [1 if first and not has_corner else 2])
    if has_corner and width >= EDGE_COLUMNS and table.without_row_numbers() is table:
        return True
    if width <= EDGE_COLUMNS:
        return len(table) > EDGE_COLUMNS and not _could_be_ids(ends) and not _could_be_ids(rest)
    if not (_could_be_ids(ends) and _are_whole(ends)):
        return True
    if not _are_whole(rest):
        return False
    if width > WIDEST_EDGE_LIST or words.are_a_series(names[first:]):
        return True
    if 1 / LIKE_SIZE <= np.median(rest.max(axis=0)) / ends.max() <= LIKE_SIZE:
        raise InputError(
            f"These {width} columns of whole numbers could be a two-sided matrix, or edges with more columns after "
            "their ends. Say which with format=adjacency or format=edgelist."
        )
    return False


def _is_numbers_without_ids(table: Table, ends: list[int]) -> bool:
    """Whether `table` is mostly numbers, and those in the columns that would be an edge's `ends` cannot be ids."""
    shown = {*ends, *range(min(len(table.columns), 2 * WIDEST_EDGE_LIST))}
    columns = {index: table.columns[index].cast(pl.Float64, strict=False) for index in shown}
    numeric = {index for index, column in columns.items() if column.count() >= MOSTLY * len(column)}
    cells = [np.nan_to_num(columns[index].to_numpy()) for index in ends if index in numeric]
    return bool(cells) and len(numeric) >= MOSTLY * len(shown) and not _could_be_ids(np.column_stack(cells))


def _could_be_ids(cells: Floats) -> bool:
    """Ids tell more than two nodes apart. Any with a decimal point, such as 3.1 or 704.0001, recur."""
    empty_rows = np.count_nonzero(~cells.any(axis=1))
    if np.abs(cells).max() <= 1 or empty_rows >= max(EMPTY_SHARE * len(cells), 3):
        return False
    return _are_whole(cells) or bool(cells.min() >= 1 and len(np.unique(cells)) < 0.9 * cells.size)


def _are_whole(cells: Floats) -> bool:
    return bool((cells == np.trunc(cells)).all())


def row_and_column_names(table: Table) -> tuple[pl.Series, pl.Series]:
    """Those of the matrix `table`, whose cells are in its last columns. Without names they are numbered from 0."""
    first = int(has_row_names(table))
    rows = table.filled(0, "name") if first else pl.int_range(len(table), eager=True)
    width = len(table.columns) - first
    columns = pl.Series(table.names[first:]) if table.names else pl.int_range(width, eager=True)
    for what, names in (("rows", rows), ("columns", columns)):
        if (names.cast(pl.String) == "").any():
            raise InputError(f"One of the {what} of the matrix has no name. Give it one, or remove it.")
        if len(repeated := names.filter(names.is_duplicated())):
            raise InputError(
                f"Two {what} of the matrix are called {str(repeated[0])[:40]!r}. "
                "Rename one, or set format=edgelist if the table lists edges."
            )
    return rows, columns
