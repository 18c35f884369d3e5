"""Whether the first row of a list of edges names its columns, and headers that come again further down."""

import re
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from core.formats import words
from core.formats.kinds import is_role
from core.formats.notation import MISSING
from core.formats.options import NO_COLUMN, ReadOptions
from core.formats.table import Table
from core.formats.times import are_written_times
from core.things.errors import InputError

SAMPLE_ROWS, FIRST_COLUMNS = 200, 8
FEWEST_IDS = 4  # whose common trait is no accident
LONE_EDGES = 0.2  # the share of the rows from which an edge that touches no other is nothing unusual
_TRAITS: list[Callable[[str], object]] = [
    lambda cell: re.search(r"\d", cell),
    lambda cell: not words.is_number(cell),
    lambda cell: cell[:1].isupper(),
    lambda cell: cell.isupper(),
    lambda cell: cell.islower(),
    lambda cell: len(cell) == 1,
    lambda cell: re.search(r"[@./:]", cell),
]


def has_header(table: Table, options: ReadOptions) -> bool:
    """As `options` say, or else as the first row of `table` is unlike the others. An unclear one is refused."""
    if options.header is not None:
        return options.header
    asked = (options.source, options.target, options.weight, options.label)
    if any(name and not name.isdigit() and name != NO_COLUMN for name in asked):
        return True
    row = table.first_row
    if row[0] is None:  # pandas names the columns of a bare array 0, 1, … beside an empty corner
        return len(row) > 2
    names = [cell or "" for cell in row]
    if words.find(words.SOURCE, names) is not None and words.find(words.TARGET, names) is not None:
        return True
    top = _without_copies_of_first_row(table.head(SAMPLE_ROWS))
    fits = [_fits_numbers(name, column) for name, column in zip(names, top, strict=False)]
    if any(fit is False and words.WEIGHT.fullmatch(words.plain(name)) for fit, name in zip(fits, names, strict=False)):
        return True  # even if nodes are called as the ends' columns are
    if all(fits[:2]) or _recur(names[:2], top[:2]):
        return False
    if False in fits or words.look_like_names(row) or all(map(is_role, names[:2])):
        return True
    if any(fits) or not len(top[0]) or _recur(names[:FIRST_COLUMNS], top):
        return False
    return _is_unlike_edges(table, names, top)


def _without_copies_of_first_row(table: Table) -> list[pl.Series]:
    columns = table.columns[:FIRST_COLUMNS]
    first, second = (column.is_in(_spellings([column[0] or ""])).fill_null(False) for column in columns[:2])
    return [column.filter(~(first & second)) for column in columns]


def _spellings(names: list[str]) -> list[str]:
    return list({spelled(name) for name in names if name for spelled in (str, str.lower, str.upper, str.title)})


def _fits_numbers(cell: str, below: pl.Series) -> bool | None:
    """Whether `cell` is a number or a date, as those `below` it are. None if they are neither."""
    if not cell or cell in MISSING:
        return None
    if len(filled := below.drop_nulls()) and sum(map(words.is_number, filled)) > 0.95 * len(filled):
        return words.is_number(cell)
    return are_written_times(pl.Series([cell])) if are_written_times(below) else None


def _recur(cells: list[str], columns: list[pl.Series]) -> bool:
    return any(column.is_in(cells).any() for column in columns)


def _is_unlike_edges(table: Table, names: list[str], top: list[pl.Series]) -> bool:
    """Where the first rows do not tell: a header's words are no nodes, and seldom look like them."""
    ids = {*top[0], *top[1]} - {None}
    stems = {re.sub(r"\d+", "#", cell) for cell in ids if re.search(r"\d", cell)}
    if any(re.sub(r"\d+", "#", name) in stems for name in names[:2]):
        return False
    columns = _without_copies_of_first_row(table)
    if _recur(names[:FIRST_COLUMNS], columns):
        return False
    if len(ids) >= FEWEST_IDS and any(all(map(trait, ids)) and not any(map(trait, names[:2])) for trait in _TRAITS):
        return True
    if max(map(len, [*ids, *names[:2]])) == 1:
        return False
    once = pl.concat(columns[:2]).is_unique().to_numpy().reshape(2, -1)
    if once.all(axis=0).mean() < LONE_EDGES:
        raise InputError(
            f"Line {table.lines[0]} ({names[0][:40]!r}, {names[1][:40]!r}) could be a header or an edge: neither name "
            "occurs again. Say which with header=true or header=false."
        )
    table.notes.append(f"Line {table.lines[0]} was taken for an edge. If it names the columns, set header=true.")
    return False


def without_later_headers(table: Table) -> Table:
    """`table` without the headers of files that were joined to its end."""
    names = table.names or []
    place = int(bool(names) and not names[0])  # row numbers have no name
    if len(table.columns) < 2 or any(column.dtype != pl.String for column in table.columns):
        return table
    if table.format == "data frame" and not words.named_ends(names):  # its columns may be numbered as its nodes are
        return table
    spellings = _spellings([*names[:FIRST_COLUMNS], "source", "from"])
    if not (table.columns[place] >= min(spellings)).any():  # digits sort before letters, and this test is quick
        return table
    suspect = table.columns[place].is_in(spellings).fill_null(False)
    if not (suspect := suspect & table.columns[0].is_null() if place else suspect).any():
        return table
    rows = pl.DataFrame({str(k): column.filter(suspect) for k, column in enumerate(table.columns)}).unique()
    headers = [[cell or "" for cell in row] for row in rows.head(SAMPLE_ROWS).iter_rows()]
    own, line = list(map(words.plain, names)), table.lines.filter(suspect)[0]
    if not all(sorted(map(words.plain, row)) == sorted(own) or words.named_ends(row) for row in headers):
        return table  # nodes have these names
    for row in headers if names else ():
        if list(map(words.plain, row)) != own and words.named_ends(row) != (words.named_ends(names) or [0, 1]):
            raise InputError(
                f"The table has a second header, with its columns in another order, on line {line} or below. "
                "Put the columns of all its parts in one order."
            )
    note = f"Left out {suspect.sum():,} more header(s), the first on line {line}, as where files were joined."
    return replace(table.filtered(~suspect), notes=[*table.notes, note])
