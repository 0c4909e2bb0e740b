"""MarlinFastJet's InclusiveIterativeNJets: for each event, a radius that gives so many jets above an energy."""

import math

import numpy as np

from k4jetclus.jets.definitions import radius_settings
from k4jetclus.jets.plan import find_jets
from k4jetclus.jit import Array, Input, inline, kernel
from k4jetclus.kinematics import get_row

_MOST_HALVINGS = 20
_radius_settings = inline(radius_settings)


@kernel
def search_radius(
    px: Input,
    py: Input,
    pz: Input,
    energy: Input,
    offsets: Input,
    plan: Array,
    per_q2: Input,
    njets: int,
    on_a_sphere: bool,
    steps: Array,
    counts: Array,
    jets: Array,
    labels: Array,
) -> None:
    """As find_jets, but it bisects R between 0 and pi / 2. If that fails, the jets are those of the last radius."""
    plan = np.copy(plan)
    settings = plan[0]["settings"]
    for i in range(len(counts)):
        radius, count = math.pi / 4, counts[i : i + 1]
        for halvings in range(1, _MOST_HALVINGS + 1):
            settings["scale"], settings["tile_width"] = _radius_settings(radius, on_a_sphere)
            find_jets(px, py, pz, energy, offsets[i : i + 2], plan, per_q2[i:], False, steps, count, jets, labels)
            excess = -njets
            for jet in range(counts[i]):
                excess += get_row(jets, offsets[i] + jet)[3] >= plan[0]["least_energy"]
            if not excess:
                break
            radius += math.copysign(math.pi / 4 / 2**halvings, excess)
