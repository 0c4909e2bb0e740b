"""Exact thrust and major, by branch and bound.

f(n) = sum |p.n| is convex and grows in proportion to n, so inside a spherical triangle it stays below the
linear function through its values at the corners. A triangle in which that function cannot beat the best value so
far is dropped, and any other is halved. A direction that beats it is followed uphill to a sum of signed momenta.
"""

import math

from k4jetclus.jit import Array, helper, inline
from k4jetclus.kinematics import P4, cross, dot3, get_row, length, set_row, unit
from k4jetclus.lanes import WIDTH, absolute, fill, load, maximum, total, where

Vector = tuple[float, float, float]
#: x, y and z of the momenta, followed by zeros up to a whole number of lanes.
Momenta = tuple[Array, Array, Array]
#: No direction beats the result by more than this factor.
_TOLERANCE = 1 + 1e-12
#: Room for the corners of the triangles that wait. The tolerance ends the halving at a depth of about 45.
STACK_SIZE = 12 * 128


@inline
def project(momenta: Momenta, n: int, axis: tuple[float, ...]) -> float:
    summed = fill(0.0)
    for i in range(0, n, WIDTH):
        summed = summed + absolute(dot3((load(momenta[0], i), load(momenta[1], i), load(momenta[2], i)), axis))
    return total(summed)


@helper
def _climb(momenta: Momenta, n: int, axis: Vector) -> P4:
    """The local maximum above this direction, as (x, y, z, value)."""
    best = axis[0], axis[1], axis[2], -1.0
    while True:
        x = y = z = fill(0.0)
        for i in range(0, n, WIDTH):
            p = load(momenta[0], i), load(momenta[1], i), load(momenta[2], i)
            sign = where(dot3(p, best) < 0.0, -1.0, 1.0)
            x, y, z = x + p[0] * sign, y + p[1] * sign, z + p[2] * sign
        summed = total(x), total(y), total(z)
        if not length(summed) > best[3]:
            return best
        axis = unit(summed)
        best = axis[0], axis[1], axis[2], length(summed)


@inline
def _corner(momenta: Momenta, n: int, axis: Vector, best: P4) -> tuple[P4, P4]:
    """The direction with its value, and the best so far."""
    value = project(momenta, n, axis)
    return (axis[0], axis[1], axis[2], value), _climb(momenta, n, axis) if value > best[3] * _TOLERANCE else best


@inline
def _middle(a: P4, b: P4) -> Vector:
    return unit((a[0] + b[0], a[1] + b[1], a[2] + b[2]))


@inline
def _opposite(a: P4) -> P4:
    return -a[0], -a[1], -a[2], a[3]


@inline
def _sine(cosine: float) -> float:
    return math.sqrt(maximum(1 - cosine * cosine, 0.0))


@inline
def _is_beaten(a: P4, b: P4, c: P4, best: float) -> bool:
    """Whether the matrix v_i.v_j - f_i f_j / best^2 of the corners is copositive, by Hadeler's criterion."""
    scale = 1 / (best * _TOLERANCE)
    fa, fb, fc = a[3] * scale, b[3] * scale, c[3] * scale
    sa, sb, sc = _sine(fa), _sine(fb), _sine(fc)
    ab, ac, bc = dot3(a, b) - fa * fb, dot3(a, c) - fa * fc, dot3(b, c) - fb * fc
    edges = ab + sa * sb, ac + sa * sc, bc + sb * sc
    inside = sa * sb * sc + ab * sc + ac * sb + bc * sa
    return (min(edges) >= 0) & ((inside >= 0) | (inside * inside <= 2 * edges[0] * edges[1] * edges[2]))


@inline
def perpendicular(axis: tuple[float, ...]) -> Vector:
    return unit(cross(axis, (1.0, 0.0, 0.0) if abs(axis[0]) < 0.6 else (0.0, 1.0, 0.0)))


@helper
def longest_projection(momenta: Momenta, n: int, stack: Array) -> P4:
    """The axis that maximises sum |p.n|, and that sum."""
    hardest, most = (0.0, 0.0, 1.0), 0.0
    for i in range(n):
        p = momenta[0][i], momenta[1][i], momenta[2][i]
        if dot3(p, p) > most:
            hardest, most = p, dot3(p, p)
    if most == 0:
        return 0.0, 0.0, 1.0, 0.0
    pole = best = _climb(momenta, n, hardest)
    east, best = _corner(momenta, n, perpendicular(pole), best)
    north, best = _corner(momenta, n, cross(pole, east), best)
    top = 0
    for a, b in (
        (east, north),
        (north, _opposite(east)),
        (_opposite(east), _opposite(north)),
        (_opposite(north), east),
    ):
        set_row(stack, top, pole)
        set_row(stack, top + 1, a)
        set_row(stack, top + 2, b)
        top += 3
    while top:
        top -= 3
        a, b, c = get_row(stack, top), get_row(stack, top + 1), get_row(stack, top + 2)
        while not _is_beaten(a, b, c, best[3]) and 4 * (top + 3) <= STACK_SIZE and dot3(a, b) < 1 - 1e-14:
            # The newest corner is opposite the edge to halve, which keeps the triangles well shaped.
            middle, best = _corner(momenta, n, _middle(a, b), best)
            set_row(stack, top, b)
            set_row(stack, top + 1, c)
            set_row(stack, top + 2, middle)
            a, b, c, top = c, a, middle, top + 3
    return best


@helper
def longest_in_plane(momenta: Momenta, n: int, normal: tuple[float, ...], stack: Array) -> P4:
    """The same among directions across `normal`, for momenta that lie in that plane."""
    first = perpendicular(normal)
    east, best = _corner(momenta, n, first, (first[0], first[1], first[2], 0.0))
    north, best = _corner(momenta, n, cross(normal, east), best)
    if best[3] == 0:
        return best
    set_row(stack, 0, _opposite(east))
    set_row(stack, 1, north)
    a, top = east, 2
    while top:
        b = get_row(stack, top - 1)
        if _is_beaten(a, b, b, best[3]) or dot3(a, b) >= 1 - 1e-14:
            a, top = b, top - 1
        else:
            middle, best = _corner(momenta, n, _middle(a, b), best)
            set_row(stack, top, middle)
            top += 1
    return best
