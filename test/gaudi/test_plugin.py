"""Our algorithms under Key4hep's own k4run."""

import os
import re
import shutil
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot

import k4jetclus
from jobs import DATA, contents, copy_file, hit, load, make_hits, run, write_file
from k4jetclus import read, shipped
from k4jetclus.algorithms import algorithm_class, algorithm_modules
from k4jetclus.edm.schema import collection_id

ROOT = Path(__file__).parents[2]
JETS = k4jetclus.sample("cld_zqq_91GeV")
PHOTONS = k4jetclus.sample("cld_gamma_10GeV")
THREADS = """
from Configurables import AvalancheSchedulerSvc, HiveSlimEventLoopMgr, HiveWhiteBoard
from k4FWCore import ApplicationMgr
AvalancheSchedulerSvc(ThreadPoolSize=4)
ApplicationMgr(
    ExtSvc=[HiveWhiteBoard("EventDataSvc", EventSlots=6, ForceLeaves=True)],
    EventLoop=HiveSlimEventLoopMgr(SchedulerName="AvalancheSchedulerSvc"),
    MessageSvcType="InertMessageSvc",
)
"""


def assert_hosts_agree(gaudi, options, *flags, output_type="ROOT"):
    gaudi.call("k4run", options, *flags, "--IOSvc.Output", "gaudi.root", "--IOSvc.OutputType", output_type)
    run(options, *flags, "--IOSvc.Output", "embedded.root")
    assert contents("gaudi.root") == contents("embedded.root")
    assert load("gaudi.root")[1].by_kind == load("embedded.root")[1].by_kind


@pytest.mark.parametrize("output_type", ["ROOT", "rntuple"])
@pytest.mark.parametrize("options", sorted(shipped.OPTIONS.glob("*.py")), ids=lambda path: path.name)
def test_options_give_the_same_file_on_both_hosts(gaudi, options, output_type):
    flags = []
    if output_type == "rntuple":
        flags += ["-n", "2"]
        flags += ["--CLUE.CriticalDistance", "20.123456789"] if '"CLUE"' in options.read_text() else []
    assert_hosts_agree(gaudi, options, *flags, output_type=output_type)


@pytest.mark.parametrize(
    "algorithm",
    [
        """CLUEClustering("ClueGaudiAlgorithmWrapperName")
clue.BarrelCaloHitsCollection = "ECALBarrel"
clue.EndcapCaloHitsCollection = "ECALEndcap"
clue.CriticalDistance = 15.00
clue.MinLocalDensity = 0.02
clue.OutlierDeltaFactor = 3.00
clue.OutClusters = "CLUEClusters"
clue.OutCaloHits = "CLUEClustersAsHits" """,
        """CLUEClustering3D("ClueGaudiAlgorithmWrapperName", CriticalDistance=30, MinLocalDensity=0.1,
    CaloHitsCollections=["ECALBarrel", "HCALBarrel", "ECALEndcap", "HCALEndcap"], FollowerDistance=120,
    strategy="MergeCollections", coordinate="Polar", SaveClustersAsHits=True, PointsPerBin=10, OutputLevel=INFO)""",
        'CLUEClustering4D("ClueGaudiAlgorithmWrapperName", strategy="PerDetectorRegion", CLUEHitCollName="Mine")',
    ],
    ids=["layers", "3D", "4D"],
)
def test_steering_in_k4clues_words(gaudi, algorithm):
    Path("job.py").write_text(
        f"""
from Gaudi.Configuration import INFO, WARNING
from Configurables import {algorithm.partition("(")[0]}, EventDataSvc, MetadataSvc
from k4FWCore import ApplicationMgr, IOSvc
IOSvc().Input = {JETS!r}
clue = {algorithm}
services = [EventDataSvc("EventDataSvc"), MetadataSvc("MetadataSvc")]
ApplicationMgr(TopAlg=[clue], EvtSel="NONE", EvtMax=3, ExtSvc=services, OutputLevel=WARNING)
"""
    )
    assert_hosts_agree(gaudi, "job.py")
    assert ak.min(ak.num(read("gaudi.root", "CLUEClusters"))) > 5


def test_trees_are_the_same_on_both_hosts(gaudi):
    options = shipped.OPTIONS / "clue_ntuple.py"
    gaudi.call("k4run", options, "--CLUEAnalysis.OutputFile", "gaudi.root")
    run(options)
    for name in ("CLUEHits", "CLUEClusters", "CLUEClustersHits"):
        assert ak.array_equal(uproot.open("gaudi.root")[name].arrays(), uproot.open("clue_trees.root")[name].arrays())
    earlier = Path("clue_trees.root").read_bytes()
    assert gaudi.call("k4run", options, "--CLUE.BarrelCaloHitsCollection", "MCParticles", check=False).returncode
    assert Path("clue_trees.root").read_bytes() == earlier and not list(Path().glob(".*.partial"))


