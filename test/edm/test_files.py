import json
import re
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot

import k4jetclus
from jobs import DATA, contents, copy_file, load, run, write_file
from k4jetclus import InputError, read
from k4jetclus.edm.collection import Collection, local_indices
from k4jetclus.edm.columns import Jagged
from k4jetclus.edm.reading import InputFile
from k4jetclus.edm.schema import TYPES, Schema, collection_id, dtype_of
from k4jetclus.ragged import offsets_from

SAMPLE = k4jetclus.sample("cld_gamma_10GeV")
#: Written by podio: entry i has i % 4 hits. See data/README.md.
MIXED = [DATA / "mixed.ttree.root", DATA / "mixed.rntuple.root"]


def test_read_equals_uproot():
    hits, tree = read(SAMPLE, "ECALBarrel"), uproot.open(SAMPLE)["events"]
    assert hits.cellID.tolist() == tree["ECALBarrel.cellID"].array().tolist()
    assert hits.position.x.tolist() == tree["ECALBarrel.position.x"].array().tolist()
    assert read(SAMPLE, "ECALBarrel", 3, -2).tolist() == hits[3:-2].tolist()
    assert read(SAMPLE, "ECALBarrel", 50).tolist() == []


def test_ttree_and_rntuple_hold_the_same():
    assert contents(SAMPLE) == contents(DATA / "cld_gamma_10GeV.rntuple.root")
    assert contents(MIXED[0]) == contents(MIXED[1])


def test_our_layouts_are_those_that_edm4hep_stores():
    with InputFile(SAMPLE) as file:
        theirs = Schema({"edm4hep": json.loads(file.definitions["edm4hep"])})
    for name in theirs.definitions["edm4hep"]["datatypes"]:
        ours, stored = TYPES[name], theirs[name]
        assert (ours.dtype, ours.relations, ours.single) == (stored.dtype, stored.relations, stored.single)
        assert [(n, dtype_of(e)) for n, e in ours.vectors.items()] == [
            (n, dtype_of(e)) for n, e in stored.vectors.items()
        ]


@pytest.mark.parametrize("path", [*MIXED, "flushed.root"])
def test_lists_across_storage_blocks(path):
    if path == "flushed.root":
        copy_file(MIXED[0], path, "--batch-size", 10)
    entries = range(8, 22)
    assert read(path, "Hits", 8, 22).energy.tolist() == [[100 * i + k for k in range(i % 4)] for i in entries]
    assert read(path, "Numbers", 8, 22).tolist() == [list(range(i % 3)) for i in entries]
    clusters = read(path, "Clusters", 8, 22)
    assert clusters.hits.index.tolist() == [[list(range(i % 4))] for i in entries]
    assert clusters.shapeParameters.tolist() == [[[0.5] * (i % 2)] for i in entries]
    assert clusters.positionError["values"].tolist() == [[[i, 1, 2, 3, 4, 5]] for i in entries]


@pytest.mark.parametrize("path", MIXED)
def test_subset_without_reading_its_parent(path):
    assert read(path, "Selected").energy.tolist() == [[4, 1, 3]] * 30
    assert read(path, "FromBoth", 0, 4).energy.tolist() == [[-1], [-1, 100], [-1, 201], [-1, 302]]


@pytest.mark.parametrize("path", MIXED)
@pytest.mark.parametrize("batch", [1, 7, 30])
def test_everything_passes_through(path, batch):
    copied = contents(copy_file(path, "copy.root", "--batch-size", batch))
    assert copied == contents(path)
    assert copied["GPStringValues"][5] == [["é 5", ""]] and "Links" in copied
    assert load("copy.root")[1].by_kind == load(path)[1].by_kind


@pytest.mark.parametrize("seed", range(5))
def test_random_collections_survive_writing(seed):
    rng = np.random.default_rng(seed)

    def random(dtype, n):
        return np.frombuffer(rng.bytes(int(n) * dtype.itemsize), dtype).copy()

    collections = {}
    for name in [*TYPES.definitions["edm4hep"]["datatypes"], "k4jetclus::CLUECalorimeterHit", "double"]:
        kind, offsets = TYPES[name], offsets_from(rng.integers(0, 3, 4))
        made = collections[name.rpartition(":")[2]] = Collection(kind, offsets, random(kind.dtype, offsets[-1]))
        for member, element in kind.lists.items():
            each = 1 if member in kind.single else int(rng.integers(3))
            made.lists[member] = Jagged(each * offsets, random(dtype_of(element), each * offsets[-1]))
            if member not in kind.single:
                made.data[f"{member}_begin"] = each * local_indices(offsets)
                made.data[f"{member}_end"] = made.data[f"{member}_begin"] + each
    for name, back in load(write_file("random.root", collections))[0].items():
        written = collections.pop(name)
        pairs = [(Jagged(back.offsets, back.data), Jagged(written.offsets, written.data))]
        for one, other in pairs + [(back.lists[member], written.lists[member]) for member in written.lists]:
            assert one.offsets.tolist() == other.offsets.tolist()
            assert all(one.values[m].tobytes() == other.values[m].tobytes() for m in one.values.dtype.names or [...])
    assert not collections


def test_encoding_is_found_in_every_format():
    clusters = []
    for path in (DATA / "cld_gamma_10GeV.podio-0.99.root", SAMPLE, DATA / "cld_gamma_10GeV.rntuple.root"):
        run("clue_cld.py", "--IOSvc.Input", path, "-n", 3)
        clusters.append(read("clue_cld.root", "CLUEClusters").tolist())
        assert "layer:9" in load("clue_cld.root")[1].get("CLUEClustersAsHits__CellIDEncoding")[0]
    assert clusters[0] == clusters[1] == clusters[2]


