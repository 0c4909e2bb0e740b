"""RNTuple's split encoding, which compresses sooner and better: all the numbers' first bytes, then their second."""

import numpy as np

from k4jetclus.jit import Array, inline, kernel
from k4jetclus.lanes import item, put
from k4jetclus.native import viewed

#: The kinds of numbers that we write split. Not int64, which offsets have too, nor doubles, which in
#: MCParticles repeat so often that they compress better whole.
SPLIT = [np.dtype(name) for name in ("int32", "uint32", "uint64", "float32")]


@inline
def _spread(numbers: Array, zigzag: bool, planes: Array) -> None:
    n = len(numbers)
    for byte in range(numbers.itemsize):
        for i in range(n):
            number = item(numbers, i)
            put(planes, byte * n + i, ((number << 1) ^ (number >> 31) if zigzag else number) >> 8 * byte)


@kernel
def _split(raw: Array, width: int, zigzag: bool) -> Array:
    planes = np.empty(len(raw), np.uint8)
    if width == 8:
        _spread(viewed(raw, np.int64), False, planes)
    elif zigzag:
        _spread(viewed(raw, np.int32), True, planes)
    else:
        _spread(viewed(raw, np.int32), False, planes)
    return planes


def split(column: np.ndarray) -> np.ndarray:
    """Of a kind in SPLIT. A signed integer also has its sign moved to the lowest bit."""
    return _split(np.require(column, None, ["C", "W"]).view(np.uint8), column.itemsize, column.dtype.kind == "i")