def test_no_name_is_another_packages():
    theirs = r"ClueGaudiAlgorithmWrapper.*|CLUENtuplizer|Create.*|Calo.*|FastJetAlg|DD.*|Overlay.*|Filter.*|Correct.*"
    assert not [name for name in algorithm_modules() if re.fullmatch(theirs, name)]


def test_configurables_have_the_python_defaults(gaudi):
    names = list(algorithm_modules())
    found = gaudi.python(
        "import json, Configurables\n"
        f"print(json.dumps([getattr(Configurables, n).getDefaultProperties() for n in {names}], default=str))"
    )
    for name, defaults in zip(names, found, strict=True):
        declared = {key: p.default for key, p in algorithm_class(name).properties().items()}
        assert {key: defaults[key] for key in declared} == declared


def test_gaudi_reads_the_embedded_runners_file(gaudi):
    run("clue_cld.py", "--IOSvc.Input", JETS, "--batch-size", 2)
    Path("job.py").write_text(
        "from Configurables import CLUEShowerBuilder, EventDataSvc\nfrom k4FWCore import ApplicationMgr, IOSvc\n"
        "IOSvc(Input=['clue_cld.root'])\n"
        "again = CLUEShowerBuilder(OutputShowers='Again', OutputParticles='')\n"
        "ApplicationMgr(TopAlg=[again], EvtSel='NONE', EvtMax=-1, ExtSvc=[EventDataSvc()])\n"
    )
    assert_hosts_agree(gaudi, "job.py")
    assert read("gaudi.root", "Again").tolist() == read("gaudi.root", "CLUEShowers").tolist()


@pytest.mark.parametrize("threaded", [False, True])
def test_between_cpp_algorithms(with_downstream, threaded):
    Path("job.py").write_text(
        f"""
from Configurables import CLUEClustering, CLUEShowerBuilder, HandleHitMaker, HitMaker, ShowerUser
from k4FWCore import ApplicationMgr, IOSvc
IOSvc(Input=[{PHOTONS!r}], Output="chain.root")
clue = CLUEClustering(BarrelCaloHitsCollection="Reversed", EndcapCaloHitsCollection="FromHandle")
clue.CellIDEncoding = "layer:19:9"
of_singles = CLUEShowerBuilder("OfSingles", InputClusters="Single", OutputShowers="OfSingles", OutputParticles="")
chain = [HitMaker(), HandleHitMaker(), of_singles, clue, CLUEShowerBuilder(), ShowerUser()]
ApplicationMgr(TopAlg=chain[::{-1 if threaded else 1}], EvtSel="NONE", EvtMax=-1)
"""
        + (THREADS if threaded else "")
    )
    with_downstream.call("k4run", "job.py")
    run("clue_cld.py")
    order = np.argsort(read("chain.root", "EventHeader").eventNumber[:, 0])
    names = "CLUEClusters", "CLUEShowers", "Used", "Single", "OfSingles"
    clusters, showers, used, single, of_singles = (read("chain.root", name)[order] for name in names)
    expected = read("clue_cld.root", "CLUEClusters")
    assert clusters.position.tolist() == expected.position.tolist()
    assert clusters.hits.index.tolist() == expected.hits.index.tolist()
    assert set(ak.ravel(clusters.hits.collectionID)) == {collection_id("Copied"), collection_id("FromHandle")}
    for through in (used.energy, used.mass):
        np.testing.assert_allclose(ak.ravel(through), ak.ravel(showers.energy), rtol=1e-6)
    assert set(ak.ravel(used.clusters.collectionID)) == {collection_id("CLUEShowers")}
    for collection in (single, of_singles):
        assert set(ak.ravel(collection.hits.collectionID)) == {collection_id("Copied")}


