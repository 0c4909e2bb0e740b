"""Hits for tests: random ones, and the shipped detectors'."""

import awkward as ak
import numpy as np

import k4jetclus

CLD = {"dc": 15.0, "rhoc": 0.02, "outlier_factor": 3.0}
GEOMETRIES = ["barrel", "endcap", "3d", "4d", "polar"]
#: Sample, collection, geometry, the layer field's offset and width, and dc.
DETECTORS = [
    ("cld_gamma_10GeV", "ECALBarrel", "barrel", 19, 9, 15.0),
    ("cld_gamma_10GeV", "ECALEndcap", "endcap", 19, 9, 15.0),
    ("clicdet_gamma_10GeV", "ECALBarrel", "barrel", 19, 9, 15.0),
    ("clicdet_gamma_10GeV", "ECALEndcap", "endcap", 19, 9, 15.0),
    ("allegro_gamma_10GeV", "ECalBarrelModuleThetaMergedPositioned", "barrel", 11, 8, 40.0),
    ("cld_zqq_91GeV", "ECALBarrel", "barrel", 19, 9, 15.0),
]


def random_hits(seed, n, geometry, spread=60.0, on_grid=False):
    """Around the phi seam and z = 0, some with negative energies. On a grid, most comparisons are ties."""
    rng = np.random.default_rng(seed)
    x, y, z = rng.normal([[-900], [0], [0]], spread, (3, n))
    energy = rng.exponential(0.01, n) - 0.001
    if on_grid:
        x, y, z, energy = *(np.round(v / 8) * 8 for v in (x, y, z)), rng.integers(1, 3, n) / 128
    hits = {"x": x, "y": y, "z": z, "energy": energy}
    if geometry == "4d":
        hits["time"] = rng.normal(0, 0.05, n)
    return {name: v.astype(np.float32) for name, v in hits.items()} | {"layer": rng.integers(-1, 1, n)}


def simulated_hits(sample, collection, offset, width):
    hits = k4jetclus.read(k4jetclus.sample(sample), collection)
    layer = ak.values_astype((hits.cellID >> offset) & (2**width - 1), np.int32)
    return {"x": hits.position.x, "y": hits.position.y, "z": hits.position.z, "energy": hits.energy, "layer": layer}


def as_events(events):
    counts = [len(event["x"]) for event in events]
    return {name: ak.unflatten(np.concatenate([event[name] for event in events]), counts) for name in events[0]}


def assert_identical(one, other):
    for name in ("rho", "delta", "status", "cluster"):
        assert ak.array_equal(getattr(one, name), getattr(other, name)), name
