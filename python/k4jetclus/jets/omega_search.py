"""The search for the minimum of the Optimal Jet Finder's Omega.

Omega is concave in the particles' fractions (in cylindrical kinematics up to sixth order in the jets' widths), so
its minima give each particle wholly to one jet or to none, and the search moves among those. A try draws jet axes
from the particles, far ones being likelier; gives each particle to its best axis and turns the axes until nothing
changes; and then moves single particles for as long as that lowers Omega.
"""

import math
from typing import NamedTuple

import numpy as np

from k4jetclus.jets.history import sort_jets
from k4jetclus.jit import Array, Input, helper, inline, kernel
from k4jetclus.kinematics import BEAM_RAPIDITY, Event, add, get_row, length, longest, particle, set_row
from k4jetclus.lanes import (
    WIDTH,
    Value,
    any_of,
    exp,
    fill,
    item,
    load,
    lowest,
    maximum,
    minimum,
    padded,
    put,
    sqrt,
    store,
    total,
    where,
)

#: `specialise` replaces this.
CYLINDRICAL = False
SOFT = -1.0
_MOST_TURNS = 30
#: Of Omega, which is at most 1.
_RESOLUTION = 1e-13
#: px, py, pz, E, the weight e (E or pT), and e times eta.
Sums = tuple[Value, Value, Value, Value, Value, Value]


class Work(NamedTuple):
    particles: Array  # six rows, of massless particles whose weights sum to 1
    label: Array  # as floats, to share lanes with the costs
    cost: Array
    sums: Array  # six rows, by jet
    jet_cost: Array
    axes: Array  # flat, four numbers a jet
    best: Array  # the labels of the best try
    seen: Array
    strength: float  # 2 / R^2


@inline
def _block(table: Array, i: int) -> Sums:
    px, py, pz, energy = load(table[0], i), load(table[1], i), load(table[2], i), load(table[3], i)
    return (
        (px, py, pz, energy, load(table[4], i), load(table[5], i))
        if CYLINDRICAL
        else (px, py, pz, energy, energy, energy)
    )


@inline
def _column(table: Array, i: int) -> Sums:
    return (
        item(table[0], i),
        item(table[1], i),
        item(table[2], i),
        item(table[3], i),
        item(table[4], i),
        item(table[5], i),
    )


@inline
def _plus(q: Sums, p: Sums, sign: Value) -> Sums:
    return (
        q[0] + p[0] * sign,
        q[1] + p[1] * sign,
        q[2] + p[2] * sign,
        q[3] + p[3] * sign,
        q[4] + p[4] * sign,
        q[5] + p[5] * sign,
    )


@inline
def _growth(q: Sums) -> Value:
    """exp(eta) of a jet. The bounds matter only for the rounding that is left in an emptied jet."""
    return exp(minimum(maximum(q[5] / maximum(q[4], 1e-300), -20.0), 20.0))


@inline
def _width(q: Sums) -> Value:
    """q.u, a jet's part of Y / 2."""
    if CYLINDRICAL:
        rise = _growth(q)
        return maximum(0.5 * ((q[3] - q[2]) * rise + (q[3] + q[2]) / rise) - sqrt(q[0] * q[0] + q[1] * q[1]), 0.0)
    return q[3] - sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2])


@inline
def _axis(q: Sums) -> tuple[float, float, float, float]:
    if CYLINDRICAL:
        rise, scale = _growth(q), 1 / math.sqrt(q[0] * q[0] + q[1] * q[1] + 1e-300)
        return q[0] * scale, q[1] * scale, (rise - 1 / rise) / 2, (rise + 1 / rise) / 2
    scale = 1 / math.sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + 1e-300)
    return q[0] * scale, q[1] * scale, q[2] * scale, 1.0


@inline
def _to_axis(p: Sums, u: tuple[float, ...], strength: float) -> Value:
    return (p[3] * u[3] - p[0] * u[0] - p[1] * u[1] - p[2] * u[2]) * strength


@inline
def _set_jet(jet: int, q: Sums, work: Work) -> None:
    for k in range(6):
        put(work.sums[k], jet, q[k])
    put(work.jet_cost, jet, work.strength * _width(q))


