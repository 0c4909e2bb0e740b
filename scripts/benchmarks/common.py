"""Timing, inputs and tables for the benchmarks."""

import argparse
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

import k4jetclus

ROOT = Path(__file__).resolve().parents[2]


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("K4JETCLUS_DATA", ROOT.parent / "shared" / "data"),
        help="the folder with the full samples, in sim/ and reference/; without it the shipped ones are used",
    )
    return parser


def simulated(data: Path, name: str) -> str:
    full = data / "sim" / f"{name}.edm4hep.root"
    return str(full.resolve()) if full.exists() else k4jetclus.sample(name)


def best_times(*calls: Callable[[], object], seconds: float = 2.0, least: int = 3) -> list[float]:
    """The shortest wall time of each call, after a warm-up. They take turns, so they meet the same load."""
    for call in calls:
        call()
    best, rounds, end = [np.inf] * len(calls), 0, time.perf_counter() + seconds
    while rounds < least or time.perf_counter() < end:
        for i, call in enumerate(calls):
            began = time.perf_counter()
            call()
            best[i] = min(best[i], time.perf_counter() - began)
        rounds += 1
    return best


def peak_memory(command: list[str], folder: Path) -> tuple[float, float]:
    """A command's wall seconds and peak resident MB."""
    # Through a small process, since a child starts with its parent's peak.
    code = (
        "import resource, subprocess, sys, time; began = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    seconds, megabytes = subprocess.check_output([sys.executable, "-c", code, *command], cwd=folder).split()
    return float(seconds), float(megabytes)


def yardstick(data: Path) -> float | None:
    """FastJet's seconds for one Z event, which carry a peer's recorded time to this machine."""
    path = data / "reference" / "z91.npz"
    if not path.exists():
        return None
    import fastjet

    sample = np.load(path)
    momenta = ak.zip(dict(zip(("px", "py", "pz", "E"), sample["p4"].astype(float).T.copy(), strict=True)))
    events = ak.unflatten(momenta, np.diff(sample["offsets"]))
    durham = fastjet.JetDefinition0Param(fastjet.ee_kt_algorithm)
    return best_times(lambda: fastjet.ClusterSequence(events, durham).exclusive_jets(n_jets=2))[0] / len(events)


def processor() -> str:
    info = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{match[1] if match else platform.processor()}, {os.cpu_count()} cores"


def print_table(header: list[str], rows: list[list[Any]]) -> None:
    def cell(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)

    print()
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(cell, row)) + " |", flush=True)
