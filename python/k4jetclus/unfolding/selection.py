"""ALEPH's selection of particles and of hadronic Z events."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from k4jetclus.checks import check_count, check_number
from k4jetclus.errors import InputError, suggest
from k4jetclus.momenta import Momenta, as_momenta, as_records
from k4jetclus.ragged import flatten
from k4jetclus.unfolding.samples import as_numbers

#: The archived ntuples' `pwflag`. The first three are charged.
TRACK, MUON, ELECTRON, V0, PHOTON, NEUTRAL_HADRON = range(6)
STAGES = ("all events", "preselected", "good tracks", "good particles", "charged energy", "sphericity axis")
#: What the event cuts look at.
MEASURES = ("tracks", "particles", "charged_energy", "axis_cos_theta")
_MM_IN_CM = 10
_CONVERSION_ANGLE = 0.05


def _cut(default: float, help: str) -> Any:
    return field(default=default, metadata={"help": help})


@dataclass(frozen=True)
class Cuts:
    """A value on a bound passes."""

    max_track_cos_theta: float = _cut(0.94, "The largest |cos theta| of a charged particle")
    min_track_pt: float = _cut(0.2, "The least pT of a charged particle, in GeV")
    max_d0: float = _cut(20.0, "The largest |d0| of a track, in mm")
    max_z0: float = _cut(100.0, "The largest |z0| of a track, in mm")
    min_track_hits: int = _cut(4, "The fewest hits on a track")
    max_neutral_cos_theta: float = _cut(0.98, "The largest |cos theta| of a neutral particle")
    min_neutral_energy: float = _cut(0.4, "The least energy of a neutral particle, in GeV")
    hadron_gap_low: float = _cut(-0.19, "Neutral hadrons are dropped from this cos theta on")
    hadron_gap_high: float = _cut(-0.18, "Neutral hadrons are kept again from this cos theta on")
    min_tracks: int = _cut(5, "The fewest good charged particles in an event")
    min_particles: int = _cut(13, "The fewest good particles in an event")
    min_charged_energy: float = _cut(15.0, "The least energy of the good charged particles, in GeV")
    max_axis_cos_theta: float = _cut(0.82, "The largest |cos theta| of the sphericity axis")

    def __post_init__(self) -> None:
        for cut in dataclasses.fields(self):
            if cut.type is int:
                check_count(cut.name, getattr(self, cut.name), 0)
            else:
                check_number(cut.name, getattr(self, cut.name))

    @classmethod
    def from_keywords(cls, keywords: dict[str, Any]) -> "Cuts":
        names = [cut.name for cut in dataclasses.fields(cls)]
        if unknown := [name for name in keywords if name not in names]:
            raise InputError(f"there is no cut '{unknown[0]}'; {suggest(unknown[0], names)}")
        return cls(**keywords)


class Candidates(NamedTuple):
    """Particles before the selection, as flat columns."""

    momenta: Momenta
    charge: np.ndarray
    kind: np.ndarray
    #: Those of "d0" and "z0", in mm, and "hits" that are known. The others are not cut on.
    quality: dict[str, np.ndarray]
    #: One an event, or one for all.
    preselected: Any = True

    @property
    def events(self) -> np.ndarray:
        offsets = self.momenta.rows.offsets
        return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def kinds_of(charge: np.ndarray, pdg: np.ndarray) -> np.ndarray:
    return np.select(
        [abs(pdg) == 11, abs(pdg) == 13, charge != 0, pdg == 22], [ELECTRON, MUON, TRACK, PHOTON], NEUTRAL_HADRON
    )


def track_quality(particles: Any, tracks: Any, hit_index: int) -> dict[str, np.ndarray]:
    """From each particle's first track, at the interaction point. A particle without one fails every cut."""
    import awkward as ak

    if particles.ndim == 1:
        particles, tracks = particles[None], tracks[None]
    if "tracks" not in particles.fields or "trackStates" not in tracks.fields or len(tracks) != len(particles):
        raise InputError("tracks must be the Tracks that the ReconstructedParticles point to, in the same events")
    states = tracks.trackStates
    at_origin = ak.firsts(states[ak.argmax(states.location == 1, axis=2, keepdims=True)], axis=2)
    hits = ak.num(tracks.trackerHits, axis=2)
    if hit_index >= 0:
        hits = ak.firsts(tracks.subdetectorHitNumbers[:, :, hit_index:], axis=2)
    try:
        columns = ak.zip({"d0": at_origin.D0, "z0": at_origin.Z0, "hits": hits})
        own = columns[ak.firsts(particles.tracks["index"], axis=2)]
    except IndexError:
        raise InputError("the particles point to tracks that are not among those given") from None
    return {name: ak.to_numpy(ak.ravel(ak.fill_none(own[name], np.nan))) for name in columns.fields}


