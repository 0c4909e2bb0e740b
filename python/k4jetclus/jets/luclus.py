"""Luclus with preclustering or reassignment. Without both it is a binary algorithm like the others.

A particle remembers its distance to its own cluster, and a lower bound on that to any other. A cluster that changes
is measured against all particles, and only those whose bound has become the smaller look at all clusters again.
A cluster's key is the distance to its nearest when it last looked, tagged with that one. As in the binary engine,
a key that is out of date is renewed only once it is the least of all.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from k4jetclus.jets.engine import NONE
from k4jetclus.jets.history import sort_jets
from k4jetclus.jets.measures import NEVER, Point, describe_by_momentum, luclus_distance
from k4jetclus.jit import Array, Input, allocating, helper, inline, kernel
from k4jetclus.kinematics import P4, Event, add, get_row, length, longest, particle, set_row
from k4jetclus.lanes import (
    WIDTH,
    as_bits,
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
    total,
    where,
)

#: Reassignment ends when the jets' summed momentum rises by less than this part of the particles'.
_CONVERGED = 1e-4
_MOST_REFILLS = 3
#: A particle stays where it is unless it gains more than this squared angle, which is just rounding.
_COLLINEAR = 1e-24


#: The numbers of clusters and of changed ones, and whether they are as start_clusters has left them.
State = tuple[int, int, bool]


class Work(NamedTuple):
    # By particle.
    momenta: Array
    points: Array
    to_own: Array
    to_other: Array
    label: Array
    # By slot. The clusters that exist are at the front, and a vacant slot's size is NaN.
    centres: Array
    key: Array
    number: Array
    # By cluster.
    p4: Array
    members: Array
    slot: Array  # NONE once it is gone
    is_changed: Array
    #: The list of clusters that the particles have yet to be measured against.
    changed: Array
    #: `momenta`, `points` and `centres` hold four columns, this far apart.
    stride: int
    n: int
    #: The bits of a key that hold a number.
    mask: int


@inline
def _set(table: Array, i: int, point: Point, work: Work) -> None:
    for k in range(4):
        put(table, k * work.stride + i, point[k])


@inline
def _one(table: Array, i: int, work: Work) -> Point:
    step = work.stride
    return item(table, i), item(table, step + i), item(table, 2 * step + i), item(table, 3 * step + i)


@inline
def _lanes(table: Array, i: int, work: Work) -> Point:
    step = work.stride
    return load(table, i), load(table, step + i), load(table, 2 * step + i), load(table, 3 * step + i)


@inline
def _centre(c: int, work: Work) -> Point:
    return _one(work.centres, item(work.slot, c), work)


@inline
def _nearest(point: Point, own: int, count: int, work: Work) -> float:
    """The distance to the nearest cluster but `own`, tagged with it."""
    slot, best = 0, fill(NEVER)
    while slot < count:
        d, numbers = luclus_distance(_lanes(work.centres, slot, work), point), load(work.number, slot)
        best = minimum(tagged(d, where(numbers == own, -1, numbers), work.mask), best)  # a tag of -1 makes a NaN
        slot = next_block(slot)
    return lowest(best)


@inline
def _renew(c: int, count: int, work: Work) -> None:
    put(work.key, item(work.slot, c), _nearest(_centre(c, work), c, count, work))


@inline
def _place(c: int, p: P4, work: Work) -> None:
    set_row(work.p4, c, p)
    _set(work.centres, item(work.slot, c), describe_by_momentum(p, None)[0], work)


@inline
def _remove(c: int, count: int, work: Work) -> int:
    slot, last = item(work.slot, c), count - 1
    _set(work.centres, slot, _one(work.centres, last, work), work)
    put(work.key, slot, item(work.key, last))
    put(work.number, slot, item(work.number, last))
    put(work.slot, item(work.number, last), slot)
    put(work.centres, 3 * work.stride + last, math.nan)
    put(work.key, last, NEVER)
    put(work.slot, c, NONE)
    return last


@inline
def _note_change(c: int, n_changed: int, work: Work) -> int:
    put(work.changed, n_changed, c)
    n_changed += 1 - item(work.is_changed, c)
    put(work.is_changed, c, 1)
    return n_changed


@inline
def _move(i: int, c: int, n_changed: int, work: Work) -> int:
    old = item(work.label, i)
    if old != NONE:
        put(work.members, old, item(work.members, old) - 1)
        n_changed = _note_change(old, n_changed, work)
    put(work.label, i, c)
    put(work.members, c, item(work.members, c) + 1)
    return _note_change(c, n_changed, work)


@inline
def _sum_changed(n_changed: int, count: int, work: Work) -> int:
    """From their members, since taking a hard particle from a sum would leave its rounding. Returns the new count."""
    for c in work.changed[:n_changed]:
        if item(work.members, c):
            start, px, py, pz, energy = 0, fill(0.0), fill(0.0), fill(0.0), fill(0.0)
            while start < work.n:
                p, belongs = _lanes(work.momenta, start, work), load(work.label, start) == c
                px, py = px + where(belongs, p[0], 0.0), py + where(belongs, p[1], 0.0)
                pz, energy = pz + where(belongs, p[2], 0.0), energy + where(belongs, p[3], 0.0)
                start = next_block(start)
            _place(c, (total(px), total(py), total(pz), total(energy)), work)
        elif item(work.slot, c) != NONE:
            count = _remove(c, count, work)
    for c in work.changed[:n_changed]:
        if item(work.members, c):
            _renew(c, count, work)
    return count


@inline
def _measure_particles(c: int, work: Work) -> None:
    start, centre = 0, _centre(c, work)
    while start < work.n:
        d, belongs = luclus_distance(_lanes(work.points, start, work), centre), load(work.label, start) == c
        store(work.to_own, start, where(belongs, d, load(work.to_own, start)))
        store(work.to_other, start, minimum(where(belongs, NEVER, d), load(work.to_other, start)))
        start = next_block(start)


@inline
def _reassign(count: int, work: Work) -> int:
    """Move each particle to its nearest cluster. Returns the number of clusters that have changed."""
    n_changed = 0
    for first in range(0, work.n, 64):
        start, doubtful = first, 0
        while start < min(first + 64, work.n):
            size = _lanes(work.points, start, work)[3]
            gain = load(work.to_own, start) - load(work.to_other, start)
            doubtful |= as_bits(gain > size * size * _COLLINEAR) << (start - first)
            start = next_block(start)
        while doubtful:
            i, doubtful = first + trailing_zeros(doubtful), doubtful & (doubtful - 1)
            point = _one(work.points, i, work)
            key = to_bits(_nearest(point, item(work.label, i), count, work))
            put(work.to_other, i, from_bits(key | work.mask))  # rounded up, so that a tie is no gain
            if item(work.to_own, i) - item(work.to_other, i) > point[3] * point[3] * _COLLINEAR:
                n_changed = _move(i, key & work.mask, n_changed, work)
    return n_changed


@inline
def _closest(count: int, work: Work) -> tuple[int, int, float]:
    """Of two or more clusters."""
    while True:
        slot, least = 0, fill(NEVER)
        while slot < count:
            least = minimum(tagged(load(work.key, slot), load(work.number, slot), work.mask), least)
            slot = next_block(slot)
        c = to_bits(lowest(least)) & work.mask
        key = to_bits(item(work.key, item(work.slot, c)))
        other = key & work.mask
        if item(work.slot, other) != NONE:
            d = luclus_distance(_centre(other, work), _centre(c, work))
            if to_bits(tagged(d, other, work.mask)) == key:
                return c, other, d
        _renew(c, count, work)


@inline
def _merge(c: int, other: int, count: int, work: Work) -> int:
    count, start = _remove(other, count, work), 0
    _place(c, add(get_row(work.p4, c), get_row(work.p4, other)), work)
    put(work.members, c, item(work.members, c) + item(work.members, other))
    put(work.members, other, 0)
    while start < work.n:
        labels = load(work.label, start)
        store(work.label, start, where(labels == other, c, labels))
        start = next_block(start)
    _renew(c, count, work)
    return count


@inline
def _refill(n_changed: int, count: int, work: Work) -> int:
    """Start a cluster, in slot `count`, with the particle that is farthest from its own."""
    empty, farthest, most = 0, NONE, -1.0
    while item(work.members, empty):
        empty += 1
    for i in range(work.n):
        apart = luclus_distance(_one(work.points, i, work), _centre(item(work.label, i), work))
        if item(work.members, item(work.label, i)) > 1 and apart > most:
            farthest, most = i, apart
    put(work.slot, empty, count)
    put(work.number, count, empty)
    return _move(farthest, empty, n_changed, work)


@inline
def _precluster(radius: float, work: Work) -> int:
    """Returns the number of clusters. Slow particles that form none are left without a label."""
    # The fast particles wait in the slots of the clusters, with keys that put the fastest first.
    n_fast, pool = 0, (0.0, 0.0, 0.0, 0.0)
    for i in range(work.n):
        point, p = _one(work.points, i, work), _one(work.momenta, i, work)
        is_slow = point[3] <= 2 * radius
        pool = add(pool, (p[0] * is_slow, p[1] * is_slow, p[2] * is_slow, 0.0))
        _set(work.centres, n_fast, point, work)
        put(work.key, n_fast, tagged(1 / point[3], n_fast, work.mask))
        put(work.number, n_fast, i)
        n_fast += 1 - is_slow
    store(work.key, n_fast, fill(NEVER))
    count, least = int(length(pool) > 2 * radius), fill(NEVER)
    for start in range(0, work.n, WIDTH):
        store(work.label, start, fill(count - 1))
    for slot in range(0, n_fast, WIDTH):
        least = minimum(load(work.key, slot), least)
    while lowest(least) < NEVER:
        fastest, slot, least = _one(work.centres, to_bits(lowest(least)) & work.mask, work), 0, fill(NEVER)
        while slot < n_fast:
            key = load(work.key, slot)
            joins = (luclus_distance(_lanes(work.centres, slot, work), fastest) <= radius * radius) & (key < NEVER)
            store(work.slot, slot, where(joins, count, load(work.slot, slot)))
            key = where(joins, NEVER, key)
            store(work.key, slot, key)
            least, slot = minimum(key, least), next_block(slot)
        count += 1
    for slot in range(n_fast):
        put(work.label, item(work.number, slot), item(work.slot, slot))
    return count


@helper
def start_clusters(event: Event, njets: int, radius: float, work: Work) -> tuple[int, bool]:
    """Returns the number of clusters, all listed as changed, and whether fewer njets would start the same."""
    for i in range(work.n):
        _set(work.momenta, i, particle(event, i), work)
        _set(work.points, i, describe_by_momentum(particle(event, i), None)[0], work)
    count, tries, is_common = 0, 0, radius <= 1e-6
    while count < njets and work.n > njets + 2 and radius > 1e-6:
        count, radius, tries = _precluster(radius, work), radius * 0.8, tries + 1
    is_common |= tries == 1 and count >= njets
    if count < njets:
        count = work.n
        for i in range(work.n):
            put(work.label, i, i)
    for c in range(count):
        work.number[c] = work.slot[c] = work.changed[c] = c
        work.members[c], work.is_changed[c] = 0, 1
        set_row(work.p4, c, (0.0, 0.0, 0.0, 0.0))
    store(work.centres, 3 * work.stride + count, fill(math.nan))
    store(work.key, count, fill(NEVER))
    store(work.number, count, fill(0))
    for i in range(work.n):
        c = item(work.label, i)
        put(work.to_own, i, where(c == NONE, math.inf, 0.0))
        put(work.to_other, i, NEVER)
        if c != NONE:
            put(work.members, c, item(work.members, c) + 1)
            set_row(work.p4, c, add(get_row(work.p4, c), particle(event, i)))
    for c in range(count):
        _place(c, get_row(work.p4, c), work)
    for c in range(count):  # each pair is met once
        _renew(c, c, work)
    store(work.label, work.n, fill(NONE))
    store(work.to_own, work.n, fill(0.0))
    store(work.to_other, work.n, fill(NEVER))
    return count, is_common


@helper
def iterate(
    state: State, njets: int, per_q2: float, ycut: float, reassign: bool, pause: bool, work: Work
) -> tuple[State, float]:
    """Leaves the jets in the first slots, and also returns the distance of the closest two.

    With `pause` it stops as soon as there are at most njets, before they settle. It can then go on to fewer.
    """
    count, n_changed, is_first = state
    momentum, previous, refills, is_due = work.points[3 * work.stride :][: work.n].sum(), 0.0, 0, is_first
    while True:
        if is_due:  # the first time, those without a label get one
            for c in work.changed[:n_changed]:
                put(work.is_changed, c, 0)
                if reassign and item(work.members, c):
                    _measure_particles(c, work)
            n_changed = _reassign(count, work)
            if n_changed:
                count = _sum_changed(n_changed, count, work)
        if pause and count <= njets:
            return (count, n_changed, False), 0.0
        c, other, d = _closest(count, work) if count > 1 else (NONE, NONE, 0.0)
        if count > njets and d * per_q2 < ycut:
            count, n_changed, previous = _merge(c, other, count, work), _note_change(c, n_changed, work), 0.0
        elif count < min(njets, work.n):
            n_changed = _refill(n_changed, count, work)
            count, refills, previous = _sum_changed(n_changed, count + 1, work), refills + 1, 0.0
            reassign = reassign and refills < _MOST_REFILLS * njets
        else:
            summed = work.centres[3 * work.stride :][:count].sum()
            if not (reassign and n_changed and summed - previous > _CONVERGED * momentum):
                return (count, n_changed, False), d
            previous = summed
        is_due = reassign


@allocating
def make_scratch(offsets: Array) -> tuple[Array, Array, Array]:
    most = padded(longest(offsets) + WIDTH)
    return np.zeros((4, 4 * most)), np.zeros((3, most)), np.zeros((6, most), np.int64)


@inline
def work_in(scratch: Any, n: int) -> Work:
    (tables, floats, ints), mask = scratch, 1
    while mask < n:
        mask = 2 * mask + 1
    return Work(
        tables[0], tables[1], floats[0], floats[1], ints[0],
        tables[2], floats[2], ints[1],
        tables[3], ints[2], ints[3], ints[4],
        ints[5], ints.shape[1], n, mask,
    )  # fmt: skip


@helper
def _cluster_event(
    event: Event,
    njets: int,
    per_q2: float,
    ycut: float,
    radius: float,
    reassign: bool,
    scratch: Any,
    jets: Array,
    labels: Array,
) -> int:
    work = work_in(scratch, len(labels))
    if radius < 0:
        radius = math.sqrt(ycut / per_q2) / 10 if per_q2 > 0 else 0.0
    count = start_clusters(event, njets, radius, work)[0]
    count = iterate((count, count, np.bool_(True)), njets, per_q2, ycut, reassign, np.bool_(False), work)[0][0]
    for jet in range(count):
        set_row(jets, jet, get_row(work.p4, item(work.number, jet)))
    for i in range(len(labels)):
        put(labels, i, item(work.slot, item(work.label, i)))
    sort_jets(jets, count, labels, work.label, work.number)
    return count


@kernel
def cluster_events(
    px: Input,
    py: Input,
    pz: Input,
    energy: Input,
    offsets: Input,
    njets: int,
    per_q2: Input,
    ycut: float,
    radius: float,
    reassign: bool,
    counts: Array,
    jets: Array,
    labels: Array,
) -> None:
    """`radius` is that of the preclustering: 0 for none, negative for a tenth of the cut."""
    scratch = make_scratch(offsets)
    for i in range(len(counts)):
        own, own_jets = slice(offsets[i], offsets[i + 1]), jets[4 * offsets[i] :]
        event = px[own], py[own], pz[own], energy[own]
        counts[i] = _cluster_event(event, njets, per_q2[i], ycut, radius, reassign, scratch, own_jets, labels[own])
