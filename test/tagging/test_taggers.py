from unittest.mock import Mock

import awkward as ak
import fastjet
import numpy as np
import pytest

import k4jetclus
from jobs import load, run
from k4jetclus import InputError, fat_jets, microjets, top_tag
from k4jetclus.algorithms.top_tagging import TopTagger
from k4jetclus.edm.collection import Collection
from k4jetclus.edm.schema import TYPES
from k4jetclus.ragged import offsets_from
from k4jetclus.tagging.taggers import TAGGERS
from particle_samples import AWKWARD_EVENTS, batch, hadron_collision, on_shell, rows
from plain_tagging import plain_cms, plain_hep

SAMPLE = "pp_top_14TeV"


def test_microjets_are_fastjets(reference):
    found = microjets(batch(reference["jets"]))
    assert ak.num(found).tolist() == [len(jet) for jet in reference["microjets"]]
    np.testing.assert_allclose(rows(ak.flatten(found)), reference["micro_p4"], rtol=1e-12)
    np.testing.assert_array_equal(rows(microjets(reference["jets"][3])), rows(found[3]))


def test_johns_hopkins_is_fastjets(reference):
    found = top_tag(batch(reference["jets"]), "johns_hopkins")
    assert found.tagged.tolist() == reference["jh_tagged"].tolist()
    for name in ("top_mass", "w_mass", "cos_theta_w"):
        np.testing.assert_allclose(getattr(found, name), reference[f"jh_{name}"], rtol=1e-9)


@pytest.mark.parametrize(("minimise", "name"), [(True, "tau_onepass"), (False, "tau")])
def test_nsubjettiness_is_fastjets(reference, minimise, name):
    found = top_tag(batch(reference["jets"]), "nsubjettiness", minimise=minimise)
    np.testing.assert_allclose(np.column_stack([found.tau1, found.tau2, found.tau3]), reference[name], rtol=1e-9)
    mass = np.sqrt(reference["jet"] ** 2 @ [-1, -1, -1, 1])
    assert found.tagged.tolist() == list(
        (reference[name][:, 2] < 0.6 * reference[name][:, 1]) & (abs(mass - 200) <= 40)
    )


def test_beta_two_has_its_axis_at_the_mean():
    pt, y, phi = np.array([100.0, 60, 30]), np.array([0.1, 0.5, -0.3]), np.array([3.0, 3.4, 2.7])
    jet = np.column_stack([np.cos(phi), np.sin(phi), np.sinh(y), np.cosh(y)]) * pt[:, None]
    spread = np.trace(np.cov([y, phi], aweights=pt, bias=True))
    assert top_tag(jet, "nsubjettiness", beta=2, R=0.8).tau1 == pytest.approx(spread / 0.64)


@pytest.mark.parametrize(("tagger", "plain"), [("cms", plain_cms), ("hep", plain_hep)])
def test_equal_the_plain_versions(reference, tagger, plain):
    found, expected = top_tag(batch(reference["jets"]), tagger), np.array([plain(jet) for jet in reference["jets"]])
    assert expected[:, 0].any()
    np.testing.assert_allclose(np.column_stack([found.tagged, found.top_mass, found.w_mass]), expected, rtol=1e-9)


def crowded_jet(seed, n):
    """Soft sprays that overlap, so that filtering joins pieces of different hard parts."""
    random = np.random.default_rng(seed)
    y, phi = (random.uniform(-0.7, 0.7, (12, 2))[random.integers(12, size=n)] + random.normal(0, 0.12, (n, 2))).T
    pt = random.lognormal(0, 1.3, n) * 450 / n
    return on_shell(np.column_stack([np.cos(phi), np.sin(phi), np.sinh(y)]) * pt[:, None], 0.14)


def test_hep_equals_the_plain_version_on_crowded_jets():
    jets = [crowded_jet(seed, 40 + 2 * seed) for seed in range(16)]
    found, expected = top_tag(batch(jets), "hep"), np.array([plain_hep(jet) for jet in jets])
    assert np.isfinite(expected[:, 1]).sum() > 10
    np.testing.assert_allclose(np.column_stack([found.tagged, found.top_mass, found.w_mass]), expected, rtol=1e-9)


