"""Top tagging of fat jets. Each tagger leaves a ParticleID on every jet."""

import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from k4jetclus.algorithms.base import Metadata
from k4jetclus.algorithms.particle_ids import PARTICLE_ID, declare_particle_ids, particle_ids
from k4jetclus.algorithms.particle_input import PARTICLE, _OnParticles, own_ids
from k4jetclus.algorithms.properties import Property, Reads, Writes, parse_keywords
from k4jetclus.checks import check_count, check_number, check_positive
from k4jetclus.edm.collection import Collection
from k4jetclus.edm.columns import Jagged, event_of_each
from k4jetclus.edm.joining import locate, related
from k4jetclus.errors import EventError, InputError, naming
from k4jetclus.jets.sequences import MOST_PARTICLES
from k4jetclus.jit import Array, brief_kernel
from k4jetclus.momenta import Momenta, check_size
from k4jetclus.ragged import Rows
from k4jetclus.tagging.deconstruction import MOST_MICROJETS, one_model
from k4jetclus.tagging.fat_jets import FatJets, choose, find_microjets
from k4jetclus.tagging.taggers import TAGGERS, WHOLE_ROWS, tagger_settings
from k4jetclus.tagging.trees import RADIUS_OF_ALL, WHOLE_CA, Forest, grow

_DECONSTRUCTION = "shower_deconstruction"
#: The densities are far below what single precision holds, so their logarithms are stored.
_FROM_DECONSTRUCTION = ("tagged", "chi", "ln_p_signal", "ln_p_background", "n_microjets")
#: The start of the names of each tagger's properties.
_PREFIXES = {
    _DECONSTRUCTION: "deconstruction",
    "johns_hopkins": "johnsHopkins",
    "cms": "cms",
    "hep": "hep",
    "nsubjettiness": "nsubjettiness",
}
_TOP = 6
_LARGEST_SINGLE = float(np.finfo(np.float32).max)


class _Output(NamedTuple):
    tagger: str
    name: str
    settings: Any
    pdg: int


class _GivenJets:
    """What the taggers take from FatJets, for jets that were found elsewhere."""

    roots = WHOLE_ROWS

    def __init__(self, momenta: Momenta) -> None:
        check_size(momenta, MOST_PARTICLES, "top tagging")
        self.momenta = momenta

    @functools.cached_property
    def forest(self) -> Forest:
        return grow(self.momenta, WHOLE_CA)


@brief_kernel
def _from_sums(sums: Array, microjets: Array, chi_cut: float) -> Array:
    values = np.empty((len(sums), len(_FROM_DECONSTRUCTION)))
    for jet in range(len(sums)):
        chi = min(sums[jet, 3], _LARGEST_SINGLE)
        values[jet, 0], values[jet, 1] = chi > chi_cut, chi
        values[jet, 2], values[jet, 3] = math.log(max(sums[jet, 2], 0.0)), math.log(max(sums[jet, 0], 0.0))
        values[jet, 4] = microjets[jet + 1] - microjets[jet]
    return values


@brief_kernel
def _mark(values: Array, pdg: int, likelihood: int, records: Array) -> None:
    for jet in range(len(values)):
        records[jet]["PDG"], records[jet]["likelihood"] = pdg if values[jet, 0] else 0, values[jet, likelihood]


def _parameters(tagger: str) -> Property:
    return Property([], f"Changes to the defaults of {tagger}, as key=value; a range as key=low,high")


