"""The sums over signal and background histories: the hard process, initial-state radiation, the top and the W.

numba compiles a helper again for each constant that it is given, unless that goes through `i64`.
"""

import math
from typing import NamedTuple

import numpy as np

from k4jetclus.jit import Array, Input, helper, inline, kernel
from k4jetclus.kinematics import longest, particle, pt2
from k4jetclus.lanes import i64
from k4jetclus.tagging import model as formulas
from k4jetclus.tagging.model import DECAYED_TOP, TOP, angle_between, inverse_coupling, momentum, with_log
from k4jetclus.tagging.showers import (
    BOTTOM,
    KIND_SHIFT,
    LIGHT,
    Table,
    add_microjet,
    combine,
    forget,
    gluon_shower,
    make_buffers,
    quark_shower,
)

#: Where a microjet comes from.
NO_ROLE, INITIAL_STATE, TOP_RADIATION, B_QUARK, UP_TYPE, DOWN_TYPE = range(-1, 5)

_AS_TOP = np.dtype(
    [
        ("virtuality", "f8"),
        ("radiation", "f8"),  # the density of the set as initial-state radiation, or -1 until it is needed
        ("decay", "f8"),
        ("best_decay", "f8"),  # its largest term, and that term's sets
        ("w", "i4"),
        ("down_type", "i4"),
        ("first", "i4"),  # its emissions
        ("stop", "i4"),
    ]
)
#: A top that radiates a gluon. `weight` has all that does not depend on the top's partner.
_EMISSION = np.dtype([("gluon", "i8"), *((name, "f8") for name in ("weight", "angle", "u", "log_u"))])


class Work(NamedTuple):
    everything: int
    tops: Array
    emissions: Array
    by_set: Array  # scratch


@inline
def _can_be_hard(hard: int, work: Work, table: Table) -> bool:
    whole, own, rest = table.sets[work.everything], table.sets[hard], table.sets[work.everything ^ hard]
    most = table.model["isr_fraction"] ** 2 * (whole["k"] ** 2 + whole["m2"])
    return own["k"] ** 2 > own["m2"] and (hard == work.everything or rest["k"] ** 2 < most)


@inline
def _gluon_alone(parton: int, table: Table) -> float:
    return gluon_shower(parton, i64(0), i64(0), with_log(inverse_coupling(table.sets[parton]["k"] ** 2)), table)


@helper
def _sum_initial_state(work: Work, table: Table) -> None:
    """For each set that can be radiation, over its divisions into the showers of initial-state gluons."""
    tops, whole = work.tops, table.sets[work.everything]
    for each in range(work.everything + 1):
        tops[each]["radiation"] = -1.0
    for each in range(work.everything - 1, 0, -1):
        if tops[each]["radiation"] == 0 or _can_be_hard(work.everything ^ each, work, table):
            tops[each]["radiation"], bits = 0.0, each
            while bits:
                tops[each ^ (bits & -bits)]["radiation"] = 0.0
                bits &= bits - 1
    tops[0]["radiation"], q = 1.0, math.sqrt(whole["k"] ** 2 + whole["m2"])
    for each in range(1, work.everything):
        if tops[each]["radiation"] == 0:
            own, total = table.sets[each], 0.0
            is_jet = own["k"] ** 2 > own["m2"]
            work.by_set[each] = (
                formulas.initial_state_emission(own["k"], q) * _gluon_alone(each, table) if is_jet else 0
            )
            others = rest = each & (each - 1)
            while True:
                total = combine(total, work.by_set[each ^ rest] * tops[rest]["radiation"], table)
                if not rest:
                    break
                rest = (rest - 1) & others
            tops[each]["radiation"] = total


@helper
def _sum_background(work: Work, table: Table) -> float:
    total = 0.0
    for hard in range(1, work.everything + 1):
        if _can_be_hard(hard, work, table):
            created = work.tops[work.everything ^ hard]["radiation"] * formulas.hard_process(table.sets[hard]["k"], 0.0)
            total += created * _gluon_alone(hard, table)
    return total


@inline
def _shower_w_quarks(w: int, w_mass: float, work: Work, table: Table) -> None:
    """Leaves in `by_set`, for each part of the W, its shower as one quark times that of the rest as the other."""
    slope, others = w_mass * w_mass / table.sets[w]["k"], w & (w - 1)
    one = others
    while one:
        two = w ^ one
        first = quark_shower(one, i64(LIGHT), two, table.sets[one]["k"] * slope, table)
        work.by_set[one] = work.by_set[two] = first * quark_shower(
            two, i64(LIGHT), one, table.sets[two]["k"] * slope, table
        )
        one = (one - 1) & others