def test_multithreaded_scheduler_gives_the_same_events(gaudi):
    Path("threads.py").write_text(THREADS)
    gaudi.call("k4run", shipped.OPTIONS / "clue_cld.py", "threads.py", "--IOSvc.Output", "threads.root")
    run("clue_cld.py", "threads.py")
    order = np.argsort(read("threads.root", "EventHeader").eventNumber[:, 0])
    for name in load("clue_cld.root")[0]:
        assert read("threads.root", name)[order].tolist() == read("clue_cld.root", name).tolist()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--CLUE.CriticalDistance 0", "CLUE.CriticalDistance must be positive"),
        (
            "--CLUE.BarrelCaloHitsCollection MCParticles --CLUE.CellIDEncoding layer:3",
            "but it holds edm4hep::MCParticle",
        ),
        ("--CLUE.BarrelCaloHitsCollection Nothing --CLUE.CellIDEncoding layer:3", "no collection 'Nothing'"),
        ("--IOSvc.Input bare.root", "no cellID encoding for 'ECALBarrel'"),
        ("--IOSvc.Input nan.root", r"event 1: ECALEndcap\[0\] has energy = nan"),
        ("threads.py --IOSvc.Input nan.root", r"event 1: ECALEndcap\[0\] has energy = nan"),
        ("broken.py --IOSvc.Input nan.root", "event 1: ZeroDivisionError: division by zero"),
    ],
)
def test_failures_are_messages(gaudi, flags, message):
    hits = {"ECALBarrel": make_hits([], []), "ECALEndcap": make_hits([], [hit(0, 0, 1, np.nan)])}
    write_file("nan.root", hits)
    write_file("bare.root", hits, {})
    Path("threads.py").write_text(THREADS)
    Path("broken.py").write_text("import k4jetclus.algorithms.clue as m\nm.CLUEClustering.execute = lambda *_: 1 / 0")
    done = gaudi.call("k4run", shipped.OPTIONS / "clue_cld.py", *flags.split(), check=False)
    assert 0 < done.returncode < 128 and "segmentation" not in done.stdout
    assert re.search(f"CLUE +ERROR .*{message}", done.stdout), done.stdout[-3000:]


def test_fused_algorithms_need_no_python_for_an_event(gaudi):
    Path("no_python.py").write_text("from k4jetclus.hosts import gaudi\ngaudi._view = lambda *_: 1 / 0")
    gaudi.call("k4run", shipped.OPTIONS / "chain_cld.py", "no_python.py", "-n", 2)
    assert len(read("chain_cld.root", "Jets")) == 2
    with_trees = gaudi.call("k4run", shipped.OPTIONS / "clue_ntuple.py", "no_python.py", check=False)
    assert "division by zero" in with_trees.stdout


def test_log_lines_obey_the_output_level(gaudi):
    command = "k4run", shipped.OPTIONS / "clue_cld.py", "-n", 1
    assert re.search("CLUE +DEBUG dc = 15 mm", gaudi.call(*command, "--CLUE.OutputLevel", 2).stdout)
    assert "dc = 15 mm" not in gaudi.call(*command).stdout


def test_read_only_prefix(gaudi, builder, prefix):
    frozen = Path(shutil.copytree(prefix, "frozen", ignore=shutil.ignore_patterns("__pycache__"))).resolve()
    gaudi.call("chmod", "-R", "a-w", frozen)
    bound = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.geteuid() == 0 else []
    try:
        options = frozen / "share/k4jetclus/options/clue_cld.py"
        builder.with_package(frozen).call(*bound, "k4run", options, XDG_CACHE_HOME=str(Path("cache").resolve()))
    finally:
        gaudi.call("chmod", "-R", "u+w", frozen)
    assert len(read("clue_cld.root", "CLUEClusters")) == 20
    assert list(Path("cache").rglob("*.nbi")) and not list(frozen.rglob("__pycache__"))


def test_cmake_says_how_to_add_numba(stack):
    stack.call("python", "-m", "venv", "--without-pip", "bare")
    python = f"-DPython_EXECUTABLE={Path('bare/bin/python').absolute()}"
    done = stack.call("cmake", "-S", ROOT, "-B", "build", python, check=False, PYTHONPATH="")
    assert done.returncode and "--system-site-packages" in done.stdout and "'numba>=" in done.stdout


def test_installed_command_and_no_second_k4run(gaudi, prefix):
    assert [path.name for path in (prefix / "bin").iterdir()] == ["k4jetclus"]
    assert "CLUEParticles" in gaudi.call("k4jetclus", "run", "clue_cld.py").stdout


def test_python_users_get_the_extension_type(gaudi):
    run("clue_cld.py")
    found = gaudi.python(
        "import json, podio.reading, ROOT\nROOT.k4jetclus.CLUECalorimeterHitCollection\n"
        "frame = podio.reading.get_reader('clue_cld.root').get('events')[1]\n"
        "print(json.dumps([[h.getRho(), h.getHit().getEnergy()] for h in frame.get('CLUECalorimeterHits')]))"
    )
    energy = [e for name in ("ECALBarrel", "ECALEndcap") for e in read("clue_cld.root", name).energy[1].tolist()]
    assert found == np.transpose([read("clue_cld.root", "CLUECalorimeterHits").rho[1], energy]).tolist()