def as_candidates(particles: Any, tracks: Any = None, hit_index: int = -1) -> Candidates:
    fields = getattr(particles, "fields", None) or getattr(getattr(particles, "dtype", None), "names", None) or ()
    if "charge" not in fields:
        raise InputError("the selection needs particles as records with a field 'charge'")
    momenta = as_momenta(particles)
    names = [name for name in ("charge", "pwflag", "PDG", "d0", "z0", "ntpc") if name in fields]
    columns, rows = flatten({name: particles[name] for name in names})
    if not np.array_equal(rows.offsets, momenta.rows.offsets):
        raise InputError("charge and the momenta differ in length")
    charge = columns["charge"]
    kind = columns["pwflag"] if "pwflag" in columns else kinds_of(charge, columns.get("PDG", np.where(charge, 0, 22)))
    quality: dict[str, np.ndarray]
    quality = {name: columns[name] * float(_MM_IN_CM) for name in ("d0", "z0") if name in columns}
    quality |= {"hits": columns["ntpc"]} if "ntpc" in columns else {}
    quality |= {} if tracks is None else track_quality(particles, tracks, hit_index)
    preselected = np.asarray(particles["passesNTupleAfterCut"]) != 0 if "passesNTupleAfterCut" in fields else True
    return Candidates(momenta, charge, kind, quality, preselected)


def conversions(candidates: Candidates) -> np.ndarray:
    """Neighbours in an event's list that are an electron and a positron of nearly one direction."""
    (px, py, pz, _), charge, events = candidates.momenta.columns, candidates.charge, candidates.events
    electron = candidates.kind == ELECTRON
    first = np.flatnonzero(electron[:-1] & electron[1:] & (charge[:-1] * charge[1:] < 0) & (events[:-1] == events[1:]))
    pairs = np.array([first, first + 1])
    theta, phi = np.arctan2(np.hypot(px[pairs], py[pairs]), pz[pairs]), np.arctan2(py[pairs], px[pairs])
    apart = np.maximum(abs(theta[0] - theta[1]), abs((phi[0] - phi[1] + np.pi) % (2 * np.pi) - np.pi))
    found = np.zeros(len(charge), bool)
    found[pairs[:, apart <= _CONVERSION_ANGLE]] = True
    return found


def clean_truth(candidates: Candidates) -> np.ndarray:
    """Not conversions, nor initial-state photons: the archived simulation gives those a pT of 1 MeV along x."""
    px, py, *_ = candidates.momenta.columns
    pt = np.hypot(px, py)
    from_beam = (candidates.charge == 0) & (pt > 0.00099) & (pt < 0.001009) & (abs(np.arctan2(py, px)) <= 0.001)
    return ~(from_beam | conversions(candidates))


def only(momenta: Momenta, keep: np.ndarray) -> Momenta:
    chosen = np.flatnonzero(keep)
    return momenta.take(chosen, momenta.rows.with_offsets(np.searchsorted(chosen, momenta.rows.offsets)))


