"""Memory for large events.

Fresh memory costs a fault for every page, which can take as long as the clustering. Linux has huge pages for those
who ask, as numpy does and numba does not.
"""

import mmap
from typing import Any

import numpy as np
from numba import types

from k4jetclus.jit import Array, allocating

_HUGE_PAGE = 2**21
_LARGE = 2 * _HUGE_PAGE
_ADVICE = getattr(mmap, "MADV_HUGEPAGE", 0)
_madvise = types.ExternalFunction("madvise", types.intc(types.intp, types.intp, types.intc))


def page_aligned(n: int, dtype: Any) -> Array:
    """As np.empty. A large array lies wholly in huge pages; the spare memory around it is never touched."""
    size = np.empty(0, dtype).itemsize
    if n * size < _LARGE:
        return np.empty(n, dtype)
    array = np.empty(n + 2 * _HUGE_PAGE // size, dtype)
    first = -np.int64(array.ctypes.data) % _HUGE_PAGE // size
    return array[first : first + n]


_page_aligned = allocating(page_aligned)


@allocating
def large_empty(n: int, dtype: Any) -> Array:
    """page_aligned, for kernels."""
    array = _page_aligned(n, dtype)
    if _ADVICE and array.nbytes >= _LARGE:
        _madvise(np.int64(array.ctypes.data), -(-array.nbytes // _HUGE_PAGE) * _HUGE_PAGE, _ADVICE)
    return array
