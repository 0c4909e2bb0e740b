"""CLUE's own time under Key4hep's k4run, conversion included. Needs the plugin installed and set up."""

import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from calo_inputs import K4CLUE_HELP, RECORDED, cld_hits, k4clue
from common import best_times, make_parser, peak_memory, print_table, processor, simulated, yardstick
from k4jetclus.edm.collection import Collection
from k4jetclus.edm.parameters import Parameters
from k4jetclus.edm.schema import TYPES
from k4jetclus.edm.writing import OutputFile, pack

OPTIONS = """
from Configurables import AvalancheSchedulerSvc, CLUEClustering, HiveSlimEventLoopMgr, HiveWhiteBoard, TimelineSvc
from k4FWCore import ApplicationMgr, IOSvc

IOSvc(Input={inputs!r}, CollectionNames=["ECALBarrel", "ECALEndcap"])
chain = [
    CLUEClustering(
        f"CLUE{{i}}", OutClusters=f"A{{i}}", OutCaloHits=f"B{{i}}",
        CLUEHitCollName=f"C{{i}}", CellIDEncoding="layer:19:9"
    )
    for i in range({copies})
]
services = [TimelineSvc(RecordTimeline=True, DumpTimeline=True, TimelineFile="timeline.csv")] if {timed} else []
if {threads}:
    AvalancheSchedulerSvc(ThreadPoolSize={threads})
    services.append(HiveWhiteBoard("EventDataSvc", EventSlots=4, ForceLeaves=True))
    ApplicationMgr(EventLoop=HiveSlimEventLoopMgr(SchedulerName="AvalancheSchedulerSvc"))
ApplicationMgr(TopAlg=chain, EvtSel="NONE", EvtMax=-1, ExtSvc=services, OutputLevel=4)
"""


def write_options(folder: Path, inputs: list[str], copies: int = 1, threads: int = 0, timed: bool = True) -> list[str]:
    (folder / "job.py").write_text(OPTIONS.format(inputs=inputs, copies=copies, threads=threads, timed=timed))
    return ["k4run", "job.py"]


def timeline(folder: Path, inputs: list[str], copies: int = 1, threads: int = 0) -> np.ndarray:
    """The start and end of each call in seconds, without the first tenth, in which the kernels are loaded."""
    subprocess.run(write_options(folder, inputs, copies, threads), cwd=folder, check=True, capture_output=True)
    calls = re.findall(r"^(\d+) (\d+) CLUE\d+ ", (folder / "timeline.csv").read_text(), re.M)
    times = np.array(sorted(calls), np.int64)[len(calls) // 10 :]
    return (times - times[0, 0]) * 1e-9


def own_time(folder: Path, inputs: list[str]) -> float:
    return min(np.diff(timeline(folder, inputs)).mean() for _ in range(3))


def busy_time(calls: np.ndarray) -> float:
    """The time during which at least one call was under way."""
    reached = np.concatenate([[0], np.maximum.accumulate(calls[:-1, 1])])
    return float(np.maximum(0, calls[:, 1] - np.maximum(calls[:, 0], reached)).sum())


def overlapped(calls: np.ndarray) -> np.ndarray:
    """The calls that ran beside others for nine tenths of their time."""
    shared = np.minimum(calls[:, None, 1], calls[:, 1]) - np.maximum(calls[:, None, 0], calls[:, 0])
    return calls[shared.clip(0).sum(1) > 1.9 * shared.diagonal()]


def write_empty_events(path: Path, n: int) -> str:
    kind = TYPES["edm4hep::CalorimeterHit"]
    empty = dict.fromkeys(("ECALBarrel", "ECALEndcap"), Collection(kind, np.zeros(n + 1, np.int64), kind.blank(0)))
    with OutputFile(path, dict.fromkeys(empty, (kind, False))) as output:
        output.write(pack(n, empty))
        output.finish({"metadata": Parameters()}, {})
    return str(path)


def main(folder: Path) -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--k4clue", type=Path, help=K4CLUE_HELP)
    flags = parser.parse_args()
    print(processor())
    photons, jets = (simulated(flags.data, name) for name in RECORDED)
    rows = []
    for name, inputs in zip(RECORDED, ([photons] * 10, [jets] * 25), strict=True):
        ours, sample = own_time(folder, inputs), cld_hits(flags.data, name)
        if flags.k4clue:
            peer = best_times(k4clue(flags.k4clue, sample))[0] / len(sample["barrel"][0])
        else:
            peer = RECORDED[name] * (yardstick(flags.data) or np.nan)
        rows.append([name, ours * 1e6, peer * 1e6, peer / ours])
    rows.append(["no hits", own_time(folder, [write_empty_events(folder / "empty.root", 5000)]) * 1e6, None, None])
    print_table(["us an event", "under Gaudi", "k4Clue's bare lean cycle", "ratio"], rows)

    # Reading is serial and slower than CLUE. Eight copies of CLUE give the threads something to share.
    one, two = (min((timeline(folder, [jets] * 10, 8, n) for _ in range(3)), key=busy_time) for n in (1, 2))
    rows = [
        ["time with any call under way", busy_time(one) / busy_time(two)],
        ["rate of two calls that overlap throughout", 2 * np.diff(one).mean() / np.diff(overlapped(two)).mean()],
    ]
    print_table(["Z -> qq", "two threads over one"], rows)
    sizes = [
        [n, peak_memory(write_options(folder, [photons] * (n // 500), timed=False), folder)[1]] for n in (5000, 50_000)
    ]
    print_table(["events", "peak memory, MB"], sizes)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
