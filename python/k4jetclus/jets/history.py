"""From a merge history to jets, and the form in which every algorithm leaves its jets."""

from typing import NamedTuple

import numpy as np

from k4jetclus.jets.engine import NONE
from k4jetclus.jets.measures import recombine
from k4jetclus.jit import Array, Input, allocating, brief_kernel, helper, kernel
from k4jetclus.kinematics import get_row, longest, particle, set_row
from k4jetclus.lanes import item, put


class Found(NamedTuple):
    """An event's jets start at the row of its first particle, since it never has more jets than particles."""

    counts: Array
    p4: Array  # flat, with four numbers a row
    labels: Array

    @classmethod
    def empty(cls, offsets: Array) -> "Found":
        return cls(*_empty_found(offsets))


def _empty_found(offsets: Array) -> tuple[Array, Array, Array]:
    return np.empty(len(offsets) - 1, np.int64), np.empty(4 * offsets[-1]), np.empty(offsets[-1], np.int32)


empty_found = allocating(_empty_found)


@helper
def sort_jets(jets: Array, count: int, labels: Array, order: Array, rank: Array) -> None:
    """Put one event's jets in order of falling energy, and its labels with them."""
    for jet in range(count):
        p, place = get_row(jets, jet), jet
        while place and item(jets, 4 * place - 1) < p[3]:
            set_row(jets, place, get_row(jets, place - 1))
            put(order, place, item(order, place - 1))
            place -= 1
        set_row(jets, place, p)
        put(order, place, jet)
    put(rank, 0, NONE)
    for place in range(count):
        put(rank, item(order, place) + 1, place)
    for i in range(len(labels)):
        put(labels, i, item(rank, item(labels, i) + 1))


@kernel
def replay(
    px: Input,
    py: Input,
    pz: Input,
    energy: Input,
    offsets: Input,
    steps: Input,
    scheme: int,
    njets: int,
    scale: Input,
    cut: float,
    inclusive: bool,
    counts: Array,
    jets: Array,
    labels: Array,
) -> None:
    """Stop at `njets` objects, or at the first step whose d * scale is not below `cut`.

    The jets are the objects that remain and, if `inclusive`, those that left.
    """
    most = longest(offsets)
    p4, ints = np.empty(8 * most), np.empty((4, 2 * most + 1), np.int32)
    owner, roots = ints[0], ints[1]
    for i in range(len(offsets) - 1):
        first, n = offsets[i], offsets[i + 1] - offsets[i]
        event, history = (px[first:], py[first:], pz[first:], energy[first:]), steps[first:]
        for k in range(n):
            set_row(p4, k, particle(event, k))
            put(owner, k, k)
        done = 0
        while done < n - njets and history[done]["first"] != NONE:
            if cut < np.inf and not history[done]["d"] * scale[i] < cut:
                break
            a, b, new = history[done]["first"], history[done]["second"], n + done
            if b == NONE:
                put(owner, a, a if inclusive else NONE)
                put(owner, new, NONE)
            else:
                set_row(p4, new, recombine(get_row(p4, a), get_row(p4, b), scheme))
                put(owner, a, new)
                put(owner, b, new)
                put(owner, new, new)
            done += 1
        count, own = 0, jets[4 * first :]
        for k in range(n + done - 1, -1, -1):
            if item(owner, k) == k:
                set_row(own, count, get_row(p4, k))
                put(roots, k + 1, count)
                count += 1
            else:
                put(roots, 0, NONE)
                put(roots, k + 1, item(roots, item(owner, k) + 1))
        for k in range(n):
            put(labels, first + k, item(roots, k + 1))
        sort_jets(own, count, labels[first : first + n], ints[2], ints[3])
        counts[i] = count


@allocating
def select_into(
    offsets: Array,
    counts: Array,
    jets: Array,
    labels: Array,
    least_pt: float,
    least_energy: float,
    starts: Array,
    kept: Array,
) -> None:
    """`kept`, which may be `jets`, gets those that pass the cuts, side by side. `labels` is changed to match."""
    renumbered = np.empty(longest(offsets) + 1, np.int32)
    starts[0], renumbered[0] = 0, NONE
    for i in range(len(counts)):
        count = 0
        for jet in range(counts[i]):
            p = get_row(jets, offsets[i] + jet)
            passes = p[0] * p[0] + p[1] * p[1] >= least_pt * least_pt and p[3] >= least_energy
            renumbered[jet + 1] = count if passes else NONE
            set_row(kept, starts[i] + count, p)
            count += passes
        starts[i + 1] = starts[i] + count
        for k in range(offsets[i], offsets[i + 1] if count < counts[i] else offsets[i]):
            labels[k] = renumbered[labels[k] + 1]


@brief_kernel
def select(
    offsets: Input, counts: Array, jets: Array, labels: Array, least_pt: float, least_energy: float
) -> tuple[Array, Array]:
    """The offsets of the jets that pass the cuts, and those jets, flat."""
    most = 0
    for count in counts:
        most += count
    starts, kept = np.empty(len(offsets), np.int64), np.empty(4 * most)
    select_into(offsets, counts, jets, labels, least_pt, least_energy, starts, kept)
    return starts, kept[: 4 * starts[-1]]


@brief_kernel
def group_by_jet(jet_offsets: Input, offsets: Input, labels: Input) -> tuple[Array, Array]:
    """The flat indices of the particles that are in jets, jet after jet, and where each jet's start."""
    starts = np.zeros(jet_offsets[-1] + 2, np.int64)
    for event in range(len(offsets) - 1):
        for i in range(offsets[event], offsets[event + 1]):
            starts[jet_offsets[event] + labels[i] + 2] += labels[i] >= 0
    for jet in range(2, len(starts)):
        starts[jet] += starts[jet - 1]
    indices = np.empty(starts[-1], np.int64)
    for event in range(len(offsets) - 1):
        for i in range(offsets[event], offsets[event + 1]):
            if labels[i] >= 0:
                indices[starts[jet_offsets[event] + labels[i] + 1]] = i
                starts[jet_offsets[event] + labels[i] + 1] += 1
    return indices, starts[:-1]


@helper
def ladder(offsets: Array, steps: Array, first: int, running: bool, per_q2: Array, y: Array) -> None:
    """Column k gets the y of the step that left first + k objects, or the largest up to it; 0 without that step."""
    for i in range(len(y)):
        for k in range(y.shape[1]):
            last = offsets[i + 1] - first - k - 1
            d = steps[last]["d"] if last >= offsets[i] else 0.0
            for step in range(offsets[i], last if running and d else 0):
                d = max(d, steps[step]["d"])
            y[i, k] = d * per_q2[i]


@brief_kernel
def fill_inverse_q2(
    px: Input, py: Input, pz: Input, energy: Input, offsets: Input, from_mass: bool, result: Array
) -> None:
    """1 / Q^2 of each event, from its energy or its mass. It is 0 where Q is."""
    for i in range(len(result)):
        x = y = z = e = 0.0
        for k in range(offsets[i], offsets[i + 1]):
            e += item(energy, k)
        for k in range(offsets[i], offsets[i + 1] if from_mass else 0):
            x, y, z = x + px[k], y + py[k], z + pz[k]
        q2 = e * e - x * x - y * y - z * z
        result[i] = 1 / q2 if q2 > 1e-200 else 0.0
