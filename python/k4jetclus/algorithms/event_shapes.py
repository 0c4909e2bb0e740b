"""Event shapes, stored with each event."""

import numpy as np

from k4jetclus.algorithms.fused import FAULT, Piece, Related, add_piece, give_up, id_of, new_pieces, place
from k4jetclus.algorithms.jet_records import CELLS, JETS, LINKS, add_jets
from k4jetclus.algorithms.particle_input import PARTICLE, _FusedOnParticles, are_usable, read_particles
from k4jetclus.algorithms.properties import Property, Writes
from k4jetclus.edm.schema import TYPES
from k4jetclus.jets.history import empty_found, select_into
from k4jetclus.jit import Array, kernel
from k4jetclus.native import EVENTS, FLAG, NOTHING, caller, viewed, whole
from k4jetclus.shapes import variables
from k4jetclus.shapes.calls import MOST_PARTICLES, SIZE_LIMIT

#: Its members are those of shapes.variables.SHAPES, in the same order.
SHAPES = TYPES["k4jetclus::EventShapes"]
_SHAPES, _RECORD = place(3), variables.SHAPES
_SETTINGS = np.dtype(
    [("find_thrust", "i8"), ("find_other_shapes", "i8"), ("keep_neutrinos", "?"), ("add_missing", "?")]
)
_call_thrust = caller(NOTHING, *EVENTS, FLAG, whole("f8"), whole("f8", 2))
_call_other_shapes = caller(NOTHING, *EVENTS, FLAG, whole("f8"), whole("f8", 2), whole(_RECORD))


@kernel
def _step(
    raw: Array, outputs: Array, kind: int, offsets: Array, records: Array, _source: Array, ids: Array, _: Related
) -> list[Piece]:
    own, n = viewed(raw, _SETTINGS)[0], len(offsets) - 1
    columns, offsets, ids, charges = read_particles(kind, offsets, records, ids, own["keep_neutrinos"])
    if not are_usable(columns, offsets, MOST_PARTICLES):
        return give_up(FAULT)
    events, thrusts, axes, shapes = (*columns, offsets), np.empty(n), np.empty((n, 3)), np.zeros(n, _RECORD)
    _call_thrust(own["find_thrust"], (*events, own["add_missing"], thrusts, axes))
    _call_other_shapes(own["find_other_shapes"], (*events, own["add_missing"], thrusts, axes, shapes))
    pieces = new_pieces()
    add_piece(pieces, _SHAPES, np.arange(n + 1), shapes)
    if id_of(outputs, JETS) or id_of(outputs, LINKS) or id_of(outputs, CELLS):
        (counts, p4, labels), per_event = empty_found(offsets), np.empty(n + 1, np.int64)
        variables.split(*events, axes, counts, p4, labels)
        select_into(offsets, counts, p4, labels, 0.0, -np.inf, per_event, p4)
        add_jets(pieces, outputs, kind, (offsets, ids, charges), (per_event, p4, labels))
    return pieces


class EventShapeCalculator(_FusedOnParticles):
    """Exact thrust and the other event shapes."""

    shapesOut = Writes("EventShapes", SHAPES.name, "One object an event")
    hemispheresOut = Writes("", PARTICLE.name, "The two sides of the thrust axis, as jets")
    addMissingMomentum = Property(False, "Whether thrust, major and minor count the missing momentum as a particle")
    step, slots = _step, ("hemispheresOut", "jetLinksOut", "jetCellsOut", "shapesOut")
    _size_limit = SIZE_LIMIT

    def make_settings(self) -> np.ndarray:
        kernels = (
            _call_thrust.address_of(variables.find_thrust),
            _call_other_shapes.address_of(variables.find_other_shapes),
        )
        return np.array([(*kernels, self.keepNeutrinos, self.addMissingMomentum)], _SETTINGS)
