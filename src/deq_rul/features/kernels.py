"""How row-by-row loops are compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and keep the machine code on disk if any of Numba's cache folders can be written."""
    # No fast-math flag that assumes finite values: NaN marks a missing reading.
    compiled = partial(numba.njit, function, nogil=True, error_model="numpy", fastmath={"contract"})
    try:
        return compiled(cache=True)
    except RuntimeError:  # Numba's "no locator available"
        return compiled()
