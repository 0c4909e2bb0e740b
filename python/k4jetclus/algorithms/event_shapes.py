"""Event shapes, stored with each event."""

from collections.abc import Mapping

import numpy as np

from k4jetclus.algorithms.particle_input import PARTICLE, _OnParticles
from k4jetclus.algorithms.properties import Property, Writes
from k4jetclus.edm.collection import Collection
from k4jetclus.edm.schema import TYPES
from k4jetclus.shapes.calls import event_shapes

#: Its members are those of shapes.variables.SHAPES, in the same order.
SHAPES = TYPES["k4jetclus::EventShapes"]


class EventShapeCalculator(_OnParticles):
    """Exact thrust and the other event shapes."""

    shapesOut = Writes("EventShapes", SHAPES.name, "One object an event")
    hemispheresOut = Writes("", PARTICLE.name, "The two sides of the thrust axis, as jets")
    addMissingMomentum = Property(False, "Whether thrust, major and minor count the missing momentum as a particle")

    def execute(self, batch: Mapping[str, Collection]) -> dict[str, Collection]:
        particles = self._particles(batch)
        shapes = event_shapes(particles.momenta, missing_momentum=self.addMissingMomentum, threads=1)
        made = {}
        if self.hemispheresOut or self.jetLinksOut or self.jetCellsOut:
            made = self._jet_collections(self.hemispheresOut, shapes.hemispheres, particles)[0]
        return made | {
            self.shapesOut: Collection(SHAPES, np.arange(len(shapes.table) + 1), shapes.table.view(SHAPES.dtype))
        }
