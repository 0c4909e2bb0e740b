"""The measures' own formulas, against the maths library."""

import itertools

import numba
import numpy as np
from numpy.testing import assert_allclose

from k4jetclus import kinematics
from k4jetclus.jets import measures


def test_rapidity_and_azimuth():
    @numba.njit
    def both_ways(particles, settings):
        result = np.empty((2, len(particles), 2))
        for i, row in enumerate(particles):
            p = row[0], row[1], row[2], row[3]
            result[0, i, 0], result[0, i, 1] = measures.describe_hadronic(p, settings[0])[0][:2]
            result[1, i, 0], result[1, i, 1] = kinematics.rapidity(p), kinematics.azimuth(p)
        return result

    random = np.random.default_rng(1)
    edges = list(itertools.product([-1, -1e-140, -0.0, 0, 1e-160, 1, 1e40], repeat=3))
    p3 = np.vstack([random.normal(size=(20_000, 3)) * np.exp(random.normal(0, 2, (20_000, 3))), edges])
    particles = np.column_stack([p3, np.linalg.norm(p3, axis=1) * random.choice([1, 1, 1.1, 9], len(p3))])
    ours, theirs = both_ways(particles, np.ones(1, measures.SETTINGS))
    assert_allclose(ours[np.isfinite(theirs)], theirs[np.isfinite(theirs)], rtol=5e-16, atol=5e-16)