class _TagsTops(_OnParticles):
    deconstructionOut = Writes("ShowerDeconstruction", PARTICLE_ID.name, "Shower deconstruction's result, or none")
    johnsHopkinsOut = Writes("JohnsHopkinsTag", PARTICLE_ID.name, "The Johns Hopkins tagger's, likewise")
    cmsOut = Writes("CMSTag", PARTICLE_ID.name, "The CMS tagger's")
    hepOut = Writes("HEPTopTag", PARTICLE_ID.name, "The HEPTopTagger's")
    nsubjettinessOut = Writes("NsubjettinessTag", PARTICLE_ID.name, "N-subjettiness's")
    deconstructionParameters = _parameters(_DECONSTRUCTION)
    johnsHopkinsParameters = _parameters("johns_hopkins")
    cmsParameters = _parameters("cms")
    hepParameters = _parameters("hep")
    nsubjettinessParameters = _parameters("nsubjettiness")
    R = Property(1.0, "The radius of the fat jets", check_positive)
    MicrojetR = Property(0.2, "The radius of the microjets", check_positive)
    MicrojetMinPt = Property(5.0, "Softer microjets are left out, GeV", check_number)
    MaxMicrojets = Property(9, f"Only the hardest microjets are used; at most {MOST_MICROJETS}")
    ChiCut = Property(50.0, "Shower deconstruction tags a jet whose chi is above this", check_number)

    def _settle(self, metadata: Metadata, tree_radius: float) -> None:
        """`tree_radius` is the R with which the jets' Cambridge/Aachen trees are made."""
        if check_count(f"{self.name}.MaxMicrojets", self.MaxMicrojets, 1) > MOST_MICROJETS:
            raise InputError(f"{self.name}.MaxMicrojets must be at most {MOST_MICROJETS}, not {self.MaxMicrojets}")
        self._microjets = choose("kt", self.MicrojetR, self.MicrojetMinPt, self.MaxMicrojets)
        self._taggers: list[_Output] = []
        for tagger, prefix in _PREFIXES.items():
            with naming(f"{self.name}.{prefix}Parameters"):
                given = parse_keywords(getattr(self, f"{prefix}Parameters"))
                given = ({"R": self.R} if tagger in (_DECONSTRUCTION, "nsubjettiness") else {}) | given
                settings = (
                    one_model(given) if tagger == _DECONSTRUCTION else tagger_settings(tagger, given, tree_radius)
                )
            if output := getattr(self, f"{prefix}Out"):
                self._taggers.append(_Output(tagger, output, settings, -_TOP if given.get("antitop") else _TOP))
                names = _FROM_DECONSTRUCTION if tagger == _DECONSTRUCTION else ("tagged", *TAGGERS[tagger].variables)
                declare_particle_ids(metadata, output, tagger, names)

    def _deconstruct(self, constituents: Momenta, hypotheses: Any) -> np.ndarray:
        offsets, microjets = find_microjets(constituents, self._microjets, 1)
        sums = np.zeros((len(offsets) - 1, 4))
        hypotheses.sum_histories(microjets.T, offsets, sums)
        return _from_sums(sums, offsets, self.ChiCut)

    def _tag(self, jets: Jagged, found: FatJets | _GivenJets, made: dict[str, Collection]) -> dict[str, Collection]:
        for tagger, name, settings, pdg in self._taggers:
            if tagger == _DECONSTRUCTION:
                values = self._deconstruct(found.momenta, settings)
            elif (chosen := TAGGERS[tagger]).clustering is WHOLE_CA:
                values = chosen.tag(found.forest, found.roots, settings)
            else:
                values = chosen.tag(grow(found.momenta, chosen.clustering), WHOLE_ROWS, settings)
            made[name] = ids = particle_ids(tagger, jets, values)
            _mark(values, pdg, 1 if tagger == _DECONSTRUCTION else 0, ids.data)
        return made


class TopTagger(_TagsTops):
    """Finds Cambridge/Aachen fat jets, and tags them by shower deconstruction and with four cut-based taggers."""

    jetOut = Writes("FatJets", PARTICLE.name, "The fat jets, by falling transverse momentum")
    MinPt = Property(500.0, "The least transverse momentum of a fat jet, GeV", check_number)
    MaxRapidity = Property(5.0, "Only particles within this rapidity are used", check_positive)
    MaxJets = Property(2, "Only the hardest fat jets are kept; 0: all", lambda name, n: check_count(name, n, 0))

    def initialize(self, metadata: Metadata) -> None:
        if not self.jetOut:
            raise InputError(f"{self.name}.jetOut needs a name, for the tags to point at")
        self._fat_jets = choose("ca", self.R, self.MinPt, self.MaxJets or None)
        self._settle(metadata, self.R)

    def execute(self, batch: Mapping[str, Collection]) -> dict[str, Collection]:
        particles = self._particles(batch)
        found = FatJets(particles.momenta, self._fat_jets, self.MaxRapidity, 1)
        made = self._jet_collections(self.jetOut, found, particles)[0]
        return self._tag(own_ids(found.offsets, self.jetOut), found, made)


class JetTopTagger(_TagsTops):
    """The same taggers, for jets of ReconstructedParticles or Clusters that exist already."""

    jetIn = Reads("Jets", PARTICLE.name, "The jets, whose constituents are in recParticleIn")
    jetLinksOut = jetCellsOut = None

    def initialize(self, metadata: Metadata) -> None:
        if not (self.jetIn and self.recParticleIn):
            raise InputError(f"{self.name} needs both jetIn and recParticleIn")
        self._settle(metadata, RADIUS_OF_ALL)

    def execute(self, batch: Mapping[str, Collection]) -> dict[str, Collection]:
        particles, jets = self._particles(batch), batch[self.jetIn]
        relation = "particles" if particles.type is PARTICLE else "clusters"
        starts, wanted = related(jets, relation)
        owner, events = event_of_each(starts), event_of_each(jets.offsets)
        rows = locate(Jagged(starts[jets.offsets], wanted), Jagged(particles.momenta.rows.offsets, particles.ids))
        if len(
            faulty := np.union1d(owner[rows < 0], np.flatnonzero((np.diff(starts) == 0) & (jets.data["energy"] > 0)))
        ):
            jet = f"{self.jetIn}[{faulty[0] - jets.offsets[events[faulty[0]]]}]"
            raise EventError(
                int(events[faulty[0]]), f"the {relation} of {jet} are not in {', '.join(self.recParticleIn)}"
            )
        constituents = particles.momenta.take(rows, Rows(starts, True, True, jets.offsets))
        return self._tag(Jagged(jets.offsets, jets.object_ids()), _GivenJets(constituents), {})
