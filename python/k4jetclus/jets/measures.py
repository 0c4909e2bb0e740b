"""The distances and recombination schemes of the binary algorithms.

A measure describes each object by four numbers and its distance to the beam, and gives the distance of two
such descriptions. Distances are written for lanes and plain numbers alike, and are in GeV^2 unless stated.
"""

import math
from typing import Any

import numpy as np

from k4jetclus.jit import inline
from k4jetclus.kinematics import P4, add, azimuth, dot3, length, pt2, rapidity, unit
from k4jetclus.lanes import Value, absolute, from_bits, fused, maximum, minimum, to_bits, where

#: A distance that stands for none.
NEVER = 1e300
#: Negative powers of zero stop here, so that products with angles stay below NEVER.
_HEAVIEST = 1e250
#: A square below this is too near underflow for the quick formulas.
_TINY = 1e-300
#: (atanh(s) / s - 1) / u in powers of u = s^2, interpolated at the Chebyshev nodes of -0.1716 < u < 0.041.
_SERIES = (
    0.3333333333333337, 0.20000000000002977, 0.14285714285434473, 0.11111111099862325,
    0.0909090934459218, 0.07692320105569538, 0.06666716318345144, 0.058789991385926915,
    0.05200548190640749, 0.042666872017060896, 0.02346138669662827,
)  # fmt: skip
E_SCHEME, E0_SCHEME, P_SCHEME = range(3)
NO_BEAM, BEAM, VALENCIA_BEAM = range(3)
#: How the pair that is closest in angle is treated, for the algorithms that are ordered in angle.
BY_DISTANCE, ANGULAR, CAMBRIDGE = range(3)

SETTINGS = np.dtype(
    [
        ("power", "f8"),  # of the squared energy or transverse momentum
        ("scale", "f8"),  # of the angular part of a distance
        ("gamma", "f8"),
        ("tile_width", "f8"),  # no pair further apart than this in rapidity or phi can merge
        ("beam", "i8"),
        ("scheme", "i8"),
    ]
)

Point = tuple[Value, Value, Value, Value]


@inline
def recombine(p: P4, q: P4, scheme: int) -> P4:
    both = add(p, q)
    if scheme == E_SCHEME:
        return both
    size = length(both)
    if scheme == P_SCHEME:
        return both[0], both[1], both[2], size
    scale = both[3] / size if size > 0 else 0.0
    return both[0] * scale, both[1] * scale, both[2] * scale, both[3]


@inline
def _raised(base: float, power: float) -> float:
    if power == 1:
        return base
    return minimum(1.0 if power == 0 else 1 / base if power == -1 else base**power, _HEAVIEST)


@inline
def _polar(p: P4) -> Point:
    """`unit` and `length`, with the root and the division side by side: each step of a clustering waits for them."""
    size2 = fused(p[2], p[2], fused(p[1], p[1], p[0] * p[0]))
    size, inverse2 = math.sqrt(size2), 1 / size2
    if size2 < _TINY:
        x, y, z = unit(p)
        return x, y, z, size
    return p[0] * inverse2 * size, p[1] * inverse2 * size, p[2] * inverse2 * size, size


@inline
def opening(a: Point, b: Point) -> Value:
    """2 (1 - cos theta), from unit vectors, which keeps its precision at small angles."""
    dx, dy, dz = a[0] - b[0], a[1] - b[1], a[2] - b[2]
    return fused(dz, dz, fused(dy, dy, dx * dx))


@inline
def describe_kt(p: P4, settings: Any) -> tuple[Point, float]:
    x, y, z, _ = _polar(p)
    weight = _raised(p[3] * p[3], settings["power"])
    beam = NEVER if settings["beam"] == NO_BEAM else weight
    if settings["beam"] == VALENCIA_BEAM:
        beam *= _raised(x * x + y * y, settings["gamma"])
    return (x, y, z, weight * settings["scale"]), beam


@inline
def kt_distance(a: Point, b: Point) -> Value:
    return minimum(a[3], b[3]) * opening(a, b)


@inline
def describe_by_energy(p: P4, _settings: Any) -> tuple[Point, float]:
    x, y, z, _ = _polar(p)
    return (x, y, z, p[3]), NEVER


