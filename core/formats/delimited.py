"""Delimited text: tidied, and cut into a grid of cells, one row a line."""

import csv
import itertools
import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from core.formats.content import BOM, SET_ENCODING, reading
from core.formats.options import Limits
from core.things.errors import InputError

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}  # the first wins a tie
SAMPLE_BYTES, SAMPLE_LINES = 1 << 20, 200
_QUOTED = rb'"[^"\n]*"'
_QUOTED_CELL = rb'"(?:[^"]++|"")*+"'
_COMMENT = re.compile(r"\s*([#%]([\s#%]|$)|// )")


class Text(NamedTuple):
    """Delimited text whose lines end alike, whose comments are blank, and whose quotes are in order."""

    data: bytes
    separator: str
    widths: Counter[int]  # how many of the first lines have each number of cells
    lines: list[str]  # the first ones that are not blank
    comments: list[str]  # those above the first row
    line_count: int

    @property
    def width(self) -> int:
        """Of most rows."""
        return self.widths.most_common(1)[0][0]


def read_text(data: bytes, limits: Limits) -> Text:
    """`data` within `limits`, with its separator told from the content."""
    if (zero := data.find(b"\0")) >= 0:
        if b"\n" in data[:zero] and not re.search(rb"[\1-\10]", data[:zero]):
            line = data.count(b"\n", 0, zero) + 1
            raise InputError(f"Line {line} holds a NUL character, which is no text. Remove it.")
        raise InputError(f"The file is not UTF-8 text, nor of a format that Cavity reads. {SET_ENCODING}")
    if not data.isascii():
        with reading("table"):
            data.decode()
        data = data.replace(b"\n" + BOM, b"\n")  # of a file that was joined to another
    if b"\r" in data:
        data = re.sub(rb"\r+\n", b"\n", data) if b"\r\r\n" in data else data.replace(b"\r\n", b"\n")
        data = data if b"\n" in data.rstrip() else data.replace(b"\r", b"\n")
    data = data.rstrip(b"\x1a")
    line_count = _count_lines(data)
    limits.check("edges", line_count - SAMPLE_LINES, f"The file has {line_count:,} lines")
    if data[:4].lower() == b"sep=":  # Excel's hint
        data = data[data.find(b"\n") :]
    if re.search(rb" \{('.*)?\}$", data[:1000], re.MULTILINE):  # NetworkX's write_edgelist
        data = re.sub(rb" \{(?:[^\n]*?'weight': ([^,}\n]+))?[^\n]*", rb" \1", data)
    if re.match(rb"(\d+(::[\d.]+)+\n){2}", data):  # MovieLens
        data = data.replace(b"::", b"\t")
    if re.match(rb"(\([^()\n]+,[^()\n]+\),?\n){2}", data):  # Python's tuples
        data = re.sub(rb"(?m)^\(|\),?$", b"", data)
    if rule := re.search(
        rb"(?m)^(?=.*\|)[ :|+]*+---[ :|+-]*$", data[:1000].rpartition(b"\n")[0]
    ):  # under Markdown's header
        data = data[: rule.start()] + data[rule.end() :]

    lines = first_lines(data, 50 * SAMPLE_LINES)
    separator, widths = _separator(list(itertools.islice(itertools.filterfalse(_COMMENT.match, lines), SAMPLE_LINES)))
    width = widths.most_common(1)[0][0]
    comments = list(itertools.takewhile(lambda line: _COMMENT.match(line) or line[0] in "#%", lines))
    # `#tag` can be a node's name, and `#source` a column's.
    rows = (k for k, line in enumerate(comments) if not _COMMENT.match(line) and len(_split(line, separator)) == width)
    comments = comments[: next((k for k in rows if not any(map(_COMMENT.match, comments[k : k + 3]))), None)]
    data = _with_quotes_in_order(_without_padding(_without_comments(data, separator, comments), separator), separator)
    return Text(data, separator, widths, first_lines(data, len(comments) + 2 * SAMPLE_LINES), comments, line_count)


def note_on_separator(separator: str) -> str:
    """That cells have this `separator`."""
    return f"Cells are separated by {SEPARATORS[separator]}."


