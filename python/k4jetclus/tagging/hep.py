"""The HEPTopTagger (arXiv:1006.2833): the filtered triplet nearest the top mass, then cuts on its pair masses.

Filtering clusters a triplet's particles again. Until one of the three parts merges with something in the jet's tree,
that takes the steps that the tree already has. So it starts from the subjets of that moment, which are few.
"""

import math
from typing import Any, NamedTuple

from k4jetclus.jets.measures import delta_r2
from k4jetclus.jit import Array, helper, inline
from k4jetclus.kinematics import add, get_row, mass, pt2, set_row
from k4jetclus.lanes import i64, item, put
from k4jetclus.tagging.trees import Tree, direction, keep_hardest, p4, parents, subjets


class _Few(NamedTuple):
    """Objects to merge. A compiled copy of the engine would cost the first job more than all the rest of the tagger."""

    p4: Array
    y: Array
    phi: Array
    gap: Array  # the squared distance to `nearest`
    nearest: Array


@helper
def _find_nearest(i: int, count: int, few: _Few) -> None:
    own, gap, nearest = (item(few.y, i), item(few.phi, i)), math.inf, i
    for j in range(count):
        d = delta_r2(own, (item(few.y, j), item(few.phi, j)))
        if d < gap and j != i:
            gap, nearest = d, j
    few.gap[i], few.nearest[i] = gap, nearest


@helper
def _merge(count: int, radius2: float, fewest: int, few: _Few) -> int:
    """Cambridge/Aachen, in place. Returns how many are left."""
    for i in range(count):
        few.y[i], few.phi[i] = direction(get_row(few.p4, i))
    for i in range(count):
        _find_nearest(i, count, few)
    while count > fewest:
        i = 0
        for j in range(count):
            i = j if item(few.gap, j) < item(few.gap, i) else i
        if not few.gap[i] < radius2:
            break
        kept, gone, count = min(i, few.nearest[i]), max(i, few.nearest[i]), count - 1
        set_row(few.p4, kept, add(get_row(few.p4, kept), get_row(few.p4, gone)))
        few.y[kept], few.phi[kept] = direction(get_row(few.p4, kept))
        set_row(few.p4, gone, get_row(few.p4, count))
        few.y[gone], few.phi[gone] = few.y[count], few.phi[count]
        few.gap[gone], few.nearest[gone] = few.gap[count], few.nearest[count]
        # The others need not learn of the new object: it is enough that one of the closest pair knows the other.
        for j in range(count):
            if j == kept or item(few.nearest, j) == kept or item(few.nearest, j) == gone:
                _find_nearest(j, count, few)
            elif item(few.nearest, j) == count:
                put(few.nearest, j, gone)
    return count


@inline
def _hard_parts(tree: Tree, root: int, given: Any, parts: Array, ends: Array, stack: Array) -> int:
    """`ends` gets, by node, the step at which a part merges."""
    stack[0], depth, count = root, 1, 0
    while depth:
        depth -= 1
        node = stack[depth]
        if node < tree.n or mass(p4(tree, node)) < given["subjet_mass"]:
            parts[count], count = node, count + 1
            continue
        heavy, light = parents(tree, node)
        if mass(p4(tree, light)) > mass(p4(tree, heavy)):
            heavy, light = light, heavy
        stack[depth], stack[depth + 1] = heavy, light
        ends[heavy] = ends[light] = node - tree.n
        depth += 1 + (mass(p4(tree, heavy)) < given["mass_drop"] * mass(p4(tree, node)))
    return count


@inline
def _steps_within(radius2: float, reach: Array, most: int) -> int:
    """The number of steps, up to `most`, that clustering with this radius takes."""
    least = 0
    while least < most:
        middle = (least + most) // 2
        least, most = (middle + 1, most) if item(reach, middle) < radius2 else (least, middle)
    return least


