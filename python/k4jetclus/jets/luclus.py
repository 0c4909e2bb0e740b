"""Luclus with preclustering or reassignment. Without both it is a binary algorithm like the others."""

import math
from typing import NamedTuple

import numpy as np

from k4jetclus.jets.engine import NONE
from k4jetclus.jets.history import sort_jets
from k4jetclus.jets.measures import NEVER, Point, describe_by_momentum, luclus_distance
from k4jetclus.jit import Array, Input, helper, inline, kernel
from k4jetclus.kinematics import P4, Event, add, get_row, length, longest, particle, scaled, set_row
from k4jetclus.lanes import (
    WIDTH,
    consecutive,
    fill,
    i64,
    item,
    load,
    lowest,
    minimum,
    padded,
    put,
    store,
    tagged,
    to_bits,
    where,
)

_ZERO = (0.0, 0.0, 0.0, 0.0)
#: Reassignment ends when the jets' summed momentum rises by less than this part of the particles'.
_CONVERGED = 1e-4
_MOST_REFILLS = 3
#: The lowest bits of a key hold a particle's index.
_INDEX_BITS = 2**20 - 1


class Work(NamedTuple):
    # By particle.
    points: Array
    label: Array
    target: Array  # its nearest cluster
    to_target: Array
    # By cluster. A cluster is gone when it has no members.
    p4: Array
    centres: Array
    members: Array
    changed: Array
    neighbour: Array
    to_neighbour: Array
    # The clusters that exist, and those among them that have changed.
    alive: Array
    fresh: Array
    #: `points` and `centres` hold four columns, this far apart.
    stride: int


@inline
def _describe(table: Array, i: int, p: P4, work: Work) -> None:
    point = describe_by_momentum(p, None)[0]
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
def _update_nearest(
    table: Array, n: int, are_clusters: bool, who: Array, how_far: Array, n_alive: int, n_fresh: int, work: Work
) -> None:
    """Only clusters that have changed are looked at, unless a nearest one is among them."""
    for start in range(0, n, WIDTH):
        stale = 0
        for i in range(start, start + WIDTH):
            stale |= item(work.changed, item(who, i)) | (item(work.changed, i) if are_clusters else 0)
        points, nearest, own = _lanes(table, start, work), load(who, start), i64(consecutive(0)) + start
        best = fill(NEVER) if stale else load(how_far, start)
        for k in range(n_alive if stale else n_fresh):
            c = item(work.alive, k) if stale else item(work.fresh, k)
            d = luclus_distance(points, _one(work.centres, c, work))
            if are_clusters:
                d = where(own == c, NEVER, d)
            nearest, best = where(d < best, c, nearest), minimum(d, best)
        store(who, start, nearest)
        store(how_far, start, best)


@helper
def _refresh(event: Event, n_clusters: int, reassign: bool, work: Work) -> int:
    """Sum the clusters again, and find what is nearest to what. Returns the number of clusters."""
    for c in range(n_clusters):
        set_row(work.p4, c, _ZERO)
        put(work.members, c, 0)
    for i in range(len(event[0])):
        c = item(work.label, i)
        if c != NONE:
            set_row(work.p4, c, add(get_row(work.p4, c), particle(event, i)))
            put(work.members, c, item(work.members, c) + 1)
    n_alive = n_fresh = 0
    for c in range(n_clusters):
        put(work.alive, n_alive, c)
        put(work.fresh, n_fresh, c)
        exists = min(item(work.members, c), 1)
        n_alive, n_fresh = n_alive + exists, n_fresh + (exists & item(work.changed, c))
    for k in range(n_fresh):
        _describe(work.centres, item(work.fresh, k), get_row(work.p4, item(work.fresh, k)), work)
    _update_nearest(work.centres, n_clusters, True, work.neighbour, work.to_neighbour, n_alive, n_fresh, work)
    if reassign:
        _update_nearest(work.points, len(event[0]), False, work.target, work.to_target, n_alive, n_fresh, work)
    for start in range(0, n_clusters, WIDTH):
        store(work.changed, start, fill(0))
    return n_alive


@inline
def _move(i: int, c: int, work: Work) -> None:
    if work.label[i] != NONE:
        work.changed[work.label[i]] = True
    work.label[i], work.changed[c] = c, True


