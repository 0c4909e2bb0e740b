"""Any jet algorithm at any cut, for compiled code: a record that says which kernels to call, and how."""

import numpy as np

from k4jetclus.jets.engine import STEP
from k4jetclus.jets.history import ladder, replay
from k4jetclus.jets.measures import SETTINGS
from k4jetclus.jit import Array, Input, allocating, inline, kernel
from k4jetclus.native import EVENTS, FLAG, NOTHING, REAL, WHOLE, caller, read, types, viewed, whole

#: One clustering answers every cut of a binary algorithm. The others need one for each.
BINARY, ORDERED_IN_ANGLE, LUCLUS, DICLUS = range(4)
#: An ordering in angle looks this far down for exactly n jets.
SMALLEST_CUT = 1e-6
#: Luclus's radius of preclustering when it is after a number of jets, GeV.
_RADIUS_FOR_NJETS = 0.25

PLAN = np.dtype(
    [
        ("settings", SETTINGS),  # first, so that a plan can be viewed as the engine's settings
        ("family", "i8"),
        ("cluster", "i8"),  # the address of the family's kernel
        ("walk", "i8"),  # of engine.walk_cuts or luclus_ladder.find_ladder, where it is needed
        ("most_particles", "i8"),
        ("has_scale", "?"),  # whether y is d / Q^2
        ("njets", "i8"),
        ("cut", "f8"),
        ("absolute", "?"),  # whether the cut is on d
        ("least_pt", "f8"),
        ("least_energy", "f8"),
        ("radius", "f8"),  # see luclus.cluster_events
        ("reassign", "?"),
        ("mode", "i8"),  # see diclus.cluster_events
        ("recluster", "?"),
    ],
    align=True,
)

#: The types of a history.Found.
FOUND = whole("i8"), whole("f8"), whole("i4")
call_engine = caller(NOTHING, *EVENTS, read(SETTINGS), read("f8"), read("f8"), whole(STEP))
call_walk = caller(
    types.Tuple((whole("i8"), whole("f8"), whole("i8"))), *EVENTS, read(SETTINGS), read("f8"), WHOLE, FLAG, REAL
)
call_luclus = caller(NOTHING, *EVENTS, WHOLE, read("f8"), REAL, REAL, FLAG, *FOUND)
call_luclus_ladder = caller(NOTHING, *EVENTS, read("f8"), REAL, FLAG, WHOLE, whole("f8", 2))
call_diclus = caller(NOTHING, *EVENTS, WHOLE, FLAG, WHOLE, read("f8"), REAL, *FOUND, whole(STEP))


@inline
def _first_with_more(counts: Array, begin: int, end: int, njets: int) -> int:
    """An event's first range of cuts with more than njets, or else its last."""
    while begin < end - 1 and counts[begin] <= njets:
        begin += 1
    return begin


@inline
def _luclus_radius(radius: float, njets: int) -> float:
    return _RADIUS_FOR_NJETS if radius < 0 and njets else radius


@allocating
def _cuts_for_njets(events: tuple[Array, ...], plan: Array, per_q2: Array, cuts: Array) -> None:
    """Where the count skips njets, the highest range with more. With too few particles, each is a jet."""
    njets, begin = plan[0]["njets"], 0
    lengths, edges, counts = call_walk(
        plan[0]["walk"], (*events, viewed(plan, SETTINGS), per_q2, njets, True, SMALLEST_CUT)
    )
    for i in range(len(cuts)):
        end = begin + lengths[i]
        cuts[i] = edges[end - 1 if counts[end - 1] == njets else _first_with_more(counts, begin, end, njets)]
        begin = end


@kernel
def find_jets(
    px: Input,
    py: Input,
    pz: Input,
    energy: Input,
    offsets: Input,
    plan: Array,
    per_q2: Input,
    clustered: bool,
    steps: Array,
    counts: Array,
    jets: Array,
    labels: Array,
) -> None:
    """Fill the last three arrays (see history.Found), and `steps` unless they are `clustered` already."""
    events, found, own = (px, py, pz, energy, offsets), (counts, jets, labels), plan[0]
    njets, cut, numbers = own["njets"], own["cut"], np.empty(2 * len(counts))
    scale, each = numbers[: len(counts)], numbers[len(counts) :]
    for i in range(len(counts)):
        scale[i], each[i] = 1.0 if own["absolute"] else per_q2[i], cut
    if own["family"] == LUCLUS:
        radius = _luclus_radius(own["radius"], njets)
        call_luclus(own["cluster"], (*events, max(njets, 1), scale, cut, radius, own["reassign"], *found))
    elif own["family"] == DICLUS:
        call_diclus(own["cluster"], (*events, own["mode"], own["recluster"], njets, scale, cut, *found, steps))
    else:
        if own["family"] == ORDERED_IN_ANGLE:
            if njets:
                _cuts_for_njets(events, plan, per_q2, each)
            njets, cut = 0, np.inf
        if not clustered:
            call_engine(own["cluster"], (*events, viewed(plan, SETTINGS), scale, each, steps))
        inclusive = not njets and cut == np.inf
        replay(*events, steps, own["settings"]["scheme"], njets, scale, cut, inclusive, *found)


@kernel
def find_ladder(
    px: Input,
    py: Input,
    pz: Input,
    energy: Input,
    offsets: Input,
    plan: Array,
    per_q2: Input,
    steps: Array,
    first: int,
    running: bool,
    y: Array,
) -> None:
    """One row an event. Column k gets the y at which first + k + 1 jets became first + k. `steps` are find_jets's."""
    events, own, rungs = (px, py, pz, energy, offsets), plan[0], y.shape[1]
    if own["family"] == LUCLUS:
        call_luclus_ladder(own["walk"], (*events, per_q2, _luclus_radius(own["radius"], 1), own["reassign"], first, y))
    elif own["family"] != ORDERED_IN_ANGLE:
        ladder(offsets, steps, first, running, per_q2, y)
    elif rungs:
        settings, begin = viewed(plan, SETTINGS), 0
        lengths, edges, counts = call_walk(own["walk"], (*events, settings, per_q2, first + rungs, False, 0.0))
        for i in range(len(y)):
            for k in range(rungs):
                at = _first_with_more(counts, begin, begin + lengths[i], first + k)
                y[i, k] = edges[at] if counts[at] > first + k and edges[at] < np.inf else 0.0
            begin += lengths[i]