def test_clusters_saved_without_their_hits():
    run("clue_cld.py", "--IOSvc.Output", "all.root")
    run("clue_cld.py", "--IOSvc.outputCommands", "drop *", "keep CLUEClusters")
    assert list(load("clue_cld.root")[0]) == ["CLUEClusters"]
    Path("showers.py").write_text(
        "from Configurables import CLUEShowerBuilder\nfrom k4FWCore import ApplicationMgr, IOSvc\n"
        "IOSvc(Input='clue_cld.root', Output='showers.root')\nApplicationMgr(TopAlg=[CLUEShowerBuilder()])\n"
    )
    run("showers.py")
    for name in ("CLUEClusters", "CLUEShowers"):
        assert read("showers.root", name).tolist() == read("all.root", name).tolist()
    with pytest.raises(InputError, match="no collection 'ECALBarrel'"):
        read("showers.root", "ECALBarrel")


@pytest.mark.parametrize("source", [SAMPLE, DATA / "cld_gamma_10GeV.rntuple.root"])
def test_damage_is_named(source):
    data = bytearray(Path(source).read_bytes())
    data[40_000:90_000:50] = bytes(1000)
    Path("damaged.root").write_bytes(data)
    with pytest.raises(SystemExit, match=r"damaged.root, entry \d+: '\w+' is damaged"):
        run("clue_cld.py", "--IOSvc.Input", "damaged.root")


@pytest.mark.parametrize("seed", range(30))
def test_a_flipped_bit_in_our_own_file_never_changes_the_data_silently(seed):
    data = bytearray(Path(copy_file(SAMPLE, "ours.root", "--batch-size", 5)).read_bytes())
    data[np.random.default_rng(seed).integers(len(data))] ^= 1 << seed % 8
    Path("damaged.root").write_bytes(data)
    try:
        copy_file("damaged.root", "copy.root")
    except SystemExit as stop:
        assert re.search(r"damaged.root(, entry \d+)?: ", stop.code)
    else:
        assert contents("copy.root") == contents(SAMPLE)


@pytest.mark.parametrize("host", ["runner", "runner_split", "gaudi"])
def test_files_of_earlier_releases_open_whole(host):
    path = DATA / f"written_by_{host}.root"
    stored = contents(path)
    assert stored == contents(copy_file(path, "copy.root"))
    assert {"CLUECalorimeterHits", "CLUEShowers", "CLUEParticles", "Jets", "yth", "EventShapes"} <= set(stored)
    assert contents(k4jetclus.sample("cld_zqq_91GeV")).keys() <= stored.keys()
    jets, particles = read(path, "Jets")[0], read(path, "CLUEParticles")[0]
    assert [sum(particles.energy[jet.particles.index]) for jet in jets] == pytest.approx(jets.energy.tolist(), rel=1e-5)
    assert read(path, "EventShapes")[0, 0].thrust == pytest.approx(k4jetclus.thrust(particles).value)
    assert load(path)[1].get("yth__ParameterNames")[2] == "y23"


def test_every_file_is_copied_or_explained(full_data):
    refused = {"EDM4hep_example_RNTuple.root": "experimental RNTuple", "gev91ee_zboson_100events.root": "no 'events'"}
    for path in full_data.rglob("*.root"):
        if path.name in refused:
            with pytest.raises(InputError, match=refused[path.name]):
                InputFile(path)
        else:
            assert contents(copy_file(path, "copy.root")) == contents(path)


def test_old_members_and_relations_are_upgraded(full_data, capsys):
    path = full_data / "public/k4Clue/clic_gamma_10GeV.root"
    run("clue_clicdet.py", "--IOSvc.Input", path, "--IOSvc.Output", "new.root")
    assert "SiTracks_Refitted: only in the input, because today's edm4hep::Track has no dEdx" in capsys.readouterr().out
    old = uproot.open(path)["events"]
    particles, clusters = read("new.root", "PandoraPFOs"), read("new.root", "PandoraClusters")
    assert particles.PDG.tolist() == old["PandoraPFOs.type"].array().tolist()
    assert clusters.iPhi.tolist() == old["PandoraClusters.phi"].array().tolist()
    assert clusters.positionError["values"].tolist() == old["PandoraClusters.positionError[6]"].array().tolist()
    assert ak.flatten(clusters.hits.index, axis=2).tolist() == old["PandoraClusters#1.index"].array().tolist()
    assert ak.all(particles.clusters.collectionID == collection_id("PandoraClusters"))
    links = read("new.root", "RecoMCTruthLink")
    assert links["to"].index.tolist() == old["RecoMCTruthLink#1.index"].array().tolist()
    assert ak.all(read("new.root", "MCParticles").helicity == 9)
    clustered, total = (ak.sum(read("new.root", name).energy[1]) for name in ("CLUEClusters", "ECALBarrel"))
    assert 0.9 * total < clustered <= total


def test_old_file_without_encodings_takes_one_as_a_property(full_data):
    flags = ["clue_clicdet.py", "--IOSvc.Input", full_data / "public/k4Clue/clic_gamma_barrel.root"]
    flags += ["--CLUE.BarrelCaloHitsCollection", "EB_CaloHits_EDM4hep", "--CLUE.EndcapCaloHitsCollection"]
    with pytest.raises(SystemExit, match="no cellID encoding for 'EB_CaloHits_EDM4hep'"):
        run(*flags)
    run(*flags, "--CLUE.CellIDEncoding", "layer:19:9")
    assert ak.max(read("clue_clicdet.root", "CLUECalorimeterHits").layer) == 39
