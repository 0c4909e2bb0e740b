"""Each feature through each interface, cold and warm, on a small and a large input, beside its fastest peer."""

import contextlib
import io
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

import unfolding
from calo_inputs import CLUESTERING_HELP, K4CLUE_HELP
from common import best_times, make_parser, print_table, processor
from fastjet_peer import compile_driver, compile_step
from features import FEATURES, Feature, Peers, make_inputs, one_event, write_input
from k4jetclus.cluster import connect
from k4jetclus.hosts.embedded import run_command
from k4jetclus.plots.style import new_figure, save_figure

_STEERING = """
from Configurables import {kinds}
from k4FWCore import ApplicationMgr, IOSvc
IOSvc(Input=["input.root"], Output="output.root")
ApplicationMgr(TopAlg=[{steps}], EvtSel="NONE", EvtMax=-1)
"""
_TIMELINE = """
from Configurables import TimelineSvc
from k4FWCore import ApplicationMgr, IOSvc
IOSvc(Output="")
ApplicationMgr(ExtSvc=[TimelineSvc(RecordTimeline=True, DumpTimeline=True, TimelineFile="timeline.csv")], OutputLevel=4)
"""
#: The input file is this many seconds of the array call, and Gaudi reads at most this many events of it.
_SECONDS, _GAUDI_EVENTS = 0.4, 4000
#: Assumed for a feature without an array call.
_SECONDS_A_HIT = 2e-7


def in_job(*flags: str) -> tuple[float, float]:
    """The seconds of the whole job, and of its algorithm."""
    with contextlib.redirect_stdout(io.StringIO()) as summary:
        began = time.perf_counter()
        run_command("k4run", ["job.py", *flags])
    step = re.search(r"Step ([\d.]+)", summary.getvalue())
    assert step
    return time.perf_counter() - began, float(step[1])


def write_steering(name: str, steps: str) -> None:
    Path(name).write_text(_STEERING.format(kinds=", ".join(re.findall(r"(\w+)\(", steps)), steps=steps))


