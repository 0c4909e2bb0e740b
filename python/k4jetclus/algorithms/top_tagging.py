"""Top tagging of fat jets. Each tagger leaves a ParticleID on every jet."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from k4jetclus.algorithms import tagging_step
from k4jetclus.algorithms.base import Metadata
from k4jetclus.algorithms.particle_ids import PARTICLE_ID, algorithm_type, declare_particle_ids, particle_ids
from k4jetclus.algorithms.particle_input import PARTICLE, _FusedOnParticles, _OnParticles
from k4jetclus.algorithms.properties import Property, Reads, Writes, parse_keywords
from k4jetclus.checks import check_count, check_number, check_positive
from k4jetclus.edm.collection import Collection
from k4jetclus.edm.columns import Jagged, event_of_each
from k4jetclus.edm.joining import locate, related
from k4jetclus.errors import EventError, InputError, naming
from k4jetclus.jets.sequences import MOST_PARTICLES, SIZE_LIMIT
from k4jetclus.momenta import check_size
from k4jetclus.ragged import Rows
from k4jetclus.tagging.deconstruction import MOST_MICROJETS, one_model
from k4jetclus.tagging.histories import deconstruct_jets
from k4jetclus.tagging.taggers import TAGGERS, kernel_address, tagger_settings
from k4jetclus.tagging.trees import RADIUS_OF_ALL, grow, make_clustering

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


def _value_names(tagger: str) -> tuple[str, ...]:
    return _FROM_DECONSTRUCTION if tagger == _DECONSTRUCTION else ("tagged", *TAGGERS[tagger].variables)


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
        #: For each tagger that is on: its place in the step's settings, its output, its own settings, and its PDG code.
        self._taggers: dict[str, tuple[int, str, Any, int]] = {}
        for place, (tagger, prefix) in enumerate(_PREFIXES.items()):
            with naming(f"{self.name}.{prefix}Parameters"):
                given = parse_keywords(getattr(self, f"{prefix}Parameters"))
                given = ({"R": self.R} if tagger in (_DECONSTRUCTION, "nsubjettiness") else {}) | given
                settings = (
                    one_model(given) if tagger == _DECONSTRUCTION else tagger_settings(tagger, given, tree_radius)
                )
            if output := getattr(self, f"{prefix}Out"):
                self._taggers[tagger] = place, output, settings, -_TOP if given.get("antitop") else _TOP
                declare_particle_ids(metadata, output, tagger, _value_names(tagger))

    def _tagger_settings(self) -> np.ndarray:
        """Loads or compiles the taggers that are on."""
        made = np.zeros(len(_PREFIXES), tagging_step.TAGGER)
        for tagger, (place, _, settings, pdg) in self._taggers.items():
            own = made[place : place + 1]
            own["label"], own["pdg"], own["width"] = algorithm_type(tagger), pdg, len(_value_names(tagger))
            if tagger == _DECONSTRUCTION:
                own["clustering"] = make_clustering("kt", self.MicrojetR, self.MicrojetMinPt, self.MaxMicrojets)
                own["model"], own["w_mass"] = settings
                own["deconstruct"] = tagging_step.call_deconstruct.address_of(deconstruct_jets)
                own["chi_cut"] = self.ChiCut
            else:
                own["clustering"], own["given"] = make_clustering(TAGGERS[tagger].algorithm), settings
                own["given"]["kernel"], own["shares_tree"] = kernel_address(tagger), TAGGERS[tagger].algorithm == "ca"
        return made


class _TagsInOneStep(_TagsTops, _FusedOnParticles):
    step, _size_limit = tagging_step.tagging_step, SIZE_LIMIT
    slots = ("jetOut", "jetLinksOut", "jetCellsOut", *(f"{prefix}Out" for prefix in _PREFIXES.values()))


class TopTagger(_TagsInOneStep):
    """Finds Cambridge/Aachen fat jets, and tags them by shower deconstruction and with four cut-based taggers."""

    jetOut = Writes("FatJets", PARTICLE.name, "The fat jets, by falling transverse momentum")
    MinPt = Property(500.0, "The least transverse momentum of a fat jet, GeV", check_number)
    MaxRapidity = Property(5.0, "Only particles within this rapidity are used", check_positive)
    MaxJets = Property(2, "Only the hardest fat jets are kept; 0: all", lambda name, n: check_count(name, n, 0))

    def initialize(self, metadata: Metadata) -> None:
        if not self.jetOut:
            raise InputError(f"{self.name}.jetOut needs a name, for the tags to point at")
        self._settle(metadata, self.R)

    def make_settings(self) -> np.ndarray:
        start = np.zeros(1, tagging_step.START)
        start["fat_jets"] = make_clustering("ca", self.R, self.MinPt, self.MaxJets or None, self.MaxRapidity)
        start["keep_neutrinos"] = self.keepNeutrinos
        return np.concatenate([start.view(np.uint8), self._tagger_settings().view(np.uint8)])


class JetTopTagger(_TagsTops):
    """The same taggers, for jets of ReconstructedParticles or Clusters that exist already."""

    jetIn = Reads("Jets", PARTICLE.name, "The jets, whose constituents are in recParticleIn")
    jetLinksOut = jetCellsOut = None

    def initialize(self, metadata: Metadata) -> None:
        if not (self.jetIn and self.recParticleIn):
            raise InputError(f"{self.name} needs both jetIn and recParticleIn")
        self._settle(metadata, RADIUS_OF_ALL)

    @functools.cached_property
    def _prepared(self) -> tuple[np.ndarray, np.ndarray]:
        return make_clustering("ca"), self._tagger_settings()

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
        check_size(constituents, MOST_PARTICLES, "top tagging")
        (clustering, taggers), ids, made = self._prepared, Jagged(jets.offsets, jets.object_ids()), {}
        forest = grow(*constituents.columns, starts if taggers["shares_tree"].any() else starts[:1], clustering)
        for tagger, (place, name, _, _) in self._taggers.items():
            own = taggers[place : place + 1]
            values = tagging_step.tagger_values(own, constituents.columns, starts, forest, starts[:0])
            made[name] = particle_ids(tagger, ids, values)
            tagging_step.mark(own, values, made[name].data)
        return made
