import os
import pty
import shutil
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot

import k4jetclus
from jobs import contents, hit, load, make_hits, run, write_file
from k4jetclus import read
from k4jetclus.edm.collection import Subset, make_ids
from k4jetclus.edm.schema import collection_id

SAMPLE = k4jetclus.sample("cld_gamma_10GeV")
COMMAND = [sys.executable, "-m", "k4jetclus", "run", "options/clue_cld.py"]
HEADER = "from Configurables import CLUEClustering\nfrom k4FWCore import ApplicationMgr, IOSvc\n"


def event_numbers(path="clue_cld.root"):
    return ak.flatten(read(path, "EventHeader").eventNumber).tolist()


@pytest.mark.parametrize(("name", "least"), [("cld", 0.93), ("clicdet", 0.93), ("noble_liquid", 0.98)])
def test_options_cluster_their_detectors_photons(name, least, capsys):
    run(f"options/clue_{name}.py")
    summary = capsys.readouterr().out
    collections = load(f"clue_{name}.root")[0]
    total = sum(c.data["energy"].sum() for n, c in collections.items() if n.upper().startswith("ECAL"))
    assert least * total < collections["CLUEClusters"].data["energy"].sum() < total
    assert f"{len(collections['CLUEClusters'].data):,}" in summary and f"clue_{name}.root" in summary
    particles, truth = (read(f"clue_{name}.root", "CLUEParticles"), read(f"clue_{name}.root", "MCParticles")[:, 0])
    leading = ak.firsts(particles[ak.argmax(particles.energy, axis=1, keepdims=True)])
    cosine = sum(leading.momentum[axis] * truth.momentum[axis] for axis in "xyz") / leading.energy / 10
    assert np.median(np.arccos(np.minimum(cosine.tolist(), 1))) < 2e-3


def test_batches_and_threads_do_not_change_the_file():
    run("clue_cld.py", "--IOSvc.Output", "whole.root", "--threads", 1)
    run("clue_cld.py", "--batch-size", 3, "--threads", 4)
    assert contents("clue_cld.root") == contents("whole.root")
    assert contents(SAMPLE).items() <= contents("whole.root").items()


def test_event_ranges_span_the_inputs():
    run("clue_cld.py", "--IOSvc.Input", SAMPLE, SAMPLE, "--FirstEventEntry.IOSvc=18", "-n", 5)
    assert event_numbers() == [18, 19, 0, 1, 2]
    run("-n", 0, "clue_cld.py")
    assert event_numbers() == []
    run("clue_cld.py", "-n", 1000)
    assert len(event_numbers()) == 20


def test_flags_replace_the_options_before_any_check():
    Path("job.py").write_bytes(
        b"\xef\xbb\xbf"
        + f"""{HEADER}
from Gaudi.Configuration import *
from Configurables import CLUEClustering3D, MetadataSvc
from k4FWCore.parseArgs import parser
parser.add_argument("--name", default="Mine")
name = parser.parse_known_args()[0].name
IOSvc(Input="missing.root", Output="né w/out: 1.root", CollectionNames=["ECALBarrel", "ECALEndcap"])
MetadataSvc(IntParameters={{"run": 3}})
clue = CLUEClustering3D("CLUE", CriticalDistance=-1, SaveClustersAsHits=True, OutputClusters=name)
ApplicationMgr(TopAlg=[clue], EvtMax=2, OutputLevel=WARNING)
""".replace("\n", "\r\n").encode()
    )
    flags = ["--IOSvc.Input", SAMPLE, "--CLUE.CriticalDistance", 20, "--CLUE.SaveClustersAsHits", "False"]
    run("job.py", "--name", "Yours", *flags)
    collections, metadata = load("né w/out: 1.root")
    assert set(collections) == {"ECALBarrel", "ECALEndcap", "Yours", "CLUEClustersAsHits", "CLUECalorimeterHits"}
    assert collections["CLUEClustersAsHits"].offsets.tolist() == [0, 0, 0]
    assert metadata.get("run", "Int") == [3]
    stored = uproot.open(Path("né w/out: 1.root"))["configuration_metadata"].arrays().GPStringValues[0, 0].tolist()
    assert 'CLUE.CriticalDistance = "20.0"\n' in stored


