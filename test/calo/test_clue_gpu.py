"""The GPU against the CPU, bit for bit. Without a GPU, small cases run in numba's simulator."""

import os
import subprocess
import sys

import awkward as ak
import numpy as np
import pytest

import k4jetclus
from hit_samples import CLD, DETECTORS, GEOMETRIES, as_events, assert_identical, random_hits, simulated_hits
from k4jetclus import InputError, clue
from k4jetclus.calo import gpu_launch
from k4jetclus.cli import main

SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
try:
    gpu_launch.require_gpu()
    HAS_DEVICE = True
except InputError:
    HAS_DEVICE = False

needs_device = pytest.mark.skipif(not HAS_DEVICE, reason="no GPU: test_in_the_simulator runs this")
needs_hardware = pytest.mark.skipif(not HAS_DEVICE or SIMULATED, reason="needs a real GPU")
without_device = pytest.mark.skipif(HAS_DEVICE, reason="there is a GPU")
# The difference of two phis is meant to wrap.
pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered in scalar subtract")


def compare(hits, **options):
    assert_identical(clue(**hits, **options, device="cuda"), clue(**hits, **options))


@without_device
def test_in_the_simulator():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    done = subprocess.run(command, env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}, capture_output=True, text=True)
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout


@without_device
def test_no_gpu_is_a_clear_error(monkeypatch):
    with pytest.raises(InputError, match="needs an NVIDIA GPU"):
        clue(**random_hits(0, 5, "barrel"), geometry="barrel", **CLD, device="cuda")
    monkeypatch.setattr(sys, "argv", ["k4jetclus", "run", "clue_cld.py", "--CLUE.Device", "cuda"])
    with pytest.raises(SystemExit, match="needs an NVIDIA GPU"):
        main()


@needs_device
@pytest.mark.parametrize("on_grid", [False, True])
@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_random_hits(geometry, on_grid):
    sizes, spread = ([0, 1, 70], 25) if SIMULATED else ([0, 1, 7, 70, 0, 900, 20_000, 0], 60)
    events = [random_hits(seed, n, geometry, spread, on_grid) for seed, n in enumerate(sizes)]
    compare(as_events(events), geometry=geometry, **CLD)


@needs_device
@pytest.mark.parametrize(("sample", "collection", "geometry", "offset", "width", "dc"), DETECTORS)
def test_detectors(sample, collection, geometry, offset, width, dc):
    hits = simulated_hits(sample, collection, offset, width)
    if SIMULATED:
        fullest = ak.argmax(ak.num(hits["x"]))
        hits = {name: ak.to_numpy(column[fullest, :150]) for name, column in hits.items()}
    compare(hits, geometry=geometry, **CLD | {"dc": dc})


@needs_device
def test_unusable_hit_is_named():
    events = [random_hits(seed, 6, "endcap") for seed in range(3)]
    events[2]["y"][4] = np.nan
    with pytest.raises(InputError, match="event 2: hit 4 has y = nan"):
        clue(**as_events(events), geometry="endcap", **CLD, device="cuda")


@needs_device
def test_device_property(monkeypatch):
    events = ["-n", "1", "--threads", "1"] if SIMULATED else ["--batch-size", "3"]
    for device in ("cpu", "cuda"):
        flags = [*events, "--CLUE.Device", device, "--IOSvc.Output", f"{device}.root"]
        monkeypatch.setattr(sys, "argv", ["k4jetclus", "run", "clue_cld.py", *flags])
        main()
    for name in ("CLUECalorimeterHits", "CLUEClusters"):
        assert k4jetclus.read("cuda.root", name).tolist() == k4jetclus.read("cpu.root", name).tolist()


@needs_hardware
def test_pieces_of_a_large_batch(monkeypatch):
    monkeypatch.setattr(gpu_launch, "PIECE", 500)
    sizes = [0, 3000, 0, 0, *np.random.default_rng(0).integers(0, 400, 100), 0]
    compare(as_events([random_hits(seed, n, "barrel") for seed, n in enumerate(sizes)]), geometry="barrel", **CLD)


@needs_hardware
def test_long_chain_and_no_hits():
    for n in (300_000, 0):
        x = 10.0 * np.arange(n)
        compare({"x": x, "y": 0 * x, "z": 0 * x, "energy": 1 + x, "layer": 0 * x}, geometry="endcap", **CLD)


@needs_hardware
def test_device_arrays_stay_on_the_device():
    import cupy

    hits = random_hits(0, 5000, "barrel")
    expected = clue(**hits, geometry="barrel", **CLD)
    strided = {name: cupy.repeat(cupy.asarray(column), 2)[::2] for name, column in hits.items()}
    result = clue(**strided, geometry="barrel", **CLD, device="cuda")
    assert isinstance(result.cluster, cupy.ndarray)
    assert_identical(k4jetclus.ClueResult(*(column.get() for column in vars(result).values())), expected)
    with pytest.raises(InputError, match="need device='cuda'"):
        clue(**strided, geometry="barrel", **CLD)

    events = as_events([hits, random_hits(1, 0, "barrel"), random_hits(2, 90, "barrel")])
    result = clue(**{n: ak.to_backend(c, "cuda") for n, c in events.items()}, geometry="barrel", **CLD, device="cuda")
    assert ak.backend(result.cluster) == "cuda"
    on_host = k4jetclus.ClueResult(*(ak.to_backend(column, "cpu") for column in vars(result).values()))
    assert_identical(on_host, clue(**events, geometry="barrel", **CLD))
