import awkward as ak
import numpy as np
import pytest

from hit_samples import as_events
from k4jetclus import InputError, sliding_window
from k4jetclus.calo.sliding_window import make_window_settings, run_sliding_window
from plain_calo import plain_sliding_window


def hits_at(theta, phi, energy, radius=2000.0):
    theta, phi = np.asarray(theta, float), np.asarray(phi, float)
    return {
        "x": radius * np.cos(phi),
        "y": radius * np.sin(phi),
        "z": radius / np.tan(theta),
        "energy": np.array(energy),
    }


def showers(seed, n, width=0.1, noise=0.0):
    """One of them is on the phi seam, and some hits are near the poles."""
    rng = np.random.default_rng(seed)
    centres = np.array([rng.uniform(0.1, 3.0, 6), np.r_[np.pi, rng.uniform(-3, 3, 5)]])
    theta, phi = centres[:, rng.integers(0, 6, n)] + rng.normal(0, width, (2, n)) * rng.exponential(1, n)
    return hits_at(np.clip(theta, 0.01, 3.13), phi, rng.exponential(0.05, n) + rng.normal(0, noise, n))


@pytest.mark.parametrize("seed", range(24))
def test_equals_plain_version(seed):
    rng = np.random.default_rng(seed)
    hits = showers(seed, [3, 40, 400][seed % 3], noise=0.05 * (seed % 2))
    sizes = {name: tuple(2 * rng.integers(0, 4, 2) + 1) for name in ("window", "position", "final")}
    options = {"towers": (20 + seed, 7 + 2 * seed - seed // 12), "duplicates": tuple(rng.integers(1, 5, 2)), **sizes}
    options |= {"threshold": rng.uniform(0, 0.06), "ellipse": seed % 4 == 1}
    ours, plain = sliding_window(**hits, **options), plain_sliding_window(**hits, **options)
    assert plain or seed % 3 == 0
    for name in ("energy", "theta", "phi"):
        np.testing.assert_allclose(getattr(ours, name), [getattr(c, name) for c in plain], rtol=1e-7, atol=1e-8)
    labels = np.full(len(hits["x"]), -1)
    for number, cluster in reversed(list(enumerate(plain))):
        labels[cluster.hits] = number
    np.testing.assert_array_equal(ours.cluster, labels)


@pytest.mark.parametrize("duplicates", [(2, 2), (1, 150)])
def test_overlapping_windows_list_all_their_hits(duplicates):
    hits = showers(1, 400, noise=0.05)
    sizes = {"towers": (12, 150), "window": (3, 5), "position": (1, 3), "duplicates": duplicates, "final": (5, 71)}
    columns, settings = [c.astype(np.float32) for c in hits.values()], make_window_settings(sizes, 0.05, True)
    groups = run_sliding_window(columns, np.array([0, 400]), settings)
    members = np.split(groups.members, np.cumsum(groups.clusters["n_hits"])[:-1])
    plain = plain_sliding_window(**hits, **sizes, threshold=0.05, ellipse=True)
    assert [sorted(each) for each in members] == [np.flatnonzero(c.hits).tolist() for c in plain]


@pytest.mark.parametrize("phi", [0.3, np.pi, -np.pi, np.pi - 0.004])
def test_a_compact_shower_is_one_cluster_with_all_its_energy(phi):
    found = sliding_window(**hits_at([1.0] * 3, phi + np.array([-0.01, 0, 0.01]), [1.0, 3.0, 1.0]))
    assert found.cluster.tolist() == [0, 0, 0]
    assert (found.energy[0], found.theta[0], abs(found.phi[0])) == pytest.approx((5, 1, abs(phi)), rel=1e-6)


def test_order_batch_and_threads_do_not_matter():
    events = [showers(seed, n, 0.02, 0.02) for seed, n in enumerate([0, 30_000, 5, 0, 20_000, 400, 0])]
    batch = sliding_window(**as_events(events), threads=3)
    for i, event in enumerate(events):
        order = np.random.default_rng(i).permutation(len(event["x"]))
        alone = sliding_window(**{name: column[order] for name, column in event.items()})
        assert alone.cluster.tolist() == ak.to_numpy(batch.cluster[i])[order].tolist()
        assert all(getattr(alone, n).tolist() == getattr(batch, n)[i].tolist() for n in ("energy", "theta", "phi"))


def test_a_million_hits_in_one_tower_and_a_distant_one():
    hits = hits_at(np.r_[np.full(10**6, 1.0), 2.0], np.zeros(10**6 + 1), np.r_[np.full(10**6, 2.0**-10), 1.0])
    hits["x"][-1], hits["z"][-1] = 1e22 * hits["x"][-1], 1e22 * hits["z"][-1]
    assert sliding_window(**hits).energy == pytest.approx([10**6 / 1024, 1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"window": (4, 5)}, "window must be odd"),
        ({"final": (321, 5)}, "final must be at most 320 by 768"),
        ({"towers": (10**6, 5)}, "towers must be at most 4096"),
        ({"position": 3}, "position must be two numbers"),
        ({"duplicates": (0, 1)}, "duplicates must be a whole number, at least 1"),
        ({"threshold": -1}, "threshold must be finite and not negative"),
        ({"energy": [1, np.nan]}, "hit 1 has energy = nan"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(InputError, match=message):
        sliding_window(**hits_at([1, 1], [0, 0], [1, 1]) | change)
