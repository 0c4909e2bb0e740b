"""Working memory for large events.

Fresh memory costs a fault for every page, which can take as long as the clustering. numpy avoids that by asking Linux
for huge pages, but numba does not.
"""

import mmap
from typing import Any

import numpy as np
from numba import types

from k4jetclus.jit import Array, allocating

_HUGE_PAGE = 2**21
_ADVICE = getattr(mmap, "MADV_HUGEPAGE", 0)
_madvise = types.ExternalFunction("madvise", types.intc(types.intp, types.intp, types.intc))


@allocating
def large_empty(shape: Any, dtype: Any) -> Array:
    """As np.empty."""
    array = np.empty(shape, dtype)
    if _ADVICE and array.nbytes >= 2 * _HUGE_PAGE:
        address = np.int64(array.ctypes.data)
        skipped = -address % _HUGE_PAGE
        _madvise(address + skipped, (array.nbytes - skipped) // _HUGE_PAGE * _HUGE_PAGE, _ADVICE)
    return array
