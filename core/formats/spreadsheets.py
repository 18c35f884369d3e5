"""The cells of Excel workbooks and Parquet files."""

import io
import json
from typing import Any

import polars as pl

from core.formats import words
from core.formats.options import Limits
from core.things.errors import InputError

PROBED_ROWS = 30  # in which a sheet with data has some
_UNNAMED_INDEX = "__index_level_"


def parquet_columns(data: bytes, limits: Limits, keyed: bool) -> tuple[list[pl.Series], list[str], list[str]]:
    """The columns in `data`, within `limits`, their names, and notes. pandas' index comes first, as it does in a CSV.

    An index of numbers without a name is kept only for a table that is `keyed` by node id.
    """
    scan = pl.scan_parquet(io.BytesIO(data))
    schema, rows = scan.collect_schema(), scan.select(pl.len()).collect().item()
    limits.check("edges", rows, f"The table has {rows:,} rows")
    limits.check("columns", len(schema), f"The table has {len(schema):,} columns")
    limits.check(
        "unpacked_bytes", 8 * rows * len(schema), f"The table unpacks to about {8 * rows * len(schema):,} bytes"
    )
    index = json.loads(pl.read_parquet_metadata(io.BytesIO(data)).get("pandas", "{}")).get("index_columns", [])
    nested = [name for name, kind in schema.items() if kind.is_nested()]
    kept = [
        name
        for name, kind in schema.items()
        if name not in nested and (keyed or not (name.startswith(_UNNAMED_INDEX) and kind.is_integer()))
    ]
    kept.sort(key=lambda name: name not in index)
    columns = [
        column if column.dtype.is_numeric() else column.cast(pl.String) for column in scan.select(kept).collect()
    ]
    if not columns or not rows:
        raise InputError("The table is empty.")
    names = ["" if name.startswith(_UNNAMED_INDEX) else name for name in kept]
    for steps in index:  # an index that rises evenly is only described
        if isinstance(steps, dict) and (keyed or steps["name"]):
            columns.insert(0, pl.int_range(rows, eager=True) * steps["step"] + steps["start"])
            names.insert(0, str(steps["name"] or ""))
    return columns, names, [f"Not used, since they hold lists or records: {', '.join(nested[:20])}."] * bool(nested)


def excel_cells(data: bytes, limits: Limits, wanted: str | None) -> tuple[pl.DataFrame, str]:
    """The cells of the `wanted` sheet in `data` as text, within `limits`, and a note on which sheet that is."""
    import openpyxl  # slow to import, and seldom needed

    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some writers state them wrongly
    widths = {sheet.title: width for sheet in book.worksheets if (width := _top_width(sheet))}
    names = list(widths)
    likely = [name for name in names if name == wanted] if wanted else _likely_sheets(widths)
    if len(likely) != 1:
        raise InputError(
            f"The workbook has these sheets with data: {', '.join(names) or 'none'}. "
            "Send the one that is meant alone, or for a graph, name it with `sheet`."
        )
    rows, width = [], 0
    for row in book[likely[0]].iter_rows(values_only=True):
        rows.append([_cell_text(cell) for cell in row])
        width = max(width, len(row))
        limits.check(
            "markup_bytes", 8 * width * len(rows), f"The sheet has over {width * len(rows):,} cells of 8 bytes"
        )
    padded = [row + [None] * (width - len(row)) for row in rows]
    cells = pl.DataFrame(padded, schema={str(k): pl.String for k in range(width)}, orient="row")
    others = [name for name in names if name != likely[0]]
    return cells, f"The sheet is {likely[0]!r}." + f" Other sheets: {', '.join(others[:20])}." * bool(others)


def _top_width(sheet: Any) -> int:
    """The most filled cells in one of the first rows."""
    rows = sheet.iter_rows(max_row=PROBED_ROWS, values_only=True)
    return max((sum(cell not in (None, "") for cell in row) for row in rows), default=0)


def _likely_sheets(widths: dict[str, int]) -> list[str]:
    """A sheet of one column beside a wider one holds remarks."""
    tables = [name for name, width in widths.items() if width > 1] or list(widths)
    return tables if len(tables) < 2 else [name for name in tables if words.plain(name).startswith(("edge", "link"))]


def _cell_text(value: Any) -> str | None:
    """As the sheet shows it. Google Sheets stores 2 as 2.0."""
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return None if value is None else str(value).strip() or None
