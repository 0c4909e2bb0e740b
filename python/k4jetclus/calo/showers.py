"""Linking layer clusters into showers: CLUE again, on the clusters' directions from the origin.

A direction is the same in every layer and subdetector, so nothing here knows of the geometry.
"""

import math

import numpy as np

from k4jetclus.calo import clue_rules as rules
from k4jetclus.calo.clue import Hits, constant, make_settings, run_clue
from k4jetclus.jit import Array, Input, brief_kernel
from k4jetclus.lanes import f64


@brief_kernel
def _normalise(x: Input, y: Input, z: Input, units: Array) -> None:
    for i in range(len(x)):
        length = math.sqrt(f64(x[i]) ** 2 + f64(y[i]) ** 2 + f64(z[i]) ** 2)
        scale = 1 / length if length != 0 else 0.0
        units[0, i], units[1, i], units[2, i] = x[i] * scale, y[i] * scale, z[i] * scale


def unit_vectors(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """As three rows. A point at the origin stays there."""
    units = np.empty((3, len(x)), np.float32)
    _normalise(x, y, z, units)
    return units


def shower_settings(core_angle: float, separation_angle: float, link_angle: float, seed_energy: float) -> np.ndarray:
    core, separation, link = (2 * math.sin(a / 2) for a in (core_angle, separation_angle, link_angle))
    return make_settings(core, seed_energy, separation, link, kernel=1.0, keep_isolated=True)


def link_showers(
    units: np.ndarray, energy: np.ndarray, offsets: np.ndarray, settings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's shower, and each event's number of showers. No cluster is left out."""
    n = len(energy)
    parts = constant(rules.CARTESIAN, np.int32, n)
    points = Hits(units[0], units[1], units[2], constant(0, np.float32, n), energy, parts, parts)
    result, counts = run_clue(points, offsets, settings)
    return result.cluster, counts
