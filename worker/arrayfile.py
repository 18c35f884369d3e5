"""Named arrays and a little JSON in one file, which is read by mapping it into memory.

A file is MAGIC, the header's length in 8 bytes, the header, and the arrays, each at a multiple of 64 bytes.
NumPy's own .npz cannot be mapped, and costs a checksum on every read.
"""

import io
import mmap
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl

from core.things.arrays import Array
from worker.refusal import Refusal

MAGIC = b"\x89Cavity\n"
FORMAT_VERSION = 2
_ALIGNMENT = 64
_ON_WINDOWS = os.name == "nt"  # which can neither open a folder nor delete a file that is mapped


@dataclass(frozen=True)
class Bundle:
    arrays: dict[str, Array] = field(default_factory=dict)
    meta: dict[str, Any] = field(default_factory=dict)
    version: int = FORMAT_VERSION  # of the file that it was read from


def pack_frame(frame: pl.DataFrame) -> Array:
    """As the bytes of an Arrow IPC stream."""
    return np.frombuffer(frame.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getbuffer(), np.uint8)


def unpack_frame(array: Array) -> pl.DataFrame:
    return pl.read_ipc_stream(io.BytesIO(array.data))


@dataclass(frozen=True)
class Draft:
    """A file that is whole and on the disk, but not yet under its name."""

    path: Path
    size: int

    def publish(self, destination: Path) -> None:
        self.path.replace(destination)
        if _ON_WINDOWS:
            return
        folder = os.open(destination.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


@contextmanager
def draft(bundle: Bundle | None, folder: Path) -> Iterator[Draft | None]:
    """Write a bundle. Unless it is published within the block, the file goes away again."""
    if bundle is None:
        yield None
        return
    places, end = {}, 0
    for name, array in bundle.arrays.items():
        places[name] = {"dtype": array.dtype.str, "shape": array.shape, "offset": end}
        end += array.nbytes + -array.nbytes % _ALIGNMENT
    header = orjson.dumps({"format_version": FORMAT_VERSION, "meta": bundle.meta, "arrays": places})
    header += b" " * (-(len(header) + 16) % _ALIGNMENT)
    descriptor, name = tempfile.mkstemp(dir=folder)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(MAGIC + len(header).to_bytes(8, "little") + header)
            for array in bundle.arrays.values():
                file.write(np.ascontiguousarray(array).reshape(-1).data)
                file.write(bytes(-array.nbytes % _ALIGNMENT))
            file.flush()
            os.fsync(descriptor)
        yield Draft(Path(name), 16 + len(header) + end)
    finally:
        Path(name).unlink(missing_ok=True)


def read(path: Path) -> Bundle:
    """The mapping is copy-on-write, since numba would compile each kernel again for read-only arrays."""
    try:
        with path.open("rb") as file:
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        if _ON_WINDOWS:
            with memory as mapped:
                memory = mmap.mmap(-1, len(mapped))
                memory.write(mapped)
        start = 16 + int.from_bytes(memory[8:16], "little")
        header = orjson.loads(memory[16:start] if memory[:8] == MAGIC else b"")
        if (version := header["format_version"]) > FORMAT_VERSION:
            detail = f"This was stored in format {version} by a newer Cavity; this one reads up to {FORMAT_VERSION}."
            raise Refusal(409, f"{detail} Upgrade the server and its workers.")
        arrays = {
            name: np.ndarray(place["shape"], place["dtype"], memory, start + place["offset"])
            for name, place in header["arrays"].items()
        }
    except FileNotFoundError:
        raise Refusal(
            410, "Its file is gone: it was deleted, or CAVITY_DATA_DIR is not the folder that holds it."
        ) from None
    except (ValueError, TypeError):
        raise Refusal(410, "Its file is damaged. Restore the data folder from a backup, or send it again.") from None
    return Bundle(arrays, header["meta"], version)
