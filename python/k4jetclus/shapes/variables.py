"""All the event shapes of a batch."""

import math

import numpy as np

from k4jetclus.jit import Array, Input, helper, inline, kernel
from k4jetclus.kinematics import Event, add, cross, dot, dot3, length, longest, particle, scaled, set_row, unit
from k4jetclus.lanes import fill, item, padded, put, store
from k4jetclus.shapes.thrust import (
    STACK_SIZE,
    Momenta,
    Vector,
    longest_in_plane,
    longest_projection,
    perpendicular,
    project,
)

SCALARS = (
    *("thrust", "major", "minor", "oblateness", "sphericity", "aplanarity", "c", "d"),
    *("heavy_mass", "light_mass", "total_broadening", "wide_broadening", "narrow_broadening"),
)
AXES = ("thrust_axis", "major_axis", "minor_axis", "sphericity_axis")
SHAPES = np.dtype([(name, "f8") for name in SCALARS] + [(name, "f8", 3) for name in AXES])
#: xx, yy, zz, xy, xz, yz.
Tensor = tuple[float, float, float, float, float, float]


@inline
def _oriented(axis: tuple[float, ...]) -> Vector:
    """An axis has no sign of its own. This one points forwards in z, or else in y or x."""
    sign = -1.0 if (axis[2], axis[1], axis[0]) < (0.0, 0.0, 0.0) else 1.0
    return sign * axis[0] + 0.0, sign * axis[1] + 0.0, sign * axis[2] + 0.0


@inline
def _put_axis(target: Array, axis: tuple[float, ...]) -> None:
    target[0], target[1], target[2] = _oriented(axis)


@inline
def _load(event: Event, add_missing: bool, momenta: Momenta) -> tuple[int, float]:
    """Returns the number of momenta and 1 over their summed length, or 0."""
    n, missing, summed = len(event[0]), (0.0, 0.0, 0.0), 0.0
    for i in range(n + add_missing):
        p = particle(event, i)[:3] if i < n else missing
        missing, summed = (missing[0] - p[0], missing[1] - p[1], missing[2] - p[2]), summed + length(p)
        for k in range(3):
            put(momenta[k], i, p[k])
    for k in range(3):
        store(momenta[k], n + add_missing, fill(0.0))
    return n + add_missing, 1 / summed if summed > 0 else 0.0


@inline
def _add_outer(t: Tensor, p: tuple[float, ...], w: float) -> Tensor:
    x, y, z = p[0] * w, p[1] * w, p[2] * w
    return t[0] + x * p[0], t[1] + y * p[1], t[2] + z * p[2], t[3] + x * p[1], t[4] + x * p[2], t[5] + y * p[2]


@inline
def _rotate(
    a: float, b: float, ab: float, ac: float, bc: float, u: Vector, v: Vector
) -> tuple[float, float, float, float, Vector, Vector]:
    """Jacobi's rotation that makes the element ab zero. u and v are the eigenvectors so far of a and b."""
    half = (b - a) / 2
    t = ab / (half + math.copysign(math.sqrt(half * half + ab * ab), half)) if abs(ab) > 1e-150 else 0.0
    c = 1 / math.sqrt(1 + t * t)
    s = t * c
    turned_u = c * u[0] - s * v[0], c * u[1] - s * v[1], c * u[2] - s * v[2]
    turned_v = s * u[0] + c * v[0], s * u[1] + c * v[1], s * u[2] + c * v[2]
    return a - t * ab, b + t * ab, c * ac - s * bc, s * ac + c * bc, turned_u, turned_v


@helper
def principal_axes(tensor: Tensor) -> tuple[float, float, Vector]:
    """The largest and smallest eigenvalue of a tensor with trace 1, and the eigenvector of the largest."""
    xx, yy, zz, xy, xz, yz = tensor
    u, v, w = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
    while abs(xy) + abs(xz) + abs(yz) > 1e-15:
        xx, yy, xz, yz, u, v = _rotate(xx, yy, xy, xz, yz, u, v)
        xx, zz, xy, yz, u, w = _rotate(xx, zz, xz, 0.0, yz, u, w)
        yy, zz, xy, xz, v, w = _rotate(yy, zz, yz, xy, 0.0, v, w)
        yz = 0.0
    largest = max(xx, yy, zz)
    return largest, max(0.0, min(xx, yy, zz)), w if zz == largest else v if yy == largest else u


@helper
def _tensors(event: Event, shapes: Array) -> None:
    quadratic = linear = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    for i in range(len(event[0])):
        p = particle(event, i)
        quadratic, linear = _add_outer(quadratic, p, 1.0), _add_outer(linear, p, 1 / (length(p) + 1e-300))
    trace = quadratic[0] + quadratic[1] + quadratic[2]
    if not trace > 0:
        _put_axis(shapes["sphericity_axis"], (0.0, 0.0, 1.0))
        return
    xx, yy, zz, xy, xz, yz = quadratic
    largest, smallest, axis = principal_axes((xx / trace, yy / trace, zz / trace, xy / trace, xz / trace, yz / trace))
    shapes["sphericity"], shapes["aplanarity"] = 1.5 * max(0.0, 1 - largest), 1.5 * smallest
    _put_axis(shapes["sphericity_axis"], axis)
    xx, yy, zz, xy, xz, yz = linear
    trace = xx + yy + zz
    shapes["c"] = max(0.0, 3 * (xx * yy + xx * zz + yy * zz - xy * xy - xz * xz - yz * yz) / trace**2)
    determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    shapes["d"] = max(0.0, 27 * determinant / trace**3)


