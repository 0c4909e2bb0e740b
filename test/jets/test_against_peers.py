"""Jets against FastJet and Pythia, run here and as stored."""

import json

import awkward as ak
import fastjet
import numpy as np
import pytest
import pythia8mc
import zstandard
from numpy.testing import assert_allclose, assert_array_equal

from k4jetclus import cluster_jets, read
from particle_samples import batch, hadron_collision, random_event, reference_events, rows, z_events
from plain_jets import by_energy, luclus

PP = {"kt": fastjet.kt_algorithm, "ca": fastjet.cambridge_algorithm, "antikt": fastjet.antikt_algorithm}


def with_fastjet(event, *definition):
    particles = [fastjet.PseudoJet(*p) for p in event.tolist()]
    return fastjet._swig.ClusterSequence(particles, fastjet._swig.JetDefinition(*definition))


def assert_same(ours, theirs):
    assert_allclose(rows(ours.jets), by_energy([(j.px(), j.py(), j.pz(), j.e()) for j in theirs]), rtol=1e-9, atol=1e-9)


def test_durham():
    for event in [*z_events(), random_event(1, 700)]:
        ours, theirs = cluster_jets(event, "durham", njets=3), with_fastjet(event, fastjet.ee_kt_algorithm)
        assert_same(ours, theirs.exclusive_jets(3))
        assert_same(ours.at(ycut=0.002), theirs.exclusive_jets_ycut(0.002))
        assert_same(ours.at(dcut=9), theirs.exclusive_jets(9.0))
        for n in range(1, 9):
            expected = theirs.exclusive_ymerge(n), theirs.exclusive_ymerge_max(n), theirs.exclusive_dmerge(n)
            assert (ours.ymerge(n), ours.ymerge_max(n), ours.dmerge(n)) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(("radius", "power"), [(0.5, -1), (1, 0), (0.7, 1), (2, 0.5), (4, 1)])
def test_ee_genkt(radius, power):
    for event in z_events():
        theirs = with_fastjet(event, fastjet.ee_genkt_algorithm, float(radius), float(power))
        assert_same(cluster_jets(event, "ee_genkt", R=radius, p=power), theirs.inclusive_jets())


@pytest.mark.parametrize("radius", [0.05, 0.4, 1.0, 2.5, 4.0])
@pytest.mark.parametrize("algorithm", PP)
def test_hadron_colliders(algorithm, radius):
    for n in (5, 60, 500, 3000):
        event = hadron_collision(n, n)
        ours, theirs = cluster_jets(event, algorithm, R=radius), with_fastjet(event, PP[algorithm], radius)
        assert_same(ours, theirs.inclusive_jets())
        assert_same(ours.at(ptmin=0.5), theirs.inclusive_jets(0.5))
        if algorithm == "kt":
            assert_same(ours.at(njets=4), theirs.exclusive_jets(4))
            assert ours.dmerge(3) == pytest.approx(theirs.exclusive_dmerge(3))


@pytest.mark.parametrize("algorithm", PP)
def test_whole_pp_events(full_data, algorithm):
    for event in reference_events(full_data, "pp14"):
        assert_same(cluster_jets(event, algorithm, R=0.4), with_fastjet(event, PP[algorithm], 0.4).inclusive_jets())


def with_pythia(events, precluster, reassign):
    pythia, finder = pythia8mc.Pythia("", False), pythia8mc.ClusterJet("Lund", 1, 2, precluster, reassign)
    for event in events:
        record = pythia8mc.Event(pythia.event)
        for p in event.tolist():
            record.append(211, 1, 0, 0, *p, 0.0)
        finder.analyze(record, 0, 4, 1, 0)
        yield by_energy([(j.px(), j.py(), j.pz(), j.e()) for j in map(finder.p, range(finder.size()))])


