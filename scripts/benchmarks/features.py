"""For everything.py: each feature's array call, its algorithm, its peer, and inputs that no code was tuned to."""

import ctypes
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
import pythia8mc

import k4jetclus
from calo_inputs import PARAMETERS, cld_hits, cluestering, k4clue, repeat
from common import simulated
from fastjet_peer import Sample, in_cpp
from jets import in_pythia
from k4jetclus.edm.collection import Collection
from k4jetclus.edm.parameters import Parameters, encoding_key
from k4jetclus.edm.schema import TYPES
from k4jetclus.edm.writing import OutputFile, pack
from k4jetclus.ragged import offsets_from

_FIELDS = ("px", "py", "pz", "E")
_CLUE_INPUT = "BarrelCaloHitsCollection='Input', EndcapCaloHitsCollection=[]"


class Peers(NamedTuple):
    fastjet: ctypes.CDLL
    k4clue: Path | None
    cluestering: Path | None


class Feature(NamedTuple):
    name: str
    kind: str
    #: Of one event or many. None if only jobs have the feature.
    call: Callable[[Any], object] | None
    #: The configurables of a job that reads the collection Input. The one named Step is timed.
    step: str
    peer_name: str = ""
    #: From the events and the peers, a call that treats those events.
    peer: Callable[[Any, Peers], Callable[[], object] | None] | None = None
    #: The peer as a configurable named Step, if it can be one.
    peer_step: str = ""


