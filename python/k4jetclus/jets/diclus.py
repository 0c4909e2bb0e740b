"""Diclus: each step turns three clusters into two massless ones.

The cluster to remove is that with the highest score, 1 / pT^2. For cluster i between j and k the score is
u_j u_k M^2, where the closeness u_j is the inverse of the pair (i, j)'s factor in pT^2, and M is the mass of all three.

Each cluster remembers its best pair, and a ceiling on its score. A new cluster just raises the ceilings, and the pairs
are searched only for the cluster whose ceiling is the highest, until that one is a true score.

The ceilings rest on the triangle inequality. With unit vectors n = (p, m) / E, the invariant
(p_j + p_k)^2 - (m_j + m_k)^2 is E_j E_k |n_j - n_k|^2. So with r_j^2 = u_j E_j / E_i, no score is above
u_j + u_k + (r_j + r_k)^2 + u_j u_k (m_i + m_j + m_k)^2.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from k4jetclus.jets.engine import NONE
from k4jetclus.jets.history import sort_jets
from k4jetclus.jets.measures import NEVER, opening
from k4jetclus.jit import Array, Input, helper, inline, kernel
from k4jetclus.kinematics import P4, Event, add, dot, dot3, get_row, longest, mass, particle, scaled, set_row
from k4jetclus.lanes import (
    WIDTH,
    Value,
    as_bits,
    fill,
    highest,
    item,
    load,
    maximum,
    next_block,
    padded,
    put,
    sqrt,
    store,
    tagged,
    to_bits,
    where,
)

#: The pair tables take 16 n^2 bytes.
MOST_PARTICLES = 4000
#: The lowest bits of a score hold a slot.
_SLOT_BITS = 2**12 - 1
#: Floors that keep every score finite.
_LEAST_ENERGY, _LEAST_ANGLE2 = 1e-30, 1e-40
#: Among fewer clusters, trying all pairs is quicker than choosing some.
_FEWEST_TO_CHOOSE = 40
#: Up to this many new clusters are tried on their own, beside the remembered pair.
_MOST_NEWCOMERS = 16

# The rows of Work.floats. After a cluster's description and scores come its maxima of `_terms` over all others.
# They are numpy integers, since numba compiles a helper again for each plain constant that it is given.
_NX, _NY, _NZ, _NM, _ENERGY, _MASS, _SCORE, _CEILING, _MOST_U_R2, _MOST_R2, _MOST_U_M2, _N_FLOATS = np.arange(12)
# The rows of Work.ints. The clusters from number _UNTRIED on may be what has raised the ceiling above the score.
_NUMBER, _FIRST, _SECOND, _UNTRIED, _N_INTS = np.arange(5)


class Work(NamedTuple):
    # Rows by slot, `stride` apart. The clusters that exist are at the front.
    floats: Array
    ints: Array
    closeness: Array  # a row for each cluster
    share: Array  # likewise: the three of a triple sum to its squared mass
    stride: int
    # By number.
    p4: Array
    slot: Array  # NONE once it is gone
    #: 0, 1, 2, ...
    every: Array
    #: The slots that a search is to try.
    chosen: Array
    mode: int


@inline
def _get(table: Array, row: int, slot: int, work: Work) -> Value:
    return item(table, row * work.stride + slot)


@inline
def _set(table: Array, row: int, slot: int, value: Value, work: Work) -> None:
    put(table, row * work.stride + slot, value)


@inline
def _load(table: Array, row: int, start: int, work: Work) -> Value:
    return load(table, row * work.stride + start)


@inline
def _store(table: Array, row: int, start: int, lanes: Value, work: Work) -> None:
    store(table, row * work.stride + start, lanes)


@inline
def _place(p: P4, m: float, number: int, slot: int, work: Work) -> None:
    energy = maximum(math.sqrt(dot3(p, p) + m * m), _LEAST_ENERGY)
    inverse = 1 / energy
    _set(work.floats, _NX, slot, p[0] * inverse, work)
    _set(work.floats, _NY, slot, p[1] * inverse, work)
    _set(work.floats, _NZ, slot, p[2] * inverse, work)
    _set(work.floats, _NM, slot, m * inverse, work)
    _set(work.floats, _ENERGY, slot, energy, work)
    _set(work.floats, _MASS, slot, m, work)
    _set(work.ints, _NUMBER, slot, number, work)
    set_row(work.p4, number, p)
    put(work.slot, number, slot)


@inline
def _fill_row(i: int, count: int, work: Work) -> None:
    """The pairs of one cluster with the first `count`."""
    f, start = work.floats, 0
    n = _get(f, _NX, i, work), _get(f, _NY, i, work), _get(f, _NZ, i, work), _get(f, _NM, i, work)
    energy, m, with_masses = _get(f, _ENERGY, i, work), _get(f, _MASS, i, work), 1.0 * (work.mode == 2)
    while start < count:
        others = _load(f, _NX, start, work), _load(f, _NY, start, work), _load(f, _NZ, start, work)
        dm, masses = _load(f, _NM, start, work) - n[3], _load(f, _MASS, start, work)
        invariant = (opening(others, n) + (dm * dm + _LEAST_ANGLE2)) * (_load(f, _ENERGY, start, work) * energy)
        both = (masses + m) * (masses + m)
        _store(work.closeness, i, start, 1.0 / (invariant + both * with_masses), work)
        _store(work.share, i, start, invariant + (both * 0.5 + masses * m), work)
        start = next_block(start)
    # No triple has a cluster twice.
    _set(work.closeness, i, i, 0.0, work)
    _set(work.share, i, i, -1e100, work)


@inline
def _mirror_row(i: int, count: int, work: Work) -> None:
    for start in range(0, count, WIDTH):
        for k in range(WIDTH):
            _set(work.closeness, start + k, i, _get(work.closeness, i, start + k, work), work)
            _set(work.share, start + k, i, _get(work.share, i, start + k, work), work)


@inline
def _closeness(i: int, start: int, count: int, work: Work) -> Value:
    return where(load(work.every, start) < count, _load(work.closeness, i, start, work), 0.0)


@inline
def _terms(u: Value, energy_ratio: Value, masses: Value) -> tuple[Value, Value, Value]:
    """What a cluster k adds to the ceilings of i: u_k + r_k^2, r_k^2 and u_k (m_i + m_k)^2."""
    r2 = u * energy_ratio
    return u + r2, r2, u * (masses * masses)


@inline
def _ceiling(terms: tuple[Value, ...], most: tuple[Value, ...], from_masses: Value) -> Value:
    return terms[0] + most[0] + from_masses + 2.0 * sqrt(terms[1] * most[1])


@inline
def _survey(i: int, count: int, work: Work) -> tuple[tuple[float, float, float], float, int]:
    """Renew a cluster's maxima. Returns them, its largest closeness, and the slot of a promising partner."""
    f, start = work.floats, 0
    per_energy, m = 1 / _get(f, _ENERGY, i, work), _get(f, _MASS, i, work)
    u_r2 = r2 = u_m2 = closest = fill(0.0)
    while start < count:
        u = _closeness(i, start, count, work)
        terms = _terms(u, _load(f, _ENERGY, start, work) * per_energy, _load(f, _MASS, start, work) + m)
        u_r2 = maximum(tagged(terms[0], load(work.every, start), _SLOT_BITS), u_r2)
        r2, u_m2, closest = maximum(terms[1], r2), maximum(terms[2], u_m2), maximum(u, closest)
        start = next_block(start)
    most = highest(u_r2), highest(r2), highest(u_m2)
    for k in range(3):
        _set(f, _MOST_U_R2 + k, i, most[k], work)
    return most, highest(closest), to_bits(most[0]) & _SLOT_BITS


