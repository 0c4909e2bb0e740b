"""Jet algorithms. The property names and modes are MarlinFastJet's."""

import math
from typing import Any

import numpy as np

from k4jetclus.algorithms import jet_steps
from k4jetclus.algorithms.base import Metadata
from k4jetclus.algorithms.particle_ids import PARTICLE_ID, algorithm_type, declare_particle_ids
from k4jetclus.algorithms.particle_input import PARTICLE, _FusedOnParticles
from k4jetclus.algorithms.properties import Property, Writes, parse_keywords, parse_value
from k4jetclus.checks import check_count, check_number
from k4jetclus.errors import InputError, naming, suggest
from k4jetclus.jets.definitions import ALGORITHMS, Definition, define
from k4jetclus.jets.optimal import KINEMATICS, SIZE_LIMIT, search_for
from k4jetclus.jets.radius_search import search_radius
from k4jetclus.jets.sequences import make_cut, make_plan, size_limit

_FASTJET_NAMES = {
    "ee_kt_algorithm": "durham",
    "ee_genkt_algorithm": "ee_genkt",
    "ValenciaPlugin": "valencia",
    "kt_algorithm": "kt",
    "cambridge_algorithm": "ca",
    "antikt_algorithm": "antikt",
}
#: The parameters that may be given without their names, in this order.
_POSITIONAL = ("R", "p", "beta", "gamma")
_SCHEMES = {"E_scheme": None, "E0_scheme": "E0", "p_scheme": "p"}
#: Each mode's numbers.
_MODES = {
    "Inclusive": ("ptmin",),
    "ExclusiveNJets": ("njets",),
    "ExclusiveYCut": ("ycut",),
    "ExclusiveDCut": ("dcut",),
    "InclusiveIterativeNJets": ("njets", "emin"),
}
_LADDER = [f"y{n}{n + 1}" for n in range(10)]


def _parse_algorithm(words: list[str], scheme: str | None) -> Definition:
    name = _FASTJET_NAMES.get(words[0], words[0]) if words else ""
    if name not in ALGORITHMS:
        raise InputError(f"unknown jet algorithm '{name}'; {suggest(name, [*ALGORITHMS, *_FASTJET_NAMES])}")
    places, bare = [key for key in _POSITIONAL if key in ALGORITHMS[name]], [w for w in words[1:] if "=" not in w]
    if len(bare) > len(places):
        raise InputError(f"{words[0]} takes {' '.join(places) or 'no R or other number'}, so not '{bare[-1]}'")
    given = dict(zip(places, map(parse_value, bare), strict=False)) | parse_keywords([w for w in words if "=" in w])
    return define(name, ({"scheme": scheme} if scheme else {}) | given)


def _parse_mode(words: list[str]) -> dict[str, Any]:
    if not words or words[0] not in _MODES:
        raise InputError(f"unknown mode '{' '.join(words[:1])}'; {suggest(' '.join(words[:1]), _MODES)}")
    keys, numbers = _MODES[words[0]], words[1:] or (["0"] if words[0] == "Inclusive" else [])
    if len(numbers) != len(keys):
        raise InputError(f"{words[0]} takes {' and '.join(keys)}")
    return dict(zip(keys, map(parse_value, numbers), strict=True))


class _MakesJets(_FusedOnParticles):
    jetOut = Writes("Jets", PARTICLE.name, "The jets, by falling energy")
    recParticleOut = Writes("", PARTICLE.name, "The ReconstructedParticles that are in jets, as a subset", subset=True)
    storeParticlesInJets = Property(True, "Whether to fill recParticleOut")
    _wanted: int

    def _common_settings(self, dtype: np.dtype, label: str) -> np.ndarray:
        settings = np.zeros(1, dtype)
        settings["keep_neutrinos"], settings["store_particles"] = self.keepNeutrinos, self.storeParticlesInJets
        settings["wanted"], settings["label"] = self._wanted, algorithm_type(label)
        return settings

    def get_ready(self) -> None:
        if not self.settings["warned"].item():
            self.settings["warned"] = True
            self.log.warning(
                "some events do not give exactly %d jets, and are stored with those they have", self._wanted
            )


