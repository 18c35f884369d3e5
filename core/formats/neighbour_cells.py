"""A node's neighbours written together: after a colon, or in one cell of a table."""

import re
from dataclasses import replace

import polars as pl

from core.formats.table import Table

SAMPLE_BYTES, SAMPLE_ROWS, FEWEST_LINES = 20_000, 200, 3
MOST_COLUMNS = 12  # each is repeated for every neighbour
NEARLY_ALL, MOST, SOME = 0.9, 0.5, 0.2
_HEAD = rb"([^\s,;:#%][^\t\n,;:{]*+):(?:[ \t]++|(?=\r?$))"
_WRAPPING = " []{}()'\""


def without_colons(data: bytes) -> bytes | None:
    """Lines such as `a: b c` or `a: [b, c]`, with tabs between their nodes. None if `data` has other lines."""
    if b":" not in (sample := data[:SAMPLE_BYTES]):
        return None
    lines = sample.split(b"\n")[: SAMPLE_ROWS if len(data) <= SAMPLE_BYTES else -1]
    lines = [line.strip() for line in lines if line.strip() and not line.startswith((b"#", b"%"))]
    heads = {match[1] for line in lines if (match := re.fullmatch(_HEAD + rb"(?!.*: ).*", line))}
    if len(heads) < max(len(lines), FEWEST_LINES):
        return None
    border = next((mark for mark in (b"\t", b";", b",") if any(mark in line for line in lines)), b" ")

    def with_tabs(match: re.Match[bytes]) -> bytes:
        return b"\t".join(cell.strip(b"\r" + _WRAPPING.encode()) for cell in (match[1], *match[2].split(border)))

    return re.sub(rb"(?m)^" + _HEAD + rb"(.*)", with_tabs, data)


def with_a_row_for_each_target(table: Table, source: int, target: int) -> Table | None:
    """`table` if its column `target` lists several of the ids in `source` in a cell. Else None."""
    ids, cells = table.columns[source], table.columns[target]
    if len(table.columns) > MOST_COLUMNS:
        return None
    if cells.dtype != pl.String or len(set(top := ids.head(SAMPLE_ROWS).to_list())) < NEARLY_ALL * len(top):
        return None
    for border in ";|, ":
        lists = pl.Series([cell for cell in cells.head(SAMPLE_ROWS).drop_nulls() if border in cell], dtype=pl.String)
        if len(lists) < max(SOME * len(top), 1):
            continue
        known = ids.cast(pl.String).implode()
        are_nodes = _split(lists, border).explode().is_in(known)
        if are_nodes.sum() >= MOST * len(are_nodes) and not lists.is_in(known).any():
            rows = _split(cells, border).to_frame("target").with_row_index("row").explode("target").drop_nulls()
            columns = [column.gather(rows["row"]) for column in table.columns]
            columns[target] = rows["target"]
            note = f"Each cell of {table.name_of(target)} lists neighbours, with {border!r} between them."
            return replace(table, columns=columns, lines=table.lines.gather(rows["row"]), notes=[*table.notes, note])
    return None


def _split(cells: pl.Series, border: str) -> pl.Series:
    return cells.str.split(border).list.eval(pl.element().str.strip_chars(_WRAPPING)).list.filter(pl.element() != "")
