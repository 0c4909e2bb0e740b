"""What CLUE does to one hit or one pair of hits.

These run on lanes of eight hits and on single ones. All processors must round alike, so they use only IEEE
operations, and `product` for any multiplication that feeds an addition.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from k4jetclus.constants import LIGHT_SPEED
from k4jetclus.jit import Array, inline
from k4jetclus.lanes import Value, f32, f64, i32, i64, item, load, product, sqrt, where

# The spaces in which hits are compared. The first two are per layer.
BARREL, ENDCAP, CARTESIAN, SPACETIME, POLAR = range(5)
#: Hits see only those of their own part of the detector. A part is its number times SPACES plus its space.
SPACES = 8
OUTLIER, FOLLOWER, SEED = range(3)

#: Of rho, delta, status and cluster.
RESULT_TYPES = (np.float32, np.float32, np.int8, np.int32)

SETTINGS = np.dtype(
    [
        ("dc", "f4"),
        ("rhoc", "f4"),
        ("seed_distance", "f4"),
        ("outlier_distance", "f4"),
        ("isolated_rhoc", "f4"),  # takes the place of rhoc for hits beyond the outlier distance
        ("angle_scale", "f4"),
        ("kernel", "f8"),
    ],
    align=True,
)

#: Beyond this, coordinates and densities could overflow.
LARGEST = np.float32(1e30)
#: Phi is a 32-bit integer, 2^32 to the turn: differences wrap by themselves, and there is no seam.
PHI_STEP = 2 * math.pi / 2**32

#: (phi, a, b, c, d). In curved spaces d is half the length of one step in phi; otherwise phi is 0.
Point = tuple[Value, Value, Value, Value, Value]


class Placed(NamedTuple):
    """The hits of one surface: their index in the event, and their points."""

    hit: Array
    phi: Array
    a: Array
    b: Array
    c: Array
    d: Array


@inline
def point_at(placed: Placed, i: int) -> Point:
    return item(placed.phi, i), item(placed.a, i), item(placed.b, i), item(placed.c, i), item(placed.d, i)


@inline
def points_from(placed: Placed, i: int) -> Point:
    return load(placed.phi, i), load(placed.a, i), load(placed.b, i), load(placed.c, i), load(placed.d, i)


@inline
def usable(x: float, y: float, z: float, time: float, energy: float) -> Value:
    return (
        (abs(x) < LARGEST) & (abs(y) < LARGEST) & (abs(z) < LARGEST) & (abs(time) < LARGEST) & (abs(energy) < LARGEST)
    )


@inline
def surface_of(part: int, layer: int, z: float) -> int:
    """Equal for hits that can see each other. Clusters are numbered in its order."""
    space = part % SPACES
    side = where((space == ENDCAP) & (z < 0), i64(1), i64(0))
    return (i64(part) << 33) | (side << 32) | where(space <= ENDCAP, i64(layer) + 2**31, i64(0))


@inline
def space_of(surface: int) -> int:
    return (surface >> 33) & (SPACES - 1)


@inline
def is_curved(space: int) -> bool:
    return (space == BARREL) | (space == POLAR)


@inline
def angle(y: Value, x: Value) -> Value:
    """atan2 to 1e-10, in operations that vectorise and that every processor rounds alike."""
    along, across = where(x < 0.0, 0.0 - x, x), where(y < 0.0, 0.0 - y, y)
    steep = across > along
    short, long = where(steep, along, across), where(steep, across, along)
    past_half = short > long * (math.sqrt(2.0) - 1.0)
    tangent = where(past_half, short - long, short) / where(long > 0.0, where(past_half, short + long, long), 1.0)
    square = product(tangent, tangent)
    fourth, series = product(square, square), product(square, 0.0) + 1.0 / 21
    for power in range(17, 0, -4):  # two terms at a time, so that each waits for half as many others
        series = 1.0 / power - product(square, 1.0 / (power + 2)) + product(fourth, series)
    result = product(tangent, series) + where(past_half, math.pi / 4, 0.0)
    result = where(steep, math.pi / 2 - result, result)
    result = where(x < 0.0, math.pi - result, result)
    return where(y < 0.0, 0.0 - result, result)


@inline
def place(space: int, x: Value, y: Value, z: Value, time: Value, angle_scale: float) -> Point:
    zero = f32(x - x)
    if space == ENDCAP:
        return i32(zero), x, zero, y, zero
    if not is_curved(space):
        return i32(zero), x, y, z, product(time, f32(LIGHT_SPEED)) if space == SPACETIME else zero
    steps = angle(f64(y), f64(x)) * (1 / PHI_STEP)
    phi = i32(where(steps < 2.0**31, steps, -(2.0**31)))
    radius = sqrt(product(f64(x), f64(x)) + product(f64(y), f64(y)))
    if space == BARREL:
        return phi, z, zero, zero, f32(radius * (PHI_STEP / 2))
    theta = f32(angle(radius, f64(z)) * f64(angle_scale))
    return phi, theta, z, zero, zero + f32(f64(angle_scale) * (PHI_STEP / 2))


@inline
def square(value: Value) -> Value:
    return product(value, value)


@inline
def distance2(space: int, p: Point, q: Point) -> Value:
    """The squared distance. It is symmetric: an arc is measured at the mean of the two radii."""
    total = square(p[1] - q[1])
    if space == ENDCAP:
        return total + square(p[3] - q[3])
    if is_curved(space):
        total = total + square(f32(i32(p[0] - q[0])) * (p[4] + q[4]))
        return total if space == BARREL else total + square(p[2] - q[2])
    return total + square(p[2] - q[2]) + square(p[3] - q[3]) + square(p[4] - q[4])


@inline
def energy_step(largest_energy: float, n_hits: int) -> float:
    """Densities are summed in whole steps, so in any order exactly. This is the finest that cannot overflow."""
    return math.ldexp(1.0, math.frexp(f64(largest_energy) * n_hits)[1] - 62)


@inline
def in_steps(energy: Value, step: float) -> Value:
    return i64(f64(energy) * (1.0 / step))


@inline
def add_neighbour(steps: Value, d2: Value, neighbour_steps: int, dc: float) -> Value:
    return steps + where(d2 <= square(dc), neighbour_steps, i64(0))


@inline
def density(energy: Value, neighbour_steps: Value, step: float, kernel: float) -> Value:
    return f32(f64(energy) + product(f64(neighbour_steps), step * kernel))


@inline
def wins_tie(i: int, j: int, energy: Array, x: Array, y: Array, z: Array, time: Array) -> bool:
    """Whether hit i comes before an equally dense hit j. The index decides only between identical hits."""
    if energy[i] != energy[j]:
        return energy[i] > energy[j]
    if x[i] != x[j]:
        return x[i] > x[j]
    if y[i] != y[j]:
        return y[i] > y[j]
    if z[i] != z[j]:
        return z[i] > z[j]
    if time[i] != time[j]:
        return time[i] > time[j]
    return i < j


@inline
def keep_nearer(
    nearest_d2: Value, nearest: Value, d2: Value, candidate: Value, above_hit: Value, above_nearest: Value
) -> tuple[Value, Value]:
    """The nearest higher hit so far, after one more candidate. Of two equally near, the higher counts."""
    d2 = where(above_hit, d2, f32(math.inf))
    better = (d2 < nearest_d2) | ((d2 == nearest_d2) & above_nearest)
    return where(d2 < nearest_d2, d2, nearest_d2), where(better, candidate, nearest)


@inline
def reach(settings: Any) -> float:
    """How far a nearest higher is looked for."""
    return max(settings["seed_distance"], settings["outlier_distance"])


@inline
def separation(nearest_d2: Value, settings: Any) -> Value:
    delta = sqrt(nearest_d2)
    return where(delta <= reach(settings), delta, f32(math.inf))


@inline
def classify(rho: Value, delta: Value, settings: Any) -> Value:
    """A hit's own role. A follower still ends as an outlier if its chain leads to one."""
    isolated = delta > settings["outlier_distance"]
    thin = rho < where(isolated, settings["isolated_rhoc"], settings["rhoc"])
    if_dense = where(delta > settings["seed_distance"], i32(SEED), i32(FOLLOWER))
    return where(thin, where(isolated, i32(OUTLIER), i32(FOLLOWER)), if_dense)