def test_dry_run_list_help_and_log_level(capsys, caplog):
    run("clue_cld.py", "--dry-run", "--CLUE.MinLocalDensity", 0.5)
    assert "CLUE.MinLocalDensity = 0.5" in capsys.readouterr().out
    run("-l")
    assert "CLUEClustering4D: CLUE in space and time" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="0"):
        run("clue_cld.py", "--help")
    assert "--CLUE.CriticalDistance" in capsys.readouterr().out
    assert not list(Path().iterdir())
    run("clue_cld.py", "--log-level", "warning")
    assert not capsys.readouterr().out and not caplog.text
    run("clue_cld.py", "--log-level", "DEBUG")
    assert "dc = 15 mm" in caplog.text


def test_subset_input_points_at_the_parent():
    parent = make_hits([hit(100 * i, 0, 2500, 1 + i) for i in range(5)], [])
    subset = Subset(parent.type, np.array([0, 3, 3]), make_ids([4, 1, 3], collection_id("All")))
    write_file("in.root", {"All": parent, "ECALEndcap": subset, "ECALBarrel": make_hits([], [])})
    run("clue_cld.py", "--IOSvc.Input", "in.root", "--IOSvc.CollectionNames", "ECALEndcap", "ECALBarrel")
    clusters = read("clue_cld.root", "CLUEClusters")
    assert clusters.hits.index.tolist() == [[[4], [3], [1]], []]
    assert ak.all(clusters.hits.collectionID == collection_id("All"))
    with pytest.raises(k4jetclus.InputError, match="entry 0: the subset 'ECALEndcap' points into a collection that"):
        read("clue_cld.root", "ECALEndcap")


@pytest.fixture
def bad_files():
    Path("short.root").write_bytes(Path(SAMPLE).read_bytes()[:100_000])
    Path("empty.root").touch()
    Path("text.root").write_text("not ROOT\n" * 100)
    shutil.copy(SAMPLE, "input.root")
    Path("link.root").symlink_to("input.root")
    with uproot.recreate("histogram.root") as file:
        file["h"] = np.histogram([1.0])
    hits = {"ECALBarrel": make_hits([], [], []), "ECALEndcap": make_hits([], [], [hit(0, 0, 1, np.nan)])}
    write_file("nan.root", hits)
    write_file("bare.root", hits, {})
    write_file("other.root", hits, dict.fromkeys(hits, "layer:3"))
    write_file("made.root", hits | {"CLUEClusters": hits["ECALBarrel"]})


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--IOSvc.Input input.root missing.root", "missing.root: no such file"),
        ("--IOSvc.Input short.root", "short.root: truncated, 100000 of"),
        ("--IOSvc.Input empty.root", "empty.root: not a ROOT file"),
        ("--IOSvc.Input text.root", "text.root: not a ROOT file"),
        ("--IOSvc.Input histogram.root", "histogram.root: not an EDM4hep file"),
        ("--IOSvc.Input nan.root --batch-size 2", r"nan.root, entry 2: ECALEndcap\[0\] has energy = nan"),
        ("--IOSvc.Input bare.root", "no cellID encoding for 'ECALBarrel'"),
        ("--IOSvc.Input nan.root other.root", "other.root: 'ECALBarrel' has another cellID encoding"),
        ("--IOSvc.Input input.root nan.root", "nan.root: .*'ECALBarrel'"),
        ("--IOSvc.Input made.root", "makes 'CLUEClusters', which made.root already has"),
        ("--IOSvc.Input input.root --IOSvc.Output link.root", "the output would replace an input"),
        ("--IOSvc.Output text.root/out.root", "cannot be written"),
        ("--IOSvc.Output .", "must be a regular, local file"),
        ("--IOSvc.OutputType ROOT", "podio-ttree-to-rntuple --reverse"),
        ("--IOSvc.FirstEventEntry 20", "the input has 20 events"),
        ("--IOSvc.CollectionNames ECALBarrel", "'ECALEndcap', which IOSvc.CollectionNames leaves out"),
        ("--CLUE.BarrelCaloHitsCollection ECalBarel", "no collection 'ECalBarel' for CLUE; did you mean 'ECALBarrel'"),
        ("--CLUE.BarrelCaloHitsCollection MCParticles", "to hold edm4hep::CalorimeterHit, but it holds edm4hep::MCP"),
        ("--CLUE.CriticalDistanse 3", "did you mean '--CLUE.CriticalDistance'"),
        ("--CLUE.CriticalDistance 0", "CLUE.CriticalDistance must be positive"),
        ("--CLUE.CriticalDistance 1,5", "invalid float value: '1,5'"),
        ("--threads 0", "positive whole number"),
    ],
)
@pytest.mark.usefixtures("bad_files")
def test_bad_input_gives_one_line_and_loses_nothing(flags, message):
    Path("clue_cld.root").write_text("an earlier output")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(SystemExit, match=message) as exit_:
        run("clue_cld.py", *flags.split())
    assert "\n" not in exit_.value.code
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("CLUEClustering(CriticalDistanc=1)", "job.py, line 3: .*did you mean 'CriticalDistance'"),
        ("CLUEClustering().MinLocalDensity = 'high'", "must be a number"),
        ("from Configurables import DDPandoraPFA", "has no 'DDPandoraPFA', and other packages' components need"),
        ("1 / 0", "job.py, line 3: ZeroDivisionError"),
        ("def", "job.py: SyntaxError"),
        ("ApplicationMgr(TopAlg=[IOSvc()])", "'IOSvc' is not an algorithm"),
        ("ApplicationMgr(TopAlg=['CLUEClustering/A'])", "IOSvc.Input names no file"),
    ],
)
def test_bad_options_files(line, message):
    Path("job.py").write_text(HEADER + line)
    with pytest.raises(SystemExit, match=message):
        run("job.py")


