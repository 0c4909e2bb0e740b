"""The distances and recombination schemes of the binary algorithms.

A measure describes each object by four numbers and its distance to the beam, and gives the distance of two
such descriptions. Distances are written for lanes and plain numbers alike, and are in GeV^2 unless stated.
"""

import math
from typing import Any

import numpy as np

from k4jetclus.jit import inline
from k4jetclus.kinematics import P4, add, azimuth, dot3, length, pt2, rapidity, unit
from k4jetclus.lanes import Value, absolute, fused, minimum

#: A distance that stands for none.
NEVER = 1e300
#: Negative powers of zero stop here, so that products with angles stay below NEVER.
_HEAVIEST = 1e250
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
def opening(a: Point, b: Point) -> Value:
    """2 (1 - cos theta), from unit vectors, which keeps its precision at small angles."""
    dx, dy, dz = a[0] - b[0], a[1] - b[1], a[2] - b[2]
    return fused(dz, dz, fused(dy, dy, dx * dx))


@inline
def describe_kt(p: P4, settings: Any) -> tuple[Point, float]:
    x, y, z = unit(p)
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
    x, y, z = unit(p)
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
    x, y, z = unit(p)
    return (x, y, z, length(p)), NEVER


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
def describe_hadronic(p: P4, settings: Any) -> tuple[Point, float]:
    weight = _raised(pt2(p), settings["power"])
    return (rapidity(p), azimuth(p), 0.0, weight * settings["scale"]), weight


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
