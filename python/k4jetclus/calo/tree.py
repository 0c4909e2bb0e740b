"""CLUE's two searches on a k-d tree, for hits so crowded that tiles would compare all pairs.

Node k has the children 2k and 2k + 1. Rounding never reverses an order, so the least and the greatest
distance between two boxes bound those between their hits exactly, and the results equal the tiles' bit for bit.
"""

from typing import Any, NamedTuple

import numpy as np

from k4jetclus.calo import clue_rules as rules
from k4jetclus.calo.clue_rules import Placed, Point, point_at, points_from
from k4jetclus.calo.scratch import large_empty
from k4jetclus.calo.sorting import falling
from k4jetclus.jit import Array, allocating, helper, inline
from k4jetclus.lanes import (
    WIDTH,
    Value,
    consecutive,
    f32,
    f64,
    fill,
    i32,
    i64,
    item,
    lane,
    load,
    lowest,
    maximum,
    minimum,
    put,
    sqrt,
    store,
    where,
)

#: A leaf's hits are the lanes of one search.
LEAF = WIDTH
#: The descendants of a node this many levels down fill the lanes.
_LEVELS = 3
#: The bits of a key that hold its hit's place.
_PLACE = 2**30 - 1


class Tree(NamedTuple):
    """One entry a node. Its hits are at the positions from low.hit up to high.hit."""

    low: Placed
    high: Placed
    steps: Array  # the sum over its hits
    rank: Array  # that of its highest hit
    waiting: Array  # the nodes that a search has yet to open


@inline
def _count_leaves(n: int) -> int:
    leaves = WIDTH
    while leaves * LEAF < n:
        leaves *= 2
    return leaves


@allocating
def allocate(n: int) -> Tree:
    nodes = 2 * _count_leaves(n)
    table = large_empty(14 * nodes, np.int32).reshape(14, nodes)
    ints, floats = table[:6], table[6:].view(np.float32)
    low = Placed(ints[0], ints[1], floats[0], floats[1], floats[2], floats[3])
    high = Placed(ints[2], ints[3], floats[4], floats[5], floats[6], floats[7])
    return Tree(low, high, large_empty(nodes, np.int64), ints[4], ints[5])


@helper
def _extent(values: Array, begin: int, end: int, node: int, low: Array, high: Array) -> float:
    least = most = fill(item(values, begin))
    whole = end - (end - begin) % WIDTH
    for i in range(begin, whole, WIDTH):
        some = load(values, i)
        least, most = where(some < least, some, least), where(some > most, some, most)
    for i in range(whole, end):
        one = fill(item(values, i))
        least, most = where(one < least, one, least), where(one > most, one, most)
    low[node], high[node] = lowest(f64(least)), -lowest(0.0 - f64(most))
    return f64(high[node]) - f64(low[node])


@inline
def _select(keys: Array, begin: int, middle: int, end: int) -> None:
    """Move the smallest of some distinct keys before `middle`. Lomuto's partition needs no branch."""
    state = end
    while begin < middle < end:
        state = (state * 48271 + 1) & (2**31 - 1)  # scattered pivots: regular patterns of hits defeat fixed ones
        chosen = begin + (state * (end - begin) >> 31)
        pivot, smaller = item(keys, chosen), begin
        put(keys, chosen, item(keys, end - 1))
        for i in range(begin, end - 1):
            key = item(keys, i)
            put(keys, i, item(keys, smaller))
            put(keys, smaller, key)
            smaller += key < pivot
        put(keys, end - 1, item(keys, smaller))
        put(keys, smaller, pivot)
        begin, end = where(smaller < middle, smaller + 1, begin), where(smaller < middle, end, smaller)


@helper
def _permute(values: Array, keys: Array, begin: int, end: int, spare: Array) -> None:
    for i in range(begin, end):
        put(spare, i, item(values, item(keys, i) & _PLACE))
    for i in range(begin, end):
        put(values, i, item(spare, i))


@helper
def build(space: int, n: int, placed: Placed, spare: Placed, keys: Array, tree: Tree) -> None:
    """Reorders the hits."""
    leaves, low, high = _count_leaves(n), tree.low, tree.high
    axes = (placed.a, low.a, high.a), (placed.b, low.b, high.b), (placed.c, low.c, high.c), (placed.d, low.d, high.d)
    low.hit[1], high.hit[1], half = 0, n, leaves * LEAF
    for node in range(1, 2 * leaves):
        if not node & (node - 1):
            half //= 2
        begin, end = i64(low.hit[node]), i64(high.hit[node])
        middle = min(begin + half, end)
        if node < leaves:
            low.hit[2 * node], high.hit[2 * node] = begin, middle
            low.hit[2 * node + 1], high.hit[2 * node + 1] = middle, end
        if begin == end:
            continue
        turn = _extent(placed.phi, begin, end, node, low.phi, high.phi)
        axis, widest = placed.d, _extent(placed.d, begin, end, node, low.d, high.d)
        if rules.is_curved(space):
            widest *= 2 * turn  # how much the longest arc depends on the radius
        for values, least, most in axes[:3]:
            extent = _extent(values, begin, end, node, least, most)
            if extent > widest:
                axis, widest = values, extent
        if node < leaves and middle < end:
            by_phi = turn * (low.d[node] + high.d[node]) > widest
            for i in range(begin, end):
                rising = i64(item(placed.phi, i)) + 2**31 if by_phi else falling(-item(axis, i))
                put(keys, i, rising * (_PLACE + 1) + i)
            _select(keys, begin, middle, end)
            _permute(placed.hit, keys, begin, end, spare.hit)
            if turn:
                _permute(placed.phi, keys, begin, end, spare.hit)
            for values, least, most in axes:
                if least[node] < most[node]:
                    _permute(values, keys, begin, end, spare.a)


@helper
def sum_steps(n: int, steps: Array, tree: Tree) -> None:
    leaves = _count_leaves(n)
    store(steps, n, fill(i64(0)))  # so that the last leaf can be read whole
    for node in range(2 * leaves - 1, 0, -1):
        tree.steps[node] = tree.steps[2 * node] + tree.steps[2 * node + 1] if node < leaves else 0
        for i in range(tree.low.hit[node], tree.high.hit[node] if node >= leaves else 0):
            tree.steps[node] += steps[i]


@helper
def find_highest(n: int, rank: Array, tree: Tree) -> None:
    leaves = _count_leaves(n)
    for node in range(2 * leaves - 1, 0, -1):
        tree.rank[node] = min(tree.rank[2 * node], tree.rank[2 * node + 1]) if node < leaves else 2**31 - 1
        for i in range(tree.low.hit[node], tree.high.hit[node] if node >= leaves else 0):
            tree.rank[node] = min(tree.rank[node], rank[i])


@inline
def _apart(low: Value, high: Value, other_low: Value, other_high: Value) -> tuple[Value, Value]:
    """The least and the greatest distance between two intervals."""
    gap = maximum(low - other_high, other_low - high)
    return maximum(gap, gap - gap), maximum(high - other_low, other_high - low)


@inline
def _distances2(space: int, low: Point, high: Point, other_low: Point, other_high: Point) -> tuple[Value, Value]:
    """The least and the greatest squared distance between two boxes."""
    phi, far_phi = _apart(f64(low[0]), f64(high[0]), f64(other_low[0]), f64(other_high[0]))
    a, far_a = _apart(low[1], high[1], other_low[1], other_high[1])
    b, far_b = _apart(low[2], high[2], other_low[2], other_high[2])
    c, far_c = _apart(low[3], high[3], other_low[3], other_high[3])
    d, far_d = _apart(low[4], high[4], other_low[4], other_high[4])
    if rules.is_curved(space):
        d, far_d = low[4] + other_low[4], high[4] + other_high[4]
    # The other way round may be shorter. 2^31 does not fit, but rounds to the same number as the one before it.
    phi, far_phi = minimum(phi, 2.0**32 - far_phi), minimum(minimum(far_phi, 2.0**32 - phi), 2.0**31 - 1)
    origin = i32(0), f32(0.0), f32(0.0), f32(0.0), f32(0.0)
    least = rules.distance2(space, (i32(minimum(phi, far_phi)), a, b, c, d), origin)
    return least, rules.distance2(space, (i32(far_phi), far_a, far_b, far_c, far_d), origin)


@inline
def _list_border(space: int, leaves: int, leaf: int, dc: float, tree: Tree) -> tuple[int, int, int]:
    """The steps that are within dc of all of a leaf, and where in tree.waiting the leaves are that are partly so."""
    low, high, inside = point_at(tree.low, leaf), point_at(tree.high, leaf), fill(i64(0))
    end = leaves  # the search starts from the nodes `end` to 2 `end`, a whole number of strides above the leaves
    while end >> _LEVELS:
        end >>= _LEVELS
    store(tree.waiting, 0, consecutive(end))
    begin = 0
    while begin < end and item(tree.waiting, begin) < leaves:
        first, begin = item(tree.waiting, begin) << _LEVELS, begin + 1
        least, greatest = _distances2(space, points_from(tree.low, first), points_from(tree.high, first), low, high)
        has_hits = load(tree.low.hit, first) < load(tree.high.hit, first)
        inside = inside + where(has_hits & (greatest <= rules.square(dc)), load(tree.steps, first), 0)
        partly = where(has_hits & (least <= rules.square(dc)) & (greatest > rules.square(dc)), i32(1), i32(0))
        for k in range(WIDTH):
            put(tree.waiting, end, first + k)
            end += lane(partly, k)
    steps = 0
    for k in range(WIDTH):
        steps += lane(inside, k)
    return steps, begin, end


@inline
def steps_within(space: int, i: int, n: int, dc: float, placed: Placed, steps: Array, tree: Tree) -> Value:
    """The summed steps of the hits within dc of each hit of the leaf that starts at i."""
    leaves, points = _count_leaves(n), points_from(placed, i)
    inside, begin, end = _list_border(space, leaves, leaves + i // LEAF, dc, tree)
    found = fill(inside)
    for k in range(begin, end):
        first = (item(tree.waiting, k) - leaves) * LEAF
        for j in range(LEAF):
            d2 = rules.distance2(space, points, point_at(placed, first + j))
            found = rules.add_neighbour(found, d2, item(steps, first + j), dc)
    return found


@inline
def _promise(space: int, points: Point, search: tuple[Value, Value, Value, float], node: int, tree: Tree) -> float:
    """The least squared distance at which a node could improve on what any point has found; inf if it cannot."""
    ranks, nearest_d2, nearest, reach = search
    d2 = _distances2(space, points, points, point_at(tree.low, node), point_at(tree.high, node))[0]
    rank = item(tree.rank, node)
    better = (d2 < nearest_d2) | ((d2 == nearest_d2) & (rank < nearest))
    return lowest(where(better & (rank < ranks) & (sqrt(d2) <= reach), d2, f32(np.inf)))


@inline
def nearest_higher(
    space: int, n: int, points: Point, ranks: Value, settings: Any, placed: Placed, rank: Array, tree: Tree
) -> tuple[Value, Value]:
    """The squared distance and the rank of each point's nearest higher hit."""
    nearest_d2: Value = fill(f32(np.inf))
    nearest: Value = fill(i32(0))
    leaves, depth = _count_leaves(n), 1
    put(tree.waiting, 0, 1)
    while depth:
        depth -= 1
        node, search = item(tree.waiting, depth), (ranks, nearest_d2, nearest, rules.reach(settings))
        if _promise(space, points, search, node, tree) == np.inf:  # nearer hits were found while it waited
            continue
        if node < leaves:
            left, right = 2 * node, 2 * node + 1
            on_left, on_right = (
                _promise(space, points, search, left, tree),
                _promise(space, points, search, right, tree),
            )
            # The nearer child goes on top. In a pile of hits at one place, that with the higher hit does.
            if (on_left, item(tree.rank, left)) < (on_right, item(tree.rank, right)):
                left, right, on_left, on_right = right, left, on_right, on_left
            for child, promise in ((left, on_left), (right, on_right)):
                put(tree.waiting, depth, child)
                depth += promise < np.inf
        else:
            for j in range(item(tree.low.hit, node), item(tree.high.hit, node)):
                d2, other = rules.distance2(space, points, point_at(placed, j)), item(rank, j)
                nearest_d2, nearest = rules.keep_nearer(nearest_d2, nearest, d2, other, other < ranks, other < nearest)
    return nearest_d2, nearest