@inline
def _random(seed: int, count: int) -> float:
    """SplitMix64. It has no state, so an event's tries do not depend on which events came before."""
    z = np.uint64(seed) * np.uint64(0xD1342543DE82EF95) + np.uint64(count + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@inline
def _draw_axes(n: int, njets: int, seed: int, attempt: int, work: Work) -> None:
    summed = fill(0.0)
    for i in range(0, n, WIDTH):
        store(work.cost, i, _block(work.particles, i)[4])
        summed = summed + load(work.cost, i)
    for jet in range(njets):
        left, i = _random(seed, (attempt << 20) + jet) * total(summed), 0
        while i + WIDTH < n and left > total(load(work.cost, i)):
            left, i = left - total(load(work.cost, i)), i + WIDTH
        while i < n - 1 and left > item(work.cost, i):
            left, i = left - item(work.cost, i), i + 1
        axis, summed = _axis(_column(work.particles, i)), fill(0.0)
        set_row(work.axes, jet, axis)
        for i in range(0, n if jet < njets - 1 else 0, WIDTH):
            cost = minimum(_to_axis(_block(work.particles, i), axis, work.strength), load(work.cost, i))
            store(work.cost, i, cost)
            summed = summed + cost


@inline
def _assign(n: int, njets: int, work: Work) -> bool:
    """Give each particle to its best axis. Returns whether any changed."""
    changed = False
    for i in range(0, n, WIDTH):
        p = _block(work.particles, i)
        least, label = p[4], fill(SOFT)
        for jet in range(njets):
            cost = _to_axis(p, get_row(work.axes, jet), work.strength)
            label, least = where(cost < least, float(jet), label), minimum(cost, least)
        old = load(work.label, i)
        changed |= any_of((label < old) | (old < label))
        store(work.label, i, label)
    return changed


@inline
def _sum_jets(n: int, njets: int, work: Work) -> None:
    for jet in range(njets):
        zero = fill(0.0)
        q = zero, zero, zero, zero, zero, zero
        for i in range(0, n, WIDTH):
            q = _plus(q, _block(work.particles, i), where(load(work.label, i) == float(jet), 1.0, 0.0))
        energy = total(q[3])
        sums = (
            total(q[0]),
            total(q[1]),
            total(q[2]),
            energy,
            total(q[4]) if CYLINDRICAL else energy,
            total(q[5]) if CYLINDRICAL else 0.0,
        )
        _set_jet(jet, sums, work)
        set_row(work.axes, jet, _axis(sums))


@inline
def _omega(njets: int, weight: float, work: Work) -> float:
    omega = weight
    for jet in range(njets):
        omega += item(work.jet_cost, jet) - item(work.sums[4], jet)
    return omega


@helper
def _move_particles(n: int, njets: int, work: Work) -> None:
    """Until no move of one particle lowers Omega."""
    i = clean = 0
    while clean * WIDTH < n:
        p, label = _block(work.particles, i), load(work.label, i)
        saved, least, target = p[4], where(label == SOFT, np.inf, p[4]), fill(SOFT)
        for jet in range(njets):
            inside = label == float(jet)
            change = work.strength * _width(_plus(_column(work.sums, jet), p, where(inside, -1.0, 1.0))) - item(
                work.jet_cost, jet
            )
            saved, cost = where(inside, 0.0 - change, saved), where(inside, np.inf, change)
            target, least = where(cost < least, float(jet), target), minimum(cost, least)
        gain = lowest(least - saved)
        if gain < -_RESOLUTION * (1 + work.strength):
            store(work.cost, 0, where(least - saved == gain, target, -2.0))
            lane = 0
            while work.cost[lane] == -2.0:
                lane += 1
            moved = _column(work.particles, i + lane)
            for jet, sign in ((int(work.label[i + lane]), -1.0), (int(work.cost[lane]), 1.0)):
                if jet != SOFT:
                    _set_jet(jet, _plus(_column(work.sums, jet), moved, sign), work)
            work.label[i + lane], clean = work.cost[lane], 0
        else:
            i, clean = i + WIDTH if i + WIDTH < n else 0, clean + 1


@helper
def _settle(n: int, njets: int, work: Work) -> None:
    for turn in range(_MOST_TURNS):
        if not _assign(n, njets, work) and turn:
            return
        _sum_jets(n, njets, work)


@helper
def _load(event: Event, least_energy: float, scale: float, work: Work) -> tuple[int, float]:
    """The particles above an energy. Returns their number and their summed weight."""
    n, weight = 0, 0.0
    for i in range(len(event[0])):
        p = particle(event, i)
        energy, transverse = length(p), math.sqrt(p[0] * p[0] + p[1] * p[1])
        if energy >= least_energy:
            e = transverse if CYLINDRICAL else energy
            e_eta = (
                e * math.asinh(min(max(p[2] / e, -(BEAM_RAPIDITY**2)), BEAM_RAPIDITY**2))
                if CYLINDRICAL and e > 0
                else 0.0
            )
            for k, value in enumerate((p[0], p[1], p[2], energy, e, e_eta)):
                work.particles[k, n] = value * scale
            n, weight = n + 1, weight + e * scale
    for k in range(6):
        store(work.particles[k], n, fill(0.0))
    return n, weight


@helper
def _search(n: int, weight: float, njets: int, n_tries: int, seed: int, work: Work) -> float:
    """Leaves the best try's labels and jets in `work`, and returns its Omega."""
    best = np.inf
    for attempt in range(n_tries):
        _draw_axes(n, njets, seed, attempt, work)
        _settle(n, njets, work)
        omega, known = _omega(njets, weight, work), False
        for earlier in range(min(attempt, len(work.seen))):
            known |= abs(work.seen[earlier] - omega) < 1e-15
        work.seen[attempt % len(work.seen)] = omega
        if known:
            continue
        _move_particles(n, njets, work)
        omega = _omega(njets, weight, work)
        if omega < best - _RESOLUTION:
            best = omega
            for i in range(0, n, WIDTH):
                store(work.best, i, load(work.label, i))
    for i in range(0, n, WIDTH):
        store(work.label, i, load(work.best, i))
    _sum_jets(n, njets, work)
    return best


@helper
def _minimise(event: Event, njets: int, n_tries: int, seed: int, skeleton: float, scale: float, work: Work) -> float:
    if skeleton > 0:
        n, weight = _load(event, skeleton, scale, work)
        if n >= njets:
            _search(n, weight, njets, n_tries, seed, work)
            n, weight = _load(event, 0.0, scale, work)
            _settle(n, njets, work)
            _move_particles(n, njets, work)
            return _omega(njets, weight, work)
    n, weight = _load(event, 0.0, scale, work)
    return _search(n, weight, njets, n_tries, seed, work)


@kernel
def find_jets(
    px: Input,
    py: Input,
    pz: Input,
    energy: Input,
    offsets: Input,
    njets: int,
    omega_cut: float,
    radius: float,
    n_tries: int,
    seed: int,
    skeleton: float,
    counts: Array,
    jets: Array,
    labels: Array,
    omegas: Array,
    softs: Array,
) -> None:
    """With njets = 0, the fewest jets whose Omega is below `omega_cut`."""
    size = padded(longest(offsets))
    floats, ints = np.zeros((16, size)), np.empty((3, size), np.int64)
    work = Work(
        floats[:6],
        floats[6],
        floats[7],
        floats[8:14],
        floats[14],
        np.empty(4 * size),
        floats[15],
        np.empty(32),
        2 / radius**2,
    )
    for i in range(len(counts)):
        own, first, n = slice(offsets[i], offsets[i + 1]), offsets[i], offsets[i + 1] - offsets[i]
        event = px[own], py[own], pz[own], energy[own]
        weight = _load(event, 0.0, 1.0, work)[1]
        counts[i], omegas[i], softs[i] = 0, 0.0, 0.0
        if not weight > 0:
            labels[own] = -1
            continue
        tried = min(njets, n) if njets else 1
        omega = _minimise(event, tried, n_tries, seed, skeleton, 1 / weight, work)
        while not njets and not omega < omega_cut and tried < n:
            tried += 1
            omega = _minimise(event, tried, n_tries, seed, skeleton, 1 / weight, work)
        omegas[i], numbers = max(omega, 0.0), ints[2]
        numbers[:tried] = -1
        for k in range(n):
            jet, p = int(work.label[k]), particle(event, k)
            if jet == SOFT:
                labels[first + k], softs[i] = -1, softs[i] + work.particles[4, k]
                continue
            if numbers[jet] < 0:
                numbers[jet], counts[i] = counts[i], counts[i] + 1
                set_row(jets, first + numbers[jet], (0.0, 0.0, 0.0, 0.0))
            labels[first + k] = numbers[jet]
            set_row(jets, first + numbers[jet], add(get_row(jets, first + numbers[jet]), (p[0], p[1], p[2], length(p))))
        sort_jets(jets[4 * first :], counts[i], labels[own], ints[0], ints[1])
