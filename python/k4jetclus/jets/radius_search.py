"""MarlinFastJet's InclusiveIterativeNJets: for each event, a radius that gives so many jets above an energy."""

import math

import numpy as np

from k4jetclus.jets.definitions import Definition, define
from k4jetclus.jets.history import Found
from k4jetclus.jets.results import Jets
from k4jetclus.jets.sequences import Cut, make_sequence
from k4jetclus.momenta import Momenta
from k4jetclus.ragged import Rows

_MOST_HALVINGS = 20


def search_radius(momenta: Momenta, definition: Definition, njets: int, least_energy: float) -> Jets:
    """Bisects R between 0 and pi / 2. An event in which that fails keeps the jets of the last radius."""
    offsets = momenta.rows.offsets
    found = Found.empty(offsets)
    for event in range(len(offsets) - 1):
        own = slice(offsets[event], offsets[event + 1])
        px, py, pz, energy = (column[own] for column in momenta.columns)
        one, radius = Momenta((px, py, pz, energy), Rows(np.array((0, len(px))), True)), math.pi / 4
        for halving in range(_MOST_HALVINGS):
            sequence = make_sequence(one, define(definition.name, definition.parameters | {"R": radius}), None, 1)
            tried = sequence.jets(Cut())
            count = (tried.p4[3 : 4 * tried.counts[0] : 4] >= least_energy).sum()
            if count == njets:
                break
            radius += math.copysign(math.pi / 8, count - njets) / 2**halving
        found.counts[event], found.labels[own] = tried.counts[0], tried.labels
        found.p4[4 * own.start : 4 * own.stop] = tried.p4
    return Jets(found, momenta.rows, emin=least_energy)
