"""Linking layer clusters into showers: CLUE again, on the clusters' directions from the origin.

A direction is the same in every layer and subdetector, so nothing here knows of the geometry.
"""

import math

import numpy as np

from k4jetclus.calo import clue_rules as rules
from k4jetclus.calo.clue import cluster_in_step, make_settings
from k4jetclus.jit import Array, allocating, inline
from k4jetclus.lanes import f32, f64


@inline
def unit_vector(x: float, y: float, z: float) -> tuple[float, float, float]:
    """In single precision. A point at the origin stays there."""
    length = math.sqrt(f64(x) ** 2 + f64(y) ** 2 + f64(z) ** 2)
    scale = 1 / length if length != 0 else 0.0
    return f32(x * scale), f32(y * scale), f32(z * scale)


def shower_settings(core_angle: float, separation_angle: float, link_angle: float, seed_energy: float) -> np.ndarray:
    core, separation, link = (2 * math.sin(a / 2) for a in (core_angle, separation_angle, link_angle))
    return make_settings(core, seed_energy, separation, link, kernel=1.0, keep_isolated=True)


@allocating
def link_showers(
    clusters: tuple[Array, Array, Array, Array], offsets: Array, settings: Array, with_tiles: int, with_tree: int
) -> tuple[Array, Array]:
    """From x, y, z and energy: each cluster's shower, and each event's count as CLUE gives it. None is left out."""
    x, y, z, energy = clusters
    table, parts = np.zeros((4, len(x)), np.float32), np.empty(len(x), np.int32)
    for i in range(len(x)):
        (table[0, i], table[1, i], table[2, i]), parts[i] = unit_vector(x[i], y[i], z[i]), rules.CARTESIAN
    points = table[0], table[1], table[2], table[3], energy, parts, parts
    columns, counts = cluster_in_step(points, offsets, settings, with_tiles, with_tree)
    return columns[3], counts
