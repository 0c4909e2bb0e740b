"""The Optimal Jet Finder's array call."""

import functools
from typing import Any

import numpy as np

from k4jetclus.checks import check_choice, check_count, check_number
from k4jetclus.errors import InputError
from k4jetclus.jets import omega_search
from k4jetclus.jets.history import Found
from k4jetclus.jets.results import Jets
from k4jetclus.jets.sequences import MOST_PARTICLES
from k4jetclus.jit import specialise
from k4jetclus.momenta import as_momenta, check_size
from k4jetclus.parallel import map_events
from k4jetclus.ragged import Rows

KINEMATICS = ("spherical", "cylindrical")
SIZE_LIMIT = MOST_PARTICLES, "the Optimal Jet Finder"
#: The paper's least energy of a particle in the skeleton, GeV.
_SKELETON_ENERGY = 2.0
_PARTICLES_WORTH_A_THREAD = 2000


class OptimalJets(Jets):
    def __init__(self, found: Found, rows: Rows, omega: np.ndarray, soft: np.ndarray) -> None:
        super().__init__(found, rows)
        self.flat_omega, self.flat_soft = omega, soft

    @property
    def omega(self) -> Any:
        """Y / R^2 + soft_energy, for an event whose energy (or summed pT) is scaled to 1."""
        return self._rows.each(self.flat_omega)

    @property
    def soft_energy(self) -> Any:
        """The part of the energy (or summed pT) that is in no jet."""
        return self._rows.each(self.flat_soft)

    @property
    def fractions(self) -> Any:
        """The part of each particle (row) that is in each jet (column). What is missing from 1 is soft."""
        if not self._rows.many:
            return (self.flat_labels[:, None] == np.arange(len(self.p4))).astype(float)
        import awkward as ak

        sizes = np.diff(self._rows.offsets)
        widths = np.repeat(np.diff(self.offsets), sizes)
        flat = np.zeros(widths.sum())
        flat[(widths.cumsum() - widths + self.flat_labels)[self.flat_labels >= 0]] = 1
        return ak.unflatten(ak.unflatten(flat, widths), sizes)


@functools.cache
def search_for(kinematics: str) -> Any:
    return specialise(omega_search, kinematics, CYLINDRICAL=kinematics == "cylindrical").find_jets


def optimal_jets(
    particles: Any,
    *,
    njets: int | None = None,
    omega_cut: float | None = None,
    R: float = 1.0,
    n_tries: int = 10,
    seed: int = 0,
    kinematics: str = "spherical",
    skeleton: bool | float = False,
    threads: int | None = None,
) -> OptimalJets:
    """The jets that minimise the Optimal Jet Finder's Omega. The particles are taken as massless, with E = |p|.

    Parameters
    ----------
    particles
        As for `cluster_jets`.
    njets, omega_cut
        This many jets, or the fewest whose Omega is below the cut. With too few particles, each is a jet.
    R
        A particle further than about this angle from every jet is soft.
    n_tries, seed
        The best of this many random starts is kept. An event's result does not depend on the other events.
    kinematics
        "spherical" for lepton colliders, "cylindrical" for hadron colliders.
    skeleton
        Search with only the particles above this energy (True: 2 GeV), and add the others at the end.
    """
    if (njets is None) == (omega_cut is None):
        raise InputError("give either njets or omega_cut")
    check_choice("kinematics", kinematics, KINEMATICS)
    settings = (
        0 if njets is None else check_count("njets", njets, 1),
        0.0 if omega_cut is None else check_number("omega_cut", omega_cut, positive=True),
        check_number("R", R, positive=True),
        check_count("n_tries", n_tries, 1),
        check_count("seed", seed, 0),
        _SKELETON_ENERGY if skeleton is True else check_number("skeleton", skeleton),
    )
    columns, rows = momenta = as_momenta(particles)
    check_size(momenta, *SIZE_LIMIT)
    found, (omega, soft) = Found.empty(rows.offsets), np.empty((2, len(rows.offsets) - 1))

    def work(first: int, stop: int) -> None:
        results = found.counts[first:stop], found.p4, found.labels, omega[first:stop], soft[first:stop]
        search_for(kinematics)(*columns, rows.offsets[first : stop + 1], *settings, *results)

    map_events(work, rows.offsets, threads, _PARTICLES_WORTH_A_THREAD)
    return OptimalJets(found, rows, omega, soft)
