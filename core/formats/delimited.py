"""Delimited text as a grid of cells, one row a line."""

import csv
import itertools
import re
from collections import Counter
from typing import NamedTuple

import polars as pl

from core.formats.options import Limits
from core.things.errors import InputError

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}  # the first wins a tie
SAMPLE_BYTES, SAMPLE_LINES = 1 << 20, 200
_QUOTED = rb'"[^"\n]*"'
_COMMENT = re.compile(r"\s*([#%]([\s#%]|$)|// )")


class Grid(NamedTuple):
    """Delimited text, cut into cells."""

    cells: pl.DataFrame  # text; null where empty. A comment is an empty row
    width: int  # of most rows
    comments: list[str]  # those above the first row
    separator: str


def read_grid(data: bytes, limits: Limits) -> Grid:
    """The cells of `data`, within `limits`, with its separator told from the content."""
    if not data.isascii():
        data.decode()
    if b"\0" in data:
        raise InputError(
            "The file is not UTF-8 text: it is UTF-16, or a format that Cavity does not read. Save it as UTF-8."
        )
    if b"\r" in data:
        data = re.sub(rb"\r+\n", b"\n", data) if b"\r\r\n" in data else data.replace(b"\r\n", b"\n")
        data = data if b"\n" in data.rstrip() else data.replace(b"\r", b"\n")
    data = data.rstrip(b"\x1a")
    line_count = data.count(b"\n")
    limits.check("edges", line_count - SAMPLE_LINES, f"The file has {line_count:,} lines")
    if data[:4].lower() == b"sep=":  # Excel's hint
        data = data[data.find(b"\n") :]
    if re.search(rb" \{('.*)?\}$", data[:1000], re.MULTILINE):  # NetworkX's write_edgelist
        data = re.sub(rb" \{(?:[^\n]*?'weight': ([^,}\n]+))?[^\n]*", rb" \1", data)

    lines = data[:SAMPLE_BYTES].decode(errors="ignore").split("\n", 50 * SAMPLE_LINES)
    lines = [
        line
        for line in (lines[:-1] if len(data) > SAMPLE_BYTES else lines[: 50 * SAMPLE_LINES]) or lines
        if line.strip()
    ]
    separator, widths = _separator([line for line in lines if not _COMMENT.match(line)][:SAMPLE_LINES])
    limits.check(
        "columns",
        max(widths),
        f"A line has {max(widths):,} cells (note that curl -d drops line ends; use --data-binary)",
    )
    width = widths.most_common(1)[0][0]
    comments = list(
        itertools.takewhile(
            lambda line: _COMMENT.match(line) or (line[0] in "#%" and len(_split(line, separator)) != width), lines
        )
    )
    columns = max(widths) + 1  # one to spare, to notice a row that is too long
    limits.check(
        "unpacked_bytes",
        columns * line_count,
        f"{columns - 1:,} columns on {line_count:,} lines make {columns * line_count:,} cells",
    )
    data = _tidied(data, separator, comments)
    if data.count(b'"') % 2 and (unclosed := re.search(rb'(?m)(^|[,;\t| ])"[^"\n]*$', data)):
        line = data.count(b"\n", 0, unclosed.start()) + 1
        raise InputError(f"Line {line} opens a quote that is never closed. The file may be cut short.")
    header = separator.join(map(str, range(columns))).encode() + b"\n"
    cells = pl.read_csv(header + data, separator=separator, infer_schema=False, truncate_ragged_lines=True)
    if b'"' in data or (separator != " " and b" " in data):
        cells = cells.with_columns(pl.all().str.strip_chars(" \t").replace("", None))
    return Grid(cells, width, comments, separator)


def _split(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split(None if separator == " " else separator)
    text = " ".join(line.split()) if separator == " " else line
    return next(csv.reader([text[:100_000].replace("\r", " ")], delimiter=separator, skipinitialspace=True), [])


def _separator(lines: list[str]) -> tuple[str, Counter[int]]:
    """The separator that cuts most lines into equally many cells, and how often each number of cells occurs."""
    if not lines:
        raise InputError(
            "The file holds only comments. If it was sent with curl -d, which drops line ends, use --data-binary."
        )
    widths = {separator: Counter(len(_split(line, separator)) for line in lines) for separator in SEPARATORS}

    def regularity(separator: str) -> float:
        cut = {width: count for width, count in widths[separator].items() if width > 1}
        share = (max(cut.values(), default=0) + sum(cut.values())) / (2 * len(lines))
        return share * (0.45 if separator == " " else 1)  # spaces are also found inside names and titles

    best = max(SEPARATORS, key=regularity)
    if best == "\t" and widths[best].get(1, 0) > 2 and widths[" "].keys() == widths[best].keys() - {1}:
        best = " "  # tabs and spaces mixed
    return (best, widths[best]) if regularity(best) > 0.2 else ("\t", widths["\t"])


def _tidied(data: bytes, separator: str, comments: list[str]) -> bytes:
    """Blank the comments and drop padding, keeping every line in its place. `#tag` can be a node's name."""
    if comments:
        end = data.index(comments[-1].encode()) + len(comments[-1].encode())
        data = b"\n" * data.count(b"\n", 0, end) + data[end:]
    if any(marker in data for marker in (b"#", b"%", b"/")):
        inside = re.escape(" \t" if separator == " " else separator).encode()
        data = re.sub(rb"(?m)^[ \t]*(?:// .*|[#%](?:[ \t#%].*|[^\n" + inside + rb"]*))$", b"", data)
    if separator == " ":
        if b'"' in data:
            return re.sub(
                rb"(?m)(" + _QUOTED + rb")|^[ \t]+|([ \t]+)", lambda match: match[1] or b" " * bool(match[2]), data
            )
        data = data.replace(b"\t", b" ")
        while b"  " in data:
            data = data.replace(b"  ", b" ")
        return data.replace(b"\n ", b"\n").lstrip(b" ")
    if separator == "\t" and b" " in data:  # a line of numbers whose tab was retyped as a space
        data = re.sub(rb"(?m)^(\d+) +(\d+)$", rb"\1\t\2", data) if re.search(rb"(?m)^\d+\t\d+$", data[:2000]) else data
    if b'"' in data and (b' "' in data or b'" ' in data):
        edge = re.escape(separator).encode()
        return re.sub(rb"(?m)(?:^|(?<=" + edge + rb')) *+("(?:[^"]|"")*+") *', rb"\1", data)
    return data