def test_podio_without_our_dictionary(stack, gaudi):
    run("clue_cld.py", "--batch-size", 7)
    gaudi.call("k4run", shipped.OPTIONS / "clue_cld.py", "--IOSvc.Output", "ttree.root")
    for path in ("clue_cld.root", "ttree.root"):
        found = stack.python(
            f"import json, podio.reading\nreader = podio.reading.get_reader({path!r})\n"
            "sums = [[sum(h.getEnergy() for c in p.getClusters()[0].getClusters() for h in c.getHits())\n"
            "         for p in frame.get('CLUEParticles')] for frame in reader.get('events')]\n"
            "encoding = reader.get('metadata')[0].get_parameter('CLUEClustersAsHits__CellIDEncoding')\n"
            "options = reader.get('configuration_metadata')[0].get_parameter('gaudiConfigOptions')\n"
            "print(json.dumps([sums, str(encoding), [str(line) for line in options]]))"
        )
        np.testing.assert_allclose(ak.ravel(found[0]), ak.ravel(read(path, "CLUEParticles").energy), rtol=1e-6)
        assert "layer:9" in found[1] and any("CLUE.CriticalDistance" in line for line in found[2])


def rewritten_by_podio(stack, path):
    stack.call("podio-ttree-to-rntuple", "--reverse", copy_file(path, "ours.root"), "theirs.root")
    return contents("theirs.root")


def test_podio_reads_every_kind_of_collection_that_we_write(stack):
    assert rewritten_by_podio(stack, DATA / "mixed.ttree.root") == contents(DATA / "mixed.ttree.root")


@pytest.mark.parametrize(
    "name",
    [
        "EDM4hep.jl/edm4hep_example.root",
        "k4Clue/clic_gamma_10GeV.root",
        "k4MLJetTagger/output_jettags.root",
        "coffea/test_FCC_Spring2021.root",
        "coffea/test_FCC_Winter2023.root",
    ],
)
def test_podio_reads_what_we_upgraded(stack, full_data, name):
    assert rewritten_by_podio(stack, full_data / "public" / name) == contents("ours.root")


def test_jets_of_every_kind_of_input(gaudi):
    Path("job.py").write_text(
        (shipped.OPTIONS / "chain_cld.py").read_text()
        + """
from Configurables import OptimalJetFinder
more = [
    JetClustering("Truth", recParticleIn=["MCParticles"], jetOut="TruthJets", ythOut="", jetLinksOut="TruthLinks"),
    JetClustering("Cells", recParticleIn=["ECALBarrel", "ECALEndcap"], jetOut="CellJets", ythOut="",
                  jetCellsOut="JetCells"),
    JetClustering("Layers", recParticleIn=["CLUEClusters"], jetOut="ClusterJets", ythOut="ClusterYth"),
    OptimalJetFinder("Optimal", recParticleIn=["CLUEParticles"], jetOut="OptimalJets", recParticleOut="Hard", R=0.5),
    JetClustering("Again", recParticleIn=["Hard"], jetOut="HardJets", ythOut=""),
]
ApplicationMgr(TopAlg=[ecal, hcal, showers, jets, *more])
"""
    )
    assert_hosts_agree(gaudi, "job.py")


def test_edm4heps_pid_handler_finds_the_ladder(gaudi):
    run(shipped.OPTIONS / "jets_durham.py")
    y23 = gaudi.python(
        """
import edm4hep, podio, ROOT
reader = podio.reading.get_reader("jets_durham.root")
event, metadata = reader.get("events")[0], reader.get("metadata")[0]
ROOT.gSystem.Load("libedm4hepUtils")
ROOT.gInterpreter.Declare('''
#include <edm4hep/ReconstructedParticleCollection.h>
#include <edm4hep/utils/ParticleIDUtils.h>
float y23(const podio::Frame& event, const podio::Frame& metadata) {
  const auto handler = edm4hep::utils::PIDHandler::from(event, metadata);
  const auto kind = handler.getAlgoType("yth").value();
  const auto jet = event.get<edm4hep::ReconstructedParticleCollection>("Jets")[1];
  return handler.getPID(jet, kind).value().getParameters()[handler.getParamIndex(kind, "y23").value()];
}''')
print(ROOT.y23(event._frame, metadata._frame))
"""
    )
    hadrons = read("jets_durham.root", "Hadrons")[0]
    assert y23 == pytest.approx(k4jetclus.cluster_jets(hadrons, "durham", njets=2).ymerge(2))
