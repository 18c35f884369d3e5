"""Each node's heaviest edges. In a dense weighted graph those lead to its group, and a random edge leads anywhere."""

import numpy as np

from core.kernels.compiled import int64, kernel
from core.kernels.draws import mixed
from core.kernels.top import keep_if_large
from core.things.arrays import Floats, Ints

HEAVIEST = 10


def heaviest(offsets: Ints, neighbour: Ints, kind: Ints, scores: Floats) -> tuple[Ints, Ints]:
    """The layout's `offsets` and `neighbour`, for the few slots of each row whose `kind` has the highest `scores`."""
    kept_offsets = np.r_[0, np.cumsum(np.minimum(np.diff(offsets), HEAVIEST))].astype(np.int32)
    kept, keys = np.empty(kept_offsets[-1], np.int32), np.empty(HEAVIEST)
    _keep_heaviest(offsets, neighbour, kind, scores, kept_offsets, kept, keys)
    return kept_offsets, kept


@kernel(allocates=False)
def _keep_heaviest(
    offsets: Ints, neighbour: Ints, kind: Ints, scores: Floats, kept_offsets: Ints, kept: Ints, keys: Floats
) -> None:
    for node in range(len(offsets) - 1):
        row, count = kept[kept_offsets[node] :], int64(0)
        for slot in range(offsets[node], offsets[node + 1]):
            key = scores[kind[slot]] + 1e-24 * mixed(slot)  # ties fall at random
            count = keep_if_large(row, keys, count, int64(neighbour[slot]), key)