def read_grid(text: Text, limits: Limits) -> pl.DataFrame:
    """The cells of `text`, within `limits`, as text or null. A comment is an empty row."""
    data, separator, widest = text.data, text.separator, max(text.widths)
    limits.check(
        "columns", widest, f"A line has {widest:,} cells (note that curl -d drops line ends; use --data-binary)"
    )
    columns, line_count = widest + 1, text.line_count  # one to spare, to notice a row that is too long
    size = columns * line_count
    limits.check("unpacked_bytes", size, f"{widest:,} columns on {line_count:,} lines make {size:,} cells")
    header = separator.join(map(str, range(columns))).encode() + b"\n"
    with reading("table"):
        cells = pl.read_csv(header + data, separator=separator, infer_schema=False, truncate_ragged_lines=True)
    if b'"' in data or (separator != " " and b" " in data):
        cells = cells.with_columns(pl.all().str.strip_chars(" \t").replace("", None))
    return cells


def _count_lines(data: bytes) -> int:
    """In pieces that fit the cache, NumPy is several times as fast as `bytes.count`."""
    codes = np.frombuffer(data, np.uint8)
    pieces = (codes[start : start + SAMPLE_BYTES] for start in range(0, len(codes), SAMPLE_BYTES))
    return sum(int(np.count_nonzero(piece == ord("\n"))) for piece in pieces)


def first_lines(data: bytes, count: int) -> list[str]:
    """Those among the first `count` of `data` that are not blank. A quoted cell stays on one line."""
    sample = data[:SAMPLE_BYTES]
    if b'"' in sample and any(line.count(b'"') % 2 for line in sample.split(b"\n", SAMPLE_LINES)[:SAMPLE_LINES]):
        cell = rb"(?m)(?<![^\n,;\t|])" + _QUOTED_CELL + rb"(?=[,;\t|]|$)"
        sample = re.sub(cell, lambda match: match[0].replace(b"\n", b" "), sample)
    lines = sample.decode(errors="ignore").split("\n", count)
    whole = lines[:-1] if len(data) > SAMPLE_BYTES else lines[:count]
    return list(filter(str.strip, whole or lines))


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


def _without_comments(data: bytes, separator: str, comments: list[str]) -> bytes:
    """Every line keeps its place. `#tag` can be a node's name, and a quoted cell can hold any line."""
    if comments:
        end = 0
        for comment in map(str.encode, comments):
            end = start + len(comment) if (start := data.find(comment, end, SAMPLE_BYTES)) >= 0 else end
        data = b"\n" * data.count(b"\n", 0, end) + data[end:]
    if not (any(marker in data for marker in (b"#", b"%", b"/")) and re.search(rb"\n[ \t]*+[#%/]", data)):
        return data
    inside = re.escape(" \t" if separator == " " else separator).encode()
    comment = rb"^[ \t]*(?:// .*|[#%](?:[ \t#%].*|[^\n" + inside + rb"]*))$"
    if b'"' not in data:
        return re.sub(b"(?m)" + comment, b"", data)
    return re.sub(b"(?m)" + comment + rb"|((?<![^\n " + inside + rb"])" + _QUOTED_CELL + b")", rb"\1", data)


def _with_quotes_in_order(data: bytes, separator: str) -> bytes:
    """A quote within a cell, as in `12" pipe`, is part of its text. polars needs such a cell to be quoted."""
    if b'"' not in data:
        return data
    codes = np.frombuffer(data, np.uint8)
    places, is_border = np.flatnonzero(codes == ord('"')), np.isin(np.arange(256), list(f'{separator}\n"'.encode()))
    before, after = codes.take(places[::2] - 1, mode="clip"), codes.take(places[1::2] + 1, mode="clip")
    if len(places) % 2 == 0 and is_border[before].all() and is_border[after].all():
        return data

    def quoted(match: re.Match[bytes]) -> bytes:
        if match[1]:
            return match[1]
        if match[0].startswith(b'"') and match[0].count(b'"') == 1:
            line = data.count(b"\n", 0, match.start()) + 1
            raise InputError(f"Line {line} opens a quote that is never closed. The file may be cut short.")
        return b'"' + match[0].replace(b'"', b'""') + b'"'

    border = re.escape(separator).encode() + rb"\n"
    return re.sub(
        rb'(?<![^%b])(?:(%b)(?![^%b])|[^"%b]*+"[^%b]*+)' % (border, _QUOTED_CELL, *[border] * 3), quoted, data
    )


def _without_padding(data: bytes, separator: str) -> bytes:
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
    if b'"' in data and b" " in data and (b' "' in data or b'" ' in data):
        edge = re.escape(separator).encode()
        return re.sub(rb"(?m)(?:^|(?<=" + edge + rb')) *+("(?:[^"]|"")*+") *+(?![^\n' + edge + rb"])", rb"\1", data)
    return data