@pytest.mark.parametrize("precluster", [False, True])
def test_luclus_without_reassignment(precluster):
    compared = 0
    for event, theirs in zip(z_events(), with_pythia(z_events(), precluster, False), strict=True):
        if np.allclose(theirs.sum(0), event.sum(0)):  # Pythia loses slow particles that form no precluster
            assert_allclose(cluster_jets(event, "luclus", dcut=16, precluster=precluster, reassign=False).p4, theirs)
            compared += 1
    assert compared >= 25


def test_luclus_goes_on_reassigning_where_pythia_stops():
    for event, theirs in zip(z_events(), with_pythia(z_events(), True, True), strict=True):
        assert_allclose(luclus(event, 16, 0.4, True, converge=False), theirs)
        assert_allclose(cluster_jets(event, "luclus", dcut=16).p4, luclus(event, 16, 0.4, True))


@pytest.mark.parametrize("sample", ["z91", "ww180", "tt365"])
def test_reference_samples(full_data, sample):
    events = batch(reference_events(full_data, sample))
    for peer, algorithm, settings in [
        ("fastjet_durham", "durham", {}),
        ("fastjet_jade", "jade", {}),
        ("fastjet_eecambridge", "cambridge", {}),
        ("fastjet_valencia", "valencia", {"R": 1.2, "gamma": 0.7}),
        ("pythia_lund", "luclus", {"precluster": False, "reassign": False, "Q": "mass"}),
    ]:
        theirs, ours = (
            np.load(full_data / f"reference/{sample}.{peer}.npz"),
            cluster_jets(events, algorithm, njets=4, **settings),
        )
        for key, expected in theirs.items():
            if key.startswith("jets"):
                assert_allclose(rows(ours.at(njets=int(key[4])).jets), expected, atol=1e-9)
            elif key.startswith("ymerge"):
                assert_allclose(np.transpose([getattr(ours, key)(n) for n in range(2, 7)]), expected, rtol=1e-8)
            elif key == "njets":
                assert_array_equal(np.transpose([ak.num(ours.at(ycut=y).jets) for y in theirs["ycut"]]), expected)
    theirs = np.load(full_data / f"reference/{sample}.fastjet_eegenkt.npz")
    assert_allclose(cluster_jets(events, "ee_genkt", R=0.5, p=-1, emin=5).p4, theirs["jets"], atol=1e-9)


@pytest.mark.parametrize(
    ("name", "algorithm", "settings"),
    [
        ("njets3-Durham-eeH", "durham", {"njets": 3}),
        ("inclusive-EEKt-p-1-R1.0", "ee_genkt", {"p": -1, "ptmin": 5}),
        *[(f"njets4-EEKt-p1-R{radius}", "ee_genkt", {"R": radius, "njets": 4}) for radius in (2.0, 4.0)],
        *[
            (f"valencia-{mode}-beta{beta}-gamma{beta}-R{radius}-eeH", "valencia", {"beta": beta, "R": radius, **cut})
            for beta, radius in [(1.0, 1.0), (1.2, 0.8)]
            for mode, cut in [
                ("inclusive20", {"ptmin": 20}),
                ("exclusive4", {"njets": 4}),
                ("exclusive-d500", {"dcut": 500}),
            ]
        ],
    ],
)
def test_cases_of_jetreconstruction_jl(full_data, name, algorithm, settings):
    folder = full_data / "public/JetReconstruction.jl"
    record = read(folder / "events.eeH.hepmc3.zst", "MCParticles")
    jets = cluster_jets(record[record.generatorStatus == 1], algorithm, **settings).vectors
    with zstandard.open(folder / f"jet-collections-fastjet-{name}.json.zst") as file:
        theirs = json.load(file)
    for ours, event in zip(jets, theirs, strict=True):
        found = sorted(zip(ours.phi % (2 * np.pi), ours.rapidity, ours.pt, strict=True))
        assert_allclose(found, sorted((jet["phi"], jet["rap"], jet["pt"]) for jet in event["jets"]), atol=1e-4)
