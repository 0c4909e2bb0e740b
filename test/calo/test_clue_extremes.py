"""Events that no detector gives, on which the time must still grow with the hits and not with their pairs."""

import time

import numpy as np
import pytest

import k4jetclus
from hit_samples import CLD, GEOMETRIES, as_events, assert_identical, random_hits
from k4jetclus import ClueResult, InputError, clue
from k4jetclus.calo import clue_cpu
from k4jetclus.calo.clue import _with_tree


@pytest.mark.parametrize("on_grid", [False, True])
@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_tree_equals_tiles(geometry, on_grid, monkeypatch):
    events = [random_hits(n, n, geometry, spread, on_grid) for n, spread in [(1, 9), (35, 9), (3000, 15), (4000, 200)]]
    events.append(events[2] | {"x": events[2]["x"] + 900})  # all round the axis
    options = CLD | {"geometry": geometry, "dc": 16, "seed_distance": 9}
    with_tiles = clue(**as_events(events), **options)
    monkeypatch.setattr(clue_cpu, "cluster_events", _with_tree().cluster_events)
    assert_identical(clue(**as_events(events), **options), with_tiles)


def test_a_large_event_equals_its_distant_parts():
    """It has memory of another kind, and thousands of equal densities."""
    part = random_hits(1, 3000, "endcap", 200, True)
    shifts = np.repeat(2.0**13 * np.arange(14), 3000)
    whole = {name: np.tile(column, 14) for name, column in part.items()}
    alone = clue(**part, geometry="endcap", **CLD)
    together = clue(**whole | {"x": whole["x"] + shifts}, geometry="endcap", **CLD)
    for name in ("rho", "delta", "status"):
        np.testing.assert_allclose(getattr(together, name), np.tile(getattr(alone, name), 14), rtol=1e-6)


def test_a_crowded_event_among_others():
    events = [random_hits(n, n, "barrel", 10) for n in (50, 30_000, 0, 12_000, 70)]
    batch = clue(**as_events(events), geometry="barrel", **CLD, threads=2)
    for i, event in enumerate(events):
        assert_identical(clue(**event, geometry="barrel", **CLD), ClueResult(*(c[i] for c in vars(batch).values())))
    assert np.isin(batch.cluster[1].tolist(), [0, 1]).mean() > 0.99  # one a layer


def extreme(name, n):
    rng, ones = np.random.default_rng(0), np.ones(n)
    energy, (u, v) = rng.uniform(0.1, 1, n), rng.random((2, n))
    radius = np.r_[0, 2000 * ones[1:]]
    return {
        "one place": ("endcap", ones, ones, ones, ones),
        "one tile": ("endcap", 10 * u, 10 * v, ones, energy),
        "one tile on the seam": ("barrel", -2000 * ones, 10 * u - 5, 10 * v, energy),
        "one hit on the axis": ("barrel", radius * np.cos(7 * u), radius * np.sin(7 * u), 100 * v, energy),
        "all beyond the tiles": ("endcap", 1e20 * u, 1e20 * v, ones, energy),
    }[name]


@pytest.mark.parametrize(
    ("name", "clusters"),
    [
        ("one place", 1),
        ("one tile", 1),
        ("one tile on the seam", 1),
        ("one hit on the axis", None),
        ("all beyond the tiles", 300_000),
    ],
)
def test_time_does_not_follow_the_pairs(name, clusters):
    for n in (20_000, 300_000):  # the first compiles
        geometry, *hits = extreme(name, n)
        began = time.thread_time()
        found = clue(*hits, np.zeros(n, int), geometry=geometry, **CLD)
    assert time.thread_time() - began < 8  # comparing all pairs takes 60 s
    assert found.cluster.min() == 0 and clusters in (None, found.cluster.max() + 1)
    if clusters == 1:
        np.testing.assert_allclose(found.rho, (hits[3] + hits[3].sum()) / 2, rtol=1e-6)


@pytest.mark.parametrize(
    "call",
    [
        lambda v: clue(v, v, v, v, geometry="3d", **CLD),
        lambda v: k4jetclus.scan_clue(v, v, v, v, geometry="3d", dc=[1], rhoc=[1], outlier_factor=[1]),
        lambda v: k4jetclus.sliding_window(v, v, v, v),
        lambda v: k4jetclus.topological_clusters(v, v),
        lambda v: k4jetclus.add_noise(v, v),
        lambda v: k4jetclus.prefilter(v, v),
    ],
)
def test_limit_on_hits(call):
    with pytest.raises(InputError, match=r"^10,000,001 hits; the limit is 10,000,000 an event"):
        call(np.broadcast_to(1, 10_000_001))
