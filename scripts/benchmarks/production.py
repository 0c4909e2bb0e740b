"""The main job on Dask: the gain from a second worker, and the driver's memory against the number of files."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import k4jetclus
from common import make_parser, print_table, processor, simulated

_FILES = 300
#: The command, which then prints the peak memory of its own process. With --workers that holds the scheduler too.
_DRIVER = (
    "import resource; from k4jetclus.cli import main; main();"
    "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)"
)


def run_job(folder: Path, source: str, n_files: int, *flags: str) -> tuple[float, float]:
    """Wall seconds from the shell, and the driver's MB."""
    inputs = Path(tempfile.mkdtemp(dir=folder))
    for number in range(n_files):
        (inputs / f"{number:04}.root").symlink_to(source)
    command = [sys.executable, "-c", _DRIVER, "run", "clue_cld.py", "--IOSvc.Input", f"{inputs}/*.root", *flags]
    began = time.perf_counter()
    printed = subprocess.check_output(command, cwd=folder, text=True)
    return time.perf_counter() - began, float(printed.split()[-1])


def main(folder: Path) -> None:
    photons = simulated(make_parser(__doc__).parse_args().data, "cld_gamma_10GeV")
    print(processor())
    run_job(folder, photons, 1)
    rows = []
    for label, kept in (
        ("everything", ["keep *"]),
        ("showers and particles", ["drop *", "keep CLUEShowers", "keep CLUEParticles"]),
    ):
        flags = [["--workers", n, "--IOSvc.outputCommands", *kept] for n in "12"]
        # With two cores, one worker leaves the driver a core of its own, and two do not.
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, [min(cores)])
        confined = run_job(folder, photons, _FILES, *flags[0])[0]
        os.sched_setaffinity(0, cores)
        one, two = (run_job(folder, photons, _FILES, *each)[0] for each in flags)
        start_one, start_two = (run_job(folder, photons, 2, *each)[0] for each in flags)
        rows.append([label, one, two, one / two, (one - start_one) / (two - start_two), confined / two])
    header = ["one worker, s", "two, s", "ratio", "without start-up", "over one worker and the driver on one core"]
    print_table([f"{_FILES} files of photons, keeping", *header], rows)
    small = k4jetclus.sample("cld_gamma_10GeV")
    print_table(["files", "driver's MB"], [[n, run_job(folder, small, n, "--workers", "2")[1]] for n in (10, 1000)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