class JetClustering(_MakesJets):
    """Any of the sequential jet algorithms."""

    algorithm = Property(
        ["kt_algorithm", "0.7"],
        "A name, ours or FastJet's, then R, p, beta and gamma as they apply, then other parameters as key=value",
    )
    clusteringMode = Property(
        ["Inclusive", "0"], "One of: " + "; ".join(" ".join((mode, *keys)) for mode, keys in _MODES.items())
    )
    recombinationScheme = Property("E_scheme", "How two objects become one", choices=list(_SCHEMES))
    ythOut = Writes("yth", PARTICLE_ID.name, "On each jet, the event's y01 to y910, as LCFIPlus stores them")
    step, slots = jet_steps.clustering_step, ("jetOut", "jetLinksOut", "jetCellsOut", "recParticleOut", "ythOut")

    def initialize(self, metadata: Metadata) -> None:
        with naming(f"{self.name}.algorithm"):
            self._definition = _parse_algorithm(" ".join(self.algorithm).split(), _SCHEMES[self.recombinationScheme])
        with naming(f"{self.name}.clusteringMode"):
            mode = _parse_mode(" ".join(self.clusteringMode).split())
            self._ptmin = check_number("ptmin", mode.get("ptmin", 0))
            self._emin = check_number("emin", mode["emin"]) if "emin" in mode else None
            self._wanted = check_count("njets", mode["njets"], 1) if "njets" in mode else 0
            exclusive = mode.get("njets") if self._emin is None else None
            self._cut = make_cut(self._definition, exclusive, mode.get("ycut"), mode.get("dcut"))
        self._size_limit = size_limit(self._definition)
        declare_particle_ids(metadata, self.ythOut, "yth", _LADDER)

    def make_settings(self) -> np.ndarray:
        settings = self._common_settings(jet_steps.CLUSTERING, "yth")
        least = max(0.0, self._ptmin), -math.inf if self._emin is None else self._emin
        settings["plan"] = make_plan(self._definition, self._cut, bool(self.ythOut), least)
        settings["rungs"] = len(_LADDER) if self.ythOut else 0
        if self._emin is not None:
            settings["search"] = jet_steps.call_radius_search.address_of(search_radius)
            settings["on_a_sphere"] = self._definition.is_on_a_sphere
        return settings


class OptimalJetFinder(_MakesJets):
    """The jets that minimise the Optimal Jet Finder's Omega."""

    NJets = Property(0, "The number of jets; 0: the fewest whose Omega is below OmegaCut")
    OmegaCut = Property(0.05, "Used if NJets is 0")
    R = Property(1.0, "A particle further than about this angle from every jet is soft")
    NTries = Property(10, "The best of this many random starts is kept")
    Seed = Property(0, "An event's jets depend on it, and not on the other events")
    Kinematics = Property("spherical", "For lepton or hadron colliders", choices=KINEMATICS)
    SkeletonEnergy = Property(0.0, "Search with only the particles above this energy, GeV; 0: with all")
    omegaOut = Writes("omega", PARTICLE_ID.name, "On each jet, the event's omega and softEnergy")
    step, slots = jet_steps.optimal_step, ("jetOut", "jetLinksOut", "jetCellsOut", "recParticleOut", "omegaOut")
    _size_limit = SIZE_LIMIT

    def initialize(self, metadata: Metadata) -> None:
        self._wanted = check_count(f"{self.name}.NJets", self.NJets, 0)
        self._chosen = {
            "omega_cut": 0 if self.NJets else check_number(f"{self.name}.OmegaCut", self.OmegaCut, positive=True),
            "R": check_number(f"{self.name}.R", self.R, positive=True),
            "n_tries": check_count(f"{self.name}.NTries", self.NTries, 1),
            "seed": check_count(f"{self.name}.Seed", self.Seed, 0),
            "skeleton": check_number(f"{self.name}.SkeletonEnergy", self.SkeletonEnergy),
        }
        declare_particle_ids(metadata, self.omegaOut, "omega", ["omega", "softEnergy"])

    def make_settings(self) -> np.ndarray:
        settings = self._common_settings(jet_steps.OPTIMAL, "omega")
        settings["search"] = jet_steps.call_omega_search.address_of(search_for(self.Kinematics))
        for name, value in self._chosen.items():
            settings[name] = value
        return settings