def _piled(events: Any, pile: int) -> Any:
    counts = ak.to_numpy(ak.num(events))[: len(events) // pile * pile].reshape(-1, pile).sum(axis=1)
    return ak.to_packed(ak.unflatten(ak.flatten(events)[: counts.sum()], counts))


def _generated(process: str, n: int, *settings: str) -> Any:
    batches = k4jetclus.generate_events(process, n, seed=2027, settings=settings)
    return ak.concatenate([batch.hadrons[[*_FIELDS, "charge"]] for batch in batches])


def make_inputs(data: Path) -> dict[str, tuple[Any, Any]]:
    """A small and a large sample of each kind."""
    leptons, protons = _generated("zqq", 400, "Beams:eCM = 240"), _generated("pp_top", 60, "PhaseSpace:pTHatMin = 700")
    jets = [ak.to_packed(ak.flatten(k4jetclus.fat_jets(_piled(protons, n), most=2).particles)) for n in (1, 10)]
    hits = [
        ak.zip(
            dict(
                zip(("x", "y", "z", "energy", "layer"), repeat(cld_hits(data, name), 2e5, size)["barrel"], strict=True)
            )
        )
        for name, size in (("cld_gamma_10GeV", 1000), ("cld_zqq_91GeV", 30_000))
    ]
    photons = k4jetclus.read(simulated(data, "allegro_gamma_10GeV"), "ECalBarrelModuleThetaMergedPositioned", stop=100)
    noisy = k4jetclus.add_noise(photons.cellID[:5], photons.energy[:5], seed=2027)
    cells = (
        ak.zip({axis: photons.position[axis] for axis in "xyz"} | {"energy": photons.energy, "cellID": photons.cellID}),
        ak.zip({name: getattr(noisy, name) for name in ("x", "y", "z", "energy")} | {"cellID": noisy.cell_id}),
    )
    return {
        "cells": cells,
        "hits": (hits[0], hits[1]),
        "deposits": (hits[0], hits[1]),
        "e+e-": (_piled(leptons, 1), _piled(leptons, 8)),
        "charges": (_piled(leptons, 1), _piled(leptons, 8)),
        "pp": (_piled(protons, 1), _piled(protons, 10)),
        "fat jets": (jets[0], jets[1]),
    }


def write_input(path: Path, events: Any, copies: int, simulated: bool = False) -> None:
    flat, are_hits = ak.flatten(events), "x" in events.fields
    kind = TYPES[f"edm4hep::{'Sim' * simulated}{'CalorimeterHit' if are_hits else 'ReconstructedParticle'}"]
    data, metadata = kind.blank(len(flat)), Parameters()
    for axis in "xyz":
        data[f"position.{axis}" if are_hits else f"momentum.{axis}"] = flat[axis if are_hits else f"p{axis}"]
    data["energy"] = flat["energy" if are_hits else "E"]
    if "charge" in events.fields:
        data["charge"] = flat.charge
    if "cellID" in events.fields:
        data["cellID"] = flat.cellID
    elif are_hits:
        data["cellID"] = flat.layer
        metadata.put(encoding_key("Input"), ["layer:9"])
    pages = pack(len(events), {"Input": Collection(kind, offsets_from(ak.to_numpy(ak.num(events))), data)})
    with OutputFile(path, {"Input": (kind, False)}) as output:
        for _ in range(copies):
            output.write(pages)
        output.finish({"metadata": metadata}, {})


def one_event(event: Any, kind: str = "") -> Any:
    if kind == "charges":
        return ak.to_numpy(event)
    columns = {name: ak.to_numpy(event[name]) for name in event.fields}
    return columns if "x" in columns else np.column_stack([columns[name] for name in _FIELDS])


def _sample(events: Any) -> Sample:
    return one_event(ak.flatten(events)), offsets_from(ak.to_numpy(ak.num(events)))


def _hit_columns(hits: Any) -> list[Any]:
    return [hits[name] for name in ("x", "y", "z", "energy", "layer")]


def _jets(name: str, kind: str, peer: str | None, njets: int | None = None, **given: Any) -> Feature:
    ycut = given.pop("ycut", None)
    mode = f"ExclusiveNJets {njets}" if njets else f"ExclusiveYCut {ycut}" if ycut else "Inclusive 0"
    words = [name, *(f"{key}={value}" for key, value in given.items())]
    return Feature(
        name,
        kind,
        lambda events: k4jetclus.cluster_jets(events, name, njets=njets, ycut=ycut, threads=1, **given).jets,
        f"JetClustering('Step', recParticleIn='Input', algorithm={words}, clusteringMode={mode.split()}, ythOut='')",
        peer or "",
        (lambda events, peers: in_cpp(peers.fastjet, _sample(events), name, njets)) if peer else None,
        f"FastJetStep('Step', Job='{name}', NJets={njets or 0})" if peer else "",
    )


def _tagger(name: str, call: Callable[[Any], object], prefix: str, has_peer: bool = False) -> Feature:
    others = {"deconstruction", "johnsHopkins", "cms", "hep", "nsubjettiness"} - {prefix}
    switched_off = ", ".join(f"{other}Out=''" for other in sorted(others))
    return Feature(
        name,
        "fat jets",
        call,
        f"TopTagger('Step', recParticleIn='Input', {switched_off})",
        "FastJet" if has_peer else "",
        (lambda events, peers: in_cpp(peers.fastjet, _sample(events), name, None)) if has_peer else None,
        f"FastJetStep('Step', Job='{name}')" if has_peer else "",
    )


def _pythia_lund(events: Any, _: Peers) -> Callable[[], object]:
    lund = pythia8mc.ClusterJet("Lund", 1, 2, True, True)
    return in_pythia(_sample(events), lambda event: lund.analyze(event, 0, 4, 1, 0))


FEATURES = [
    Feature(
        "CLUE",
        "hits",
        lambda hits: k4jetclus.clue(*_hit_columns(hits), geometry="barrel", threads=1, **PARAMETERS),
        f"CLUEClustering('Step', {_CLUE_INPUT})",
        "k4Clue",
        lambda hits, peers: peers.k4clue and k4clue(peers.k4clue, {"barrel": _hit_columns(hits)}),
    ),
    Feature(
        "CLUE in 3D",
        "hits",
        lambda hits: k4jetclus.clue(*_hit_columns(hits), geometry="3d", dc=30, rhoc=0.1, outlier_factor=1, threads=1),
        "CLUEClustering3D('Step', CaloHitsCollections='Input')",
        "CLUEstering",
        lambda hits, peers: peers.cluestering and cluestering(peers.cluestering, _hit_columns(hits)[:4]),
    ),
    Feature("showers", "hits", None, f"CLUEClustering({_CLUE_INPUT}), CLUEShowerBuilder('Step')"),
    Feature("digitiser", "deposits", None, "ThresholdDigitiser('Step', InputHits='Input', Threshold=0.005)"),
    Feature(
        "sliding window",
        "cells",
        lambda cells: k4jetclus.sliding_window(cells["x"], cells["y"], cells["z"], cells["energy"], threads=1).energy,
        "SlidingWindowClustering('Step', cells='Input')",
    ),
    Feature(
        "topological",
        "cells",
        lambda cells: k4jetclus.topological_clusters(cells["cellID"], cells["energy"], threads=1).energy,
        "TopologicalClustering('Step', cells='Input')",
    ),
    Feature(
        "noise",
        "cells",
        lambda cells: k4jetclus.add_noise(cells["cellID"], cells["energy"], threads=1).energy,
        "CellNoiseAdder('Step', InputHits='Input', EventHeader='')",
    ),
    _jets("durham", "e+e-", "FastJet", 4),
    _jets("jade", "e+e-", "FastJet", 4),
    _jets("cambridge", "e+e-", "FastJet", ycut=0.005),
    _jets("ee_genkt", "e+e-", "FastJet", R=0.5, p=-1),
    _jets("valencia", "e+e-", "FastJet", 4, R=1.2, gamma=0.7),
    Feature(
        "luclus",
        "e+e-",
        lambda events: k4jetclus.cluster_jets(events, "luclus", dcut=16, threads=1).jets,
        "JetClustering('Step', recParticleIn='Input', algorithm='luclus', "
        "clusteringMode='ExclusiveDCut 16', ythOut='')",
        "Pythia",
        _pythia_lund,
    ),
    _jets("diclus", "e+e-", None, 4),
    Feature(
        "optimal jets",
        "e+e-",
        lambda events: k4jetclus.optimal_jets(events, njets=4, threads=1).jets,
        "OptimalJetFinder('Step', recParticleIn='Input', NJets=4)",
    ),
    Feature(
        "event shapes",
        "e+e-",
        lambda events: k4jetclus.event_shapes(events, threads=1).thrust,
        "EventShapeCalculator('Step', recParticleIn='Input')",
        "Pythia",
        lambda events, _: in_pythia(_sample(events), pythia8mc.Thrust(1).analyze),
    ),
    Feature(
        "ALEPH's selection",
        "charges",
        k4jetclus.aleph_selection,
        "AlephSelection('Step', recParticleIn='Input')",
    ),
    *(_jets(name, "pp", "FastJet", R=0.4) for name in ("kt", "ca", "antikt")),
    _tagger("johns_hopkins", partial(k4jetclus.top_tag, tagger="johns_hopkins", threads=1), "johnsHopkins", True),
    _tagger("nsubjettiness", partial(k4jetclus.top_tag, tagger="nsubjettiness", threads=1), "nsubjettiness", True),
    _tagger("cms", partial(k4jetclus.top_tag, tagger="cms", threads=1), "cms"),
    _tagger("hep", partial(k4jetclus.top_tag, tagger="hep", threads=1), "hep"),
    _tagger(
        "shower deconstruction",
        lambda jets: k4jetclus.shower_deconstruction(k4jetclus.microjets(jets, threads=1), threads=1).chi,
        "deconstruction",
    ),
]
