"""From bytes as they were sent to bytes that a reader can take: unpacked, within limits, and told apart."""

import bz2
import gzip
import io
import json
import lzma
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from polars.exceptions import PanicException

from core.formats.options import Format, Limits
from core.things.errors import InputError

BOM = b"\xef\xbb\xbf"
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh91AY": bz2.open, b"\xfd7zXZ": lzma.open}
_CLUTTER = re.compile(r"/$|(^|/)(__MACOSX/|\.|readme|licen[cs]e)", re.IGNORECASE)
_GRAPH_FILE = re.compile(r"(edge|link)[^/]*$|\.(mtx|gml|graphml|gexf|net)$", re.IGNORECASE)
_SIGNS: list[tuple[Format, bytes]] = [
    ("parquet", rb"\APAR1\x15"),
    ("npz", rb"\A\x93NUMPY"),
    ("mtx", rb"\A\s*%%?MatrixMarket"),
    ("graphml", rb"\A\s*<(?s:.*?)\bgraphml\b"),
    ("gexf", rb"\A\s*<(?s:.*?)\bgexf\b"),
    ("json", rb'\A\s*(\{\s*["}]|\[\s*([\[{]|\]\s*\Z))'),
    ("pajek", rb"(\A|[\r\n])[ \t]*\*vertices\s+\d"),
    ("gml", rb"(\A|[\r\n\"])[ \t]*graph\s*\["),
]
_PIECE = 1 << 20


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Libraries raise all kinds of exception on a damaged file. Each gets one message, which calls the file `what`."""
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"Line {line} is not UTF-8 text. Save the file as UTF-8, or check that its format is one that Cavity reads."
        ) from None
    except (Exception, PanicException) as error:
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise InputError(f"The {what} is damaged or cut short ({cause}). Save or send it again.") from error


def unpack(data: bytes, limits: Limits) -> bytes:
    """Undo gzip, bzip2, xz and zip on `data`, within `limits`. Excel and .npz files are zip files that stay packed."""
    for _ in range(3):
        opener = next((opener for magic, opener in _OPENERS.items() if data.startswith(magic)), None)
        with reading("compressed file"):
            if opener:
                data = _read_all(opener(io.BytesIO(data)), limits)
            elif data.startswith(b"PK\x03\x04") and not _archive_format(data):
                archive = zipfile.ZipFile(io.BytesIO(data))
                data = _read_all(archive.open(_only_member(archive)), limits)
            else:
                break
    if not data or data.isspace() or data == BOM:
        raise InputError("The file is empty. With curl, send it as -F name=@file or --data-binary @file.")
    if data.startswith(b"PK\x03\x04"):
        with reading("zip file"):
            size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
        limits.check("unpacked_bytes", size, f"The file unpacks to {size:,} bytes")
    return data.removeprefix(BOM)


def _read_all(stream: IO[bytes], limits: Limits) -> bytes:
    """What unpacks to far more than was sent is measured before it is kept, so that a refusal takes little memory."""
    head = stream.read(min(64 * _PIECE, limits.unpacked_bytes + 1))
    size = len(head)
    while size <= limits.unpacked_bytes and (piece := stream.read(_PIECE)):
        size += len(piece)
    limits.check("unpacked_bytes", size, f"The file unpacks to at least {size:,} bytes")
    if size == len(head):
        return head
    stream.seek(0)
    return stream.read()


def _only_member(archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not _CLUTTER.search(name)]
    likely = names if len(names) == 1 else [name for name in names if _GRAPH_FILE.search(name)]
    if len(likely) != 1:
        raise InputError(
            f"The zip file holds {len(names)} files ({', '.join(names[:5])}). Send the one that is meant by itself."
        )
    return likely[0]


def _archive_format(data: bytes) -> Format | None:
    names = zipfile.ZipFile(io.BytesIO(data)).namelist()
    return (
        "excel"
        if "xl/workbook.xml" in names
        else "npz"
        if names and all(name.endswith(".npy") for name in names)
        else None
    )


def detect(data: bytes) -> Format:
    """The format of unpacked `data`. Any other table of text is an "edgelist"."""
    if data.startswith(b"PK\x03\x04") and (found := _archive_format(data)):
        return found
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("This is an Excel 97 (.xls) file. Save it as .xlsx or CSV.")
    head = data[:8192]
    if re.match(rb"\s*<(\?xml|!doctype|html)", head, re.IGNORECASE) and not re.search(
        rb"<(\w+:)?(graphml|gexf)\b", head
    ):
        raise InputError(
            "This is a web page or XML that is neither GraphML nor GEXF. If it was downloaded, fetch the raw file."
        )
    return next((name for name, sign in _SIGNS if re.search(sign, head, re.IGNORECASE)), "edgelist")


def check_brackets(text: bytes, limits: Limits, string: bytes) -> None:
    """Refuse `text` that nests past `limits`, before a recursive parser meets it. `string` matches a quoted string."""
    brackets = np.frombuffer(re.sub(string, b"", text).translate(None, bytes(set(range(256)) - set(b"[]{}"))), np.uint8)
    depth = int(np.cumsum(np.where(brackets & 2, np.int8(1), np.int8(-1)), dtype=np.int32).max(initial=0))
    limits.check("nesting", depth, f"Brackets are nested {depth:,} deep")


def parse_json(data: bytes, limits: Limits) -> Any:
    """The value that `data` holds, within `limits`."""
    limits.check("markup_bytes", len(data), f"The JSON has {len(data):,} bytes")
    check_brackets(data, limits, rb'(?s)"(?:[^"\\]++|\\.)*+"?')
    try:
        value = json.loads(data.decode("utf-8-sig"))
        if re.search(rb"\\u[dD][89a-fA-F]", data):
            json.dumps(value, ensure_ascii=False).encode()  # half a surrogate pair is not text
    except ValueError as error:
        raise InputError(f"This is not valid JSON: {error}.") from None
    return value
