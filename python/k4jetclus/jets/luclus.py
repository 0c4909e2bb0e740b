"""Luclus with preclustering or reassignment. Without both it is a binary algorithm like the others."""

import math
from typing import NamedTuple

import numpy as np

from k4jetclus.jets.engine import NONE
from k4jetclus.jets.history import sort_jets
from k4jetclus.jets.measures import NEVER, Point, describe_by_momentum, luclus_distance
from k4jetclus.jit import Array, Input, helper, inline, kernel
from k4jetclus.kinematics import Event, add, get_row, length, longest, particle, set_row
from k4jetclus.lanes import item

_ZERO = (0.0, 0.0, 0.0, 0.0)
#: Reassignment ends when the jets' summed momentum rises by less than this part of the particles'.
_CONVERGED = 1e-4
_MOST_REFILLS = 3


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


@inline
def _describe(table: Array, i: int) -> Point:
    return describe_by_momentum(get_row(table, i), None)[0]


@helper
def _update_nearest(
    points: Array, i: int, skip: int, who: Array, how_far: Array, n_alive: int, n_fresh: int, work: Work
) -> None:
    """Only clusters that have changed are looked at, unless the nearest one is among them and has receded."""
    point, best, nearest = get_row(points, i), how_far[i], who[i]
    if nearest != NONE and work.changed[nearest]:
        d = luclus_distance(point, get_row(work.centres, nearest)) if work.members[nearest] else NEVER
        best, nearest = (d, nearest) if d <= best else (NEVER, NONE)
    candidates, count = (work.alive, n_alive) if nearest == NONE else (work.fresh, n_fresh)
    for k in range(count):
        c = item(candidates, k)
        d = luclus_distance(point, get_row(work.centres, c))
        if c != skip and (d < best or (d == best and c < nearest)):
            best, nearest = d, c
    how_far[i], who[i] = best, nearest


@helper
def _refresh(event: Event, n_clusters: int, reassign: bool, work: Work) -> int:
    """Sum the changed clusters again, and find what is nearest to what. Returns the number of clusters."""
    for c in range(n_clusters):
        if work.changed[c]:
            set_row(work.p4, c, _ZERO)
            work.members[c] = 0
    for i in range(len(event[0])):
        c = work.label[i]
        if c != NONE and work.changed[c]:
            set_row(work.p4, c, add(get_row(work.p4, c), particle(event, i)))
            work.members[c] += 1
    n_alive = n_fresh = 0
    for c in range(n_clusters):
        if work.members[c]:
            work.alive[n_alive], n_alive = c, n_alive + 1
            if work.changed[c]:
                work.fresh[n_fresh], n_fresh = c, n_fresh + 1
                set_row(work.centres, c, _describe(work.p4, c))
                work.neighbour[c], work.to_neighbour[c] = NONE, NEVER
    for k in range(n_alive):
        _update_nearest(
            work.centres, work.alive[k], work.alive[k], work.neighbour, work.to_neighbour, n_alive, n_fresh, work
        )
    for i in range(len(event[0])):
        if reassign or work.label[i] == NONE:
            _update_nearest(work.points, i, NONE, work.target, work.to_target, n_alive, n_fresh, work)
    for c in range(n_clusters):
        work.changed[c] = False
    return n_alive


@inline
def _move(i: int, c: int, work: Work) -> None:
    if work.label[i] != NONE:
        work.changed[work.label[i]] = True
    work.label[i], work.changed[c] = c, True


@helper
def _precluster(event: Event, radius: float, work: Work) -> int:
    """Returns the number of clusters. Slow particles that form none are left without a label."""
    n, free, pool = len(event[0]), -2, _ZERO
    for i in range(n):
        work.label[i] = free if get_row(work.points, i)[3] > 2 * radius else NONE
        if work.label[i] == NONE:
            pool = add(pool, particle(event, i))
    count = int(length(pool) > 2 * radius)
    for i in range(n if count else 0):
        work.label[i] = 0 if work.label[i] == NONE else free
    while True:
        hardest = NONE
        for i in range(n):
            if work.label[i] == free and (hardest == NONE or work.points[4 * i + 3] > work.points[4 * hardest + 3]):
                hardest = i
        if hardest == NONE:
            return count
        for i in range(n):
            if (
                work.label[i] == free
                and luclus_distance(get_row(work.points, i), get_row(work.points, hardest)) <= radius**2
            ):
                work.label[i] = count
        count += 1


@helper
def _start(event: Event, njets: int, radius: float, work: Work) -> int:
    n = len(event[0])
    for i in range(n):
        set_row(work.points, i, describe_by_momentum(particle(event, i), None)[0])
        work.target[i], work.to_target[i], work.changed[i] = NONE, NEVER, True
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
    n_alive = _refresh(event, n_clusters, reassign, work)
    momentum = previous = 0.0
    for i in range(n):
        momentum += work.points[4 * i + 3]
    refills = 0
    while True:
        moved = False
        for i in range(n):
            # A particle stays where it is if that is as near, as it is for exactly collinear ones.
            own = work.label[i]
            if own == NONE or (
                reassign
                and own != work.target[i]
                and work.to_target[i] < luclus_distance(get_row(work.points, i), get_row(work.centres, own))
            ):
                _move(i, work.target[i], work)
                moved = True
        if moved:
            n_alive = _refresh(event, n_clusters, reassign, work)
        closest, d, summed = NONE, NEVER, 0.0
        for c in work.alive[:n_alive]:
            summed += work.centres[4 * c + 3]
            if work.to_neighbour[c] < d:
                closest, d = c, work.to_neighbour[c]
        if n_alive > njets and d * per_q2 < ycut:
            for i in range(n):
                if work.label[i] == work.neighbour[closest]:
                    _move(i, closest, work)
            previous = 0.0
        elif n_alive < min(njets, n):
            empty, farthest, most = 0, NONE, -1.0
            while work.members[empty]:
                empty += 1
            for i in range(n):
                apart = luclus_distance(get_row(work.points, i), get_row(work.centres, work.label[i]))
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
    most = longest(offsets) + 1
    rows, floats, ints = np.empty((3, 4 * most)), np.empty((2, most)), np.empty((7, most), np.int64)
    work = Work(
        rows[0], ints[0], ints[1], floats[0], rows[1], rows[2], ints[2], ints[3], ints[4], floats[1], ints[5], ints[6]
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
