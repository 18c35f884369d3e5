"""The one table reader: delimited text, Excel or Parquet, as people really save them."""

import io
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from core.formats import words
from core.formats.content import detect, reading
from core.formats.delimited import SEPARATORS, read_grid
from core.formats.options import Limits
from core.things.arrays import Floats
from core.things.errors import InputError

MISSING = [
    "NA",
    "N/A",
    "n/a",
    "NaN",
    "nan",
    "null",
    "NULL",
    "None",
    "#N/A",
]  # in a column of numbers; never in one of ids
TOP = 30  # rows in which a header is looked for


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

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def first_row(self) -> list[str | None]:
        """Its cells."""
        return [column[0] for column in self.columns]

    def with_header(self) -> "Table":
        """Take the first row as the names."""
        names = [(cell or "").lstrip("#% ") for cell in self.first_row]
        return replace(self, columns=[column[1:] for column in self.columns], lines=self.lines[1:], names=names)

    def head(self, count: int) -> "Table":
        """The first `count` rows."""
        return replace(self, columns=[column.head(count) for column in self.columns], lines=self.lines.head(count))

    def spread(self, count: int) -> "Table":
        """About `count` rows at even distances."""
        step = max(len(self) // count, 1)
        columns = [column.gather_every(step) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines.gather_every(step))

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
        column = self.columns[index]
        values = as_numbers(column, self.name_of(index))
        unread = values.null_count() - column.null_count()
        return (
            None
            if unread and unread > int(column.is_in(MISSING).sum()) - int(values.is_nan().sum())
            else values.to_numpy()
        )


def as_numbers(column: pl.Series, name: str) -> pl.Series:
    """`column`, which is called `name`, with null where a cell is no number.

    A comma is a decimal or a thousands mark, where the column shows which.
    """
    values = column.cast(pl.Float64, strict=False)
    if values.null_count() == column.null_count() or column.dtype != pl.String:
        return values
    column = column.str.replace_all("−", "-", literal=True).str.replace_all(r"(\d)[ \u00a0\u202f'](\d{3})", "$1$2")
    commas = column.filter(column.str.contains(r"^[+-]?[\d.]*,[\d,.]*([eE][+-]?\d+)?$"))
    if len(commas):
        if not commas.str.contains(r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$").all():
            column = column.str.replace_all(r"\.(\d{3})([.,])", "$1$2").str.replace(",", ".", literal=True)
        elif column.str.contains(r"\.|,.*,").any():
            column = column.str.replace_all(",", "", literal=True)
        else:
            raise InputError(
                f"In {name}, the comma of {commas[0]!r} could mark decimals or thousands. "
                "Write the numbers with a point, or no mark."
            )
    return column.cast(pl.Float64, strict=False)


def _are_row_numbers(column: pl.Series) -> bool:
    numbers = column.cast(pl.Int64, strict=False)
    return not numbers.null_count() and numbers.n_unique() == len(numbers)


def read_table(data: bytes, limits: Limits, sheet: str | None = None) -> Table:
    """The table in `data`, which is unpacked already, within `limits`. `sheet` names one of a workbook."""
    match detect(data):
        case "parquet":
            with reading("Parquet file"):
                return _parquet(data, limits)
        case "excel":
            with reading("Excel file"):
                cells, note = _excel(data, limits, sheet)
            return _trimmed(cells, Table([], pl.Series(), "excel", notes=[note]), None)
        case "edgelist":
            with reading("table"):
                cells, width, comments, separator = read_grid(data, limits)
            described = Table(
                [],
                pl.Series(),
                "edgelist",
                comments=comments,
                notes=[f"Cells are separated by {SEPARATORS[separator]}."],
            )
            return _with_commented_names(_trimmed(cells, described, width, spaced=separator == " "), separator)
        case other:
            raise InputError(f"A table is needed here (CSV, Excel or Parquet), but the file is {other}.")


def _trimmed(cells: pl.DataFrame, table: Table, width: int | None, *, spaced: bool = False) -> Table:
    """Drop empty rows, empty columns at the sides, and titles."""
    used = [index for index, count in enumerate(cells.null_count().row(0) if cells.width else ()) if count < len(cells)]
    if not used:
        raise InputError("The table is empty.")
    cells = cells[:, used[0] : used[-1] + 1].with_row_index("line", offset=1)
    if all(cells.null_count().row(0)[1:]):
        cells = cells.filter(~pl.all_horizontal(pl.exclude("line").is_null()))
    top = [list(row[1:]) for row in cells.head(TOP).iter_rows()]
    titles = _title_rows(top, spaced)
    lines, *columns = cells[titles:].get_columns()
    while len(columns) > 1 and columns[-1].null_count() == len(lines):
        columns.pop()
    while len(columns) > 1 and columns[0].null_count() == len(lines):
        columns.pop(0)
    notes = [*table.notes, *[f"{titles} line(s) above the table were taken for a title."] * bool(titles)]
    table = replace(table, columns=columns, lines=lines, notes=notes)

    row = table.first_row
    if len(columns) > 2 and len(table) > 1 and row[-1] is None and all(row[:-1]) and columns[-1].null_count() == 1:
        labels = columns[0][1:]  # R's write.table leaves out the corner cell
        if labels.to_list()[: len(row)] == row[:-1] or (
            len(labels) > 3 and labels.head(TOP).to_list() == [str(k + 1) for k in range(min(len(labels), TOP))]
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
                    "Put quotes round a name that holds the separator."
                )
    return table


def _title_rows(top: list[list[str | None]], spaced: bool) -> int:
    filled = [[cell for cell in row if cell is not None] for row in top]
    usual = int(np.median([len(row) for row in filled]) + 0.5)
    for index, row in enumerate(top[:10]):
        elsewhere = {cell for other in top[:index] + top[index + 1 :] for cell in other}
        if (
            len(filled[index]) >= max(usual - 1, 2)
            and words.look_like_names(row)
            and not elsewhere & set(filled[index])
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


def _parquet(data: bytes, limits: Limits) -> Table:
    scan = pl.scan_parquet(io.BytesIO(data))
    schema, rows = scan.collect_schema(), scan.select(pl.len()).collect().item()
    limits.check("edges", rows, f"The table has {rows:,} rows")
    limits.check("columns", len(schema), f"The table has {len(schema):,} columns")
    limits.check(
        "unpacked_bytes", 8 * rows * len(schema), f"The table unpacks to about {8 * rows * len(schema):,} bytes"
    )
    flat = [name for name, kind in schema.items() if not kind.is_nested() and name != "__index_level_0__"]
    columns = [
        column if column.dtype.is_numeric() else column.cast(pl.String) for column in scan.select(flat).collect()
    ]
    if not columns or not rows:
        raise InputError("The table is empty.")
    return Table(columns, pl.int_range(1, rows + 1, eager=True), "parquet", flat)


def _excel(data: bytes, limits: Limits, wanted: str | None) -> tuple[pl.DataFrame, str]:
    import openpyxl  # slow to import, and seldom needed

    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some writers state them wrongly
    names = [
        sheet.title
        for sheet in book.worksheets
        if any(any(row) for row in sheet.iter_rows(max_row=TOP, values_only=True))
    ]
    likely = (
        [name for name in names if name == wanted]
        if wanted
        else names
        if len(names) < 2
        else [n for n in names if words.plain(n).startswith(("edge", "link"))]
    )
    if len(likely) != 1:
        raise InputError(
            f"The workbook has these sheets with data: {', '.join(names) or 'none'}. "
            "Name one with `sheet`, or send it alone."
        )
    rows, width = [], 0
    for row in book[likely[0]].iter_rows(values_only=True):
        rows.append([cell_text(cell) for cell in row])
        width = max(width, len(row))
        limits.check(
            "markup_bytes", 8 * width * len(rows), f"The sheet has over {width * len(rows):,} cells of 8 bytes"
        )
    padded = [row + [None] * (width - len(row)) for row in rows]
    return pl.DataFrame(
        padded, schema={str(k): pl.String for k in range(width)}, orient="row"
    ), f"The sheet is {likely[0]!r}."


def cell_text(value: Any) -> str | None:
    """A workbook's `value` as text. None for an empty cell."""
    return None if value is None else str(value).strip() or None