@helper
def _hemispheres(event: Event, axis: Vector, shapes: Array) -> None:
    ahead = behind = (0.0, 0.0, 0.0, 0.0)
    width_ahead = width_behind = summed = 0.0
    for i in range(len(event[0])):
        p = particle(event, i)
        width, summed, forward = length(cross(p, axis)), summed + length(p), 1.0 if dot3(p, axis) >= 0 else 0.0
        ahead, behind = add(ahead, scaled(p, forward)), add(behind, scaled(p, 1 - forward))
        width_ahead, width_behind = width_ahead + width * forward, width_behind + width * (1 - forward)
    q2 = (ahead[3] + behind[3]) ** 2
    if q2 > 0:
        masses = max(0.0, dot(ahead, ahead)) / q2, max(0.0, dot(behind, behind)) / q2
        shapes["heavy_mass"], shapes["light_mass"] = max(masses), min(masses)
    if summed > 0:
        widths = width_ahead / (2 * summed), width_behind / (2 * summed)
        shapes["wide_broadening"], shapes["narrow_broadening"] = max(widths), min(widths)
        shapes["total_broadening"] = widths[0] + widths[1]


@helper
def _across_thrust(momenta: Momenta, n: int, scale: float, axis: Vector, stack: Array, shapes: Array) -> None:
    for i in range(n):
        along = dot3((item(momenta[0], i), item(momenta[1], i), item(momenta[2], i)), axis)
        for k in range(3):
            put(momenta[k], i, item(momenta[k], i) - along * axis[k])
    major = longest_in_plane(momenta, n, axis, stack)
    # What rounding leaves of collinear momenta has no direction.
    major_axis = major[:3] if major[3] * scale > 1e-12 else perpendicular(axis)
    minor_axis = unit(cross(axis, major_axis))
    shapes["major"], shapes["minor"] = major[3] * scale, project(momenta, n, minor_axis) * scale
    shapes["oblateness"] = shapes["major"] - shapes["minor"]
    _put_axis(shapes["major_axis"], major_axis)
    _put_axis(shapes["minor_axis"], minor_axis)


@kernel
def find_thrust(
    px: Input, py: Input, pz: Input, energy: Input, offsets: Input, add_missing: bool, values: Array, axes: Array
) -> None:
    table, stack = np.empty((3, padded(longest(offsets) + 1))), np.empty(STACK_SIZE)
    momenta = table[0], table[1], table[2]
    for i in range(len(values)):
        own = slice(offsets[i], offsets[i + 1])
        n, scale = _load((px[own], py[own], pz[own], energy[own]), add_missing, momenta)
        best = longest_projection(momenta, n, stack)
        values[i] = min(1.0, best[3] * scale)
        _put_axis(axes[i], best)


@kernel
def find_other_shapes(
    px: Input,
    py: Input,
    pz: Input,
    energy: Input,
    offsets: Input,
    add_missing: bool,
    thrusts: Array,
    axes: Array,
    shapes: Array,
) -> None:
    """Given the thrusts and their axes. `shapes` starts as zeros."""
    table, stack = np.empty((3, padded(longest(offsets) + 1))), np.empty(STACK_SIZE)
    momenta = table[0], table[1], table[2]
    for i in range(len(shapes)):
        own = slice(offsets[i], offsets[i + 1])
        event, axis = (px[own], py[own], pz[own], energy[own]), (axes[i, 0], axes[i, 1], axes[i, 2])
        shapes[i]["thrust"], thrust_axis = thrusts[i], shapes[i]["thrust_axis"]
        thrust_axis[0], thrust_axis[1], thrust_axis[2] = axis
        n, scale = _load(event, add_missing, momenta)
        _across_thrust(momenta, n, scale, axis, stack, shapes[i])
        _tensors(event, shapes[i])
        _hemispheres(event, axis, shapes[i])


@kernel
def split(
    px: Input,
    py: Input,
    pz: Input,
    energy: Input,
    offsets: Input,
    axes: Array,
    counts: Array,
    jets: Array,
    labels: Array,
) -> None:
    """The hemispheres that hold a particle, as jets by falling energy."""
    for i in range(len(counts)):
        axis, sides, occupied = (axes[i, 0], axes[i, 1], axes[i, 2]), [(0.0, 0.0, 0.0, 0.0)] * 2, [False, False]
        for k in range(offsets[i], offsets[i + 1]):
            p = px[k], py[k], pz[k], energy[k]
            labels[k] = side = int(dot3(p, axis) < 0)
            sides[side], occupied[side] = add(sides[side], p), True
        first = int(not occupied[0] or (occupied[1] and sides[1][3] > sides[0][3]))
        counts[i] = occupied[0] + occupied[1]
        for jet in range(counts[i]):
            set_row(jets, offsets[i] + jet, sides[first ^ jet])
        for k in range(offsets[i], offsets[i + 1]):
            labels[k] ^= first
