"""The step of TopTagger, and the parts of it that JetTopTagger shares."""

import math
from typing import Any

import numpy as np

from k4jetclus.algorithms.fused import FAULT, Piece, Related, give_up, new_pieces
from k4jetclus.algorithms.jet_records import add_jets, add_particle_ids
from k4jetclus.algorithms.particle_ids import PARTICLE_ID
from k4jetclus.algorithms.particle_input import are_usable, read_particles
from k4jetclus.jets.engine import NONE
from k4jetclus.jets.history import group_by_jet
from k4jetclus.jets.sequences import MOST_PARTICLES
from k4jetclus.jit import Array, allocating, brief_kernel, kernel
from k4jetclus.kinematics import Event
from k4jetclus.lanes import i64
from k4jetclus.native import EVENTS, NOTHING, caller, read, viewed, whole
from k4jetclus.tagging.fat_jets import hardest_jets
from k4jetclus.tagging.model import MODEL
from k4jetclus.tagging.taggers import GIVEN, call_tagger
from k4jetclus.tagging.trees import CLUSTERING, Forest, grow

#: The step's settings are a START, then a TAGGER for each slot after those of the jets.
START = np.dtype([("fat_jets", CLUSTERING), ("keep_neutrinos", "i8")])
TAGGER = np.dtype(
    [
        ("clustering", CLUSTERING),  # of a jet's constituents, unless it shares the jet's Cambridge/Aachen tree
        ("shares_tree", "i8"),
        ("label", "i8"),  # the ParticleIDs' algorithmType
        ("pdg", "i8"),
        ("width", "i8"),  # the number of its values, or 0 if it is off
        ("given", GIVEN),
        # For shower deconstruction instead:
        ("deconstruct", "i8"),  # the address of histories.deconstruct_jets
        ("model", MODEL),
        ("w_mass", "f8"),
        ("chi_cut", "f8"),
    ]
)
_FIELDS: Any = TAGGER.fields
_GIVEN_AT, _MODEL_AT, _W_MASS_AT = (_FIELDS[name][1] for name in ("given", "model", "w_mass"))
_START_SIZE, _FIRST_SLOT, _PARTICLE_ID = START.itemsize, 3, PARTICLE_ID.dtype
_LARGEST_SINGLE = float(np.finfo(np.float32).max)
call_deconstruct = caller(NOTHING, *EVENTS, read("i1"), whole(MODEL), whole("f8"), whole("f8", 2), whole("i1"))


@allocating
def _deconstruct(tagger: Array, forest: Forest, values: Array) -> None:
    own, raw, sums, none = tagger[0], viewed(tagger, np.uint8), np.empty((len(values), 4)), np.empty(0, np.int8)
    offsets, p4, _ = hardest_jets(forest, viewed(tagger, CLUSTERING), np.empty(0, np.int32))
    model, w_masses = viewed(raw[_MODEL_AT:], MODEL), viewed(raw[_W_MASS_AT:], np.float64)[:1]
    microjets = p4[0::4], p4[1::4], p4[2::4], p4[3::4], offsets
    call_deconstruct(own["deconstruct"], (*microjets, none, model, w_masses, sums, none))
    for jet in range(len(values)):
        chi = min(sums[jet, 3], _LARGEST_SINGLE)
        values[jet, 0], values[jet, 1], values[jet, 4] = chi > own["chi_cut"], chi, offsets[jet + 1] - offsets[jet]
        values[jet, 2], values[jet, 3] = math.log(max(sums[jet, 2], 0.0)), math.log(max(sums[jet, 0], 0.0))


@kernel
def tagger_values(tagger: Array, constituents: Event, starts: Array, forest: Forest, roots: Array) -> Array:
    """One row a jet. `forest` and `roots` hold the jets' Cambridge/Aachen trees, as for jet_loop.tag_jets."""
    own = tagger[0]
    values, given = np.empty((len(starts) - 1, own["width"])), viewed(viewed(tagger, np.uint8)[_GIVEN_AT:], GIVEN)
    if not own["shares_tree"]:
        forest, roots = grow(*constituents, starts, viewed(tagger, CLUSTERING)), roots[:0]
    if own["deconstruct"]:
        _deconstruct(tagger, forest, values)
    else:
        call_tagger(given[0]["kernel"], (forest[0], forest[1], forest[2], roots, given, values))
    return values


@brief_kernel
def mark(tagger: Array, values: Array, records: Array) -> None:
    """Fill in the ParticleIDs' PDG and likelihood."""
    for jet in range(len(values)):
        records[jet]["PDG"] = tagger[0]["pdg"] if values[jet, 0] else 0
        records[jet]["likelihood"] = values[jet, 1 if tagger[0]["deconstruct"] else 0]


@allocating
def _taken(column: Array, rows: Array) -> Array:
    taken = np.empty(len(rows))
    for i in range(len(rows)):
        taken[i] = column[rows[i]]
    return taken


@kernel
def tagging_step(
    raw: Array, outputs: Array, kind: int, offsets: Array, records: Array, _source: Array, ids: Array, _: Related
) -> list[Piece]:
    fat_jets, taggers = viewed(raw, CLUSTERING), viewed(raw[_START_SIZE:], TAGGER)
    keep_neutrinos = viewed(raw, START)[0]["keep_neutrinos"] != 0
    columns, offsets, ids, charges = read_particles(kind, offsets, records, ids, keep_neutrinos)
    if not are_usable(columns, offsets, i64(MOST_PARTICLES)):
        return give_up(FAULT)
    forest, labels, pieces = grow(*columns, offsets, fat_jets), np.empty(len(ids), np.int32), new_pieces()
    for i in range(len(labels)):
        labels[i] = NONE
    per_event, p4, roots = hardest_jets(forest, fat_jets, labels)
    add_jets(pieces, outputs, kind, (offsets, ids, charges), (per_event, p4, labels))
    rows, starts = group_by_jet(per_event, offsets, labels)
    constituents = (
        _taken(columns[0], rows),
        _taken(columns[1], rows),
        _taken(columns[2], rows),
        _taken(columns[3], rows),
    )
    for i in range(len(taggers)):
        if taggers[i]["width"]:
            values = tagger_values(taggers[i : i + 1], constituents, starts, forest, roots)
            singles = np.empty(values.shape, np.float32)
            for jet in range(len(values)):
                for k in range(values.shape[1]):
                    singles[jet, k] = values[jet, k]
            first = len(pieces)
            add_particle_ids(pieces, outputs, _FIRST_SLOT + i, taggers[i]["label"], per_event, singles)
            mark(taggers[i : i + 1], values, viewed(pieces[first][2], _PARTICLE_ID))
    return pieces
