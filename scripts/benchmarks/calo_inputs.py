"""Hits for the CLUE benchmarks, and k4Clue on the same hits."""

import ctypes
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

import k4jetclus
from common import simulated

PARAMETERS: dict[str, Any] = {"dc": 15.0, "rhoc": 0.02, "outlier_factor": 3.0}
#: k4Clue v01-00-07's lean cycle on one event, in yardsticks.
RECORDED = {"cld_gamma_10GeV": 8.0, "cld_zqq_91GeV": 48.0}
K4CLUE_HELP = (
    "a shared library around k4Clue v01-00-07 with CLD's tiles, to time it directly; it exports "
    "lean_cycle(int barrel, long n_events, long* offsets, float* x, float* y, float* r, int* layer, float* energy)"
)
CLUESTERING_HELP = (
    "a shared library around CLUEstering's serial back end; it exports cluster_3d(long n_events, long* offsets, "
    "float* x, float* y, float* z, float* energy, float dc, float rhoc, float dm)"
)

#: x, y, z, energy and layer, by geometry.
Sample = dict[str, list[Any]]


def cld_hits(data: Path, name: str) -> Sample:
    sample = {}
    for geometry, collection in [("barrel", "ECALBarrel"), ("endcap", "ECALEndcap")]:
        hits = k4jetclus.read(simulated(data, name), collection)
        layer = ak.values_astype((hits.cellID >> 19) & 511, np.int32)
        sample[geometry] = [hits.position.x, hits.position.y, hits.position.z, hits.energy, layer]
    return sample


def count_hits(sample: Sample) -> int:
    return sum(int(ak.count(columns[0])) for columns in sample.values())


def repeat(sample: Sample, n_hits: int, hits_an_event: int | None = None) -> Sample:
    """About n_hits hits: the sample again and again, turned about the beam, and piled up if asked."""
    n_events = len(sample["barrel"][0])
    per_event = count_hits(sample) / n_events
    pile = round(hits_an_event / per_event) if hits_an_event else 1
    chosen = np.arange(max(1, round(n_hits / per_event / pile)) * pile) % n_events
    turn = np.random.default_rng(1).uniform(0, 2 * np.pi, len(chosen))
    cos, sin = np.cos(turn).astype(np.float32), np.sin(turn).astype(np.float32)
    result = {}
    for geometry, columns in sample.items():
        x, y, *rest = (column[chosen] for column in columns)
        counts = ak.to_numpy(ak.num(x)).reshape(-1, pile).sum(axis=1)
        turned = [x * cos - y * sin, x * sin + y * cos, *rest]
        result[geometry] = [ak.unflatten(ak.to_numpy(ak.flatten(column)), counts) for column in turned]
    return result


def run_ours(sample: Sample, **options: Any) -> list[k4jetclus.ClueResult]:
    return [k4jetclus.clue(*columns, geometry=g, **PARAMETERS, **options) for g, columns in sample.items()]


def k4clue(library: Path, sample: Sample) -> Callable[[], None]:
    """Its inputs are prepared here, outside the timing, as its Gaudi wrapper prepares them."""
    lean_cycle = ctypes.CDLL(str(library.resolve())).lean_cycle
    calls = []
    for geometry, columns in sample.items():
        x, y, z, energy, layer = (ak.to_numpy(ak.flatten(column)) for column in columns)
        r = np.hypot(x, y)
        offsets = np.concatenate([[0], np.cumsum(ak.to_numpy(ak.num(columns[0])))])
        if geometry == "barrel":
            x, y = r * np.arctan2(y, x), z
        else:
            layer = np.where(z > 0, layer + 40, layer)
        calls.append((geometry == "barrel", [offsets, x, y, r, layer, energy]))

    def run() -> None:
        for barrel, arrays in calls:
            lean_cycle(barrel, ctypes.c_long(len(arrays[0]) - 1), *(a.ctypes.data_as(ctypes.c_void_p) for a in arrays))

    return run


def cluestering(library: Path, columns: list[Any]) -> Callable[[], object]:
    """On x, y, z and energy, with the parameters of CLUEClustering3D."""
    cluster_3d, counts = ctypes.CDLL(str(library.resolve())).cluster_3d, ak.to_numpy(ak.num(columns[0]))
    arrays = [np.append(0, counts.cumsum()), *(ak.to_numpy(ak.flatten(column)) for column in columns)]
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in arrays]
    return partial(cluster_3d, ctypes.c_long(len(counts)), *pointers, *map(ctypes.c_float, (30, 0.1, 30)))