def test_file_with_metadata_but_no_events(capsys):
    with uproot.recreate("none.root") as file:
        file.mkrntuple("podio_metadata", {"availableCategories": ak.Array([["metadata"]])})
    run("clue_cld.py", "--IOSvc.Input", "none.root", SAMPLE)
    assert len(event_numbers()) == 20 and "none.root has no events" in capsys.readouterr().out
    with pytest.raises(SystemExit, match=r"none\.root: no events to read"):
        run("clue_cld.py", "--IOSvc.Input", "none.root")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopped_job_leaves_the_earlier_output(stop):
    Path("clue_cld.root").write_text("an earlier output")
    command = [*COMMAND, "--batch-size", "1", "--IOSvc.Input", *[SAMPLE] * 40]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as job:
        while job.poll() is None and not any(p.stat().st_size > 100_000 for p in Path().glob(".*.partial")):
            time.sleep(0.02)
        job.send_signal(stop)
    assert job.returncode != 0 and Path("clue_cld.root").read_text() == "an earlier output"
    assert stop == signal.SIGKILL or len(list(Path().iterdir())) == 1


def test_full_disk_leaves_nothing():
    run("clue_cld.py", "--IOSvc.Output", "")  # so that the limited job has nothing to compile
    done = subprocess.run(["sh", "-c", 'ulimit -f 100; exec "$@"', "-", *COMMAND], capture_output=True, text=True)
    assert (
        done.returncode == 1
        and done.stderr == "k4jetclus run: error: clue_cld.root: cannot be written: File too large\n"
    )
    assert not list(Path().iterdir())


def test_progress_bar_only_on_a_terminal():
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    subprocess.run(COMMAND, stderr=theirs, check=True)
    os.close(theirs)
    assert b"/20" in os.read(ours, 4096)
    os.close(ours)
    assert subprocess.run(COMMAND, capture_output=True, check=True).stderr == b""


def test_k4run_hands_over_to_key4heps():
    Path("k4run").write_text("#!/bin/sh\n# k4FWCore\necho theirs $@\n")
    Path("k4run").chmod(0o755)
    command = [sys.executable, "-c", "from k4jetclus.cli import k4run; k4run()", "job.py", "-n", "1"]
    assert subprocess.check_output(command, env=os.environ | {"PATH": str(Path.cwd())}) == b"theirs job.py -n 1\n"
