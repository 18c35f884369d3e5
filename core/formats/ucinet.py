"""UCINET's DL: whole and half matrices, edge lists and node lists, of one mode or two. No library reads them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from core.formats.content import reading
from core.formats.edge_table import EdgeTable
from core.formats.options import Limits
from core.formats.sided_ids import MATRIX_PREFIXES, told_apart
from core.formats.words import is_number
from core.things.errors import InputError

_TOKEN = re.compile(r'"([^"\n]*)"|([^\s,]+)')
_SECTION = re.compile(r"(?i)\b(?:(row|col|matrix|level)\w*\s+)?labels\s*+(?::?\s*+(embedded)\s*+:?|:)")
_SETTING = re.compile(r"(?i)\b(n[rcm]?|format|diagonal)(?:\s*=\s*|\s+)(\w+)")
_LAYOUTS = ("fullmatrix", "lowerhalf", "upperhalf", "edgelist1", "edgelist2", "nodelist1", "nodelist2")
_SHORT = {"fm": "fullmatrix", "lh": "lowerhalf", "uh": "upperhalf", "el": "edgelist", "nl": "nodelist"}
_Entry = tuple[int, int, float, int]  # row, column, value and matrix


@dataclass
class _Axis:
    """The rows or the columns. The data refer to them by number, or by label if those are embedded."""

    size: int
    labels: dict[str, str] = field(default_factory=dict)  # by their capitals, as UCINET compares them
    places: dict[str, int] = field(default_factory=dict)

    def place_of(self, label: str) -> int:
        self.labels.setdefault(label.upper(), label)
        if (place := self.places.setdefault(label.upper(), len(self.places))) >= self.size:
            raise InputError(f"The DL file declares {self.size:,} nodes, but names more, such as {label[:40]!r}.")
        return place

    def find(self, cell: str, embedded: bool) -> int:
        if embedded or (not cell.isdecimal() and cell.upper() in self.places):
            return self.place_of(cell)
        if not (cell.isdecimal() and len(cell) < 10 and 1 <= int(cell) <= self.size):
            raise InputError(f"The DL file has {cell[:40]!r} where a node's number from 1 to {self.size:,} belongs.")
        return int(cell) - 1

    def ids(self) -> pl.Series:
        """Nodes without a label have their number."""
        numbers = pl.int_range(len(self.labels) + 1, self.size + 1, eager=True)
        return pl.concat([pl.Series(self.labels.values(), dtype=pl.String), numbers.cast(pl.String)])


@dataclass
class _Header:
    layout: str
    rows: _Axis
    columns: _Axis  # the same object, if there is one mode
    matrix_count: int
    has_diagonal: bool
    embedded: set[str] = field(default_factory=set)  # "row", "col" or both
    matrices: list[str] = field(default_factory=list)


def read_dl(data: bytes, limits: Limits) -> EdgeTable:
    """The graph in `data`, within `limits`. Several matrices become edge labels."""
    limits.check("markup_bytes", len(data), f"The DL file has {len(data):,} bytes")
    with reading("DL file"):
        top, *body = re.split(r"(?i)\bdata\s*:", data.decode(), maxsplit=1)
    if not body:
        raise InputError("The DL file has no line DATA:. It may be cut short.")
    header = _header(top, limits)
    entries = _listed(body[0], header) if "list" in header.layout else _cells(_cut(body[0]), header)
    if not (found := [entry for entry in entries if entry[2]]):
        raise InputError("The DL file has no edges. It may be cut short.")
    row, column, value, matrix = (pl.Series(part) for part in zip(*found, strict=True))
    rows, columns, has_sides = header.rows.ids(), header.columns.ids(), header.columns is not header.rows
    if has_sides:
        rows, columns = told_apart(rows, columns, MATRIX_PREFIXES)
    names = pl.Series([*header.matrices, *map(str, range(len(header.matrices) + 1, header.matrix_count + 1))])
    # A list does not say whether its pairs are ordered.
    one_way = None if has_sides or "list" in header.layout else header.layout == "fullmatrix"
    return EdgeTable(
        "dl",
        rows.gather(row),
        columns.gather(column),
        None if (value == 1).all() else value.to_numpy(),
        names.gather(matrix) if header.matrix_count > 1 else None,
        one_way,
        pl.concat([rows, columns]) if has_sides else rows,
        first_side=rows if has_sides else None,
        notes=[f"Its layout is {header.layout}."],
    )


def _cut(text: str) -> list[str]:
    return [quoted or bare for quoted, bare in _TOKEN.findall(text)]


def _header(text: str, limits: Limits) -> _Header:
    settings = {name.lower(): value.lower() for name, value in _SETTING.findall(text)[::-1]}
    layout = re.sub(r"^(fm|lh|uh|el|nl)(?=\d?$)", lambda short: _SHORT[short[0]], settings.get("format", "full"))
    if not (layout := next((known for known in _LAYOUTS if known.startswith(layout)), "")):
        raise InputError(f"DL's format {settings['format'][:40]} is not read. Export one of {', '.join(_LAYOUTS)}.")
    stated = [settings.get(name, settings.get("n", "")) for name in ("nr", "nc")] + [settings.get("nm", "1")]
    if not all(size.isdecimal() and len(size) < 19 and int(size) for size in stated):
        raise InputError("The DL file must state its size as N=…, or as NR=… and NC=….")
    row_count, column_count, matrix_count = map(int, stated)
    limits.check("nodes", max(row_count, column_count), f"The file declares {max(row_count, column_count):,} nodes")
    limits.check("labels", matrix_count, f"The file declares {matrix_count:,} matrices")
    _, *sections = _SECTION.split(text)
    labels, embedded = {}, set()
    for subject, is_embedded, cells in zip(sections[::3], sections[1::3], sections[2::3], strict=True):
        for part in [subject.lower()] if subject else ["row", "col"]:
            labels[part] = _cut(re.sub(r"(?i)\b(n[rcm]?|format|diagonal)\s*=\s*\w+", "", cells))
            embedded |= {part} if is_embedded else set()
    has_sides = (
        row_count != column_count
        or layout.endswith("2")
        or ("nr" in settings and labels.get("row") != labels.get("col"))
    )
    rows = _Axis(row_count)
    header = _Header(
        layout,
        rows,
        _Axis(column_count) if has_sides else rows,
        matrix_count,
        not settings.get("diagonal", "").startswith(("a", "n")),
        embedded,
        labels.get("matrix", labels.get("level", [])),
    )
    for axis, part in ((header.rows, "row"), (header.columns, "col")):
        if len({axis.place_of(label) for label in labels.get(part, ())}) < len(labels.get(part, ())):
            raise InputError("Two nodes of the DL file have the same label. Rename one.")
    return header


def _value(cell: str) -> float:
    if cell.upper() in (".", "NA"):
        return 0.0
    if not is_number(cell) or not np.isfinite(float(cell)):
        raise InputError(f"The DL file has {cell[:40]!r} where a number belongs.")
    return float(cell)


def _listed(text: str, header: _Header) -> Iterator[_Entry]:
    """An exclamation mark ends a matrix."""
    matrix = 0
    for first, *rest in filter(None, map(_cut, text.splitlines())):
        if first == "!":
            matrix += 1
            continue
        if matrix >= header.matrix_count:
            raise InputError(f"The DL file has more matrices than the {header.matrix_count} that NM declares.")
        row = header.rows.find(first, "row" in header.embedded)
        is_pair = header.layout.startswith("edgelist")
        for cell in rest[:1] if is_pair else rest:
            value = _value(rest[1]) if is_pair and len(rest) > 1 else 1.0
            yield row, header.columns.find(cell, "col" in header.embedded), value, matrix


def _cells(tokens: list[str], header: _Header) -> Iterator[_Entry]:
    """A matrix may break its lines anywhere."""
    rest, width = iter(token for token in tokens if token != "!"), header.columns.size

    def take() -> str:
        if (token := next(rest, None)) is None:
            raise InputError("The DL file has fewer cells than its size declares. It may be cut short.")
        return token

    for matrix in range(header.matrix_count):
        places = [header.columns.place_of(take()) for _ in range(width)] if "col" in header.embedded else range(width)
        for row in range(header.rows.size):
            place = header.rows.place_of(take()) if "row" in header.embedded else row
            span = {"lowerhalf": range(row + 1), "upperhalf": range(row, width)}.get(header.layout, range(width))
            for column in span:
                if header.has_diagonal or column != row:
                    yield place, places[column], _value(take()), matrix
    if next(rest, None) is not None:
        raise InputError("The DL file has more cells than its size declares. Correct N, NM or FORMAT.")
