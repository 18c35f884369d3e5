"""The one table reader: delimited text, Excel or Parquet, as people really save them."""

import itertools
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from core.formats import words
from core.formats.content import reading
from core.formats.delimited import Text, note_on_separator, read_grid, read_text
from core.formats.notation import MISSING, Notation
from core.formats.options import DecimalMark, Limits
from core.formats.signs import detect
from core.formats.spreadsheets import excel_cells, parquet_columns
from core.things.arrays import Floats
from core.things.errors import InputError

TOP = 30  # rows in which a header is looked for
FEWEST_COUNTED = 10  # rows, for their number to stand above them by no accident


@dataclass(frozen=True)
class Table:
    """Columns of text, or as typed in Parquet, without empty rows.

    If `names` is None, the first row may be a header.
    """

    columns: list[pl.Series]
    lines: pl.Series  # each row's line in the file
    format: str
    names: list[str] | None = None
    comments: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    separator: str = ","
    decimal: DecimalMark | None = None

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def first_row(self) -> list[str | None]:
        """Its cells, as text."""
        return [None if (cell := column.item(0)) is None else str(cell) for column in self.columns]

    @property
    def notation(self) -> Notation:
        """Of its numbers."""
        return Notation(self.decimal, self.separator, self.notes)

    def with_header(self) -> "Table":
        """Take the first row as the names."""
        names = [(cell or "").lstrip("#% ") for cell in self.first_row]
        return replace(self, columns=[column.slice(1) for column in self.columns], lines=self.lines[1:], names=names)

    def head(self, count: int) -> "Table":
        """The first `count` rows."""
        return replace(self, columns=[column.head(count) for column in self.columns], lines=self.lines.head(count))

    def filtered(self, kept: pl.Series) -> "Table":
        """The rows for which `kept` is true."""
        return replace(self, columns=[column.filter(kept) for column in self.columns], lines=self.lines.filter(kept))

    def spread(self, count: int) -> "Table":
        """About `count` rows at even distances."""
        if (step := len(self) // count) < 2:
            return self
        rows = pl.int_range(0, len(self), step, dtype=pl.UInt32, eager=True)
        columns = [column.gather(rows) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines.gather(rows))

    def without_row_numbers(self) -> "Table":
        """R and pandas write a first column without a name."""
        unnamed = self.names is not None and words.is_unnamed(self.names[0])
        if not (unnamed and self.names and len(self.columns) > 2 and _are_row_numbers(self.columns[0])):
            return self
        return replace(
            self,
            columns=self.columns[1:],
            names=self.names[1:],
            notes=[*self.notes, "The first column holds row numbers."],
        )

    def first_row_stands_out(self) -> bool:
        """Whether the first row has a word, or a gap in the corner, above a column of numbers."""
        if len(self) < 2:
            return False
        row = self.first_row
        numeric = [
            all(map(words.is_number, below)) and len(below) > 0
            for below in (c[1:TOP].drop_nulls() for c in self.columns[:50])
        ]
        return row[0] is None or any(
            number and cell and not words.is_number(cell) and cell not in MISSING
            for number, cell in zip(numeric, row, strict=False)
        )

    def name_of(self, index: int) -> str:
        """The name of the column at `index`, or else its number."""
        return self.names[index] if self.names and self.names[index] else f"column {index + 1}"

    def index_of(self, name: str, option: str) -> int:
        """The column that an `option` means by `name`: its name in any case, or its number from 1."""
        names = self.names or []
        for same in (str, str.casefold):
            if same(name) in (known := list(map(same, names))):
                return known.index(same(name))
        if name.isascii() and name.isdigit() and len(name) < 9 and 1 <= int(name) <= len(self.columns):
            return int(name) - 1
        raise InputError(
            f"{option}={name} names no column. "
            f"The table has {', '.join(map(self.name_of, range(min(len(self.columns), 12))))}."
        )

    def filled(self, index: int, what: str) -> pl.Series:
        """The column at `index`. It holds `what`, which no row may lack."""
        column = self.columns[index]
        if column.null_count():
            line = self.lines[column.is_null().arg_max() or 0]
            raise InputError(
                f"The row on line {line} is short: it has no {what} ({self.name_of(index)}). Complete or remove it."
            )
        return column

    def numbers(self, index: int) -> Floats | None:
        """The column at `index` as numbers, with NaN where one is missing, or None if it holds other text."""
        values = self.notation.numbers(self.columns[index], self.name_of(index))
        return None if len(unread_cells(self.columns[index], values)) else values.to_numpy()

    def numbers_share(self, index: int) -> float:
        """The share of numbers among the first filled cells of the column at `index`."""
        top = self.columns[index].head(1000).drop_nulls()
        return Notation("point").numbers(top, "").count() / max(len(top), 1)


def unread_cells(column: pl.Series, values: pl.Series) -> pl.Series:
    """The rows of `column` whose text gave none of the numbers `values`, and does not stand for a gap."""
    if values.null_count() == column.null_count():
        return pl.Series(dtype=pl.UInt32)
    return (values.is_null() & ~column.is_in(MISSING)).arg_true()


def _are_row_numbers(column: pl.Series) -> bool:
    numbers = column.cast(pl.Int64, strict=False)
    return not numbers.null_count() and numbers.n_unique() == len(numbers)


def read_table(data: bytes, limits: Limits, sheet: str | None = None, *, keyed: bool = False) -> Table:
    """The table in `data`, which is unpacked already, within `limits`.

    `sheet` names one of a workbook. The rows of a `keyed` table are nodes.
    """
    match detect(data):
        case "parquet":
            with reading("Parquet file"):
                columns, names, notes = parquet_columns(data, limits, keyed)
            return Table(columns, pl.int_range(1, len(columns[0]) + 1, eager=True), "parquet", names, notes=notes)
        case "excel":
            with reading("Excel file"):
                cells, note = excel_cells(data, limits, sheet)
            return _trimmed(cells, Table([], pl.Series(), "excel", notes=[note]), None)
        case "edgelist":
            return table_of(read_text(data, limits), limits)
        case other:
            raise InputError(f"A table is needed here (CSV, Excel or Parquet), but the file is {other}.")


def table_of(text: Text, limits: Limits) -> Table:
    """The table in `text`, within `limits`."""
    cells = read_grid(text, limits)
    table = Table([], pl.Series(), "edgelist", None, text.comments, [note_on_separator(text.separator)], text.separator)
    if square := _square_with_empty_border(text, cells, table):
        return square
    return _with_commented_names(_trimmed(cells, table, text.width, spaced=text.separator == " "), text.separator)


def _square_with_empty_border(text: Text, cells: pl.DataFrame, table: Table) -> Table | None:
    """In a matrix without names, an empty row or column at the border is a node too. This gives them numbers."""
    size = text.width
    if size < 4 or len(text.widths) > 1 or len(cells) > 2 * size:
        return None
    lines = pl.Series([number for number, line in enumerate(text.data.split(b"\n"), 1) if line], dtype=pl.UInt32)
    if len(lines) != size or lines[-1] > len(cells):
        return None
    square = cells[lines - 1, :size]
    border = [square[:, 0], square[:, -1], pl.Series(square.row(0)), pl.Series(square.row(-1))]
    table = replace(table, columns=square.get_columns(), lines=lines)
    if all(part.count() for part in border) or any(table.numbers(index) is None for index in range(size)):
        return None
    ids = pl.int_range(size, eager=True).cast(pl.String)
    return replace(table, columns=[ids, *table.columns], names=["", *ids])


def _trimmed(cells: pl.DataFrame, table: Table, width: int | None, *, spaced: bool = False) -> Table:
    """Drop empty rows, empty columns at the sides, and titles."""
    used = [index for index, count in enumerate(cells.null_count().row(0) if cells.width else ()) if count < len(cells)]
    if not used:
        raise InputError("The table is empty.")
    cells = cells[:, used[0] : used[-1] + 1].with_row_index("line", offset=1)
    if all(cells.null_count().row(0)[1:]):
        cells = cells.filter(~pl.all_horizontal(pl.exclude("line").is_null()))
    top = [list(row[1:]) for row in cells.head(TOP).iter_rows()]
    has_size = _begins_with_its_size(cells.drop("line"))
    titles = 1 if has_size else _title_rows(top, spaced)
    lines, *columns = cells[titles:].get_columns()
    while len(columns) > 1 and columns[-1].null_count() == len(lines):
        columns.pop()
    while len(columns) > 1 and columns[0].null_count() == len(lines):
        columns.pop(0)
    above = "its size" if has_size else "a title"
    notes = [*table.notes, *[f"{titles} line(s) above the table were taken for {above}."] * bool(titles)]
    table = replace(table, columns=columns, lines=lines, notes=notes)

    row = table.first_row
    if len(columns) > 2 and len(table) > 1 and row[-1] is None and all(row[:-1]) and columns[-1].null_count() == 1:
        labels = columns[0][1:]  # R's write.table leaves out the corner cell
        are_counted = labels.head(TOP).to_list() == [str(k + 1) for k in range(min(len(labels), TOP))]
        heads_numbers = not any(map(words.is_number, row)) and all(map(words.is_number, (c[1] for c in columns[1:])))
        if labels.head(len(row)).to_list() == row[:-1] or (
            len(labels) > 3 and (are_counted or (heads_numbers and len(row) > 3 and labels.is_unique().all()))
        ):
            return replace(table.with_header(), names=["", *map(str, row[:-1])])
    if width is not None:
        named = max(index for index, cell in enumerate(row) if cell is not None) + 1
        allowed = named if words.look_like_names(row) else max(width - used[0], named)
        for extra in columns[allowed:]:
            if extra.null_count() < len(lines):
                line = lines[extra.is_not_null().arg_max() or 0]
                raise InputError(
                    f"The row on line {line} has more than the table's {allowed} cells. "
                    "Put quotes round a name that holds the separator. "
                    "If each line of a graph lists a node's neighbours, set format=adjlist."
                )
    return table


def _begins_with_its_size(cells: pl.DataFrame) -> bool:
    """Whether the first row counts those below it, perhaps after the number of nodes."""
    *nodes, rows = [cell for cell in cells.row(0) if cell is not None]
    if rows != str(len(cells) - 1) or len(cells) <= FEWEST_COUNTED or len(nodes) > 2 or len(set(nodes)) > 1:
        return False
    if not nodes:
        return cells.width > 1
    ids = pl.concat(cells[1:, :2].get_columns()).cast(pl.Int64, strict=False)
    return nodes[0].isdecimal() and not ids.null_count() and ids.to_numpy().max() <= float(nodes[0])


def _title_rows(top: list[list[str | None]], spaced: bool) -> int:
    filled = [[cell for cell in row if cell is not None] for row in top]
    usual = int(np.median([len(row) for row in filled]) + 0.5)
    for index, row in enumerate(top[:10]):
        if (
            len(filled[index]) >= max(usual - 1, 2)
            and (words.look_like_names(row) or (index and words.ID.fullmatch(words.plain(row[0]))))
            and set(filled[index]).isdisjoint(itertools.chain(*top[:index], *top[index + 1 :]))
        ):
            later = {cell for other in filled[index:] for cell in other}
            if not any(
                cell in later or words.is_number(cell)
                for other in filled[:index]
                if len(other) == usual
                for cell in other[:1]
            ):
                return index

    def is_title(row: list[str]) -> bool:
        wordy = not words.is_number(row[0]) and sum(row[0] in other for other in filled) == 1
        return wordy and (len(row) == 1 < usual or (spaced and len(row) > usual))

    return next((index for index, row in enumerate(filled) if not is_title(row)), 0)


def _with_commented_names(table: Table, separator: str) -> Table:
    """SNAP and Netzschleuder put the header in the last comment."""
    for comment in table.comments[-1:]:
        names = [name.strip() for name in comment.lstrip("#%/ \t").split(None if separator == " " else separator)]
        if (
            len(names) == len(table.columns)
            and words.look_like_names(list(names))
            and not words.look_like_names(table.first_row)
        ):
            return replace(table, names=names)
    return table
