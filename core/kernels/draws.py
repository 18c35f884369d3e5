"""Random numbers inside kernels."""

import numpy as np

from core.kernels.compiled import int64, kernel


@kernel(allocates=False, inlined=True)
def mixed(key: int) -> np.uint64:
    """64 random bits from `key` (SplitMix64), so that a draw depends on its node and not on its thread."""
    bits = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@kernel(allocates=False, inlined=True)
def drawn(bits: np.uint64, count: int) -> tuple[np.uint64, int]:
    """The next random `bits`, and a number below `count`."""
    bits = bits * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return bits, int64((bits >> np.uint64(32)) * np.uint64(count) >> np.uint64(32))
