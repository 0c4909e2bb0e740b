"""Four-momenta in compiled code, as tuples of px, py, pz, E."""

import math

from k4jetclus.jit import Array, Input, brief_kernel, inline
from k4jetclus.lanes import Value, item, maximum, put

P4 = tuple[float, float, float, float]
#: px, py, pz and E of one event.
Event = tuple[Array, Array, Array, Array]
#: FastJet's rapidity of a particle along the beam, to which it adds |pz|.
BEAM_RAPIDITY = 1e5
#: Beyond this, powers of momenta could overflow.
LARGEST = 1e30
#: A stored energy that is this close to the one from momentum and mass differs only by its rounding.
_SINGLE_PRECISION = 3e-7


@brief_kernel
def find_unusable(px: Input, py: Input, pz: Input, energy: Input) -> int:
    """The first particle with a NaN or huge component, or -1."""
    for i in range(len(px)):
        x, y, z, e = particle((px, py, pz, energy), i)
        if not (abs(x) < LARGEST) & (abs(y) < LARGEST) & (abs(z) < LARGEST) & (abs(e) < LARGEST):
            return i
    return -1


@inline
def with_mass(px: float, py: float, pz: float, m: float, energy: float | None) -> P4:
    """In single precision a stored energy has lost the mass of a fast particle. It is None if there is none."""
    on_shell = math.sqrt(px * px + py * py + pz * pz + m * m)
    if energy is None:
        return px, py, pz, on_shell
    return px, py, pz, on_shell if abs(energy - on_shell) <= _SINGLE_PRECISION * on_shell else energy


@inline
def from_origin(x: float, y: float, z: float, energy: float) -> P4:
    """The massless particle that left this energy at this position."""
    distance = math.sqrt(x * x + y * y + z * z)
    scale = energy / (distance if distance else math.inf)
    return x * scale, y * scale, z * scale, energy


@inline
def longest(offsets: Array) -> int:
    """The most elements in one event."""
    most = 0
    for event in range(len(offsets) - 1):
        most = max(most, offsets[event + 1] - offsets[event])
    return most


@inline
def particle(event: Event, i: int) -> P4:
    return item(event[0], i), item(event[1], i), item(event[2], i), item(event[3], i)


@inline
def get_row(table: Array, i: int) -> P4:
    """From a flat array with four numbers a row."""
    return item(table, 4 * i), item(table, 4 * i + 1), item(table, 4 * i + 2), item(table, 4 * i + 3)


@inline
def set_row(table: Array, i: int, p: P4) -> None:
    put(table, 4 * i, p[0])
    put(table, 4 * i + 1, p[1])
    put(table, 4 * i + 2, p[2])
    put(table, 4 * i + 3, p[3])


@inline
def add(p: P4, q: P4) -> P4:
    return p[0] + q[0], p[1] + q[1], p[2] + q[2], p[3] + q[3]


@inline
def scaled(p: P4, factor: float) -> P4:
    return p[0] * factor, p[1] * factor, p[2] * factor, p[3] * factor


@inline
def dot3(p: tuple[Value, ...], q: tuple[Value, ...]) -> Value:
    return p[0] * q[0] + p[1] * q[1] + p[2] * q[2]


@inline
def dot(p: P4, q: P4) -> float:
    return p[3] * q[3] - dot3(p, q)


@inline
def length(p: tuple[float, ...]) -> float:
    return math.sqrt(dot3(p, p))


@inline
def mass(p: P4) -> float:
    """0 if rounding has left the energy below the momentum."""
    return math.sqrt(maximum(dot(p, p), 0.0))


@inline
def unit(p: tuple[float, ...]) -> tuple[float, float, float]:
    """The direction. Without one it is the z axis, as in FastJet."""
    size = length(p)
    if size == 0:
        return 0.0, 0.0, 1.0
    scale = 1 / size
    return p[0] * scale, p[1] * scale, p[2] * scale


@inline
def cross(p: tuple[float, ...], q: tuple[float, ...]) -> tuple[float, float, float]:
    return p[1] * q[2] - p[2] * q[1], p[2] * q[0] - p[0] * q[2], p[0] * q[1] - p[1] * q[0]


@inline
def pt2(p: P4) -> float:
    return p[0] * p[0] + p[1] * p[1]


@inline
def rapidity(p: P4) -> float:
    transverse_mass2 = maximum((p[3] + p[2]) * (p[3] - p[2]), pt2(p))
    if transverse_mass2 == 0:
        return math.copysign(BEAM_RAPIDITY + abs(p[2]), p[2])
    return math.copysign(0.5 * math.log((abs(p[3]) + abs(p[2])) ** 2 / transverse_mass2), p[2])


@inline
def azimuth(p: P4) -> float:
    return math.atan2(p[1], p[0])
