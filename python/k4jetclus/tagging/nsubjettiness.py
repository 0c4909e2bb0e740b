"""N-subjettiness (arXiv:1108.2701) about exclusive kt axes, as they are or after one pass of minimisation."""

import math
from typing import Any

from k4jetclus.jets.measures import delta_r2
from k4jetclus.jit import Array, helper, inline
from k4jetclus.kinematics import mass, pt2
from k4jetclus.lanes import WIDTH, Value, exp, fill, i64, load, log, minimum, sqrt, store, total, where
from k4jetclus.tagging.trees import Tree, direction, p4, subjets

#: The minimisation ends when the axes move by less than this, on average. It also softens the weights' pole.
_ACCURACY = 1e-4
_MOST_STEPS = 1000
_FAR = 1e50
#: Rapidity and phi. Axes that are not in use are far away.
Axis = tuple[float, float]


@inline
def _power(base: Value, exponent: float) -> Value:
    if exponent == 0.5:
        return sqrt(base)
    return fill(1.0) / sqrt(base) if exponent == -0.5 else exp(log(base) * exponent)


@inline
def _pull(sums: tuple[Value, ...], weight: Value, point: tuple[Value, Value], axis: Axis) -> tuple[Value, ...]:
    turn = point[1] - axis[1]
    turn = turn + where(turn > math.pi, -2 * math.pi, where(turn < -math.pi, 2 * math.pi, 0.0))
    return sums[0] + weight * (point[0] - axis[0]), sums[1] + weight * turn, sums[2] + weight


@inline
def _moved(axis: Axis, sums: tuple[Value, ...]) -> tuple[Axis, float]:
    weight = total(sums[2])
    dy, dphi = (total(sums[0]) / weight, total(sums[1]) / weight) if weight > 0 else (0.0, 0.0)
    phi = axis[1] + dphi
    return (axis[0] + dy, phi - math.copysign(2 * math.pi, phi) if abs(phi) > math.pi else phi), math.sqrt(
        dy * dy + dphi * dphi
    )


@helper
def _tau(tree: Tree, root: int, count: int, given: Any, nodes: Array, numbers: Array) -> float:
    """Not yet normalised."""
    y, phi, pt, n, beta = numbers[0], numbers[1], numbers[2], tree.n, given["beta"]
    nodes[0] = root
    subjets(tree, n - count, nodes, i64(1))
    one = direction(p4(tree, nodes[0]))
    two = direction(p4(tree, nodes[1])) if count > 1 else (_FAR, 0.0)
    three = direction(p4(tree, nodes[2])) if count > 2 else (_FAR, 0.0)
    for _ in range(_MOST_STEPS if given["minimise"] else 0):
        first = second = third = fill(0.0), fill(0.0), fill(0.0)
        for i in range(0, n, WIDTH):
            point = load(y, i), load(phi, i)
            to_one, to_two = delta_r2(point, one), delta_r2(point, two)
            nearest = minimum(minimum(to_one, to_two), delta_r2(point, three))
            weight = load(pt, i) * _power(nearest + _ACCURACY**2, beta / 2 - 1)
            first = _pull(first, where(to_one == nearest, weight, 0.0), point, one)
            weight = where(to_one == nearest, 0.0, weight)
            second = _pull(second, where(to_two == nearest, weight, 0.0), point, two)
            third = _pull(third, where(to_two == nearest, 0.0, weight), point, three)
        (one, a), (two, b), (three, c) = _moved(one, first), _moved(two, second), _moved(three, third)
        if a + b + c <= count * _ACCURACY:
            break
    sums = fill(0.0)
    for i in range(0, n, WIDTH):
        point = load(y, i), load(phi, i)
        nearest = minimum(minimum(delta_r2(point, one), delta_r2(point, two)), delta_r2(point, three))
        sums = sums + load(pt, i) * _power(nearest, beta / 2)
    return total(sums)


@helper
def nsubjettiness(tree: Tree, root: int, given: Any, lists: Array, numbers: Array, found: Array) -> bool:
    """Of a kt tree that is one jet. `found` gets the jet's mass, tau1 to tau3, tau21 and tau32."""
    found[0], norm = mass(p4(tree, root)), 0.0
    for row in range(3):
        store(numbers[row], tree.n, fill(0.0))
    for i in range(tree.n):
        numbers[0, i], numbers[1, i] = direction(p4(tree, i))
        numbers[2, i] = math.sqrt(pt2(p4(tree, i)))
        norm += numbers[2, i]
    norm *= given["R"] ** given["beta"]
    for count in range(1, 4):
        found[count] = _tau(tree, root, count, given, lists[0], numbers) / norm if tree.n > count else 0.0
    found[4], found[5] = found[2] / found[1], found[3] / found[2]
    return found[5] < given["max_tau32"]
