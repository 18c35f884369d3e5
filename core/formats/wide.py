"""A wide matrix as pandas, NumPy and R write it. Read straight as numbers, it takes a third of the time and memory."""

import csv
import re

import polars as pl

from core.formats import words
from core.formats.delimited import note_on_separator
from core.formats.options import Limits
from core.formats.rectangle import with_column_names
from core.formats.table import Table

WIDE = 100  # columns


def read_wide_table(data: bytes, limits: Limits) -> Table | None:
    """`data` as numbers, perhaps with names above and before them, within `limits`.

    None for anything else, however slightly it differs: `read_table` takes that, and names its faults.
    """
    line = data[: max(data.find(b"\n"), 0)].rstrip(b"\r")
    separator = max(",;\t ", key=lambda separator: line.count(separator.encode()))
    if line.count(separator.encode()) < WIDE - 1 or line.startswith((b"#", b"%", b"/")):
        return None
    try:
        first = [cell.strip() for cell in next(csv.reader([line.decode()], delimiter=separator, strict=True))]
        if not (WIDE <= len(first) <= limits.columns and all(first[1:])):
            return None
        if data.count(b"\n") * len(first) > limits.unpacked_bytes:
            return None
        schema = {str(index): pl.Float64 if index else pl.String for index in range(len(first))}
        cells = pl.read_csv(data, has_header=False, skip_lines=1, separator=separator, schema=schema, null_values="NA")
    except (UnicodeDecodeError, csv.Error, pl.exceptions.PolarsError):
        return None
    ids, *numbers = cells.get_columns()
    if not len(ids) or ids.null_count() or ids.str.contains(r'^\s|\s$|^([#%/"]|$)').any():
        return None
    if (
        separator in ";\t"
        and re.search(rb"[;\t][1-9]\d{0,2}\.\d{3}\b", data[:100_000])
        and not re.search(rb"[;\t]-?(0\.|\d+\.(\d\d?|\d{4,})\b)", data[:100_000])
    ):
        return None  # the points may mark thousands
    notes = [note_on_separator(separator)]
    top = Table([pl.Series([cell or None], dtype=pl.String) for cell in first], pl.Series([1]), "edgelist")
    if with_column_names(top, None) is not top:
        return Table([ids, *numbers], pl.int_range(2, len(ids) + 2, eager=True), "edgelist", first, notes=notes)
    if not all(words.is_number(cell) and "," not in cell for cell in first[1:]) or len(set(first)) == len(ids):
        return None
    numbers = [pl.Series([float(cell)]).append(column) for cell, column in zip(first[1:], numbers, strict=True)]
    columns = [pl.Series(first[:1]).append(ids), *numbers]
    return Table(columns, pl.int_range(1, len(ids) + 2, eager=True), "edgelist", notes=notes)