@pytest.mark.parametrize("radius", [0.25, 0.8, 1.5])
def test_trees_from_the_event_tag_as_those_of_the_jets(radius):
    events = [
        np.vstack([crowded_jet(seed, 90), hadron_collision(seed, 150), 2 * crowded_jet(seed + 9, 60) * (-1, -1, 1, 1)])
        for seed in range(6)
    ] + list(AWKWARD_EVENTS.values())
    kind = TYPES["edm4hep::ReconstructedParticle"]
    data = kind.blank(sum(map(len, events)))
    data["momentum.x"], data["momentum.y"], data["momentum.z"], data["energy"] = np.vstack(events).T
    given = {"In": Collection(kind, offsets_from(np.array([len(event) for event in events])), data)}
    job = TopTagger("T", recParticleIn="In", R=radius, MinPt=0.0, MaxJets=0, deconstructionOut="")
    job.initialize(Mock())
    made, jets = job.execute(given), fat_jets(job._particles(given).momenta, R=radius, ptmin=0, most=None).particles
    for tagger, name in zip(TAGGERS, ("JohnsHopkinsTag", "CMSTag", "HEPTopTag", "NsubjettinessTag"), strict=True):
        found = top_tag(jets, tagger, **({"R": radius} if tagger == "nsubjettiness" else {}))
        expected = np.column_stack([found.flat_tagged, found.table]).astype(np.float32)
        np.testing.assert_array_equal(made[name].lists["parameters"].values, expected.ravel())


@pytest.mark.parametrize("tagger", TAGGERS)
def test_threads_do_not_matter(tagger):
    jets = batch([crowded_jet(seed, 60) / 3 for seed in range(30)] * 10)
    np.testing.assert_array_equal(top_tag(jets, tagger, threads=2).table, top_tag(jets, tagger, threads=1).table)


def test_threads_find_the_same_jets():
    events = batch([hadron_collision(seed, 100) for seed in range(20)] * 10)
    one, two = (fat_jets(events, ptmin=15, threads=threads) for threads in (1, 2))
    assert (one.jets.tolist(), one.labels.tolist()) == (two.jets.tolist(), two.labels.tolist())


@pytest.mark.parametrize("tagger", TAGGERS)
def test_order_azimuth_and_padding_do_not_matter(reference, tagger):
    random, moved = np.random.default_rng(1), []
    for jet in (jets := reference["jets"][:40]):
        plane = jet[:, 0] + 1j * jet[:, 1]
        plane *= -abs(plane.sum()) / plane.sum()  # onto the seam
        moved.append(
            random.permutation(np.vstack([np.column_stack([plane.real, plane.imag, jet[:, 2:]]), np.zeros((3, 4))]))
        )
    before, after = top_tag(batch(jets), tagger), top_tag(batch(moved), tagger)
    assert before.tagged.tolist() == after.tagged.tolist()
    np.testing.assert_allclose(before.table, after.table, rtol=1e-7)
    np.testing.assert_array_equal(top_tag(jets[5], tagger).table[0], before.table[5])


@pytest.mark.parametrize("tagger", TAGGERS)
def test_degenerate_jets_are_not_tagged(tagger):
    small = [jet / 10 for jet in AWKWARD_EVENTS.values()]
    assert not ak.any(top_tag(batch(small), tagger).tagged)


def test_fat_jets_are_fastjets():
    events = [hadron_collision(seed, 400) for seed in range(5)]
    found = fat_jets(batch([*events, np.empty((0, 4))]), R=1.2, ptmin=30, max_rapidity=3, most=4)
    assert ak.num(found.jets).tolist() == [4] * 5 + [0]
    for event, jets, particles, labels in zip(events, found.jets, found.particles, found.labels, strict=False):
        central = [p for p in (fastjet.PseudoJet(*row) for row in event.tolist()) if abs(p.rap()) < 3]
        sequence = fastjet.ClusterSequence(central, fastjet.JetDefinition(fastjet.cambridge_algorithm, 1.2))
        expected = [(j.px(), j.py(), j.pz(), j.E()) for j in sorted(sequence.inclusive_jets(30), key=lambda j: -j.pt())]
        np.testing.assert_allclose(rows(jets), expected[:4])
        np.testing.assert_array_equal(rows(particles[2]), event[np.asarray(labels) == 2])
    assert (
        fat_jets(events[1], R=1.2, ptmin=30, max_rapidity=3, most=4).particles.tolist() == found.particles[1].tolist()
    )


