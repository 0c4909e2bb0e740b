import dataclasses

import awkward as ak
import numpy as np
import pytest

import k4jetclus
from jobs import execute, hit, load, make_hits
from k4jetclus.algorithms.clue import CLUEClustering
from k4jetclus.algorithms.showers import CLUEShowerBuilder
from k4jetclus.edm.arrays import to_awkward
from k4jetclus.edm.columns import event_of_each
from k4jetclus.edm.joining import join
from k4jetclus.edm.schema import collection_id

NOBLE_LIQUID = {
    "BarrelCaloHitsCollection": "ECalBarrelModuleThetaMergedPositioned",
    "EndcapCaloHitsCollection": [],
    "CriticalDistance": 40,
}
DETECTORS = {"cld": {}, "clicdet": {}, "allegro": NOBLE_LIQUID}


@pytest.fixture(params=[(name, size) for name in DETECTORS for size in ("shipped", "full")], ids=str)
def photons(request):
    name, size = request.param
    path = k4jetclus.sample(f"{name}_gamma_10GeV")
    if size == "full":
        path = request.getfixturevalue("full_data") / f"sim/{name}_gamma_10GeV.edm4hep.root"
    collections, metadata = load(path)
    clue = CLUEClustering("CLUE", **DETECTORS[name])
    return clue, {name: collections[name] for name in clue.inputs}, metadata


def shares(clue, hits, metadata):
    """Each shower's part of its event's clustered energy."""
    clusters = execute(clue, hits, metadata)
    energy = to_awkward(execute(CLUEShowerBuilder("Showers"), clusters)["CLUEShowers"]).energy
    return energy / ak.sum(to_awkward(clusters["CLUEClusters"]).energy, axis=1)


def centres(hits):
    """Each event's energy-weighted x + iy."""
    everything = join(list(hits.values())).collection
    events, data = event_of_each(everything.offsets), everything.data
    x, y = (np.bincount(events, data["energy"] * data[f"position.{axis}"]) for axis in "xy")
    return (x + 1j * y) / np.bincount(events, data["energy"])


def turned(collection, angles):
    data = collection.data.copy()
    position = (data["position.x"] + 1j * data["position.y"]) * np.exp(1j * angles[event_of_each(collection.offsets)])
    data["position.x"], data["position.y"] = position.real, position.imag
    return dataclasses.replace(collection, data=data)


def test_one_photon_is_one_shower(photons):
    clue, hits, metadata = photons
    assert ak.mean(ak.max(shares(*photons), axis=1) >= 0.95) >= 0.95
    on_seam = {name: turned(c, np.pi - np.angle(centres(hits))) for name, c in hits.items()}
    assert ak.mean(ak.max(shares(clue, on_seam, metadata), axis=1) >= 0.95) >= 0.95


@pytest.mark.parametrize(("detector", "barrel_radius"), [("cld", 2250), ("clicdet", 1600)])
def test_one_shower_across_barrel_and_endcap(full_data, detector, barrel_radius):
    hits, metadata = load(full_data / f"sim/{detector}_gamma_10GeV.edm4hep.root")
    p = to_awkward(hits["MCParticles"]).momentum[:, 0]
    near = abs(np.arctan2(np.hypot(p.x, p.y), abs(p.z)) - np.arctan2(barrel_radius, 2300)) < 0.07
    barrel, endcap = (ak.sum(to_awkward(hits[name]).energy, axis=1) for name in ("ECALBarrel", "ECALEndcap"))
    assert ak.sum(near & (barrel > 0.1) & (endcap > 0.1)) >= 5
    assert ak.mean(ak.max(shares(CLUEClustering("CLUE"), hits, metadata)[near], axis=1) >= 0.95) >= 0.95


def test_two_photons_10_cm_apart_are_two(photons):
    clue, hits, metadata = photons
    angles = 2 * np.arcsin(50 / abs(centres(hits)))
    pairs = {name: join([c, turned(c, angles)]).collection for name, c in hits.items()}
    assert ak.mean(ak.sum(abs(shares(clue, pairs, metadata) - 0.5) < 0.1, axis=1) == 2) >= 0.95


def test_ecal_and_hcal_join_and_nothing_is_lost():
    collections, metadata = load(k4jetclus.sample("cld_zqq_91GeV"))
    hcal = CLUEClustering(
        "HCAL",
        BarrelCaloHitsCollection="HCALBarrel",
        EndcapCaloHitsCollection=["HCALEndcap", "HCALOther"],
        CriticalDistance=90,
        OutClusters="HCALClusters",
    )
    made = execute(hcal, collections, metadata) | execute(CLUEClustering("ECAL"), collections, metadata)
    names = ["CLUEClusters", "HCALClusters"]
    found = {n: to_awkward(c) for n, c in execute(CLUEShowerBuilder("Showers", InputClusters=names), made).items()}
    for event, (showers, particles) in enumerate(zip(found["CLUEShowers"], found["CLUEParticles"], strict=True)):
        left = {(collection_id(n), i): c for n in names for i, c in enumerate(to_awkward(made[n])[event].tolist())}
        for number, (shower, particle) in enumerate(zip(showers.tolist(), particles.tolist(), strict=True)):
            members = [left.pop((ref["collectionID"], ref["index"])) for ref in shower["clusters"]]
            energy = [member["energy"] for member in members]
            position = np.average([list(member["position"].values()) for member in members], 0, energy)
            assert shower["hits"] == [ref for member in members for ref in member["hits"]]
            assert shower["energy"] == particle["energy"] == pytest.approx(sum(energy), rel=1e-6)
            momentum = sum(energy) * position / np.linalg.norm(position)
            assert list(particle["momentum"].values()) == pytest.approx(momentum, abs=1e-5)
            assert particle["clusters"] == [{"index": number, "collectionID": collection_id("CLUEShowers")}]
        assert not left
        ids = showers.clusters.collectionID
        assert ak.any(ak.min(ids, axis=1) != ak.max(ids, axis=1))


def test_empty_event_and_cluster_at_the_origin():
    hits = {"ECALBarrel": make_hits([], [hit(0, 0, 0, 1)]), "ECALEndcap": make_hits([], [])}
    particles = execute(CLUEShowerBuilder("Showers"), execute(CLUEClustering("CLUE"), hits))["CLUEParticles"]
    assert to_awkward(particles).momentum.tolist() == [[], [{"x": 0, "y": 0, "z": 0}]]
