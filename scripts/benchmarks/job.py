"""The main job on the embedded runner, file to file, beside uproot reading and writing the same columns."""

import contextlib
import io
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import awkward as ak
import uproot

from common import best_times, make_parser, peak_memory, print_table, processor, simulated
from k4jetclus.edm.writing import COMPRESSION
from k4jetclus.hosts.embedded import run_command

COMMAND = [sys.executable, "-m", "k4jetclus", "run", "clue_cld.py"]


def run_job(inputs: list[str], *flags: str) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        run_command("k4run", ["clue_cld.py", "--IOSvc.Input", *inputs, *flags])


def uproot_alone(inputs: list[str], columns: ak.Array) -> None:
    """Reads each input and writes the job's columns for it, which are already in memory."""
    with uproot.recreate("uproot.root", compression=COMPRESSION) as output:
        events = output.mkrntuple("events", columns.layout.form)
        for path in inputs:
            with uproot.open(Path(path), array_cache=None) as file:
                table = file["events"]
                table.arrays(**({"filter_branch": lambda b: not b.branches} if isinstance(table, uproot.TTree) else {}))
            events.extend(columns)


def main(data: Path) -> None:
    print(processor())
    rows = []
    for name in ("cld_gamma_10GeV", "cld_zqq_91GeV"):
        path = simulated(data, name)
        Path("merge_job.py").write_text(f"from k4FWCore import IOSvc\nIOSvc(Input={[path] * 5!r}, Output='large.root')")
        with contextlib.redirect_stdout(io.StringIO()):
            run_command("k4run", ["merge_job.py"])
        for label, inputs in [("TTree", [path] * 20), ("RNTuple", ["large.root"] * 4)]:
            run_job(inputs[:1])
            columns = ak.to_packed(uproot.open("clue_cld.root")["events"].arrays())
            calls = (
                partial(run_job, inputs, "--threads", "1"),
                partial(run_job, inputs),
                partial(uproot_alone, inputs, columns),
            )
            one, every, peer = best_times(*calls)
            rows.append([f"{name}, {label}", len(columns) * len(inputs), one, every, peer, one / peer, every / peer])
    header = ["input", "events", "one thread, s", "all cores, s", "uproot, s", "one over uproot", "all over uproot"]
    print_table(header, rows)

    os.environ["NUMBA_CACHE_DIR"] = str(Path("cache").resolve())
    first = peak_memory(COMMAND, Path())
    rows = [
        ["shipped sample, first run", *first],
        ["shipped sample", *min(peak_memory(COMMAND, Path()) for _ in range(5))],
    ]
    for n in (10, 100):
        inputs = [simulated(data, "cld_gamma_10GeV")] * n
        rows.append([f"{n} photon files", *peak_memory([*COMMAND, "--IOSvc.Input", *inputs], Path())])
    print_table(["from the shell", "seconds", "peak memory, MB"], rows)


if __name__ == "__main__":
    folder = make_parser(__doc__).parse_args().data.resolve()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main(folder)
