"""Diclus: each step turns three clusters into two massless ones.

Each cluster remembers the pair between which it is cheapest to remove. As in the binary engine, new clusters are
offered to the others, and a pair that has lost a member is renewed only once its stale value is the least of all.
"""

import math
from typing import NamedTuple

import numpy as np

from k4jetclus.jets.engine import NONE
from k4jetclus.jets.history import sort_jets
from k4jetclus.jets.measures import NEVER
from k4jetclus.jit import Array, Input, helper, inline, kernel
from k4jetclus.kinematics import P4, Event, add, dot, get_row, longest, mass, particle, scaled, set_row
from k4jetclus.lanes import (
    WIDTH,
    any_of,
    consecutive,
    fill,
    i64,
    item,
    load,
    lowest,
    maximum,
    minimum,
    padded,
    put,
    store,
    tagged,
    to_bits,
)

#: The pair tables take 16 n^2 bytes and the time grows as n^3.
MOST_PARTICLES = 4000


class Work(NamedTuple):
    """By slot. The clusters that exist are at the front."""

    p4: Array
    mass: Array
    age: Array
    least: Array
    partners: Array  # two ages for each slot
    slot_of: Array  # by age; NONE once the cluster is gone
    invariant: Array  # of each pair: its factor in the measure
    share: Array  # of each pair: the three of a triple sum to its squared mass; NaN for no pair
    stride: int


@inline
def _invariants(p: P4, p_mass: float, q: P4, q_mass: float, mode: int) -> tuple[float, float]:
    twice, squares = 2 * dot(p, q), p_mass * p_mass + q_mass * q_mass
    invariant = twice + squares if mode == 2 else twice - 2 * p_mass * q_mass
    return maximum(invariant, 0.0), maximum(twice + squares / 2, 1e-150)


@inline
def _put_pair(one: int, other: int, invariant: float, share: float, work: Work) -> None:
    for cell in (one * work.stride + other, other * work.stride + one):
        put(work.invariant, cell, invariant)
        put(work.share, cell, share)


@inline
def _set_pairs(slot: int, count: int, mode: int, work: Work) -> None:
    p, own_mass = get_row(work.p4, slot), item(work.mass, slot)
    for other in range(count):
        invariant, share = _invariants(p, own_mass, get_row(work.p4, other), item(work.mass, other), mode)
        _put_pair(slot, other, invariant, share, work)
    put(work.share, slot * work.stride + slot, math.nan)


@inline
def _try_pairs(i: int, j: int, k: int, least: float, work: Work) -> float:
    """Cluster i between j and each of the lanes from k on. Returns its least measure so far."""
    own, row = i * work.stride, j * work.stride
    top = load(work.invariant, own + k) * item(work.invariant, own + j)
    mass2 = load(work.share, row + k) + load(work.share, own + k) + item(work.share, own + j)
    if any_of(top < mass2 * least):  # which is rare, and spares the division
        least = lowest(minimum(tagged(top / mass2, i64(consecutive(0)), WIDTH - 1), NEVER))
        put(work.partners, 2 * i, item(work.age, j))
        put(work.partners, 2 * i + 1, item(work.age, k + (to_bits(least) & (WIDTH - 1))))
    return least


@helper
def _renew(slot: int, count: int, work: Work) -> None:
    least = NEVER
    for k in range(0, count - 1, WIDTH):
        for j in range(k + 1, count):
            least = _try_pairs(slot, j, k, least, work)
    put(work.least, slot, least)


@helper
def _offer(one: int, other: int, count: int, work: Work) -> None:
    for i in range(count):
        if i != one and i != other:
            least = item(work.least, i)
            for k in range(0, count, WIDTH):
                least = _try_pairs(i, other, k, _try_pairs(i, one, k, least, work), work)
            put(work.least, i, least)


@inline
def _across(p: P4, total: P4, s: float) -> P4:
    """The direction of p in the rest frame of `total`, as a unit four-vector, or zero."""
    spatial = add(p, scaled(total, -dot(p, total) / s))
    size2 = -dot(spatial, spatial)
    return scaled(spatial, 1 / math.sqrt(size2) if size2 > 0 else 0.0)


@helper
def join(removed: P4, j: P4, k: P4, mode: int) -> tuple[P4, P4]:
    total = add(removed, add(j, k))
    s = dot(total, total)
    if not s > 1e-12 * total[3] * total[3]:  # collinear, so there is no rest frame
        return add(j, removed), k
    if dot(k, total) > dot(j, total):
        j, k = k, j
    axis = _across(j, total, s)
    if mode == 0:
        other = _across(k, total, s)
        cosine = max(-1.0, min(-dot(axis, other), 1.0))
        away = add(scaled(axis, cosine), scaled(other, -1.0))
        if -dot(away, away) > 1e-24:
            psi = (math.pi - math.acos(cosine)) / (1 + (dot(j, total) / dot(k, total)) ** 2)
            axis = add(scaled(axis, math.cos(psi)), scaled(away, math.sin(psi) / math.sqrt(-dot(away, away))))
    half, along = scaled(total, 0.5), scaled(axis, math.sqrt(s) / 2)
    return add(half, along), add(half, scaled(along, -1.0))