@inline
def _add_decay(top: int, w: int, w_mass: float, work: Work, table: Table) -> None:
    model, own, entry = table.model, table.sets[top], work.tops[top]
    top_mass2, w_mass2 = model["top_mass"] ** 2, w_mass * w_mass
    start = table.sets[top ^ w]["k"] * (top_mass2 - w_mass2) / own["k"]
    weight = quark_shower(top ^ w, i64(BOTTOM), top | DECAYED_TOP << KIND_SHIFT, start, table)
    weight *= formulas.top_decay(entry["virtuality"], w_mass, model)
    weight *= formulas.w_decay(table.sets[w]["m2"] - w_mass2, w_mass, model)
    down = (w - 1) & w
    while down:
        polarisation = formulas.w_polarisation(momentum(own), momentum(table.sets[down]), top_mass2, w_mass2)
        term = weight * work.by_set[down] * polarisation
        entry["decay"] = combine(entry["decay"], term, table)
        if term > entry["best_decay"]:
            entry["best_decay"], entry["w"], entry["down_type"] = term, w, down
        down = (down - 1) & w


@helper
def _sum_decays(w_mass: float, work: Work, table: Table) -> bool:
    """Returns whether any set can be a top at its decay."""
    model, found = table.model, False
    for each in range(work.everything + 1):
        top = work.tops[each]
        top["virtuality"] = formulas.resolvable(table.sets[each]["m2"] - model["top_mass"] ** 2, model)
        top["decay"] = top["best_decay"] = top["first"] = top["stop"] = 0
    for w in range(3, work.everything):
        if w & (w - 1) and abs(table.sets[w]["m2"] - w_mass * w_mass) < w_mass * model["w_window"]:
            b, showered = work.everything ^ w, False
            while b:
                if work.tops[w | b]["virtuality"] < model["top_mass"] * model["top_window"]:
                    if not showered:
                        _shower_w_quarks(w, w_mass, work, table)
                        found = showered = True
                    _add_decay(w | b, w, w_mass, work, table)
                b = (b - 1) & (work.everything ^ w)
    return found


@helper
def _top_shower(top: int, partner: int, start: float, work: Work, table: Table) -> tuple[float, int]:
    """Also returns the gluon of the largest term, or 0 if that is the decay."""
    own, far, entry = table.sets[top], table.sets[partner], work.tops[top]
    total, largest, best_gluon = entry["decay"], entry["decay"], 0
    for emission in work.emissions[entry["first"] : entry["stop"]]:
        gluon = emission["gluon"]
        after, angle = table.sets[top ^ gluon], emission["angle"]
        rho = formulas.dead_cone(after, table.model)
        if partner:
            to_partner = angle_between(table.sets[gluon], far), angle_between(after, far)
            term = formulas.top_dipole_factor(angle, *to_partner, rho)
        else:
            term = angle / (angle + rho)
        gluon_start, emitter = (emission["u"], emission["log_u"]), top ^ gluon | TOP << KIND_SHIFT
        term *= emission["weight"] * gluon_shower(gluon, emitter, partner, gluon_start, table)
        total = combine(total, term, table)
        if term > largest:
            largest, best_gluon = term, gluon
    angle = angle_between(own, far) if partner else table.model["R"] ** 2
    return total * formulas.top_sudakov(own["k"], entry["virtuality"], angle, start, table.model), best_gluon


@inline
def _can_be_top(top: int, work: Work) -> bool:
    return work.tops[top]["decay"] != 0 or work.tops[top]["stop"] > work.tops[top]["first"]


@inline
def _list_emissions(top: int, count: int, work: Work, table: Table) -> int:
    own, entry = table.sets[top], work.tops[top]
    virtuality, entry["first"] = own["m2"] - table.model["top_mass"] ** 2, count
    slope, gluon = virtuality / (2 * own["k"]), (top - 1) & top if virtuality > 0 else 0
    while gluon:
        emitted, after = table.sets[gluon], table.sets[top ^ gluon]
        if (
            emitted["m2"] < emitted["k"] * slope
            and work.tops[top ^ gluon]["virtuality"] < after["k"] * slope
            and _can_be_top(top ^ gluon, work)
        ):
            emission = work.emissions[count]
            emission["gluon"], emission["angle"] = gluon, angle_between(emitted, after)
            emission["u"], emission["log_u"] = with_log(inverse_coupling(emitted["k"] * slope))
            emission["weight"] = (
                formulas.splitting_strength(virtuality, inverse_coupling(virtuality))
                * formulas.quark_splitting(own["k"], after["k"], emitted["k"])
                * _top_shower(top ^ gluon, gluon, after["k"] * slope, work, table)[0]
            )
            count += 1
        gluon = (gluon - 1) & top
    entry["stop"] = count
    return count


