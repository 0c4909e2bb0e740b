"""The steps of the jet algorithms."""

import numpy as np

from k4jetclus.algorithms.fused import FAULT, NOT_READY, Piece, Related, add_piece, give_up, new_pieces, subset_place
from k4jetclus.algorithms.jet_records import add_jets, add_particle_ids
from k4jetclus.algorithms.particle_input import ARE_PARTICLES, are_usable, read_particles
from k4jetclus.jets.engine import STEP
from k4jetclus.jets.history import empty_found, fill_inverse_q2, select_into
from k4jetclus.jets.plan import FOUND, PLAN, find_jets, find_ladder
from k4jetclus.jets.sequences import MOST_PARTICLES
from k4jetclus.jit import Array, allocating, kernel
from k4jetclus.native import EVENTS, FLAG, NOTHING, REAL, WHOLE, caller, read, viewed, whole

_IN_JETS, _VALUES_SLOT = subset_place(3), np.int64(4)
_COMMON = [
    ("keep_neutrinos", "?"),
    ("store_particles", "?"),
    ("wanted", "i8"),  # the number of jets, or 0
    ("warned", "?"),  # of an event with another number
    ("label", "i8"),  # the ParticleIDs' algorithmType
    ("search", "i8"),  # the address of search_radius, if it is used, or of the Optimal Jet Finder's kernel
]
CLUSTERING = np.dtype([("plan", PLAN), *_COMMON, ("on_a_sphere", "?"), ("rungs", "i8")], align=True)
OPTIMAL = np.dtype(
    [*_COMMON, ("omega_cut", "f8"), ("R", "f8"), ("n_tries", "i8"), ("seed", "i8"), ("skeleton", "f8")], align=True
)
call_radius_search = caller(NOTHING, *EVENTS, whole(PLAN), read("f8"), WHOLE, FLAG, whole(STEP), *FOUND)
call_omega_search = caller(NOTHING, *EVENTS, WHOLE, REAL, REAL, WHOLE, WHOLE, REAL, *FOUND, whole("f8"), whole("f8"))


@allocating
def _store(
    settings: Array,
    outputs: Array,
    kind: int,
    particles: tuple[Array, Array, Array],
    found: tuple[Array, Array, Array],
    least: tuple[float, float],
    values: Array,
) -> list[Piece]:
    """`values` has one row an event, which becomes a ParticleID on each of its jets."""
    (counts, p4, labels), own, per_event = found, settings[0], np.empty(len(particles[0]), np.int64)
    select_into(particles[0], counts, p4, labels, *least, per_event, p4)
    for event in range(len(counts) if own["wanted"] and not own["warned"] else 0):
        if per_event[event + 1] - per_event[event] != own["wanted"]:
            return give_up(NOT_READY)
    pieces = new_pieces()
    starts, members = add_jets(pieces, outputs, kind, particles, (per_event, p4, labels))
    if own["store_particles"] and kind == ARE_PARTICLES:
        add_piece(pieces, _IN_JETS, starts, members)
    if outputs[_VALUES_SLOT]:
        by_jet = np.empty((per_event[-1], values.shape[1]), np.float32)
        for event in range(len(counts)):
            for jet in range(per_event[event], per_event[event + 1]):
                for k in range(values.shape[1]):
                    by_jet[jet, k] = values[event, k]
        add_particle_ids(pieces, outputs, _VALUES_SLOT, own["label"], per_event, by_jet)
    return pieces


@kernel
def clustering_step(
    raw: Array, outputs: Array, kind: int, offsets: Array, records: Array, _source: Array, ids: Array, _: Related
) -> list[Piece]:
    settings, plan = viewed(raw, CLUSTERING), viewed(raw, PLAN)[:1]
    own, cuts = settings[0], plan[0]
    columns, offsets, ids, charges = read_particles(kind, offsets, records, ids, own["keep_neutrinos"])
    if not are_usable(columns, offsets, cuts["most_particles"]):
        return give_up(FAULT)
    events, found, steps = (*columns, offsets), empty_found(offsets), np.empty(len(ids), STEP)
    per_q2, y = np.empty(len(offsets) - 1), np.empty((len(offsets) - 1, own["rungs"]))
    fill_inverse_q2(*events, False, per_q2)
    for event in range(0 if cuts["has_scale"] else len(per_q2)):
        per_q2[event] = 1.0
    if own["search"]:
        call_radius_search(own["search"], (*events, plan, per_q2, own["wanted"], own["on_a_sphere"], steps, *found))
    else:
        find_jets(*events, plan, per_q2, False, steps, *found)
    if own["rungs"]:
        find_ladder(*events, plan, per_q2, steps, 0, False, y)
    return _store(settings, outputs, kind, (offsets, ids, charges), found, (cuts["least_pt"], cuts["least_energy"]), y)


@kernel
def optimal_step(
    raw: Array, outputs: Array, kind: int, offsets: Array, records: Array, _source: Array, ids: Array, _: Related
) -> list[Piece]:
    settings = viewed(raw, OPTIMAL)
    own = settings[0]
    columns, offsets, ids, charges = read_particles(kind, offsets, records, ids, own["keep_neutrinos"])
    if not are_usable(columns, offsets, MOST_PARTICLES):
        return give_up(FAULT)
    found, values = empty_found(offsets), np.empty((2, len(offsets) - 1))
    chosen = own["wanted"], own["omega_cut"], own["R"], own["n_tries"], own["seed"], own["skeleton"]
    call_omega_search(own["search"], (*columns, offsets, *chosen, *found, values[0], values[1]))
    return _store(settings, outputs, kind, (offsets, ids, charges), found, (0.0, -np.inf), values.T)
