import numpy as np
import pytest

from k4jetclus.jit import Array, Input, kernel
from k4jetclus.native import REAL, WHOLE, caller, read, viewed

call_pick = caller(REAL, read("f8"), WHOLE)


def pick(values: Input, index: int):
    if index >= len(values):
        raise IndexError("too far")
    return values[index]


def pick_among_bytes(address: int, raw: Array, index: int):
    return call_pick(address, (viewed(raw, np.float64)[::2], index))


def test_a_call_by_address_returns_and_raises():
    address, outer = call_pick.address_of(kernel(pick, cache=False)), kernel(pick_among_bytes, cache=False)
    raw = np.arange(6.0).view(np.uint8)
    assert outer(address, raw, 2) == 4
    with pytest.raises(IndexError, match="too far"):
        outer(address, raw, 3)


def test_a_kernel_with_another_result_has_no_address():
    with pytest.raises(TypeError, match="returns float64, not int64"):
        caller(WHOLE, read("f8"), WHOLE).address_of(kernel(pick, cache=False))
