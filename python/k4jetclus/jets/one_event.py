"""One event in one kernel call, with one array for all its results: anything more would outlast the clustering."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from k4jetclus.jets.engine import STEP
from k4jetclus.jets.history import fill_inverse_q2, select_into
from k4jetclus.jets.plan import find_jets
from k4jetclus.jit import Array, Input, kernel
from k4jetclus.kinematics import find_unusable
from k4jetclus.native import viewed

#: The results of n particles take n * PER_PARTICLE + PER_EVENT doubles.
PER_PARTICLE, PER_EVENT = 7, 6


@register_jitable
def labels_in(results: Array, n: int) -> Array:
    return viewed(results[6 * n : 7 * n], np.int32)[:n]


@register_jitable
def parts_of(results: Array, n: int) -> tuple[Any, ...]:
    """The jets, steps, labels, 1 / Q^2, the count, and the offsets of the particles and of the jets."""
    rest = viewed(results[7 * n + 1 :], np.int64)
    steps, labels = viewed(results[4 * n : 6 * n], STEP), labels_in(results, n)
    return results[: 4 * n], steps, labels, results[7 * n : 7 * n + 1], rest[:1], rest[1:3], rest[3:]


@kernel
def cluster_one(particles: Input, plan: Array, results: Array) -> int:
    """The number of jets, or -1 if the particles cannot be used."""
    n, own = len(particles), plan[0]
    if particles.shape[1] != 4 or n > own["most_particles"]:
        return -1
    event = particles[:, 0], particles[:, 1], particles[:, 2], particles[:, 3]
    if find_unusable(*event) >= 0:
        return -1
    jets, steps, labels, per_q2, count, offsets, starts = parts_of(results, n)
    offsets[0], offsets[1], per_q2[0] = 0, n, 1.0
    if own["has_scale"]:
        fill_inverse_q2(*event, offsets, False, per_q2)
    find_jets(*event, offsets, plan, per_q2, False, steps, count, jets, labels)
    select_into(offsets, count, jets, labels, own["least_pt"], own["least_energy"], starts, jets)
    return starts[1]