@inline
def _filter(tree: Tree, nodes: Array, end: int, reach: Array, given: Any, few: _Few) -> int:
    """Put the hardest small jets of three nodes, the first of which merges at step `end`, into `few`."""
    a, b, c = direction(p4(tree, nodes[0])), direction(p4(tree, nodes[1])), direction(p4(tree, nodes[2]))
    radius2 = min(given["filter_radius"] ** 2, min(delta_r2(a, b), delta_r2(a, c), delta_r2(b, c)) / 4)
    count, source = subjets(tree, _steps_within(radius2, reach, end), nodes, i64(3)), tree.p4
    if reach[end] < radius2:
        source = few.p4[4 * count :]
        for i in range(count):
            set_row(source, i, p4(tree, nodes[i]))
            nodes[i] = i
        count = _merge(count, radius2, i64(1), _Few(source, few.y, few.phi, few.gap, few.nearest))
    count = keep_hardest(source, nodes, count, int(given["filter_jets"]))
    for i in range(count):
        set_row(few.p4, i, get_row(source, nodes[i]))
    return count


@inline
def _passes_mass_ratios(top: float, m12: float, m13: float, m23: float, given: Any) -> bool:
    ratio, w = m23 / top, given["w_mass"] / given["top_mass"]
    low, high = (1 - given["w_tolerance"]) * w, (1 + given["w_tolerance"]) * w
    passes = low < ratio < high and 0.2 < math.atan2(m13, m12) < 1.3
    for x in (m13 / m12, m12 / m13):
        passes |= ratio > 0.35 and low * low * (1 + x * x) < 1 - ratio * ratio < high * high * (1 + x * x)
    return passes


@inline
def _try_candidate(count: int, given: Any, few: _Few, order: Array, nearest: float, found: Array) -> float:
    """Keep these filtered jets if their mass is nearer the top's than `nearest`. Returns the lesser of the two."""
    top = (0.0, 0.0, 0.0, 0.0)
    for i in range(count):
        top = add(top, get_row(few.p4, i))
    miss = abs(mass(top) - given["top_mass"])
    if not (count >= 3 and given["top_low"] <= mass(top) <= given["top_high"] and miss < nearest):
        return nearest
    order[0], order[1], order[2] = 0, 1, 2
    keep_hardest(few.p4, order, _merge(count, math.inf, i64(3), few), i64(3))
    one, two, three = get_row(few.p4, order[0]), get_row(few.p4, order[1]), get_row(few.p4, order[2])
    found[0], found[1], found[2] = mass(top), math.sqrt(pt2(top)), math.inf
    found[3], found[4], found[5] = mass(add(one, two)), mass(add(one, three)), mass(add(two, three))
    for pair in range(3, 6):
        if abs(found[pair] - given["w_mass"]) < abs(found[2] - given["w_mass"]):
            found[2] = found[pair]
    return miss


@helper
def hep_top_tagger(tree: Tree, root: int, given: Any, lists: Array, numbers: Array, found: Array) -> bool:
    """`found` gets the top's mass and pT, the W's mass, and m12, m13 and m23."""
    parts, ends, nodes, reach = lists[0], lists[1], lists[2], numbers[0]
    few, nearest, largest = _Few(numbers[1], numbers[2], numbers[3], numbers[4], lists[3]), math.inf, 0.0
    for step in range(root - tree.n + 1):
        reach[step] = largest = max(largest, tree.steps[step]["d"] * given["tree_radius"] ** 2)
    for k in range(_hard_parts(tree, root, given, parts, ends, nodes)):
        for j in range(k):
            for i in range(j):
                a, b, c = item(parts, i), item(parts, j), item(parts, k)
                unfiltered = mass(add(add(p4(tree, a), p4(tree, b)), p4(tree, c)))
                if unfiltered >= max(given["top_low"], given["top_mass"] - nearest):  # filtering only lowers it
                    nodes[0], nodes[1], nodes[2] = a, b, c
                    count = _filter(tree, nodes, min(ends[a], ends[b], ends[c]), reach, given, few)
                    nearest = _try_candidate(count, given, few, nodes, nearest, found)
    passes = found[1] > given["min_top_pt"] and given["w_low"] <= found[2] <= given["w_high"]
    return passes and _passes_mass_ratios(found[0], found[3], found[4], found[5], given)