def under_gaudi(set_up: Path, steps: str) -> float:
    """Its algorithm's seconds an event, without the first tenth of the events, in which the caches fill."""
    write_steering("gaudi_job.py", steps)
    Path("timeline.py").write_text(_TIMELINE)
    command = f'. "$0"; k4run gaudi_job.py timeline.py -n {_GAUDI_EVENTS}'
    subprocess.run(["bash", "-c", command, set_up], check=True, capture_output=True)
    calls = np.array(sorted(re.findall(r"^(\d+) (\d+) Step ", Path("timeline.csv").read_text(), re.M)), np.int64)
    return float(np.diff(calls[1 + len(calls) // 10 :]).mean() * 1e-9)


def from_the_shell(**variables: str) -> float:
    began, command = time.perf_counter(), [sys.executable, "-m", "k4jetclus", "run", "job.py", "-n", "1"]
    subprocess.run(command, env=os.environ | variables, check=True, capture_output=True)
    return time.perf_counter() - began


def on_arrays(feature: Feature, events: Any, peers: Peers) -> tuple[float | None, float | None, float | None]:
    """Seconds an event: with many in one call, with one a call, and the peer's."""
    if not (call := feature.call):
        return None, None, None
    singles = [one_event(event, feature.kind) for event in events]

    def one_by_one() -> None:
        for event in singles:
            call(event)

    calls, counts = [lambda: call(events), one_by_one], [len(events)] * 2
    if feature.peer and (probe := feature.peer(events[:1], peers)):
        # A slow peer gets fewer events.
        counts.append(min(len(events), max(1, int(0.5 / best_times(probe, seconds=0, least=1)[0]))))
        calls.append(feature.peer(ak.to_packed(events[: counts[-1]]), peers))
    many, single, *theirs = np.array(best_times(*calls, seconds=0.6, least=2)) / counts
    return many, single, theirs[0] if theirs else None


def cell(seconds: float | None, peer: float | None = None) -> str:
    if seconds is None:
        return "-"
    ratio = f" ({peer / seconds:,.{1 if peer < 10 * seconds else 0}f})" if peer else ""
    return f"{seconds * 1e6:,.{1 if seconds < 1e-5 else 0}f}{ratio}"


def measure(feature: Feature, events: Any, peers: Peers, scheduler: str, gaudi: Path | None) -> tuple[list[Any], float]:
    """A row of the table, and the speed over the peer on many events."""
    many, single, peer = on_arrays(feature, events, peers)
    copies = max(1, round(_SECONDS / (many * len(events) if many else _SECONDS_A_HIT * ak.sum(ak.num(events)))))
    write_input(Path("input.root"), events, copies, feature.kind == "deposits")
    n_events = copies * len(events)
    whole, step = np.min([in_job("--threads", "1") for _ in range(2)], axis=0) / n_events
    chunks = "--chunk-size", str(max(1, n_events // 4))
    on_dask = min(in_job("--scheduler", scheduler, *chunks) for _ in range(2))[0] / n_events
    ours, theirs = None, peer
    if gaudi:
        both = [feature.step, *filter(None, [feature.peer_step])]
        ours, *others = np.min([[under_gaudi(gaudi, steps) for steps in both] for _ in range(2)], axis=0)
        theirs = others[0] if others else peer
    cells = cell(many, peer), cell(single, peer), cell(step, peer), cell(ours, theirs), cell(whole), cell(on_dask)
    return [
        feature.name,
        round(ak.mean(ak.num(events))),
        feature.peer_name,
        *cells,
    ], peer / many if peer and many else np.nan


def draw(gains: dict[str, list[float]], path: Path) -> None:
    gains = {name: pair for name, pair in gains.items() if np.isfinite(pair).all()}
    figure, axes = new_figure(size=(8, 0.42 * len(gains) + 1))
    for column, label in enumerate(("Small events", "Large events")):
        values = np.array([pair[column] for pair in gains.values()])
        bars = axes.barh(np.arange(len(gains)) + 0.4 * column - 0.2, values, 0.4, label=label, log=True)
        axes.bar_label(bars, [f"{value:,.{int(value < 10)}f}" for value in values], padding=3, fontsize=9)
    axes.set_yticks(range(len(gains)), gains)
    axes.tick_params(axis="y", which="both", left=False, right=False)
    axes.set(xlabel="Speed over the peer, on one core", xlim=(1, 3 * np.max(list(gains.values()))))
    axes.invert_yaxis()
    axes.legend(loc="upper right")
    save_figure(figure, path)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("names", nargs="*", help="only these features")
    parser.add_argument("--k4clue", type=lambda name: Path(name).resolve(), help=K4CLUE_HELP)
    parser.add_argument("--cluestering", type=lambda name: Path(name).resolve(), help=CLUESTERING_HELP)
    parser.add_argument("--omnifold", help="a Python that has the package omnifold, which takes ten minutes")
    parser.add_argument("--gaudi", type=lambda name: Path(name).resolve(), help="a script that sets up the plugin")
    parser.add_argument("--warm-only", action="store_true", help="leave out the first runs, which compile")
    parser.add_argument("--plot", type=Path, help="a figure of the speeds over the peers")
    flags = parser.parse_args()
    print(processor())
    inputs, rows, starts, gains = make_inputs(flags.data), [], [], {}
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch), connect(2, None) as client:
        peers = Peers(compile_driver(Path(scratch)), flags.k4clue, flags.cluestering)
        gaudi = flags.gaudi and compile_step(Path(scratch), flags.gaudi)
        for feature in [each for each in FEATURES if each.name in flags.names or not flags.names]:
            write_steering("job.py", feature.step)
            for events in inputs[feature.kind]:
                row, gain = measure(feature, events, peers, client.scheduler.address, gaudi)
                rows.append(row)
                gains.setdefault(f"{feature.name} ({feature.peer_name})", []).append(gain)
                print(*row, sep=" | ", file=sys.stderr)
            cold = None if flags.warm_only else from_the_shell(NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=scratch))
            starts.append([feature.name, cold, from_the_shell()])
    interfaces = ["Many events", "One event a call", "In the runner", "Under Gaudi", "Whole job", "On two workers"]
    print_table(["Feature", "Size", "Peer", *interfaces], rows)
    print_table(["Feature", "First job, s", "Later jobs, s"], starts)
    if "unfolding" in flags.names or not flags.names:
        unfolding.compare(flags.omnifold, 100_000, 1, 10)
    if flags.plot:
        draw(gains, flags.plot)


if __name__ == "__main__":
    main()
