"""Names for the array types in signatures, and one sum that NumPy's own types misname."""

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
