"""A script that turns a MATLAB file on its input into a NumPy archive on its output.

SciPy's reader trusts the sizes and type codes in a file, so a damaged one can end its process or take all memory.
The argument is the most bytes that the file may unpack to.
"""

import io
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import psutil
import scipy.io
from scipy import sparse

TOO_LARGE = 3  # the exit status
WORKING_ROOM = 1 << 28  # bytes


def _arrays(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A structure's fields and a sparse matrix's parts are named with a point."""
    if sparse.issparse(value):
        matrix = sparse.csc_array(value)
        for part in ("data", "indices", "indptr", "shape"):
            yield f"{name}.{part}", np.asarray(getattr(matrix, part))
        yield f"{name}.format", np.array("csc")
    elif isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _arrays(f"{name}.{field}", value[field].item())
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield name, value
    elif isinstance(value, np.ndarray) and all(np.size(cell) == 1 and cell.dtype.kind == "U" for cell in value.flat):
        yield name, np.array([cell.item() for cell in value.flat])


def _convert(most_bytes: int) -> None:
    data = sys.stdin.buffer.read()
    if sys.platform == "linux":
        process = psutil.Process()
        process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 2 * most_bytes + WORKING_ROOM,) * 2)
    variables = scipy.io.loadmat(io.BytesIO(data))
    arrays = dict(array for name in variables if not name.startswith("__") for array in _arrays(name, variables[name]))
    if sum(array.nbytes for array in arrays.values()) > most_bytes:
        raise MemoryError
    np.savez(archive := io.BytesIO(), **arrays)
    sys.stdout.buffer.write(archive.getbuffer())


if __name__ == "__main__":
    try:
        _convert(int(sys.argv[1]))
    except MemoryError:
        sys.exit(TOO_LARGE)