@inline
def jade_distance(a: Point, b: Point) -> Value:
    return a[3] * b[3] * opening(a, b)


@inline
def geneva_distance(a: Point, b: Point) -> Value:
    """It has no unit, and is its own y."""
    return (4 / 9) * jade_distance(a, b) / ((a[3] + b[3]) * (a[3] + b[3]) + 1e-300)


@inline
def describe_by_momentum(p: P4, _settings: Any) -> tuple[Point, float]:
    return _polar(p), NEVER


@inline
def luclus_distance(a: Point, b: Point) -> Value:
    reduced = a[3] * b[3] / (a[3] + b[3] + 1e-300)
    return reduced * reduced * opening(a, b)


@inline
def describe_as_is(p: P4, _settings: Any) -> tuple[Point, float]:
    return p, NEVER


@inline
def mass_distance(a: Point, b: Point) -> Value:
    both = a[0] + b[0], a[1] + b[1], a[2] + b[2]
    return (a[3] + b[3]) * (a[3] + b[3]) - dot3(both, both)


@inline
def _arc(s: float, u: float) -> float:
    """atanh(s) for u = s^2, and atan(s) for u = -s^2, to the last bit or so. The terms are paired for a short chain."""
    c, u2 = _SERIES, u * u
    low = fused(fused(c[3], u, c[2]), u2, fused(c[1], u, c[0]))
    middle = fused(fused(c[7], u, c[6]), u2, fused(c[5], u, c[4]))
    high = fused(c[10], u2, fused(c[9], u, c[8]))
    return fused(fused(fused(high, u2 * u2, middle), u2 * u2, low), s * u, s)


@inline
def _rapidity_and_azimuth(p: P4) -> tuple[float, float]:
    """Those of `kinematics`, without the calls and branches of the maths library."""
    if pt2(p) < _TINY:
        return rapidity(p), azimuth(p)
    top, bottom = (abs(p[3]) + abs(p[2])) ** 2, maximum((p[3] + p[2]) * (p[3] - p[2]), pt2(p))
    doublings = (to_bits(top) - to_bits(bottom) + (1 << 51)) >> 52
    bottom = from_bits(to_bits(bottom) + (doublings << 52))
    s = (top - bottom) / (top + bottom)
    y = fused(float(doublings), math.log(2) / 2, _arc(s, s * s))

    small, large = minimum(abs(p[0]), abs(p[1])), maximum(abs(p[0]), abs(p[1]))
    turn = where(small > math.tan(math.pi / 8) * large, 1.0, 0.0)  # by 45 degrees
    t = (small - turn * large) / (large + turn * small)
    from_diagonal = (1 - turn) * (math.pi / 4) - _arc(t, -t * t)
    from_y_axis = math.pi / 4 + math.copysign(from_diagonal, abs(p[0]) - abs(p[1]))
    return math.copysign(y, p[2]), math.copysign(math.pi / 2 - math.copysign(from_y_axis, p[0]), p[1])


@inline
def describe_hadronic(p: P4, settings: Any) -> tuple[Point, float]:
    y, phi = _rapidity_and_azimuth(p)
    weight = _raised(pt2(p), settings["power"])
    return (y, phi, 0.0, weight * settings["scale"]), weight


@inline
def delta_r2(a: tuple[Value, ...], b: tuple[Value, ...]) -> Value:
    """Between two (rapidity, phi)."""
    dy, dphi = a[0] - b[0], math.pi - absolute(math.pi - absolute(a[1] - b[1]))
    return fused(dy, dy, dphi * dphi)


@inline
def hadronic_distance(a: Point, b: Point) -> Value:
    return minimum(a[3], b[3]) * delta_r2(a, b)


MEASURES = {
    "kt": (describe_kt, kt_distance),
    "jade": (describe_by_energy, jade_distance),
    "geneva": (describe_by_energy, geneva_distance),
    "luclus": (describe_by_momentum, luclus_distance),
    "mass": (describe_as_is, mass_distance),
    "hadronic": (describe_hadronic, hadronic_distance),
}
