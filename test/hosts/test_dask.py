"""Jobs on a real scheduler and real worker processes, on loopback."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import awkward as ak
import pytest
import uproot

import k4jetclus
import k4jetclus.shipped
from jobs import contents, hit, load, make_hits, run, write_file

distributed = pytest.importorskip("distributed")

PHOTONS = k4jetclus.sample("cld_gamma_10GeV")
STORE = Path(".clue_cld.root.chunks")


@pytest.fixture(scope="module")
def cluster():
    from k4jetclus.cluster import connect

    with connect(2, None) as client:
        yield client


@pytest.fixture
def on_dask(cluster):
    return ["--scheduler", cluster.scheduler.address]


@pytest.fixture
def inputs():
    return [shutil.copy(PHOTONS, f"in {n}é.root") for n in range(3)]


def assert_equals_serial(options, flags, output="clue_cld.root"):
    run(options, *flags, "--IOSvc.Output", "serial.root")
    assert contents(output) == contents("serial.root")
    assert load(output)[1].by_kind == load("serial.root")[1].by_kind


def start_job(*flags):
    command = [sys.executable, "-m", "k4jetclus", "run", "clue_cld.py", "--chunk-size", "1", *map(str, flags)]
    job = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=_hear_ctrl_c)
    while job.poll() is None and len(list(STORE.glob("[!.]*"))) < 5:
        time.sleep(0.01)
    return job


def count_resumed(capsys):
    return int(capsys.readouterr().out.partition("resumed: ")[2].partition(" ")[0] or 0)


def _hear_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.parametrize("options", sorted(k4jetclus.shipped.OPTIONS.glob("*.py")), ids=lambda path: path.name)
def test_every_options_file_equals_its_serial_run(on_dask, options):
    run(options, *on_dask, "-n", 3, "--chunk-size", 2, "--IOSvc.Output", "dask.root")
    assert_equals_serial(options, ["-n", 3], "dask.root")
    assert not list(Path().glob(".*"))


def test_seeded_jets_equal_the_serial_run(on_dask, caplog):
    Path("job.py").write_text(
        "from Configurables import OptimalJetFinder\nfrom k4FWCore import ApplicationMgr, IOSvc\n"
        f"IOSvc(Input={k4jetclus.sample('zqq_91GeV')!r}, Output='dask.root')\n"
        "ApplicationMgr(TopAlg=[OptimalJetFinder(recParticleIn='Hadrons', NJets=30, NTries=1, Seed=5)])"
    )
    run("job.py", *on_dask, "--chunk-size", 4)
    assert caplog.text.count("some events do not give exactly 30 jets") == 1
    assert_equals_serial("job.py", [], "dask.root")


@pytest.mark.parametrize("more", [[], ["--IOSvc.FirstEventEntry", 25, "-n", 22], ["-n", 0]])
def test_chunks_span_the_inputs(on_dask, inputs, more):
    flags = ["--IOSvc.Input", "in *.root", inputs[0], *more]
    run("clue_cld.py", *flags, *on_dask, "--chunk-size", 7, "--batch-size", 3)
    assert_equals_serial("clue_cld.py", flags)


def test_trees_equal_the_serial_runs(on_dask):
    run("clue_ntuple.py", *on_dask, "--chunk-size", 7, "--CLUEAnalysis.OutputFile", "dask.root")
    run("clue_ntuple.py")
    for name in ("CLUEHits", "CLUEClusters", "CLUEClustersHits"):
        assert ak.array_equal(uproot.open("dask.root")[name].arrays(), uproot.open("clue_trees.root")[name].arrays())


def test_one_file_a_chunk(on_dask, inputs):
    flags = ["clue_cld.py", "--IOSvc.Input", *inputs, *on_dask, "--chunk-size", 15, "--split-output"]
    run(*flags)
    assert [len(k4jetclus.read(path, "CLUEClusters")) for path in sorted(Path("clue_cld").iterdir())] == [15, 5] * 3
    Path("join.py").write_text("from k4FWCore import IOSvc\nIOSvc(Input='clue_cld/*.root', Output='joined.root')")
    run("join.py")
    assert_equals_serial("clue_cld.py", ["--IOSvc.Input", *inputs], "joined.root")
    with pytest.raises(SystemExit, match="new or empty folder, not 'clue_cld'"):
        run(*flags)


@pytest.mark.parametrize("unseen", ["the folder, by workers", "their files, by the driver"])
def test_workers_that_do_not_share_the_folder(on_dask, inputs, monkeypatch, unseen):
    from k4jetclus.hosts.chunk_store import Drop, Store

    drop, put, holds, by_driver = Store.drop, Drop.put, Drop.holds, []
    if unseen == "the folder, by workers":
        monkeypatch.setattr(Store, "drop", lambda *given: drop(*given)._replace(sign=Path("elsewhere")))
    else:
        monkeypatch.setattr(Drop, "holds", lambda own, end: own.path.write_text("a stale one") and holds(own, end))
    monkeypatch.setattr(Drop, "put", lambda *given: by_driver.append(put(*given)))
    run("clue_cld.py", "--IOSvc.Input", *inputs, *on_dask)
    assert len(by_driver) == 3
    assert_equals_serial("clue_cld.py", ["--IOSvc.Input", *inputs])


def test_a_refused_output_leaves_nothing(on_dask):
    with pytest.raises(SystemExit, match="must be a regular, local file"):
        run("clue_cld.py", *on_dask, "--IOSvc.Output", "file://sub/x.root")
    assert not list(Path().iterdir())


def test_a_killed_worker_costs_only_a_retry(cluster, on_dask, inputs):
    job = start_job("--IOSvc.Input", *inputs, *on_dask)
    os.kill(next(iter(cluster.run(os.getpid).values())), signal.SIGKILL)
    assert job.poll() is None
    assert job.communicate(timeout=120)[1] == "" and job.returncode == 0
    assert_equals_serial("clue_cld.py", ["--IOSvc.Input", *inputs])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_job_resumes(on_dask, inputs, stop, capsys):
    Path("clue_cld.root").write_text("an earlier output")
    job = start_job("--IOSvc.Input", *inputs, *(on_dask if stop == signal.SIGKILL else ["--workers", 1]))
    os.killpg(job.pid, stop)
    assert job.communicate(timeout=60)[1] == ("" if stop == signal.SIGKILL else "k4jetclus run: interrupted\n")
    assert job.returncode and Path("clue_cld.root").read_text() == "an earlier output"
    finished = len(list(STORE.glob("[!.]*")))
    run("clue_cld.py", "--chunk-size", 1, "--IOSvc.Input", *inputs, *on_dask)
    assert 5 <= finished <= count_resumed(capsys) < 60  # a worker may still have been storing one
    assert not STORE.exists()
    assert_equals_serial("clue_cld.py", ["--IOSvc.Input", *inputs])


@pytest.mark.parametrize("change", ["nothing", "property", "input", "chunks"])
def test_only_unchanged_chunks_are_reused(cluster, on_dask, change, capsys):
    def write(name, energy):
        return write_file(name, {"ECALBarrel": make_hits([]), "ECALEndcap": make_hits([hit(0, 0, 2500, energy)])})

    good, last = [write(f"{n}.root", 1 + n) for n in range(12)], write("last.root", float("nan"))
    with pytest.raises(SystemExit, match=r"last.root, entry 0: ECALEndcap\[0\] has energy = nan"):
        run("clue_cld.py", "--IOSvc.Input", *good, last, *on_dask)
    while any(cluster.run(lambda dask_worker: dask_worker.state.executing_count).values()):
        time.sleep(0.01)
    finished = len(list(STORE.iterdir()))
    assert finished > 4 and not Path("clue_cld.root").exists()
    for name in good[1:] if change == "input" else []:
        write(name, 50)
    for number, path in enumerate(STORE.iterdir() if change == "chunks" else []):  # as a power cut leaves them
        whole = path.read_bytes()
        path.write_bytes(whole[: len(whole) * number // finished].ljust(number % 2 * len(whole), b"\0"))
    flags = ["--IOSvc.Input", *good, *(["--CLUE.MinLocalDensity", 3] if change == "property" else [])]
    run("clue_cld.py", *flags, *on_dask)
    assert count_resumed(capsys) in {"nothing": [finished], "input": [0, 1]}.get(change, [0])
    assert_equals_serial("clue_cld.py", flags)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--split-output"], "need --workers or --scheduler"),
        (["--workers", 0], "positive whole number"),
        (["--workers", 1, "--scheduler", "x"], "not allowed with"),
        (["--scheduler", "nonsense://"], "cannot reach a Dask scheduler at nonsense://"),
    ],
)
def test_bad_flags(flags, message):
    with pytest.raises(SystemExit, match=message):
        run("clue_cld.py", *flags)
