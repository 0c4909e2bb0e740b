"""Jets and event shapes as jobs, from file to file."""

from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jobs import copy_file, load, make_collection, run, write_file
from k4jetclus import cluster_jets, event_shapes, optimal_jets, read, sample, shipped
from k4jetclus.edm.collection import Subset, make_ids
from k4jetclus.edm.schema import collection_id
from k4jetclus.jets.definitions import ALGORITHMS
from k4jetclus.shapes.variables import SCALARS
from particle_samples import MERCEDES, batch, random_event, rows, z_events

Z, SIMULATED = sample("zqq_91GeV"), sample("cld_zqq_91GeV")
DURHAM = {"algorithm": ["ee_kt_algorithm"], "clusteringMode": ["ExclusiveNJets", "2"]}


def make_particles(*events, mass=0.0):
    members = ("momentum.x", "momentum.y", "momentum.z", "energy", "mass", "charge")
    listed = [[dict(zip(members, (*p, mass, 1), strict=True)) for p in event] for event in events]
    return make_collection("edm4hep::ReconstructedParticle", listed)


def job(source, algorithm="JetClustering", /, **properties):
    Path("job.py").write_text(
        f"from Configurables import {algorithm}\nfrom k4FWCore import ApplicationMgr, IOSvc\n"
        f"IOSvc(Input={str(source)!r}, Output='out.root')\nApplicationMgr(TopAlg=[{algorithm}('A', **{properties!r})])"
    )
    run("job.py")
    return load("out.root")[0]


def stored(collection):
    return np.column_stack([collection.data[name] for name in ("momentum.x", "momentum.y", "momentum.z", "energy")])


def test_durham_options():
    run(shipped.OPTIONS / "jets_durham.py")
    (made, metadata), expected = load("jets_durham.root"), cluster_jets(batch(z_events()), "durham", njets=2)
    assert_allclose(stored(made["Jets"]), expected.p4, rtol=1e-6)
    members = made["Jets"].get_list("particles").values
    assert members.tolist() == make_ids(np.asarray(ak.ravel(expected.constituents)), made["Hadrons"].id).tolist()
    ladder = made["yth"].get_list("parameters").values.reshape(-1, 2, 10)
    assert_allclose(ladder[:, 1, 1:], np.transpose([expected.ymerge(n) for n in range(1, 10)]), rtol=1e-6)
    assert made["yth"].get_list("particle").values.tolist() == [(0, made["Jets"].id), (1, made["Jets"].id)] * 30
    assert metadata.get("yth__ParameterNames")[2] == "y23"


def test_event_shape_options():
    run(shipped.OPTIONS / "event_shapes.py")
    made, expected = load("event_shapes.root")[0], event_shapes(batch(z_events()))
    for name in SCALARS:
        member = name.split("_")[0] + "".join(map(str.title, name.split("_")[1:]))
        assert_allclose(made["EventShapes"].data[member], getattr(expected, name), atol=1e-6)
    assert_allclose(stored(made["Hemispheres"]), expected.hemispheres.p4, rtol=1e-6)


def test_chain_from_hits_to_shapes():
    run(shipped.OPTIONS / "chain_cld.py")
    jets, showers = read("chain_cld.root", "Jets"), read("chain_cld.root", "CLUEParticles")
    assert_allclose(ak.sum(jets.energy, axis=1), ak.sum(showers.energy, axis=1), rtol=1e-5)
    assert ak.all(ak.num(jets) == 2) and ak.all(jets.energy > 15)
    assert_allclose(ak.ravel(read("chain_cld.root", "EventShapes").thrust), event_shapes(showers).thrust, rtol=1e-6)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_each_algorithm_by_name_alone(name):
    made = job(Z, recParticleIn="Hadrons", algorithm=[name], clusteringMode=["ExclusiveYCut", "0.01"])
    expected = cluster_jets(read(Z, "Hadrons"), name, ycut=0.01)
    assert_allclose(stored(made["Jets"]), expected.p4, rtol=1e-6)
    ladders = np.transpose([expected.ymerge(n) for n in range(10)]).repeat(np.diff(expected.offsets), 0)
    assert_allclose(made["yth"].get_list("parameters").values.reshape(-1, 10), ladders, rtol=1e-6)


def test_inputs_of_two_types():
    with pytest.raises(SystemExit, match=r"A.recParticleIn: Hadrons, MCParticles are not all of one type"):
        job(Z, recParticleIn=["Hadrons", "MCParticles"])


@pytest.mark.parametrize(
    ("algorithm", "mode", "name", "settings"),
    [
        ("ValenciaPlugin 1.2 1.0 0.7", "ExclusiveNJets 4", "valencia", {"R": 1.2, "gamma": 0.7, "njets": 4}),
        ("ee_genkt_algorithm 0.5 -1", "Inclusive 5", "ee_genkt", {"R": 0.5, "p": -1, "ptmin": 5}),
        ("cambridge_algorithm 0.8", "Inclusive", "ca", {"R": 0.8}),
        ("diclus mode=2 recluster=true", "ExclusiveDCut 25", "diclus", {"mode": 2, "recluster": True, "dcut": 25}),
    ],
)
def test_marlin_fastjet_settings(algorithm, mode, name, settings):
    made = job(Z, recParticleIn="Hadrons", algorithm=algorithm.split(), clusteringMode=mode.split())
    assert_allclose(stored(made["Jets"]), cluster_jets(read(Z, "Hadrons"), name, **settings).p4, rtol=1e-6)


def test_radius_is_searched_for():
    jets = job(Z, recParticleIn="Hadrons", clusteringMode=["InclusiveIterativeNJets", "3", "4"])["Jets"]
    assert (np.diff(jets.offsets) == 3).mean() > 0.9 and jets.data["energy"].min() >= 4


