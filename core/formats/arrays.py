"""The arrays in a file: Matrix Market, NumPy's .npy and .npz, SciPy's sparse .npz, and MATLAB's .mat."""

import io
import re
import subprocess
import sys
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import scipy.io
from scipy import sparse

from core.formats import matlab_process
from core.formats.content import reading
from core.formats.options import Format, Limits
from core.things.arrays import Array
from core.things.errors import InputError

ARRAY_FORMATS = ("mtx", "npz", "mat")
_SPARSE_PARTS = ("data", "indices", "indptr", "shape", "format")


class Chosen(NamedTuple):
    """The matrix that a file is sent for, and what else it holds."""

    matrix: sparse.coo_array | Array
    others: dict[str, Any]
    notes: list[str]


def read_arrays(data: bytes, kind: Format, limits: Limits) -> dict[str, Any]:
    """Those in `data`, a file of this `kind`, by name and within `limits`."""
    with reading("MATLAB file" if kind == "mat" else "matrix file"):
        if kind == "mtx":
            return {"": _matrix_market(data, limits)}
        return _numpy(_from_matlab(data, limits) if kind == "mat" else data)


def choose_matrix(arrays: dict[str, Any], limits: Limits, usual: re.Pattern[str], wanted: str | None = None) -> Chosen:
    """The one of the `arrays` whose name is `wanted`, or else the one with a `usual` name, within `limits`."""
    name = _chosen_name(arrays, usual, wanted)
    matrix = arrays.pop(name)
    if matrix.ndim != 2:
        raise InputError(f"A matrix has two dimensions, but this array has {matrix.ndim}.")
    if matrix.dtype.kind not in "biuf":
        raise InputError("The array must hold real numbers. Save anything else as a CSV table.")
    limits.check("nodes", max(matrix.shape), f"The matrix has {max(matrix.shape):,} rows or columns")
    notes = [f"The matrix is {name!r}."] if arrays else []
    return Chosen(sparse.coo_array(matrix) if sparse.issparse(matrix) else matrix, arrays, notes)


def _chosen_name(arrays: dict[str, Any], usual: re.Pattern[str], wanted: str | None) -> str:
    if wanted in arrays or (len(arrays) == 1 and (wanted is None or "" in arrays)):
        return wanted if wanted in arrays else next(iter(arrays))
    matrices = [name for name, array in arrays.items() if array.ndim == 2 and min(array.shape) > 1]
    matrices.sort(key=lambda name: len(set(arrays[name].shape)))  # a square is the likeliest
    for likely in () if wanted else (matrices, [name for name in matrices if usual.fullmatch(name.split(".")[-1])]):
        if len(likely) == 1:
            return likely[0]
    if not matrices:
        raise InputError("The file holds no matrix of numbers. Save one, or a CSV table.")
    raise InputError(
        f"The file holds these matrices: {', '.join(matrices[:12])}. "
        f"Save the one that is meant alone, or for a graph, name it as in sheet={matrices[0]}."
    )


def _matrix_market(data: bytes, limits: Limits) -> sparse.coo_array | Array:
    data = re.sub(rb"(?i)\A\s*%%?MatrixMarket", b"%%MatrixMarket", data).rstrip()
    data = (data if b"\n" in data else data.replace(b"\r", b"\n")) + b"\n"
    if b"\0" in data:
        raise ValueError("it holds zero bytes")
    rows, columns, entries, *_ = scipy.io.mminfo(io.BytesIO(data))
    limits.check("nodes", max(rows, columns), f"The matrix declares {max(rows, columns):,} rows or columns")
    limits.check("edges", entries, f"The matrix declares {entries:,} entries")
    if entries > len(data):
        raise InputError(f"The matrix declares {entries:,} entries, but has fewer. It is cut short.")
    return scipy.io.mmread(io.BytesIO(data), spmatrix=False)


def _from_matlab(data: bytes, limits: Limits) -> bytes:
    command = [sys.executable, "-P", matlab_process.__file__, str(limits.unpacked_bytes)]
    done = subprocess.run(command, input=data, capture_output=True, check=False)
    if done.returncode == matlab_process.TOO_LARGE:
        limits.check("unpacked_bytes", limits.unpacked_bytes + 1, "The MATLAB file unpacks to a size")
    done.check_returncode()
    return done.stdout


def _numpy(data: bytes) -> dict[str, Any]:
    """Arrays of Python objects are pickles, and are passed over."""
    if re.match(rb"\x93NUMPY[^}]{0,40}'\|O'", data):
        raise InputError("The array is pickled, so it is never opened. Save numbers, as with scipy.sparse.save_npz.")
    loaded = np.load(io.BytesIO(data), allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return {"": loaded}
    if "format" in loaded and "data" in loaded:
        return {"": _checked(sparse.load_npz(io.BytesIO(data)))}
    arrays: dict[str, Any] = {}
    for name in loaded.files:
        with suppress(ValueError):
            arrays[name] = loaded[name]
    for prefix in [name.removesuffix("indptr") for name in arrays if name.endswith("indptr")]:
        values, indices, starts, shape, layout = (arrays.pop(prefix + part, None) for part in _SPARSE_PARTS)
        make = sparse.csc_array if str(layout) == "csc" else sparse.csr_array
        arrays[prefix.rstrip("._")] = _checked(make((values, indices, starts), shape=tuple(shape)))
    return arrays


def _checked(matrix: sparse.sparray) -> sparse.sparray:
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix
