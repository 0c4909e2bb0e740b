"""The engine of all binary algorithms. `specialise` replaces `describe`, `distance`, ORDERING and TILED.

Objects are numbered: the particles, then one for each step. A pair is looked after by its member with the smaller
weight (the last number of its description), which for most measures is the softer. Each object remembers its
nearest among the pairs that it looks after. If that partner disappears, the remembered distance is still a lower
bound, and is renewed only once it is the smallest of all. So most steps need just one scan, for the new object.

To find a minimum and its place in one pass, an object's number replaces the lowest bits of a distance: an object's
key is its least distance, tagged with the partner. For hadron colliders the objects are kept in tiles, and a scan
covers those of the tiles around one that can hold something nearer.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from k4jetclus.jets.measures import ANGULAR, BY_DISTANCE, CAMBRIDGE, NEVER, Point, opening, recombine
from k4jetclus.jets.measures import describe_kt as describe
from k4jetclus.jets.measures import kt_distance as distance
from k4jetclus.jit import Array, Input, allocating, helper, inline, kernel
from k4jetclus.kinematics import P4, Event, get_row, longest, particle, set_row
from k4jetclus.lanes import (
    WIDTH,
    Value,
    fill,
    from_bits,
    item,
    load,
    lowest,
    minimum,
    next_block,
    padded,
    put,
    store,
    tagged,
    to_bits,
    where,
)

ORDERING = BY_DISTANCE
TILED = False
#: The partner of an object that leaves the list, to the beam or as a finished jet.
NONE = -1
#: One step: object `first` merged with `second`, or left. Steps that never happened have first = NONE.
STEP = np.dtype([("first", "i4"), ("second", "i4"), ("d", "f8")])
_NO_KEY = 2 * NEVER
_MOST_TILES = 512
#: Beyond this rapidity there are few particles, and they share the outermost rows.
_TILED_RANGE = 6.0
_FEWEST_FOR_TILES = 100
#: A row is divided in phi only into tiles that hold about this many.
_TILE_SIZE = 6


class Work(NamedTuple):
    # By slot. Each tile has a range of slots, with its objects at the front. A vacant slot's w is NaN.
    x: Array
    y: Array
    z: Array
    w: Array
    key: Array
    number: Array
    # By object.
    p4: Array
    beam: Array
    slot: Array  # NONE once it is gone
    tile: Array
    # By tile, row after row, with an empty row at each end.
    begin: Array
    end: Array
    least: Array


class Context(NamedTuple):
    mask: int  # the bits that hold a number
    per_q2: float
    ycut: float
    rows: int
    columns: int
    stride: int  # from one row to the next: a power of two


@allocating
def make_scratch(most: int) -> tuple[Array, Array, Array]:
    size = padded(2 * most + 2 * WIDTH * (3 * min(_MOST_TILES, most // WIDTH) + 4))
    return np.empty((7, size)), np.empty((5, size), np.int64), np.empty(8 * most)


@inline
def _point(work: Work, slot: int) -> Point:
    return item(work.x, slot), item(work.y, slot), item(work.z, slot), item(work.w, slot)


@inline
def _set(work: Work, slot: int, point: Point, number: int) -> None:
    put(work.x, slot, point[0])
    put(work.y, slot, point[1])
    put(work.z, slot, point[2])
    put(work.w, slot, point[3])
    put(work.number, slot, number)
    put(work.slot, number, slot)


@inline
def _vacate(work: Work, slot: int) -> None:
    put(work.w, slot, math.nan)
    put(work.key, slot, _NO_KEY)


@inline
def order(a: Point, b: Point, context: Context) -> Value:
    if ORDERING == BY_DISTANCE:
        return distance(a, b)
    if ORDERING == ANGULAR:
        return where(distance(a, b) * context.per_q2 < context.ycut, opening(a, b), NEVER)
    return opening(a, b)


@inline
def _only(condition: Value, bits: Value) -> Value:
    """Elsewhere all bits are set, which is a NaN, and no minimum takes it."""
    return from_bits(where(condition, bits, -1))


@inline
def _to_beam(number: int, context: Context, work: Work) -> Value:
    """Where the search for a partner starts: an object that is its own partner goes to the beam."""
    return fill(tagged(minimum(item(work.beam, number), NEVER), number, context.mask))


@inline
def _settle(slot: int, number: int, best: Value, least: Value, context: Context, work: Work) -> float:
    """Remember the nearest partner. Returns the least key of the object and the others, tagged with its owner."""
    put(work.key, slot, lowest(best))
    return lowest(minimum(tagged(best, number, context.mask), least))


@inline
def _around(tile: int, k: int, context: Context) -> int:
    """The tile itself for k = 0, then its neighbours."""
    if not TILED:
        return tile
    row, column = (k + 1) % 3 - 1, (k // 3 + 1) % 3 - 1
    column += tile & (context.stride - 1)
    column = where(column < 0, context.columns - 1, where(column < context.columns, column, 0))
    return (tile & -context.stride) + row * context.stride + column


@inline
def _count_around(context: Context) -> int:
    return 1 if not TILED or context.rows == 1 else 3 if context.columns == 1 else 9


@inline
def _position(point: Point, context: Context) -> tuple[float, float, int, int]:
    """In units of the tiles, and its tile's row and column."""
    up = (point[0] + _TILED_RANGE) * (context.rows / (2 * _TILED_RANGE))
    along = (point[1] + math.pi) * (context.columns / (2 * math.pi))
    return up, along, int(max(0.0, min(up, context.rows - 1.0))), min(int(along), context.columns - 1)


@inline
def _within_reach(point: Point, best: Value, context: Context) -> int:
    """A bit for each neighbour that may hold something nearer than `best`, among the pairs that a point looks after."""
    if not TILED or context.rows == 1:
        return 0
    up, along, row, column = _position(point, context)
    height, width = 2 * _TILED_RANGE / context.rows, 2 * math.pi / context.columns
    above, below = ((row + 1 - up) * height) ** 2, ((up - row) * height) ** 2
    ahead, behind = ((column + 1 - along) * width) ** 2, ((along - column) * width) ** 2
    reach = lowest(best) * 1.000001 + 1e-20 * point[3]  # with room for the tag, and for rounding at the edges
    gaps, bits = (above, below, ahead, ahead + above, ahead + below, behind, behind + above, behind + below), 0
    for k in range(8):
        bits |= (gaps[k] * point[3] <= reach) << k
    return (bits & 3 if context.columns == 1 else bits) << 1


@inline
def _scan(
    point: Point, number: int, slots: tuple[int, int], is_new: bool, best: Value, context: Context, work: Work
) -> tuple[Value, Value]:
    """Returns an object's nearest so far, and the least keys of the others in these slots, tagged with their owners.

    An object that is new to them is not among them, and is offered to those that look after their pair with it.
    """
    (slot, end), least = slots, fill(_NO_KEY)
    while slot < end:
        others = load(work.x, slot), load(work.y, slot), load(work.z, slot), load(work.w, slot)
        d = to_bits(order(others, point, context)) & ~context.mask
        numbers, key = load(work.number, slot), load(work.key, slot)
        if is_new:
            key = minimum(_only(point[3] > others[3], d | number), key)
            store(work.key, slot, key)
        else:
            numbers = where(numbers == number, -1, numbers)
        best = minimum(_only(point[3] <= others[3], d | numbers), best)
        least = minimum(tagged(key, numbers, context.mask), least)
        slot = next_block(slot)
    return best, least


@inline
def _slots(tile: int, work: Work) -> tuple[int, int]:
    return item(work.begin, tile), item(work.end, tile)


@inline
def _nearest_around(point: Point, number: int, tile: int, best: Value, context: Context, work: Work) -> Value:
    tiles = _within_reach(point, best, context)
    while tiles:
        slots = _slots(_around(tile, trailing_zeros(tiles), context), work)
        best = _scan(point, number, slots, False, best, context, work)[0]
        tiles &= tiles - 1
    return best


@inline
def _renew(slot: int, tile: int, context: Context, work: Work) -> None:
    point, number = _point(work, slot), item(work.number, slot)
    best, least = _scan(point, number, _slots(tile, work), False, _to_beam(number, context, work), context, work)
    best = _nearest_around(point, number, tile, best, context, work)
    put(work.least, tile, _settle(slot, number, best, least, context, work))


@inline
def _find_first_partners(tile: int, context: Context, work: Work) -> None:
    """An object searches its own block and is offered to the earlier ones, so that most pairs are met just once."""
    begin, end = _slots(tile, work)
    for slot in range(begin, end):
        point, number, block = _point(work, slot), item(work.number, slot), slot & -WIDTH
        best = _scan(point, number, (block, block + 1), False, _to_beam(number, context, work), context, work)[0]
        best = _scan(point, number, (begin, block), True, best, context, work)[0]
        if context.columns > 1:  # where it is crowded, few neighbours are within reach
            best = _nearest_around(point, number, tile, best, context, work)
        elif TILED:
            best = _scan(point, number, _slots(tile - 1, work), True, best, context, work)[0]
        put(work.key, slot, lowest(best))


@inline
def _least(keys: Array, begin: int, end: int) -> float:
    least = fill(_NO_KEY)
    for slot in range(begin, end, WIDTH):
        least = minimum(load(keys, slot), least)
    return lowest(least)


@inline
def _update_least(tile: int, mask: int, work: Work) -> None:
    (slot, end), least = _slots(tile, work), fill(_NO_KEY)
    while slot < end:
        least, slot = minimum(tagged(load(work.key, slot), load(work.number, slot), mask), least), next_block(slot)
    put(work.least, tile, lowest(least))


@inline
def _tile(number: int, work: Work) -> int:
    return item(work.tile, number) if TILED else 1


@inline
def _remove(number: int, work: Work) -> None:
    slot, tile = item(work.slot, number), _tile(number, work)
    last = item(work.end, tile) - 1
    _set(work, slot, _point(work, last), item(work.number, last))
    put(work.key, slot, item(work.key, last))
    _vacate(work, last)
    put(work.slot, number, NONE)
    put(work.end, tile, last)


@inline
def _tile_of(point: Point, context: Context) -> int:
    if not TILED:
        return 1
    row, column = _position(point, context)[2:]
    return (row + 1) * context.stride + column


@inline
def _clear_block(slot: int, work: Work) -> None:
    store(work.x, slot, fill(0.0))
    store(work.y, slot, fill(0.0))
    store(work.z, slot, fill(0.0))
    store(work.w, slot, fill(math.nan))
    store(work.key, slot, fill(_NO_KEY))
    store(work.number, slot, fill(0))


@inline
def _admit(p: P4, number: int, settings: Any, work: Work) -> Point:
    point, beam = describe(p, settings)
    set_row(work.p4, number, p)
    put(work.beam, number, beam)
    return point


@inline
def _lay_out(event: Event, settings: Any, work: Work) -> None:
    n = len(event[0])
    work.begin[1], work.end[1] = 0, n
    _clear_block(n & -WIDTH, work)
    for i in range(n):
        _set(work, i, _admit(particle(event, i), i, settings, work), i)


@inline
def _lay_out_in_tiles(event: Event, settings: Any, context: Context, work: Work) -> None:
    n, n_tiles = len(event[0]), (context.rows + 2) * context.stride
    for tile in range(n_tiles):
        put(work.end, tile, 0)
    for i in range(n):
        point = _admit(particle(event, i), i, settings, work)
        set_row(work.p4, n + i, point)  # until the slots are known
        tile = _tile_of(point, context)
        put(work.tile, i, tile)
        put(work.end, tile, item(work.end, tile) + 1)
    position = 0
    for tile in range(n_tiles):
        count = work.end[tile]
        work.begin[tile] = work.end[tile] = position
        work.least[tile] = _NO_KEY
        # Tiles keep some room for objects that move in.
        size = (count + WIDTH - 1 + WIDTH // 2) // WIDTH * WIDTH
        for slot in range(position + count // WIDTH * WIDTH, position + size, WIDTH):
            _clear_block(slot, work)
        position += size
    store(work.least, n_tiles, fill(_NO_KEY))
    for i in range(n):
        slot = item(work.end, item(work.tile, i))
        put(work.end, item(work.tile, i), slot + 1)
        _set(work, slot, get_row(work.p4, n + i), i)


@inline
def _merge(first: int, second: int, new: int, settings: Any, context: Context, work: Work) -> bool:
    """Returns False if the new object's tile is full."""
    # A scan must wait for these stores, so they come before the slow description.
    _remove(second, work)
    slot = item(work.slot, first)
    _vacate(work, slot)
    merged = recombine(get_row(work.p4, first), get_row(work.p4, second), settings["scheme"])
    point = _admit(merged, new, settings, work)
    tile = _tile_of(point, context)
    if tile == _tile(first, work):
        put(work.slot, first, NONE)
    else:
        _remove(first, work)
        slot = item(work.end, tile)
        if slot == item(work.begin, tile + 1):
            return False
        put(work.end, tile, slot + 1)
        _update_least(_tile(first, work), context.mask, work)
    if tile != _tile(second, work):
        _update_least(_tile(second, work), context.mask, work)
    put(work.tile, new, tile)

    best, least = _scan(point, new, _slots(tile, work), True, _to_beam(new, context, work), context, work)
    if TILED and settings["power"] == 0:  # with equal weights, the new object looks after all its pairs
        best = _nearest_around(point, new, tile, best, context, work)
    else:
        for k in range(1, _count_around(context)):
            other = _around(tile, k, context)
            best, least_there = _scan(point, new, _slots(other, work), True, best, context, work)
            put(work.least, other, lowest(least_there))
    _set(work, slot, point, new)
    put(work.least, tile, _settle(slot, new, best, least, context, work))
    return True


@helper
def _cluster(event: Event, settings: Any, context: Context, work: Work, steps: Array) -> bool:
    n, first_tile, end_tile = len(event[0]), context.stride, (context.rows + 1) * context.stride
    if TILED:
        _lay_out_in_tiles(event, settings, context, work)
    else:
        _lay_out(event, settings, work)
    for tile in range(first_tile, end_tile):
        _find_first_partners(tile, context, work)
    for tile in range(first_tile, end_tile):
        _update_least(tile, context.mask, work)

    step = 0
    while step < n:
        key = _least(work.least, first_tile, end_tile) if TILED else item(work.least, 1)
        if not key < NEVER / 2:
            break
        first = to_bits(key) & context.mask
        slot, tile = item(work.slot, first), _tile(first, work)
        second, d = to_bits(item(work.key, slot)) & context.mask, item(work.beam, first)
        if second == first:
            second = NONE
        else:
            if item(work.slot, second) == NONE:
                _renew(slot, tile, context, work)
                continue
            d = distance(_point(work, item(work.slot, second)), _point(work, slot))
            if ORDERING == CAMBRIDGE and not d * context.per_q2 < context.ycut:
                first, second = second if get_row(work.p4, second)[3] < get_row(work.p4, first)[3] else first, NONE
        record = steps[np.uint64(step)]
        record["first"], record["second"], record["d"] = first, second, d
        if second == NONE:
            _remove(first, work)
            _update_least(tile, context.mask, work)
        elif not _merge(first, second, n + step, settings, context, work):
            return False
        step += 1
    for rest in range(step, n):
        steps[rest]["first"], steps[rest]["second"], steps[rest]["d"] = NONE, NONE, 0.0
    return True


@helper
def cluster_event(event: Event, settings: Any, per_q2: float, ycut: float, scratch: Any, steps: Array) -> None:
    """Fill one step for each particle."""
    floats, ints, p4 = scratch
    work = Work(
        floats[0], floats[1], floats[2], floats[3], floats[4], ints[0],
        p4, floats[5], ints[2], ints[3],
        ints[4], ints[1], floats[6],
    )  # fmt: skip
    n, rows, columns, stride, mask = len(event[0]), 1, 1, 1, 1
    while mask < 2 * n:
        mask = 2 * mask + 1
    if TILED and n >= _FEWEST_FOR_TILES:
        rows = max(1, int(min(2 * _TILED_RANGE / settings["tile_width"], _MOST_TILES / 4, n / WIDTH)))
        room = min(2 * math.pi / settings["tile_width"], n / (_TILE_SIZE * rows), _MOST_TILES / rows)
        columns = int(room) if room >= 8 and rows > 1 else 1
        while stride < columns:
            stride *= 2
    while not _cluster(event, settings, Context(mask, per_q2, ycut, rows, columns, stride), work, steps):
        rows, columns, stride = rows if columns > 1 else 1, 1, 1


@kernel
def cluster_events(
    px: Input,
    py: Input,
    pz: Input,
    energy: Input,
    offsets: Input,
    settings: Input,
    per_q2: Input,
    ycut: Input,
    steps: Array,
) -> None:
    """`per_q2` and `ycut`, one an event, matter only for the orderings in angle."""
    scratch = make_scratch(longest(offsets))
    for i in range(len(offsets) - 1):
        own = slice(offsets[i], offsets[i + 1])
        cluster_event((px[own], py[own], pz[own], energy[own]), settings[0], per_q2[i], ycut[i], scratch, steps[own])


@helper
def _resume(
    event: Event, settings: Any, per_q2: float, ycut: float, done: int, spare: Any, scratch: Any, steps: Array
) -> None:
    """As cluster_event, if its first `done` steps are those in `steps`. Exact ties may fall otherwise."""
    (p4, table, numbers), n = spare, len(event[0])
    for k in range(n + done):
        put(numbers, k, k)
    for k in range(n):
        set_row(p4, k, particle(event, k))
    for step in range(done):
        first, second = steps[step]["first"], steps[step]["second"]
        put(numbers, first, NONE)
        put(numbers, n + step if second == NONE else second, NONE)
        if second != NONE:
            set_row(p4, n + step, recombine(get_row(p4, first), get_row(p4, second), settings["scheme"]))
    left = 0
    for k in range(n + done):
        if item(numbers, k) != NONE:
            table[0, left], table[1, left], table[2, left], table[3, left] = get_row(p4, k)
            numbers[left], left = k, left + 1
    for k in range(left):
        put(numbers, left + k, n + done + k)
    rest = table[0, :left], table[1, :left], table[2, :left], table[3, :left]
    cluster_event(rest, settings, per_q2, ycut, scratch, steps[done:])
    for record in steps[done:n]:
        record["first"] = NONE if record["first"] == NONE else item(numbers, record["first"])
        record["second"] = NONE if record["second"] == NONE else item(numbers, record["second"])


@kernel
def walk_cuts(
    px: Input,
    py: Input,
    pz: Input,
    energy: Input,
    offsets: Input,
    settings: Input,
    per_q2: Input,
    njets: int,
    exactly: bool,
    floor: float,
) -> tuple[Array, Array, Array]:
    """For the orderings in angle: the ranges of ycut that give the same jets, from the top down.

    A run gives the same jets for any cut above the largest y that it accepted, so that y is the next cut to try.
    The run with that cut is the same up to the step that had it.
    Returns each event's number of ranges, then their upper edges and numbers of jets. A walk ends at `njets`,
    and at a larger count unless it is after `exactly` that many and still above `floor`.
    """
    most = longest(offsets)
    scratch, steps = make_scratch(most), np.empty(most, STEP)
    spare = np.empty(8 * most), np.empty((4, most)), np.empty(2 * most, np.int64)
    lengths, edges, counts = np.zeros(len(offsets) - 1, np.int64), [0.0][:0], [0][:0]
    for i in range(len(offsets) - 1):
        own = slice(offsets[i], offsets[i + 1])
        event, n, ycut, same = (px[own], py[own], pz[own], energy[own]), offsets[i + 1] - offsets[i], np.inf, 0
        while True:
            # A cut that will be used again must give the same jets then, even where distances tie.
            _resume(event, settings[0], per_q2[i], ycut, 0 if exactly else same, spare, scratch, steps)
            count, accepted = n, 0.0
            for k in range(n):
                if steps[k]["second"] != NONE:
                    count -= 1
                    if steps[k]["d"] * per_q2[i] > accepted:
                        accepted, same = steps[k]["d"] * per_q2[i], k
            lengths[i] += 1
            edges.append(ycut)
            counts.append(count)
            if accepted <= 0 or count == njets or (count > njets and (not exactly or accepted <= floor)):
                break
            ycut = accepted
    return lengths, np.array(edges), np.array(counts)
