"""Events as (n, 4) arrays of px, py, pz, E."""

import functools

import awkward as ak
import numpy as np

import k4jetclus

FIELDS = ("px", "py", "pz", "E")


def on_shell(momenta, mass=0.0):
    momenta = np.array(momenta, float).reshape(-1, 3)
    return np.column_stack([momenta, np.sqrt((momenta**2).sum(1) + np.square(mass))])


MERCEDES = on_shell([(30 * np.cos(phi), 30 * np.sin(phi), 0) for phi in np.arange(3) * 2 * np.pi / 3])
AWKWARD_EVENTS = {
    "none": np.empty((0, 4)),
    "one": on_shell([1, 2, 3]),
    "two": on_shell([(1, 2, 3), (-1, -2, -3)]),
    "zero": np.vstack([MERCEDES, np.zeros((2, 4))]),
    "only zeros": np.zeros((5, 4)),
    "at rest": np.vstack([MERCEDES, [(0, 0, 0, 1), (0, 0, 0, 2)]]),
    "beam": np.vstack([MERCEDES, on_shell([(0, 0, 5), (0, 0, -7), (0, 0, 2)])]),
    "identical": on_shell([(1, 2, 3)] * 9),
    "collinear": np.vstack([MERCEDES, 2 * MERCEDES, MERCEDES / 4]),
    "line": on_shell(np.outer([1, -2, 3, -4, 5, 0.5], [1, 2, 2])),
    "plane": on_shell(np.random.default_rng(1).normal(size=(9, 2)) @ [(1, 2, 0), (0, 1, 3)]),
    "lattice": on_shell([(x, y, z) for x in (-1, 0, 1) for y in (-1, 1) for z in (0, 1)]),
}


def random_event(seed, n, mass=0.14):
    """Sprays about four directions."""
    rng = np.random.default_rng(seed)
    axes = rng.normal(size=(4, 3))[rng.integers(4, size=n)]
    return on_shell(axes * rng.exponential(2, (n, 1)) + rng.normal(0, 0.4, (n, 3)), mass)


def hadron_collision(seed, n):
    rng = np.random.default_rng(seed)
    pt, eta, phi = rng.lognormal(0, 1.2, n), rng.normal(0, 3, n), rng.uniform(-np.pi, np.pi, n)
    return on_shell(np.column_stack([pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta)]), 0.14)


def batch(events):
    flat = ak.zip(dict(zip(FIELDS, np.vstack(events).T.copy(), strict=True)))
    return ak.unflatten(flat, [len(event) for event in events])


def rows(records):
    return np.stack([np.asarray(records[name]) for name in FIELDS], axis=-1)


@functools.cache
def z_events():
    hadrons = k4jetclus.read(k4jetclus.sample("zqq_91GeV"), "Hadrons")
    return [
        on_shell(np.column_stack([event.momentum[axis] for axis in "xyz"]), np.array(event.mass, float))
        for event in hadrons
    ]


def reference_events(full_data, name):
    stored = np.load(full_data / "reference" / f"{name}.npz")
    return np.split(stored["p4"].astype(float), stored["offsets"][1:-1])


def rotated(event, seed):
    matrix = np.linalg.qr(np.random.default_rng(seed).normal(size=(3, 3)))[0]
    return np.column_stack([event[:, :3] @ matrix, event[:, 3]])
