"""A wide matrix as pandas and R write it. Read straight as numbers, it takes a third of the time and memory."""

import csv
import re

import polars as pl

from core.formats.delimited import SEPARATORS
from core.formats.options import Limits
from core.formats.table import Table

WIDE = 100  # columns


def read_wide_table(data: bytes, limits: Limits) -> Table | None:
    """`data` as names beside and above numbers, with an empty corner, within `limits`.

    None for anything else, however slightly it differs: `read_table` takes that, and names its faults.
    """
    if not (found := re.match(rb'(?:"")?([,;\t])[^\r\n]*', data)):
        return None
    separator = found[1].decode()
    try:
        names = [name.strip() for name in next(csv.reader([found[0].decode()], delimiter=separator, strict=True))]
        if not (WIDE <= len(names) <= limits.columns and all(names[1:])):
            return None
        if data.count(b"\n") * len(names) > limits.unpacked_bytes:
            return None
        schema = {str(index): pl.Float64 if index else pl.String for index in range(len(names))}
        cells = pl.read_csv(data, has_header=False, skip_lines=1, separator=separator, schema=schema)
    except (UnicodeDecodeError, csv.Error, pl.exceptions.PolarsError):
        return None
    ids, *numbers = cells.get_columns()
    if not len(ids) or ids.null_count() or ids.str.contains(r'^\s|\s$|^([#%/"]|$)').any():
        return None
    lines = pl.int_range(2, len(ids) + 2, eager=True)
    return Table([ids, *numbers], lines, "edgelist", names, notes=[f"Cells are separated by {SEPARATORS[separator]}."])
