"""Sets of sensors as the bits of one integer, so that rows with the same set are cheap to group."""

from collections.abc import Sequence

import numpy as np

from deq_rul.features.kernels import kernel

MOST_NAMES = 4


@kernel
def packed(flags: np.ndarray) -> np.ndarray:
    """An integer for each row of (rows, sensors) booleans."""
    bits = np.zeros(len(flags), np.int64)
    for row in range(len(flags)):
        for c in range(flags.shape[1]):
            bits[row] |= np.int64(flags[row, c]) << c
    return bits


def unpacked(bits: np.ndarray, sensors: int) -> np.ndarray:
    """The inverse of `packed`."""
    return np.unpackbits(bits.astype("<i8")[:, None].view(np.uint8), 1, sensors, "little").view(bool)


def listed(names: Sequence[str], bits: int) -> str:
    """The names whose bits are set."""
    chosen = [name for position, name in enumerate(names) if bits >> position & 1]
    more = f" and {len(chosen) - MOST_NAMES} more" if len(chosen) > MOST_NAMES else ""
    return ", ".join(chosen[:MOST_NAMES]) + more
