"""The y values of Luclus with preclustering or reassignment, where each number of jets settles anew."""

import math
from typing import Any

import numpy as np

from k4jetclus.jets.luclus import iterate, make_scratch, start_clusters, work_in
from k4jetclus.jit import Array, Input, helper, inline, kernel
from k4jetclus.kinematics import Event
from k4jetclus.lanes import WIDTH, load, padded, store


@inline
def _copy(old: Array, new: Array, begin: int, size: int) -> None:
    for i in range(begin, begin + size, WIDTH):
        store(new, i, load(old, i))


@helper
def _event_ladder(
    event: Event, radius: float, reassign: bool, first: int, per_q2: float, scratch: Any, spare: Any, y: Array
) -> None:
    """One run goes down through the numbers of jets. At each of them, a copy is left to settle."""
    n, is_common, state = len(event[0]), False, (0, 0, False)
    work, size = work_in(scratch, n), padded(n + WIDTH)
    for njets in range(first + len(y), first, -1):
        if not is_common:
            count, is_common = start_clusters(event, njets, radius, work)
            state = count, count, True
        state = iterate(state, njets, per_q2, math.inf, reassign, np.bool_(True), work)[0]
        for row in range(4):
            for column in range(4):
                _copy(scratch[0][row], spare[0][row], column * (work.stride if row < 3 else size), size)
        for row in range(3):
            _copy(scratch[1][row], spare[1][row], 0, size)
        for row in range(6):
            _copy(scratch[2][row], spare[2][row], 0, size)
        settled, closest = iterate(state, njets, per_q2, math.inf, reassign, np.bool_(False), work_in(spare, n))
        y[njets - first - 1] = closest * per_q2 if settled[0] >= njets else 0.0


@kernel
def find_ladder(
    px: Input,
    py: Input,
    pz: Input,
    energy: Input,
    offsets: Input,
    per_q2: Input,
    radius: float,
    reassign: bool,
    first: int,
    y: Array,
) -> None:
    """Column k gets the y of the closest two of first + k + 1 jets."""
    scratch, spare = make_scratch(offsets), make_scratch(offsets)
    for i in range(len(y)):
        own = slice(offsets[i], offsets[i + 1])
        _event_ladder(
            (px[own], py[own], pz[own], energy[own]), radius, reassign, first, per_q2[i], scratch, spare, y[i]
        )
