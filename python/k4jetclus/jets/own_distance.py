"""The engine with a user's distance, which takes one pair at a time."""

import functools
import itertools
import sys
from collections.abc import Callable
from typing import Any

import numba

from k4jetclus.errors import InputError
from k4jetclus.jets import engine
from k4jetclus.jets.measures import Point, describe_as_is
from k4jetclus.jit import inline, specialise
from k4jetclus.lanes import WIDTH, Value, fill, lane, with_lane

_serial = itertools.count()
#: `specialise` replaces this.
users_distance: Any = None


@inline
def order(others: Point, point: Point, _limits: Any) -> Value:
    result = fill(0.0)
    for k in range(WIDTH):
        other = lane(others[0], k), lane(others[1], k), lane(others[2], k), lane(others[3], k)
        if other[3] == other[3]:  # not a vacant slot
            result = with_lane(result, k, users_distance(other, point))
    return result


@functools.lru_cache(32)
def engine_for(function: Callable[[Point, Point], float]) -> Any:
    p4 = numba.types.UniTuple(numba.float64, 4)
    try:
        # With numpy's rules a division by zero gives inf or NaN, and such a pair never merges.
        compiled = numba.njit(numba.float64(p4, p4), error_model="numpy")(getattr(function, "py_func", function))
    except (numba.core.errors.NumbaError, TypeError) as error:
        raise InputError(f"the distance must compile with numba for two tuples (px, py, pz, E): {error}") from error
    name = f"own_{next(_serial)}"
    in_lanes = specialise(sys.modules[__name__], name, users_distance=compiled).order
    return specialise(engine, name, cache=False, describe=describe_as_is, distance=compiled, order=in_lanes)