@inline
def _begin(i: int, count: int, work: Work) -> None:
    """A new cluster has a ceiling, and for its pair a number that is never used."""
    most, closest, _ = _survey(i, count, work)
    _set(work.floats, _CEILING, i, _ceiling(most, most, 4 * closest * most[2]), work)
    _set(work.floats, _SCORE, i, NEVER, work)
    _set(work.ints, _FIRST, i, len(work.slot) - 1, work)
    _set(work.ints, _SECOND, i, len(work.slot) - 1, work)


@inline
def _offer(new: int, count: int, work: Work) -> None:
    """Raise the ceilings for the pairs with a new cluster, which is massless."""
    f, start = work.floats, 0
    energy, number = _get(f, _ENERGY, new, work), _get(work.ints, _NUMBER, new, work)
    while start < count:
        u, ceiling = _closeness(new, start, count, work), _load(f, _CEILING, start, work)
        terms = _terms(u, energy / _load(f, _ENERGY, start, work), _load(f, _MASS, start, work))
        most = _load(f, _MOST_U_R2, start, work), _load(f, _MOST_R2, start, work), _load(f, _MOST_U_M2, start, work)
        untried = where(ceiling > _load(f, _SCORE, start, work), _load(work.ints, _UNTRIED, start, work), number)
        _store(work.ints, _UNTRIED, start, untried, work)
        _store(f, _CEILING, start, where(u > 0.0, maximum(_ceiling(terms, most, u * most[2]), ceiling), ceiling), work)
        _store(f, _MOST_U_R2, start, maximum(terms[0], most[0]), work)
        _store(f, _MOST_R2, start, maximum(terms[1], most[1]), work)
        _store(f, _MOST_U_M2, start, maximum(terms[2], most[2]), work)
        start = next_block(start)