def test_each_event_has_the_jets_and_ladder_of_its_own_radius():
    made = job(Z, recParticleIn="Hadrons", clusteringMode=["InclusiveIterativeNJets", "3", "4"])
    expected = []
    for event in read(Z, "Hadrons"):
        low, high = 0, np.pi / 2
        for _ in range(20):
            found = cluster_jets(event, "kt", R=(low + high) / 2, emin=4)
            if len(found.jets) == 3:
                break
            low, high = ((low + high) / 2, high) if len(found.jets) > 3 else (low, (low + high) / 2)
        expected += [(energy, found.ymerge(5)) for energy in found.jets.E]
    y56 = made["yth"].get_list("parameters").values[5::10]
    assert_allclose(np.column_stack([made["Jets"].data["energy"], y56]), expected, rtol=1e-6)


def test_optimal_jet_finder():
    made = job(Z, "OptimalJetFinder", recParticleIn="Hadrons", NJets=3, R=0.7, Seed=4)
    expected = optimal_jets(read(Z, "Hadrons"), njets=3, R=0.7, seed=4)
    assert_allclose(stored(made["Jets"]), expected.p4, rtol=1e-6)
    assert_allclose(made["omega"].get_list("parameters").values[::6], expected.omega, rtol=1e-6)


def test_too_few_particles_warn_once(caplog):
    write_file("in.root", {"PandoraPFOs": make_particles(*(random_event(n, n, 0) for n in (5, 3, 0, 5)))})
    jets = job("in.root", algorithm=["durham"], clusteringMode=["ExclusiveNJets", "4"])["Jets"]
    assert np.diff(jets.offsets).tolist() == [4, 3, 0, 4] and jets.data["charge"].sum() == 13
    assert caplog.text.count("exactly 4 jets") == 1


def test_masses_survive_single_precision():
    photon = (0, 0, 50, np.nextafter(np.float32(50), 0))
    pion = make_particles([(0, 0, 180, np.hypot(180, 0.13957))], mass=0.13957)
    write_file("in.root", {"Pion": pion, "Photon": make_particles([photon])})
    assert job("in.root", recParticleIn="Pion", **DURHAM)["Jets"].data["mass"] == pytest.approx([0.13957], rel=1e-6)
    assert job("in.root", recParticleIn="Photon", **DURHAM)["Jets"].data["mass"].tolist() == [0]


def test_subset_as_input_and_output():
    event, parent = random_event(1, 5, 0), collection_id("PFOs")
    particles = make_particles(event)
    selected = Subset(particles.type, np.array([0, 3]), make_ids(np.array([4, 1, 3]), parent))
    write_file("in.root", {"PFOs": particles, "Selected": selected})
    made = job("in.root", recParticleIn="Selected", recParticleOut="Used", **DURHAM)
    assert_allclose(stored(made["Jets"]), rows(cluster_jets(event[[4, 1, 3]], "durham", njets=2).jets), atol=1e-5)
    for ids in (made["Jets"].get_list("particles").values, made["Used"].ids):
        assert sorted(ids.tolist()) == [(1, parent), (3, parent), (4, parent)]


def test_mc_particles():
    made, truth = (
        job(SIMULATED, recParticleIn="MCParticles", jetLinksOut="Links", **DURHAM),
        read(SIMULATED, "MCParticles"),
    )
    visible = truth[
        (truth.generatorStatus == 1) & (abs(truth.PDG) != 12) & (abs(truth.PDG) != 14) & (abs(truth.PDG) != 16)
    ]
    assert_allclose(stored(made["Jets"]), cluster_jets(visible, "durham", njets=2).p4, rtol=1e-6)
    assert np.diff(made["Links"].offsets).tolist() == ak.num(visible).tolist()


def test_cells():
    made = job(SIMULATED, recParticleIn=["ECALBarrel", "ECALEndcap"], jetCellsOut="Cells", **DURHAM)
    hits = ak.concatenate([read(SIMULATED, "ECALBarrel"), read(SIMULATED, "ECALEndcap")], axis=1)
    assert_allclose(stored(made["Jets"]), cluster_jets(hits, "durham", njets=2).p4, rtol=1e-6)
    assert np.diff(made["Cells"].get_list("hits").offsets).tolist() == ak.num(hits).tolist()


def test_clusters_saved_without_their_hits():
    run(shipped.OPTIONS / "clue_cld.py", "--IOSvc.Output", "all.root")
    copy_file("all.root", "slim.root", "--IOSvc.outputCommands", "drop *", "keep CLUEClusters")
    made = job("slim.root", recParticleIn="CLUEClusters", **DURHAM)
    assert_allclose(
        stored(made["Jets"]), cluster_jets(read("all.root", "CLUEClusters"), "durham", njets=2).p4, rtol=1e-6
    )
    assert len(made["Jets"].get_list("clusters").values) == len(made["CLUEClusters"].data)


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        ({"algorithm": ["ee_kt_algorithm", "0.7"]}, "A.algorithm: ee_kt_algorithm takes no R"),
        ({"algorithm": ["durham"]}, "A.clusteringMode: durham has no inclusive jets"),
        ({"clusteringMode": ["ExclusiveNJets"]}, "A.clusteringMode: ExclusiveNJets takes njets"),
        ({}, "in.root, entry 1: PandoraPFOs.0. has px = nan"),
    ],
)
def test_mistakes(properties, message):
    write_file("in.root", {"PandoraPFOs": make_particles(MERCEDES, MERCEDES * [np.nan, 1, 1, 1])})
    with pytest.raises(SystemExit, match=message):
        job("in.root", **properties)
    assert not Path("out.root").exists()
