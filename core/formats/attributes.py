"""The types of the nodes' attributes. Their values are kept as they were written, and typed for other tools."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from core.formats.notation import MISSING, SPREADSHEET_ERRORS
from core.formats.stacks import Stack, stacks

# Leading zeros and endless digits mark a code, such as a postcode, and no number.
_PATTERNS = {
    "long": r"^-?(0|[1-9]\d{0,17})$",
    "double": r"^-?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+|[1-9]\d*\.\d+)([eE][+-]?\d{1,3})?$",
    "boolean": r"(?i)^(true|false)$",
}
_DECLARED = {
    "long": r"^[+-]?\d{1,18}$",
    "double": r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$",
    "boolean": r"(?i)^(true|false|0|1)$",
}


def typed(nodes: pl.DataFrame, declared: Mapping[str, str]) -> pl.DataFrame:
    """The ids and attributes `nodes`, with the types that their file has `declared`, or else that their text shows."""
    columns, kinds = nodes.get_columns(), [declared.get(name) for name in nodes.columns]
    texts = [place for place, column in enumerate(columns) if place and column.dtype == pl.String]
    for kind in (None, *_DECLARED):
        for stack in stacks(columns, [place for place in texts if kinds[place] == kind]):
            for place, column in _typed(stack, kind):
                columns[place] = column.alias(columns[place].name)
    return pl.DataFrame(columns)


def _typed(stack: Stack, declared: str | None) -> Iterator[tuple[int, pl.Series]]:
    """Those columns of the `stack` that are not text, with their places."""
    cells = stack.cells.str.strip_chars().replace([*MISSING, *SPREADSHEET_ERRORS, ""], None)
    height = len(cells) // len(stack.places)
    is_open = stack.by_column(cells.is_not_null()).any(axis=1) | bool(declared)
    for kind, pattern in ({declared: _DECLARED[declared]} if declared else _PATTERNS).items():
        if not is_open.any():
            return
        fits = is_open & stack.by_column(cells.str.contains(pattern).fill_null(True)).all(axis=1)
        is_open &= ~fits
        if fits.any():
            values = _converted(cells, kind)
            yield from ((stack.places[k], values.slice(k * height, height)) for k in np.flatnonzero(fits).tolist())


def _converted(cells: pl.Series, kind: str) -> pl.Series:
    if kind == "boolean":
        return cells.str.to_lowercase().is_in(["true", "1"])
    return cells.cast(pl.Int64 if kind == "long" else pl.Float64, strict=False)
