"""OmniFold beside the `omnifold` package, with the same network, settings and cores.

The peer trains an ensemble's members one after another, so one member is timed and multiplied. On a million events
only its first iteration is timed; each later one is counted at the fewest epochs that its early stopping allows.
Imports are left out of both times, and compilation is included. On a busy machine, go by the CPU times.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import optax  # noqa: F401 (so that its import is not timed)

import k4jetclus
from common import make_parser, peak_memory, print_table, processor

_ITERATIONS, _FEWEST_EPOCHS = 5, 11
_PEER = """
import glob, json, pickle, sys, time
import numpy as np
import keras, omnifold
# Keras 3 cannot clone the package's models unless it knows their loss.
keras.saving.get_custom_objects()["weighted_binary_crossentropy"] = omnifold.net.weighted_binary_crossentropy
data, reco, gen = (np.load("samples.npz")[name].astype(np.float32) for name in ("data", "reco", "gen"))
began = np.array([time.perf_counter(), time.process_time()])
networks = [omnifold.MLP(data.shape[1], [100, 100, 100], "relu") for _ in range(2)]
samples = omnifold.DataLoader(reco=data), omnifold.DataLoader(reco=reco, gen=gen)
job = omnifold.MultiFold("peer", *networks, *samples, niter=int(sys.argv[1]), batch_size=2048, epochs=100, lr=5e-4)
job.Unfold()
seconds = [time.perf_counter(), time.process_time()] - began
epochs = sum(len(pickle.load(open(name, "rb"))["loss"]) for name in glob.glob("weights/*.pkl"))
np.save("weights.npy", job.weights_push)
json.dump([seconds.tolist(), epochs], open("result.json", "w"))
"""
_LARGE_ENSEMBLE = """
import time, numpy as np, k4jetclus
samples = np.load("samples.npz")
np.save("weights.npy", k4jetclus.omnifold(samples["data"], samples["reco"], samples["gen"], ensemble=100).weights)
np.save("cpu.npy", time.process_time())
"""

Samples = dict[str, np.ndarray]


def gaussians(n: int, features: int) -> Samples:
    """Nature is narrower than the simulation and shifted, and the detector blurs both."""
    random, shape = np.random.default_rng(1), (n, features)
    truth, gen = random.normal(0.2, 0.8, shape), random.normal(0, 1, shape)
    data, reco = (level + random.normal(0, 0.5, shape) for level in (truth, gen))
    return {"truth": truth, "data": data, "gen": gen, "reco": reco}


def closure(samples: Samples, weights: np.ndarray) -> float:
    """The share of the distribution, in percent, that is in another bin than the truth's; the mean of the features."""
    edges, distances = np.linspace(-3, 3, 25), []
    for truth, gen in zip(samples["truth"].T, samples["gen"].T, strict=True):
        unfolded = np.histogram(gen, edges, weights=weights.astype(float))[0] / weights.sum(dtype=float)
        distances.append(50 * abs(unfolded - np.histogram(truth, edges)[0] / len(truth)).sum())
    return float(np.mean(distances))


def ours(samples: Samples, **options: Any) -> tuple[np.ndarray, Any]:
    """The wall and CPU seconds, and the result."""
    began = np.array([time.perf_counter(), time.process_time()])
    result = k4jetclus.omnifold(samples["data"], samples["reco"], samples["gen"], **options)
    return [time.perf_counter(), time.process_time()] - began, result


def peer(python: str | None, samples: Samples, iterations: int) -> tuple[np.ndarray, float]:
    """The wall and CPU seconds of one member with all its iterations, and the closure after those that were run."""
    if not python:
        return np.full(2, np.nan), np.nan
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "samples.npz"), **samples)
        done = subprocess.run([python, "-c", _PEER, str(iterations)], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        seconds, epochs = json.loads(Path(folder, "result.json").read_text())
        print(f"the peer: {iterations} iterations, {epochs} epochs, {seconds[0]:.0f} s, {seconds[1]:.0f} s of CPU")
        factor = 1 + 2 * _FEWEST_EPOCHS * (_ITERATIONS - iterations) / epochs
        return factor * np.array(seconds), closure(samples, np.load(Path(folder, "weights.npy")))


def compare(python: str | None, n: int, features: int, ensemble: int, iterations: int = _ITERATIONS) -> None:
    samples = gaussians(n, features)
    seconds, result = ours(samples, ensemble=ensemble)
    member, theirs = peer(python, samples, iterations)
    rows = [
        [name, float(own), float(other), float(other / own)]
        for name, own, other in zip(("wall time [s]", "CPU time [s]"), seconds, member * ensemble, strict=True)
    ]
    rows.append(
        [f"closure after iteration {iterations} [%]", closure(samples, result.history[iterations - 1]), theirs, None]
    )
    print_table([f"{n:,} events of {features}, an ensemble of {ensemble}", "ours", "peer", "ratio"], rows)


def large_ensemble() -> None:
    samples = gaussians(1_000_000, 1)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "samples.npz"), **samples)
        seconds, megabytes = peak_memory([sys.executable, "-c", _LARGE_ENSEMBLE], Path(folder))
        cpu = float(np.load(Path(folder, "cpu.npy")))
        row = [1_000_000, 100, seconds, cpu, megabytes, closure(samples, np.load(Path(folder, "weights.npy")))]
    print_table(["events", "ensemble", "whole process [s]", "CPU [s]", "peak memory [MB]", "closure [%]"], [row])


def knots_and_events() -> None:
    samples, rows = gaussians(100_000, 1), []
    edges = np.linspace(-3, 3, 25)
    results = {knots: ours(samples, ensemble=2, knots=knots) for knots in (0, 128, 512)}
    contents = {k: np.histogram(samples["gen"][:, 0], edges, weights=r.weights)[0] for k, (_, r) in results.items()}
    for knots, (seconds, result) in results.items():
        pulls = (contents[knots] - contents[0]) / np.sqrt(contents[0])
        rows.append(
            [knots or "every event", seconds[1], closure(samples, result.weights), float(np.sqrt(np.mean(pulls**2)))]
        )
    print_table(["knots", "CPU [s]", "closure [%]", "r.m.s. difference [Poisson errors]"], rows)


def main() -> None:
    cases = {
        "million": lambda: compare(flags.peer_python, 1_000_000, 1, 10, 1),
        "one": lambda: compare(flags.peer_python, 100_000, 1, 10),
        "six": lambda: compare(flags.peer_python, 100_000, 6, 2),
        "hundred": large_ensemble,
        "knots": knots_and_events,
    }
    parser = make_parser(__doc__)
    parser.add_argument("--peer-python", help="a Python that has the package omnifold; without it only ours is timed")
    parser.add_argument("--only", nargs="+", choices=cases, default=list(cases))
    flags = parser.parse_args()
    print(processor())
    for name in flags.only:
        cases[name]()


if __name__ == "__main__":
    main()