@helper
def _sum_signal(w_mass: float, work: Work, table: Table) -> tuple[float, int]:
    """Also returns the set that the hard process made in the largest term."""
    total, largest, best, count, mass = 0.0, 0.0, 0, i64(0), table.model["top_mass"]
    for top in range(7, work.everything + 1 if _sum_decays(w_mass, work, table) else 0):
        count = _list_emissions(top, count, work, table)
        if _can_be_top(top, work) and _can_be_hard(top, work, table):
            k = table.sets[top]["k"]
            term = work.tops[work.everything ^ top]["radiation"] * formulas.hard_process(k, mass)
            term *= _top_shower(top, i64(0), k * k + mass * mass, work, table)[0]
            total = combine(total, term, table)
            if term > largest:
                largest, best = term, top
    return total, best


@inline
def _trace_roles(hard: int, used: Array, roles: Array, work: Work, table: Table) -> None:
    """Follow the largest terms from the hard process to the decays."""
    top, partner = hard, i64(0)
    while True:
        partner = _top_shower(top, partner, math.inf, work, table)[1]
        if not partner:
            break
        top ^= partner
    w, down = work.tops[top]["w"], work.tops[top]["down_type"]
    for bit, microjet in enumerate(used):
        # The sets lie within one another, and the roles are numbered in that order.
        roles[microjet] = (hard >> bit & 1) + (top >> bit & 1) + (w >> bit & 1) + (down >> bit & 1)


@helper
def _deconstruct(
    used: Array, flavours: int, w_masses: Array, sums: Array, roles: Array, work: Work, table: Table
) -> bool:
    """`sums` gets the background, the largest history, then each signal with its chi. False if the rows ran out."""
    forget(len(used), flavours, False, table)
    _sum_initial_state(work, table)
    sums[0] = _sum_background(work, table)
    for i, w_mass in enumerate(w_masses):
        signal = _sum_signal(w_mass, work, table)[0]
        sums[2 + 2 * i], sums[3 + 2 * i] = signal, signal / sums[0] if signal > 0 and sums[0] > 0 else 0.0
    if len(roles) and sums[2] > 0 and not table.state["full"]:
        forget(len(used), flavours, True, table)
        _sum_initial_state(work, table)
        sums[1], hard = _sum_signal(w_masses[0], work, table)
        if hard:
            _trace_roles(hard, used, roles, work, table)
    return not table.state["full"]


@kernel
def deconstruct_jets(
    px: Input,
    py: Input,
    pz: Input,
    energy: Input,
    offsets: Input,
    tags: Input,
    model: Array,
    w_masses: Array,
    sums: Array,
    roles: Array,
) -> None:
    """`tags` and `roles` have an entry for each microjet, or none. `sums` has a row for each jet."""
    most = longest(offsets)
    (sets, daughters, places, stack, state), rows = make_buffers(most), np.empty(1024 + (64 << most) + 3 * 4**most // 2)
    tops, emissions, by_set = np.empty(1 << most, _AS_TOP), np.empty(3**most, _EMISSION), np.empty(1 << most)
    used = np.empty(most, np.int64)
    for jet in range(len(offsets) - 1):
        table, n, flavours = Table(sets, daughters, rows, places, stack, state[0], model[0]), i64(0), i64(1)
        for i in range(offsets[jet], offsets[jet + 1]):
            p, tag = particle((px, py, pz, energy), i), tags[i] if len(tags) else 0
            if pt2(p) > 0:
                add_microjet(n, p, tag, table)
                used[n], n, flavours = i, n + 1, 2 if tag else flavours
        for k in range(sums.shape[1]):
            sums[jet, k] = 0.0
        work = Work((1 << n) - 1, tops, emissions, by_set)
        while n and not _deconstruct(used[:n], flavours, w_masses, sums[jet], roles, work, table):
            rows = np.empty(4 * len(rows))
            table = Table(sets, daughters, rows, places, stack, state[0], model[0])
