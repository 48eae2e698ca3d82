"""How row-by-row loops are compiled."""

import numba

# No fast-math flag that assumes finite values: NaN marks a missing reading.
kernel = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
