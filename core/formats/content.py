"""From bytes as they were sent to bytes that a reader can take: unpacked, within limits, and in UTF-8."""

import bz2
import gzip
import io
import itertools
import json
import lzma
import re
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from polars.exceptions import PanicException

from core.formats.options import Limits
from core.formats.signs import ZIP, binary_format
from core.things.errors import InputError

BOM = b"\xef\xbb\xbf"
SET_ENCODING = (
    "Save it as UTF-8, or name its encoding: Excel saves CSV with encoding=windows-1252, and Unicode Text with "
    "encoding=utf-16. That holds for every text file of a request, so upload a graph in another encoding first."
)
JSON_LINES = re.compile(rb"\s*\{[^\n]*\}[ \t\r]*\n\s*\{")
_OPENERS: dict[bytes, Any] = {rb"\x1f\x8b": gzip.open, rb"BZh[1-9]1AY&SY": bz2.open, rb"\xfd7zXZ": lzma.open}
_TAR = re.compile(rb".{257}ustar[\0 ]", re.DOTALL)
_CLUTTER = re.compile(r"/$|(^|/)(__MACOSX/|\.[^./]|readme|licen[cs]e)", re.IGNORECASE)
_GRAPH_FILE = re.compile(
    r"(edge|link|(^|/)out\.)[^/]*$|\.(mtx|gml|graphml|gexf|xgmml|net|sif|dl|dot|gv|mat)$", re.IGNORECASE
)
_PIECE = 1 << 20
_LAYERS = 3  # of packing
_MOST_MEMBERS = 10_000  # of a tar file, in which millions of empty ones pack into next to nothing


class UnreadableError(InputError):
    """A library has failed on a file, which is damaged or of another format."""


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Libraries raise all kinds of exception on a damaged file. Each gets one message, which calls the file `what`."""
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(_not_text(error, "UTF-8")) from None
    except (Exception, PanicException) as error:
        place = re.search(r"(?:\b[Ll]ine |at \()(\d+)", str(error))
        raise UnreadableError(
            f"The {what} cannot be read{f' at line {place[1]}' if place else ''}. "
            "If it is damaged or cut short, save or send it again."
        ) from error


def _not_text(error: UnicodeDecodeError, encoding: str) -> str:
    line = error.object.count(b"\n", 0, error.start) + 1
    return f"Line {line} is not {encoding} text. {SET_ENCODING}"


def unpack(data: bytes, limits: Limits, encoding: str | None = None, notes: list[str] | None = None) -> bytes:
    """Undo gzip, bzip2, xz, tar and zip on `data`, within `limits`, and turn text of another `encoding` into UTF-8.

    Excel and .npz files are zip files that stay packed. What is left out of an archive is added to `notes`.
    """
    for layer in range(_LAYERS + 1):
        with reading("compressed file"):
            if (stream := _packed(data, [] if notes is None else notes)) is None:
                break
            if layer == _LAYERS:
                raise InputError(f"The file is packed more than {_LAYERS} times over. Unpack it, and send that.")
            data = _read_all(stream, limits)
    if data.startswith(ZIP):
        size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
        limits.check("unpacked_bytes", size, f"The file unpacks to {size:,} bytes")
    if encoding and not (data.startswith(BOM) or binary_format(data)):  # that mark declares UTF-8
        data = _as_utf8(data, encoding)
    if not data or data.isspace() or data == BOM:
        raise InputError("The file is empty. With curl, send it as -F name=@file or --data-binary @file.")
    data = data.removeprefix(BOM)
    return re.sub(rb"(?m)^```.*", b"", data) if data.startswith(b"```") else data  # copied from a chat or a README


def _as_utf8(data: bytes, encoding: str) -> bytes:
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise InputError(_not_text(error, encoding)) from None
    if text and min(text[:_PIECE]) > "~":  # any bytes decode as UTF-16, but not to a separator or a line end
        raise InputError(f"The file is not {encoding} text. {SET_ENCODING}")
    return re.sub(r"\A<\?xml[^>]*>", "", text).encode()  # XML's own statement of its encoding no longer holds


def _packed(data: bytes, notes: list[str]) -> IO[bytes] | None:
    """The file that is packed in `data`, if there is one."""
    for magic, opener in _OPENERS.items():
        if re.match(magic, data):
            stream: IO[bytes] = opener(io.BytesIO(data))
            return stream
    if _TAR.match(data):
        tar = tarfile.TarFile(fileobj=io.BytesIO(data))
        members = list(itertools.islice(tar, _MOST_MEMBERS + 1))
        if len(members) > _MOST_MEMBERS:
            raise InputError(f"The archive holds over {_MOST_MEMBERS:,} files. Send the one that is meant by itself.")
        return tar.extractfile(_only_member([member.name for member in members if member.isfile()], notes))
    if not data.startswith(ZIP) or binary_format(data):
        return None
    archive = zipfile.ZipFile(io.BytesIO(data))
    try:
        return archive.open(_only_member(archive.namelist(), notes))
    except RuntimeError:
        raise InputError("The zip file has a password, or an unusual compression. Unpack it, and send that.") from None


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


def _only_member(members: list[str], notes: list[str]) -> str:
    names = [name for name in members if not _CLUTTER.search(name)]
    likely = names if len(names) == 1 else [name for name in names if _GRAPH_FILE.search(name)]
    if len(likely) != 1:
        raise InputError(
            f"The archive holds {len(names)} files ({', '.join(names[:5])}). Send the one that is meant by itself."
        )
    if len(names) > 1:
        notes.append(f"Of the archive's {len(names):,} files, only {likely[0]!r} was read.")
    return likely[0]


def check_brackets(text: bytes, limits: Limits, string: bytes) -> None:
    """Refuse `text` that nests past `limits`, before a recursive parser meets it. `string` matches a quoted string."""
    brackets = np.frombuffer(re.sub(string, b"", text).translate(None, bytes(set(range(256)) - set(b"[]{}"))), np.uint8)
    depth = int(np.cumsum(np.where(brackets & 2, np.int8(1), np.int8(-1)), dtype=np.int32).max(initial=0))
    limits.check("nesting", depth, f"Brackets are nested {depth:,} deep")


def parse_json(data: bytes, limits: Limits) -> Any:
    """The value that `data` holds, within `limits`. An object on each line makes a list."""
    limits.check("markup_bytes", len(data), f"The JSON has {len(data):,} bytes")
    check_brackets(data, limits, rb'(?s)"(?:[^"\\]++|\\.)*+"?')
    with reading("JSON"):
        text = data.decode("utf-8-sig")
    if JSON_LINES.match(data):
        text = "[" + ",\n".join(filter(str.strip, text.split("\n"))) + "]"
    try:
        value = json.loads(text)
        if re.search(rb"\\u[dD][89a-fA-F]", data):
            json.dumps(value, ensure_ascii=False).encode()  # half a surrogate pair is not text
    except json.JSONDecodeError as error:
        raise InputError(f"This is not valid JSON: {error}.") from None
    except ValueError:
        raise InputError("This is not valid JSON: it has half a character, or an endless number.") from None
    return value
