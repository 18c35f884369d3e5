"""Sums over each node's neighbours: the inner loop of eigenvectors, refinement and population dynamics."""

import numpy as np

from core.arrays import Array, Floats, Index, Ints
from core.compiled import kernel, prange
from core.layout import LOOKAHEAD
from core.vector import IN_FLIGHT, aligned, filled, load, prefetch, rows, store, width_of

_PIECES = 64
_THREADED_SLOTS = 1 << 14


def gather(offsets: Ints, index: Ints, table: Floats, scale: Floats | None = None, out: Floats | None = None) -> Floats:
    """out[i] = scale[i] × Σ table[index[slot]] over row i's slots. `table` comes from `vector.aligned`."""
    result = aligned(len(offsets) - 1, table.shape[1]) if out is None else out
    scale = np.empty(0, np.float32) if scale is None else scale
    _gather(offsets, index, rows(table), scale, rows(result[:0]), rows(result))
    return result


def chebyshev_step(offsets: Ints, index: Ints, table: Floats, scale: Floats, current: Floats, previous: Floats) -> None:
    """previous ← `gather`'s sums − 2 current − previous, in the same pass."""
    _gather(offsets, index, rows(table), scale, rows(current), rows(previous))


@kernel(allocates=False)
def _gather_rows(
    first: Index, last: Index, offsets: Ints, index: Ints, table: Array, scale: Floats, current: Array, out: Array
) -> None:
    end, ahead = np.uint32(len(index) - 1), np.uint32(min(LOOKAHEAD, IN_FLIGHT // width_of(table)))
    for node in range(first, last):
        value = filled(table, 0)
        for slot in range(np.uint32(offsets[node]), np.uint32(offsets[node + 1])):
            prefetch(table, index[min(slot + ahead, end)], False)
            value = value + load(table, index[slot])
        if len(scale):
            value = value * scale[node]
        if len(current):
            value = value - load(current, node) * 2 - load(out, node)
        store(out, node, (value + 1e-18) - 1e-18)  # parts of the graph that fade would turn denormal


@kernel(parallel=True)
def _gather(offsets: Ints, index: Ints, table: Array, scale: Floats, current: Array, out: Array) -> None:
    count = len(offsets) - 1
    if offsets[-1] < _THREADED_SLOTS:
        _gather_rows(np.int64(0), count, offsets, index, table, scale, current, out)
        return
    for turn in prange(_PIECES):
        piece = np.int64(turn) % 8 * 8 + np.int64(turn) // 8  # each thread gets rows of all degrees
        _gather_rows(
            piece * count // _PIECES, (piece + 1) * count // _PIECES, offsets, index, table, scale, current, out
        )