@inline
def _search(i: int, slots: Array, first: int, stop: int, count: int, work: Work) -> float:
    """The best score of cluster i between one of slots[first:stop] and any other, tagged with that other."""
    start, best = 0, fill(0.0)
    while start < count:
        own, inner, place = _load(work.share, i, start, work), fill(0.0), start if stop - first == count else first
        while place < stop:
            j = item(slots, place)
            mass2 = _load(work.share, j, start, work) + own + _get(work.share, i, j, work)
            inner, place = maximum(mass2 * _get(work.closeness, i, j, work), inner), place + 1
        best = maximum(tagged(inner * _closeness(i, start, count, work), load(work.every, start), _SLOT_BITS), best)
        start = next_block(start)
    return highest(best)


@inline
def _search_with(i: int, j: int, count: int, work: Work) -> float:
    return _search(i, work.every, j, j + 1, count, work)


@inline
def _choose_partners(i: int, count: int, work: Work) -> int:
    """List those that may be in the best pair, and return their number. If that is `count`, all may be."""
    most, closest, promising = _survey(i, count, work)
    if count < _FEWEST_TO_CHOOSE:
        return count
    f, start, n_chosen, reached = work.floats, 0, 0, _search_with(i, promising, count, work) * (1 - 1e-9)
    per_energy, m = 1 / _get(f, _ENERGY, i, work), _get(f, _MASS, i, work)
    while start < count:
        u, masses = _closeness(i, start, count, work), _load(f, _MASS, start, work)
        terms = _terms(u, _load(f, _ENERGY, start, work) * per_energy, masses + m)
        heavy = masses * math.sqrt(closest) + math.sqrt(most[2])
        bits = as_bits((_ceiling(terms, most, u * heavy * heavy) > reached) & (u > 0.0))
        while bits:
            put(work.chosen, n_chosen, start + trailing_zeros(bits))
            n_chosen, bits = n_chosen + 1, bits & (bits - 1)
        start = next_block(start)
    return n_chosen


@inline
def _newcomers(first: int, stop: int, work: Work) -> int:
    n_chosen = 0
    for number in range(first, stop):
        put(work.chosen, n_chosen, item(work.slot, number))
        n_chosen += item(work.slot, number) != NONE
    return n_chosen


@inline
def _best_triple(count: int, n_numbers: int, work: Work) -> tuple[int, int, int]:
    """The slots of the cluster to remove, and of its pair."""
    while True:
        start, top = 0, fill(0.0)
        while start < count:
            top = maximum(tagged(_load(work.floats, _CEILING, start, work), load(work.every, start), _SLOT_BITS), top)
            start = next_block(start)
        i = to_bits(highest(top)) & _SLOT_BITS
        j, k = item(work.slot, _get(work.ints, _FIRST, i, work)), item(work.slot, _get(work.ints, _SECOND, i, work))
        score, untried = _get(work.floats, _SCORE, i, work), _get(work.ints, _UNTRIED, i, work)
        is_raised = _get(work.floats, _CEILING, i, work) > score
        if not is_raised and j != NONE and k != NONE:
            return i, j, k
        if is_raised and n_numbers - untried <= _MOST_NEWCOMERS:
            n_chosen = _newcomers(untried, n_numbers, work)
        else:
            n_chosen, score = _choose_partners(i, count, work), 0.0
        found = _search(i, work.every if n_chosen == count else work.chosen, 0, n_chosen, count, work)
        if found > score:
            score, k = found, to_bits(found) & _SLOT_BITS
            j = to_bits(_search_with(i, k, count, work)) & _SLOT_BITS
            _set(work.ints, _FIRST, i, _get(work.ints, _NUMBER, j, work), work)
            _set(work.ints, _SECOND, i, _get(work.ints, _NUMBER, k, work), work)
        _set(work.floats, _SCORE, i, score, work)
        _set(work.floats, _CEILING, i, score, work)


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
def _replace(a: int, b: int, c: int, count: int, n_numbers: int, work: Work) -> None:
    """Two new clusters take the slots b and c. Then the last, which is in slot `count`, takes slot a."""
    old = _get(work.ints, _NUMBER, a, work), _get(work.ints, _NUMBER, b, work), _get(work.ints, _NUMBER, c, work)
    one, other = join(get_row(work.p4, old[0]), get_row(work.p4, old[1]), get_row(work.p4, old[2]), work.mode)
    _place(one, 0.0, n_numbers, b, work)
    _place(other, 0.0, n_numbers + 1, c, work)
    for row in range(_N_FLOATS):
        _set(work.floats, row, a, _get(work.floats, row, count, work), work)
    for row in range(_N_INTS):
        _set(work.ints, row, a, _get(work.ints, row, count, work), work)
    _set(work.floats, _CEILING, count, 0.0, work)
    put(work.slot, _get(work.ints, _NUMBER, a, work), a)
    for number in old:
        put(work.slot, number, NONE)
    b, c = item(work.slot, n_numbers), item(work.slot, n_numbers + 1)
    for slot in (a, b, c):
        _fill_row(slot, count, work)
        _mirror_row(slot, count, work)
    for slot in (b, c):
        _offer(slot, count, work)
    for slot in (b, c):
        _begin(slot, count, work)


