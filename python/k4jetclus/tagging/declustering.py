"""The Johns Hopkins tagger (arXiv:0806.0848) and CMS's variant of it."""

import math
from typing import Any

from k4jetclus.jets.measures import delta_r2
from k4jetclus.jit import Array, helper, inline
from k4jetclus.kinematics import P4, add, dot, mass, pt2
from k4jetclus.lanes import i64
from k4jetclus.tagging.trees import Tree, direction, keep_hardest, p4, parents


@inline
def _too_close(tree: Tree, node: int, one: int, two: int, given: Any) -> bool:
    a, b = direction(p4(tree, one)), direction(p4(tree, two))
    if given["is_cms"]:
        return math.sqrt(delta_r2(a, b)) < given["delta_r"] - given["slope"] * math.sqrt(pt2(p4(tree, node)))
    return abs(a[0] - b[0]) + math.pi - abs(math.pi - abs(a[1] - b[1])) < given["delta_r"]


@helper
def _split(tree: Tree, node: int, least_pt2: float, given: Any) -> tuple[int, int]:
    """The first two hard parents on the way down, or -1."""
    while node >= tree.n:
        hard, soft = parents(tree, node)
        if pt2(p4(tree, soft)) > pt2(p4(tree, hard)):
            hard, soft = soft, hard
        if pt2(p4(tree, hard)) < least_pt2 or _too_close(tree, node, hard, soft, given):
            break
        if pt2(p4(tree, soft)) >= least_pt2:
            return hard, soft
        node = hard
    return -1, -1


@inline
def _cosine_in_frame(frame: P4, p: P4, q: P4) -> float:
    """Of the angle between p and q, where `frame` is at rest."""
    m2, e_p, e_q = dot(frame, frame), dot(frame, p), dot(frame, q)
    return (e_p * e_q - m2 * dot(p, q)) / math.sqrt((e_p * e_p - m2 * dot(p, p)) * (e_q * e_q - m2 * dot(q, q)))


@helper
def decluster(tree: Tree, root: int, given: Any, lists: Array, _numbers: Array, found: Array) -> bool:
    """`found` gets the top's mass and pT, the W's mass and the helicity angle's cosine."""
    nodes, count, is_cms = lists[0], i64(0), given["is_cms"] != 0
    least_pt2 = given["delta_p"] ** 2 * pt2(p4(tree, root))
    for half in _split(tree, root, least_pt2, given):
        one, two = _split(tree, half, least_pt2, given)
        nodes[count], nodes[count + 1] = one if one >= 0 else half, two
        count += 1 + (one >= 0)
    if count < 3:
        return False
    top = w = softer = (0.0, 0.0, 0.0, 0.0)
    for node in nodes[:count]:
        top = add(top, p4(tree, node))
    count = keep_hardest(tree.p4, nodes, count, 3 if is_cms else 4)
    target, nearest = 0.0 if is_cms else given["w_mass"], math.inf
    for j in range(1, count):
        for i in range(j):
            pair = add(p4(tree, nodes[i]), p4(tree, nodes[j]))
            if abs(mass(pair) - target) < nearest:
                nearest, w, softer = abs(mass(pair) - target), pair, p4(tree, nodes[j])
    found[0], found[1], found[2], found[3] = mass(top), math.sqrt(pt2(top)), mass(w), _cosine_in_frame(w, top, softer)
    return given["w_low"] <= found[2] <= given["w_high"] and (is_cms or found[3] <= given["max_cos_theta_w"])
