"""Names for the array types in signatures, and two small routines on them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Index = int | np.int64  # kernels are passed np.int64(0): numba would compile them again for a literal


def sums(index: Ints, values: Array, length: int = 0) -> Floats:
    """For each `index`, and at least up to `length`, the sum of its `values`."""
    return np.asarray(np.bincount(index, values, length), float)


def distinct(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct `keys` in order, and each key's place among them. Small ones need no sort."""
    if keys.max(initial=0) > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.bincount(keys) > 0
    return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[keys]
