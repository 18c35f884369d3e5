"""The types of the nodes' attributes. Their values are kept as they were written, and typed for other tools."""

from collections.abc import Mapping

import polars as pl

from core.formats.notation import MISSING, SPREADSHEET_ERRORS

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
    ids, *attributes = nodes.get_columns()
    return pl.DataFrame([ids, *(_typed(column, declared.get(column.name)) for column in attributes)])


def _typed(column: pl.Series, declared: str | None) -> pl.Series:
    if column.dtype != pl.String or declared == "string":
        return column
    cells = column.str.strip_chars().replace([*MISSING, *SPREADSHEET_ERRORS, ""], None)
    patterns = {declared: _DECLARED[declared]} if declared else _PATTERNS if cells.count() else {}
    match next((kind for kind, pattern in patterns.items() if cells.str.contains(pattern).all()), None):
        case "long":
            return cells.cast(pl.Int64)
        case "double":
            return cells.cast(pl.Float64)
        case "boolean":
            return cells.str.to_lowercase().is_in(["true", "1"])
    return column