@helper
def _precluster(event: Event, radius: float, work: Work) -> int:
    """Returns the number of clusters. Slow particles that form none are left without a label."""
    n, keys, pool, least = len(event[0]), work.to_neighbour, _ZERO, NEVER
    store(keys, n, fill(NEVER))
    for i in range(n):
        size = _one(work.points, i, work)[3]
        is_slow = size <= 2 * radius
        pool = add(pool, scaled(particle(event, i), where(is_slow, 1.0, 0.0)))
        put(keys, i, where(is_slow, NEVER, tagged(1 / size, i, _INDEX_BITS)))
        least = minimum(item(keys, i), least)
    count = int(length(pool) > 2 * radius)
    for start in range(0, n, WIDTH):
        store(work.label, start, fill(0 if count else NONE))
    while least < NEVER:
        hardest, remaining = _one(work.points, to_bits(least) & _INDEX_BITS, work), fill(NEVER)
        for start in range(0, n, WIDTH):
            key = load(keys, start)
            joins = (luclus_distance(_lanes(work.points, start, work), hardest) <= radius * radius) & (key < NEVER)
            store(work.label, start, where(joins, count, load(work.label, start)))
            store(keys, start, where(joins, NEVER, key))
            remaining = minimum(load(keys, start), remaining)
        count, least = count + 1, lowest(remaining)
    return count


@helper
def _start(event: Event, njets: int, radius: float, work: Work) -> int:
    n = len(event[0])
    for i in range(n):
        _describe(work.points, i, particle(event, i), work)
    for start in range(0, n, WIDTH):
        store(work.target, start, fill(0))
        store(work.neighbour, start, fill(0))
        store(work.changed, start, fill(1))
    while n > njets + 2 and radius > 1e-6:
        count = _precluster(event, radius, work)
        if count >= njets:
            return count
        radius *= 0.8
    for i in range(n):
        work.label[i] = i
    return n


@helper
def _cluster(
    event: Event, njets: int, per_q2: float, ycut: float, radius: float, reassign: bool, work: Work
) -> tuple[int, float]:
    """Returns the number of jets, which are in work.alive, and the distance of the closest two."""
    n = len(event[0])
    n_clusters = _start(event, njets, radius, work)
    n_alive = _refresh(event, n_clusters, True, work)
    momentum = previous = 0.0
    for i in range(n):
        momentum += _one(work.points, i, work)[3]
    refills = 0
    while True:
        moved = False
        for i in range(n):
            # A particle stays where it is if that is as near, as it is for exactly collinear ones.
            own = item(work.label, i)
            if own == NONE or (
                reassign
                and own != item(work.target, i)
                and work.to_target[i] < luclus_distance(_one(work.points, i, work), _one(work.centres, own, work))
            ):
                _move(i, work.target[i], work)
                moved = True
        if moved:
            n_alive = _refresh(event, n_clusters, reassign, work)
        closest, d, summed = NONE, NEVER, 0.0
        for c in work.alive[:n_alive]:
            summed += _one(work.centres, c, work)[3]
            if work.to_neighbour[c] < d:
                closest, d = c, work.to_neighbour[c]
        if n_alive > njets and d * per_q2 < ycut:
            other = work.neighbour[closest]
            for start in range(0, n, WIDTH):
                store(work.label, start, where(load(work.label, start) == other, closest, load(work.label, start)))
            work.changed[closest] = work.changed[other] = True
            previous = 0.0
        elif n_alive < min(njets, n):
            empty, farthest, most = 0, NONE, -1.0
            while work.members[empty]:
                empty += 1
            for i in range(n):
                apart = luclus_distance(_one(work.points, i, work), _one(work.centres, work.label[i], work))
                if work.members[work.label[i]] > 1 and apart > most:
                    farthest, most = i, apart
            _move(farthest, empty, work)
            refills, previous = refills + 1, 0.0
            reassign = reassign and refills < _MOST_REFILLS * njets
        elif reassign and summed - previous > _CONVERGED * momentum:
            previous = summed
            continue
        else:
            return n_alive, d if n_alive > 1 else 0.0
        n_alive = _refresh(event, n_clusters, reassign, work)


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
    closest: Array,
) -> None:
    """`radius` is that of the preclustering: 0 for none, negative for a tenth of the cut."""
    most = padded(longest(offsets) + WIDTH)
    rows, floats, ints = np.zeros((3, 4 * most)), np.zeros((2, most)), np.zeros((7, most), np.int64)
    work = Work(
        rows[0],
        ints[0],
        ints[1],
        floats[0],
        rows[1],
        rows[2],
        ints[2],
        ints[3],
        ints[4],
        floats[1],
        ints[5],
        ints[6],
        most,
    )
    for i in range(len(counts)):
        own = slice(offsets[i], offsets[i + 1])
        d_init = radius if radius >= 0 else math.sqrt(ycut / per_q2[i]) / 10 if per_q2[i] > 0 else 0.0
        counts[i], closest[i] = _cluster(
            (px[own], py[own], pz[own], energy[own]), njets, per_q2[i], ycut, d_init, reassign, work
        )
        for jet in range(counts[i]):
            set_row(jets, offsets[i] + jet, get_row(work.p4, work.alive[jet]))
            work.fresh[work.alive[jet]] = jet
        for k in range(offsets[i + 1] - offsets[i]):
            labels[offsets[i] + k] = work.fresh[work.label[k]]
        sort_jets(jets[4 * offsets[i] :], counts[i], labels[own], ints[0], ints[1])