@pytest.mark.parametrize(
    ("tagger", "given", "message"),
    [
        ("hopkins", {}, "did you mean 'johns_hopkins'"),
        ("cms", {"beta": 1}, "cms has no parameter 'beta'"),
        ("hep", {"top_range": (200, 100)}, "top_range must be a lower and an upper"),
        ("nsubjettiness", {"R": 0}, "R must be a positive"),
    ],
)
def test_bad_parameters_are_named(tagger, given, message):
    with pytest.raises(InputError, match=message):
        top_tag(AWKWARD_EVENTS["two"], tagger, **given)


def test_the_job_stores_what_the_array_calls_give():
    run(
        "options/top_tagging.py",
        "--Tops.hepParameters",
        "top_range = 150, 190",
        "--Tops.deconstructionParameters",
        "antitop=True",
    )
    jets = fat_jets(k4jetclus.read(k4jetclus.sample(SAMPLE), "Hadrons")).particles
    chi, metadata = k4jetclus.shower_deconstruction(microjets(jets)).chi, load("top_tagging.root")[1]
    stored = k4jetclus.read("top_tagging.root", "ShowerDeconstruction")
    assert metadata.get("ShowerDeconstruction__ParameterNames")[:2] == ["tagged", "chi"]
    assert stored.particle.index.tolist() == ak.local_index(chi).tolist()
    np.testing.assert_allclose(ak.flatten(stored.parameters[:, :, 1]), ak.flatten(chi), rtol=1e-6)
    assert stored.PDG.tolist() == (-6 * (chi > 50)).tolist() and ak.any(chi > 50)
    outputs = ("JohnsHopkinsTag", "CMSTag", "HEPTopTag", "NsubjettinessTag")
    for tagger, name in zip(TAGGERS, outputs, strict=True):
        found = top_tag(jets, tagger, **({"top_range": (150, 190)} if tagger == "hep" else {}))
        values = ak.flatten(k4jetclus.read("top_tagging.root", name).parameters).to_numpy()
        np.testing.assert_allclose(values, np.column_stack([found.flat_tagged, found.table]), rtol=1e-6)
        assert metadata.get(f"{name}__ParameterNames") == ["tagged", *found.variables]


def test_existing_jets_get_the_same_tags(tmp_path):
    run("options/top_tagging.py", "--IOSvc.outputCommands", "drop *", "keep Hadrons", "keep FatJets", "keep CMSTag")
    (tmp_path / "again.py").write_text(
        "from Configurables import JetTopTagger\nfrom k4FWCore import ApplicationMgr, IOSvc\n"
        "IOSvc(Input='top_tagging.root', Output='again.root')\n"
        "ApplicationMgr(TopAlg=[JetTopTagger('T', jetIn='FatJets', recParticleIn='Hadrons', cmsOut='Again')])"
    )
    run("again.py")
    assert str(k4jetclus.read("again.root", "Again").tolist()) == str(k4jetclus.read("again.root", "CMSTag").tolist())
    with pytest.raises(SystemExit, match=r"the particles of Hadrons\[0\] are not in FatJets"):
        run("again.py", "--T.jetIn", "Hadrons", "--T.recParticleIn", "FatJets")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--Tops.MaxMicrojets", "15"], "Tops.MaxMicrojets must be at most 13"),
        (["--Tops.deconstructionParameters", "topmass=170"], "deconstructionParameters: .* did you mean 'top_mass'"),
        (["--Tops.cmsParameters", "0.3"], "Tops.cmsParameters: '0.3' is not of the form key=value"),
    ],
)
def test_bad_properties_stop_the_job(flags, message):
    with pytest.raises(SystemExit, match=message):
        run("options/top_tagging.py", *flags)