@inline
def _vacate(slot: int, last: int, work: Work) -> None:
    """The last cluster takes this slot."""
    put(work.slot_of, item(work.age, last), slot)
    put(work.slot_of, item(work.age, slot), NONE)
    set_row(work.p4, slot, get_row(work.p4, last))
    work.mass[slot], work.age[slot], work.least[slot] = work.mass[last], work.age[last], work.least[last]
    work.partners[2 * slot], work.partners[2 * slot + 1] = work.partners[2 * last], work.partners[2 * last + 1]
    for other in range(last):
        cell = last * work.stride + other
        _put_pair(slot, other, item(work.invariant, cell), item(work.share, cell), work)
        put(work.share, other * work.stride + last, math.nan)
    put(work.share, slot * work.stride + slot, math.nan)


@helper
def _cluster(
    event: Event, mode: int, njets: int, per_q2: float, ycut: float, work: Work, jets: Array, steps: Array
) -> int:
    """Goes on to two clusters for the sake of `steps`, and leaves in `jets` those at the cut."""
    n = count = n_ages = len(event[0])
    for i in range(n):
        set_row(work.p4, i, particle(event, i))
        work.mass[i], work.age[i], work.slot_of[i] = mass(particle(event, i)), i, i
        steps[i]["first"], steps[i]["second"], steps[i]["d"] = NONE, NONE, 0.0
        for start in range(i, n + WIDTH, WIDTH):
            store(work.share, i * work.stride + start, fill(math.nan))
            store(work.invariant, i * work.stride + start, fill(0.0))
    for i in range(n):
        _set_pairs(i, i, mode, work)
    for i in range(n):
        _renew(i, n, work)
    n_jets = NONE
    while True:
        a, b, c, d = NONE, NONE, NONE, NEVER
        if count > 2:
            a = 0
            for slot in range(count):
                if item(work.least, slot) < d:
                    a, d = slot, item(work.least, slot)
            b, c = work.slot_of[work.partners[2 * a]], work.slot_of[work.partners[2 * a + 1]]
            if b == NONE or c == NONE:
                _renew(a, count, work)
                continue
            ab, ac, bc = a * work.stride + b, a * work.stride + c, b * work.stride + c
            d = work.invariant[ab] * work.invariant[ac] / (work.share[ab] + work.share[ac] + work.share[bc])
        if n_jets == NONE and (count <= max(njets, 2) or not d * per_q2 < ycut):
            n_jets = count
            for slot in range(count):
                set_row(jets, slot, get_row(work.p4, slot))
        if count <= 2:
            return n_jets
        steps[n - count]["d"] = d
        one, other = join(get_row(work.p4, a), get_row(work.p4, b), get_row(work.p4, c), mode)
        for slot, p in ((b, one), (c, other)):
            set_row(work.p4, slot, p)
            work.slot_of[work.age[slot]], work.slot_of[n_ages] = NONE, slot
            work.mass[slot], work.age[slot], n_ages = 0.0, n_ages, n_ages + 1
        count -= 1
        _vacate(a, count, work)
        for age in (n_ages - 2, n_ages - 1):
            _set_pairs(work.slot_of[age], count, mode, work)
        for age in (n_ages - 2, n_ages - 1):
            _renew(work.slot_of[age], count, work)
        _offer(work.slot_of[n_ages - 2], work.slot_of[n_ages - 1], count, work)


@helper
def _assign(p: P4, jets: Array, count: int, mode: int, work: Work) -> int:
    """Of the two jets from which the particle is most easily radiated, the nearer."""
    own_mass, best, label = mass(p), NEVER, 0
    for j in range(count):
        work.least[j], work.mass[j] = _invariants(p, own_mass, get_row(jets, j), mass(get_row(jets, j)), mode)
        for k in range(j):
            d = work.least[j] * work.least[k] / (work.mass[j] + work.mass[k] + work.share[j * work.stride + k])
            if d < best:
                best, label = d, j if work.least[j] < work.least[k] else k
    return label


@helper
def _label(event: Event, jets: Array, count: int, mode: int, recluster: bool, work: Work, labels: Array) -> None:
    for j in range(count):
        set_row(work.p4, j, get_row(jets, j))
        work.mass[j] = mass(get_row(jets, j))
        _set_pairs(j, j, mode, work)
    for i in range(len(labels)):
        labels[i] = i if count == len(labels) else _assign(particle(event, i), jets, count, mode, work)
    if recluster:
        for j in range(count):
            set_row(jets, j, (0.0, 0.0, 0.0, 0.0))
        for i in range(len(labels)):
            set_row(jets, labels[i], add(get_row(jets, labels[i]), particle(event, i)))


@kernel
def cluster_events(
    px: Input,
    py: Input,
    pz: Input,
    energy: Input,
    offsets: Input,
    mode: int,
    recluster: bool,
    njets: int,
    per_q2: Input,
    ycut: float,
    counts: Array,
    jets: Array,
    labels: Array,
    steps: Array,
) -> None:
    most = longest(offsets) + 1
    floats, ints = np.empty((3, 4 * most)), np.empty((3, 3 * most), np.int64)
    tables = np.empty((2, most * padded(most + WIDTH)))
    for i in range(len(counts)):
        own, first = slice(offsets[i], offsets[i + 1]), offsets[i]
        stride = padded(offsets[i + 1] - first + WIDTH)
        work = Work(floats[0], floats[1], ints[0], floats[2], ints[1], ints[2], tables[0], tables[1], stride)
        event, own_jets = (px[own], py[own], pz[own], energy[own]), jets[4 * first :]
        counts[i] = _cluster(event, mode, njets, per_q2[i], ycut, work, own_jets, steps[own])
        _label(event, own_jets, counts[i], mode, recluster, work, labels[own])
        sort_jets(own_jets, counts[i], labels[own], ints[0], ints[1])