@inline
def _pt2(i: int, j: int, k: int, work: Work) -> float:
    mass2 = _get(work.share, i, j, work) + _get(work.share, i, k, work) + _get(work.share, j, k, work)
    return 1 / (_get(work.closeness, i, j, work) * _get(work.closeness, i, k, work) * mass2)


@inline
def _cluster(event: Event, njets: int, per_q2: float, ycut: float, work: Work, jets: Array, steps: Array) -> int:
    """Goes on to two clusters for the sake of `steps`, and leaves in `jets` those at the cut."""
    n = count = len(event[0])
    for i in range(n):
        _place(particle(event, i), mass(particle(event, i)), i, i, work)
        steps[i]["first"], steps[i]["second"], steps[i]["d"] = NONE, NONE, 0.0
    _store(work.floats, _CEILING, n, fill(0.0), work)
    for i in range(n):
        _fill_row(i, n, work)
    for i in range(n):
        _begin(i, n, work)
    n_jets = NONE
    while True:
        a, b, c, d, n_numbers = NONE, NONE, NONE, NEVER, n + 2 * (n - count)
        if count > 2:
            a, b, c = _best_triple(count, n_numbers, work)
            d = _pt2(a, b, c, work)
        if n_jets == NONE and (count <= max(njets, 2) or not d * per_q2 < ycut):
            n_jets = count
            for slot in range(count):
                set_row(jets, slot, get_row(work.p4, _get(work.ints, _NUMBER, slot, work)))
        if count <= 2:
            return n_jets
        steps[n - count]["d"] = d
        count -= 1
        _replace(a, b, c, count, n_numbers, work)


@inline
def _assign(i: int, count: int, work: Work) -> int:
    """Of the two jets from which the particle in slot i is most easily radiated, the nearer."""
    _fill_row(i, count, work)
    j = to_bits(_search(i, work.every, 0, count, count, work)) & _SLOT_BITS
    k = to_bits(_search_with(i, j, count, work)) & _SLOT_BITS
    return j if _get(work.closeness, i, j, work) > _get(work.closeness, i, k, work) else k


@inline
def _label(event: Event, jets: Array, count: int, work: Work, labels: Array) -> None:
    if count == len(labels):
        for i in range(count):
            labels[i] = i
        return
    for j in range(count):
        _place(get_row(jets, j), mass(get_row(jets, j)), j, j, work)
    for j in range(count):
        _fill_row(j, count, work)
    for i in range(len(labels)):
        _place(particle(event, i), mass(particle(event, i)), count, count, work)
        labels[i] = _assign(count, count, work)


@helper
def _cluster_event(
    event: Event,
    mode: int,
    recluster: bool,
    njets: int,
    per_q2: float,
    ycut: float,
    scratch: Any,
    jets: Array,
    labels: Array,
    steps: Array,
) -> int:
    floats, ints, pairs, p4, lists = scratch
    work = Work(floats, ints, pairs[0], pairs[1], padded(len(labels)), p4, lists[0], lists[1], lists[2], mode)
    count = _cluster(event, njets, per_q2, ycut, work, jets, steps)
    _label(event, jets, count, work, labels)
    if recluster:
        for j in range(count):
            set_row(jets, j, (0.0, 0.0, 0.0, 0.0))
        for i in range(len(labels)):
            set_row(jets, labels[i], add(get_row(jets, labels[i]), particle(event, i)))
    sort_jets(jets, count, labels, ints, work.chosen)
    return count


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
    most = padded(longest(offsets))
    lists = np.empty((3, 3 * most), np.int64)
    for i in range(3 * most):
        lists[0, i], lists[1, i] = NONE, i
    by_slot = np.zeros(_N_FLOATS * most), np.zeros(_N_INTS * most, np.int64)
    scratch = by_slot[0], by_slot[1], np.empty((2, most * most)), np.empty(12 * most), lists
    for i in range(len(counts)):
        own, own_jets = slice(offsets[i], offsets[i + 1]), jets[4 * offsets[i] :]
        event = px[own], py[own], pz[own], energy[own]
        counts[i] = _cluster_event(
            event, mode, recluster, njets, per_q2[i], ycut, scratch, own_jets, labels[own], steps[own]
        )
