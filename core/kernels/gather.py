"""Sums over each node's neighbours: the inner loop of eigenvectors, refinement, diffusion and populations."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from core.kernels.compiled import kernel, prange
from core.kernels.layout import LOOKAHEAD
from core.kernels.vector import IN_FLIGHT, aligned, filled, load, padded, prefetch, rows, store, width_for, width_of
from core.things.arrays import Array, Floats, Index, Ints

_NONE = np.empty(0, np.float32)
_COLUMNS = 64
_PIECES = 64
_THREADED_SLOTS = 1 << 14


class Rows(NamedTuple):
    """A CSR matrix. Without values, each entry is 1."""

    offsets: Ints
    entries: Ints
    values: Floats = _NONE


def gather(matrix: Rows, table: Floats, scale: Floats | None = None, out: Floats | None = None) -> Floats:
    """`out` = `scale` × `matrix` @ `table`, with a scale for each row. `table` comes from `vector.aligned`."""
    result = aligned(len(matrix.offsets) - 1, table.shape[1]) if out is None else out
    _gather(matrix, rows(table), _NONE if scale is None else scale, rows(result[:0]), rows(result))
    return result


def chebyshev_step(matrix: Rows, table: Floats, scale: Floats, current: Floats, previous: Floats) -> None:
    """`previous` ← gather(`matrix`, `table`, `scale`) − 2 `current` − `previous`, in one pass."""
    _gather(matrix, rows(table), scale, rows(current), rows(previous))


def multiply(matrix: sparse.csr_array, values: Floats) -> Floats:
    """`matrix` @ `values` in float32. SciPy's product waits on memory, and takes several times as long."""
    offsets, index = (part.astype(np.int32, copy=False) for part in (matrix.indptr, matrix.indices))
    entries, blocks = Rows(offsets, index, matrix.data.astype(np.float32, copy=False)), []
    for block in np.split(values, range(_COLUMNS, values.shape[1], _COLUMNS), axis=1):
        out = aligned(len(offsets) - 1, width := width_for(block.shape[1]))
        _gather(entries, rows(padded(block, width)), _NONE, rows(out[:0]), rows(out))
        blocks.append(out[:, : block.shape[1]])
    return np.hstack(blocks)


@kernel(allocates=False)
def _gather_rows(
    first: Index, last: Index, entries: Rows, table: Array, scale: Floats, current: Array, out: Array
) -> None:
    offsets, index, weight = entries
    end, ahead = np.uint32(len(index) - 1), np.uint32(min(LOOKAHEAD, IN_FLIGHT // width_of(table)))
    for node in range(first, last):
        value = filled(table, 0)
        for slot in range(np.uint32(offsets[node]), np.uint32(offsets[node + 1])):
            prefetch(table, index[min(slot + ahead, end)], False)
            row = load(table, index[slot])
            value = value + (row * weight[slot] if len(weight) else row)
        if len(scale):
            value = value * scale[node]
        if len(current):
            value = value - load(current, node) * 2 - load(out, node)
        store(out, node, (value + 1e-18) - 1e-18)  # parts of the graph that fade would turn denormal


@kernel(parallel=True)
def _gather(entries: Rows, table: Array, scale: Floats, current: Array, out: Array) -> None:
    offsets = entries[0]
    count = len(offsets) - 1
    if offsets[-1] < _THREADED_SLOTS:
        _gather_rows(np.int64(0), count, entries, table, scale, current, out)
        return
    for turn in prange(_PIECES):
        piece = np.int64(turn) % 8 * 8 + np.int64(turn) // 8  # each thread gets rows of all degrees
        _gather_rows(piece * count // _PIECES, (piece + 1) * count // _PIECES, entries, table, scale, current, out)