def _good_particles(candidates: Candidates, cuts: Cuts) -> np.ndarray:
    (px, py, pz, energy), kind, quality = candidates.momenta.columns, candidates.kind, candidates.quality
    pt = np.sqrt(px * px + py * py)
    cos_theta = pz / np.maximum(np.sqrt(pt * pt + pz * pz), 1e-300)
    track = (kind >= TRACK) & (kind <= ELECTRON) & (abs(cos_theta) <= cuts.max_track_cos_theta)
    track &= (pt >= cuts.min_track_pt) & (quality.get("hits", np.inf) >= cuts.min_track_hits)
    track &= (np.abs(quality.get("d0", 0)) <= cuts.max_d0) & (np.abs(quality.get("z0", 0)) <= cuts.max_z0)
    neutral = (kind >= V0) & (kind <= NEUTRAL_HADRON) & (abs(cos_theta) <= cuts.max_neutral_cos_theta)
    in_gap = (kind == NEUTRAL_HADRON) & (cos_theta >= cuts.hadron_gap_low) & (cos_theta < cuts.hadron_gap_high)
    return track | (neutral & (energy >= cuts.min_neutral_energy) & ~in_gap)


def cut_flow(stages: Any) -> dict[str, int]:
    """The number of events left after each cut, from the number of cuts that each event passed in a row."""
    stages = as_numbers("stages", stages).ravel()
    return {name: int((stages >= stage).sum()) for stage, name in enumerate(STAGES)}


class Selection:
    """The good particles, and the verdict on each event."""

    def __init__(self, candidates: Candidates, cuts: Cuts, dropped: Any = False) -> None:
        self._rows = candidates.momenta.rows
        self.flat_good = good = _good_particles(candidates, cuts) & np.logical_not(dropped)
        self.momenta = only(candidates.momenta, good)
        events, charged, n = candidates.events[good], candidates.kind[good] <= ELECTRON, len(self._rows.offsets) - 1
        p, tensor = self.momenta.columns, np.zeros((n, 3, 3))
        for a, b in zip(*np.tril_indices(3), strict=True):
            tensor[:, a, b] = np.bincount(events, p[a] * p[b], n)
        tracks, particles = np.bincount(events[charged], minlength=n), np.bincount(events, minlength=n)
        charged_energy, axis = np.bincount(events, p[3] * charged, n), abs(np.linalg.eigh(tensor)[1][:, 2, 2])
        self.measures = dict(zip(MEASURES, (tracks, particles, charged_energy, axis), strict=True))
        passes = [
            np.broadcast_to(candidates.preselected, n),
            tracks >= cuts.min_tracks,
            particles >= cuts.min_particles,
            charged_energy >= cuts.min_charged_energy,
            axis <= cuts.max_axis_cos_theta,
        ]
        #: The number of event cuts passed in a row.
        self.stages = np.cumprod(passes, axis=0).sum(axis=0)
        self.flat_passed = self.stages == len(passes)

    @property
    def good(self) -> Any:
        """True for each good particle, in input order."""
        return self._rows.wrap(self.flat_good)[0]

    @property
    def particles(self) -> Any:
        """The good particles' px, py, pz and E, also in the events that fail."""
        return as_records(np.column_stack(self.momenta.columns), self.momenta.rows)

    @property
    def passed(self) -> Any:
        return self._rows.each(self.flat_passed)

    @property
    def cut_flow(self) -> dict[str, int]:
        return cut_flow(self.stages)


def aleph_selection(
    particles: Any, *, tracks: Any = None, hit_index: int = -1, drop_conversions: bool = False, **cuts: float
) -> Selection:
    """ALEPH's hadronic selection. Each field of `Cuts` is a keyword.

    `particles` are records with momenta and `charge`: ReconstructedParticles, or the archived ntuples' columns, of
    which `pwflag`, `ntpc`, `d0` and `z0` (both in cm) and `passesNTupleAfterCut` are used where present. With EDM4hep,
    `tracks` gives the impact parameters and hits: all hits, or entry `hit_index` of `subdetectorHitNumbers`.
    """
    chosen, candidates = Cuts.from_keywords(cuts), as_candidates(particles, tracks, hit_index)
    return Selection(candidates, chosen, conversions(candidates) if drop_conversions else False)


def aleph_cleaning(particles: Any) -> Any:
    """True for each generator-level particle that is neither an initial-state photon nor part of a conversion."""
    candidates = as_candidates(particles)
    return candidates.momenta.rows.wrap(clean_truth(candidates))[0]
