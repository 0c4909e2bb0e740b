import itertools
from pathlib import Path

import awkward as ak
import numpy as np
import pytest

from hit_samples import CLD, DETECTORS, GEOMETRIES, as_events, assert_identical, random_hits, simulated_hits
from k4jetclus import ClueResult, InputError, clue
from plain_clue import distances, plain_clue

DATA = Path(__file__).parents[1] / "data"


def assert_matches_plain(hits, **options):
    ours, plain = clue(**hits, **options), plain_clue(**hits, **options)
    np.testing.assert_allclose(ours.rho, plain.rho, rtol=2e-7, atol=1e-14)
    np.testing.assert_allclose(ours.delta, plain.delta, atol=1e-3)
    np.testing.assert_array_equal(ours.status, plain.status)
    np.testing.assert_array_equal(ours.cluster, plain.cluster)


def flat_hits(x, y, energy):
    return {"x": x, "y": y, "z": np.ones(len(x)), "energy": energy, "layer": np.zeros(len(x), int)}


# The sizes cross the thresholds of tiling and of the radix sort.
@pytest.mark.parametrize("n", [0, 1, 9, 120, 300, 700, 2500])
@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_equals_plain_version(geometry, n):
    assert_matches_plain(random_hits(n, n, geometry), geometry=geometry, **CLD)


@pytest.mark.parametrize("seed", range(30))
def test_equals_plain_version_for_any_parameters(seed):
    rng = np.random.default_rng(seed)
    geometry = GEOMETRIES[seed % 5]
    hits = random_hits(seed, 900, geometry, spread=10 ** rng.uniform(1, 3))
    hits["x"] += 900 * (seed % 2)  # on the axis, where phi means little
    options = {"dc": rng.uniform(3, 80), "rhoc": rng.uniform(0, 0.1), "outlier_factor": rng.uniform(0.3, 5)}
    assert_matches_plain(hits, geometry=geometry, **options, kernel=rng.random(), seed_distance=rng.uniform(3, 150))


@pytest.mark.parametrize("n", [60, 1500])
@pytest.mark.parametrize("geometry", ["endcap", "3d"])
def test_ties_go_to_the_higher_hit(geometry, n):
    assert_matches_plain(random_hits(1, n, geometry, 30, on_grid=True), geometry=geometry, **CLD | {"dc": 16})


@pytest.mark.parametrize(("sample", "collection", "geometry", "offset", "width", "dc"), DETECTORS)
def test_equals_plain_version_on_simulation(sample, collection, geometry, offset, width, dc):
    events = simulated_hits(sample, collection, offset, width)
    batch = clue(**events, geometry=geometry, **CLD | {"dc": dc})
    for i in range(len(batch.rho)):
        hits = {name: ak.to_numpy(column[i]) for name, column in events.items()}
        plain = plain_clue(**hits, geometry=geometry, **CLD | {"dc": dc})
        np.testing.assert_allclose(batch.rho[i], plain.rho, rtol=2e-7)
        np.testing.assert_allclose(batch.delta[i], plain.delta, atol=1e-3)
        d = distances(geometry, hits["x"], hits["y"], hits["z"])
        cluster, status = ak.to_numpy(batch.cluster[i]), ak.to_numpy(batch.status[i])
        np.testing.assert_array_equal(status == 2, plain.status == 2)
        np.testing.assert_array_equal(cluster[status == 2], plain.cluster[status == 2])
        np.testing.assert_array_equal(status == 0, cluster < 0)
        assert (cluster[(status != 2) & (plain.nearest < 0)] == -1).all()
        # Cells lie on a grid, so rounding may pick any of several equally near higher hits.
        higher = (hits["layer"][:, None] == hits["layer"]) & (plain.rank < plain.rank[:, None])
        follows = (higher & (d <= plain.delta[:, None] + 1e-4) & (cluster[:, None] == cluster)).any(axis=1)
        assert follows[(status != 2) & (plain.nearest >= 0)].all()


def decided(d, layer, rho, delta, nearest, tolerance, rho_tolerance=0.0):
    """The hits whose chain of nearest highers has no tie in density or distance."""
    rivals = (layer[:, None] == layer) & ~np.eye(len(d), dtype=bool) & (rho >= rho[:, None] * (1 - rho_tolerance))
    close = rivals & (d <= np.minimum(delta, 1e3)[:, None] + tolerance)
    equal = (close & (rho <= rho[:, None] * (1 + rho_tolerance))).any(axis=1)
    sure = ~equal & (close.sum(axis=1) <= 1)
    for i in np.argsort(-rho):
        sure[i] &= nearest[i] < 0 or sure[nearest[i]]
    return sure


def same_partition(a, b):
    pairs = set(zip(a.tolist(), b.tolist(), strict=True))
    return len(pairs) == len(set(a.tolist())) == len(set(b.tolist()))


@pytest.mark.parametrize(("geometry", "collection"), [("barrel", "ECALBarrel"), ("endcap", "ECALEndcap")])
def test_equals_k4clue(geometry, collection):
    reference = {n.removeprefix(f"{geometry}_"): v for n, v in np.load(DATA / "cld_gamma_10GeV.k4clue.npz").items()}
    events = simulated_hits("cld_gamma_10GeV", collection, 19, 9)
    batch, compared = clue(**events, geometry=geometry, **CLD), 0
    for i, (begin, end) in enumerate(itertools.pairwise(reference["offsets"])):
        theirs = {n: v[begin:end] for n, v in reference.items() if not n.startswith(("barrel", "endcap"))}
        rho, delta, status, cluster = (ak.to_numpy(column[i]) for column in vars(batch).values())
        d = distances(geometry, *(ak.to_numpy(events[axis][i]) for axis in "xyz"))
        # k4Clue measures arcs at the first hit's radius, which moves them by up to 0.1 mm at these distances.
        slack = 0.1 if geometry == "barrel" else 0.002
        same_layer = theirs["layer"][:, None] == theirs["layer"]
        on_edge = (same_layer & ((abs(d - 15) < slack / 5) | (abs(d - 45) < slack))).any(axis=1)
        clean = ~(same_layer & on_edge).any(axis=1)
        np.testing.assert_allclose(rho[~on_edge], theirs["rho"][~on_edge], rtol=1e-6)
        their_delta = np.where(theirs["nearest_higher"] < 0, np.inf, theirs["delta"])
        sure = clean & decided(d, theirs["layer"], rho, their_delta, theirs["nearest_higher"], slack, 1e-6)
        np.testing.assert_allclose(delta[sure], their_delta[sure], atol=slack)
        np.testing.assert_array_equal(status[sure] == 2, theirs["is_seed"][sure])
        labels = np.where(theirs["cluster_index"] < 0, -1, 1000 * theirs["layer"] + theirs["cluster_index"])
        np.testing.assert_array_equal(cluster[sure] < 0, labels[sure] < 0)
        assert same_partition(cluster[sure], labels[sure])
        compared += sure.sum()
    assert compared > 0.6 * reference["offsets"][-1]


def test_equals_outputs_of_2020(full_data):
    paths = sorted((full_data / "public/clue-2020/output").glob("*.csv"))
    assert len(paths) == 10
    for path in paths:
        dc, outlier_distance, seed_distance, rhoc = map(float, path.stem.split("_")[-4:])
        x, y = np.loadtxt(path.parents[1] / "input" / f"{path.stem.rsplit('_', 4)[0]}.csv", delimiter=",").T[:2]
        rho, delta, _, is_seed, labels = np.loadtxt(path, delimiter=",", skiprows=1).T[5:]
        options = {"dc": dc, "rhoc": rhoc, "outlier_factor": outlier_distance / dc, "seed_distance": seed_distance}
        ours = clue(**flat_hits(x, y, np.ones(len(x))), geometry="endcap", kernel=1, **options)
        np.testing.assert_array_equal(ours.rho, rho)
        delta = np.where(delta == 999, np.inf, delta)
        reach = np.minimum(delta, max(outlier_distance, seed_distance)) + 0.002
        untied = np.array(
            [((rho == rho[i]) & (np.hypot(x - x[i], y - y[i]) <= reach[i])).sum() == 1 for i in range(len(x))]
        )
        assert untied.mean() > 0.3
        np.testing.assert_allclose(ours.delta[untied], delta[untied], atol=2e-3)
        np.testing.assert_array_equal(ours.status[untied] == 2, is_seed[untied])
        # Unit weights make many ties. The plain version gives every hit of both, each with its rule for them.
        hits = flat_hits(x, y, np.ones(len(x))) | {"geometry": "endcap", "kernel": 1, **options}
        if len(x) <= 5000:
            np.testing.assert_array_equal(ours.cluster, plain_clue(**hits).cluster)
            assert same_partition(plain_clue(**hits, ties_to_later=True).cluster, labels)


@pytest.mark.parametrize("n", [50, 3000])
@pytest.mark.parametrize("on_grid", [False, True])
@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_order_of_hits_does_not_matter(geometry, on_grid, n):
    hits = random_hits(2, n, geometry, on_grid=on_grid)
    if not on_grid:
        hits["energy"] *= 10 ** np.random.default_rng(0).uniform(-12, 2, n).astype(np.float32)
    distinct = np.unique(np.array(list(hits.values()))[:3], axis=1, return_index=True)[1]
    hits = {name: column[distinct] for name, column in hits.items()}
    order = np.random.default_rng(3).permutation(len(distinct))
    result = clue(**hits, geometry=geometry, **CLD)
    shuffled = clue(**{name: column[order] for name, column in hits.items()}, geometry=geometry, **CLD)
    assert_identical(shuffled, ClueResult(*(column[order] for column in vars(result).values())))


def test_batch_and_threads_do_not_matter():
    events = [random_hits(seed, n, "barrel") for seed, n in enumerate([0, 30_000, 5, 0, 20_000, 400, 15_000, 0])]
    batch = clue(**as_events(events), geometry="barrel", **CLD, threads=1)
    assert_identical(clue(**as_events(events), geometry="barrel", **CLD, threads=3), batch)
    for i, event in enumerate(events):
        assert_identical(clue(**event, geometry="barrel", **CLD), ClueResult(*(c[i] for c in vars(batch).values())))


@pytest.mark.parametrize("geometry", ["barrel", "endcap", "3d", "polar"])
def test_turning_about_the_beam_keeps_the_clusters(geometry):
    hits = random_hits(4, 600, geometry)
    result = clue(**hits, geometry=geometry, **CLD)
    for angle in (0.3, np.pi / 2, 4.0):
        turned = (hits["x"] + 1j * hits["y"].astype(float)) * np.exp(1j * angle)
        moved = clue(**hits | {"x": turned.real, "y": turned.imag}, geometry=geometry, **CLD)
        np.testing.assert_array_equal(moved.cluster, result.cluster)


@pytest.mark.parametrize("crowd", [0, 500])
@pytest.mark.parametrize("on_seam", [0.0, -0.0])
def test_phi_seam(on_seam, crowd):
    far = np.linspace(-2, 2, crowd)
    x, y = np.r_[-2000, -2000, -2000, 2000 * np.cos(far)], np.r_[on_seam, 5, -5, 2000 * np.sin(far)]
    result = clue(**flat_hits(x, y, np.r_[3, 2, 1, 0 * far]), geometry="barrel", **CLD)
    assert result.rho[:3].tolist() == [4.5, 4.0, 3.5]
    assert result.cluster[:3].tolist() == [0, 0, 0]
    np.testing.assert_allclose(result.delta[:3], [np.inf, 5, 5], atol=1e-3)


def test_barrel_distance_is_the_arc_at_the_mean_radius():
    x, y = [100, 120 * np.cos(0.1)], [0, 120 * np.sin(0.1)]
    for energy in ([1, 2], [2, 1]):
        assert clue(**flat_hits(x, y, energy), geometry="barrel", **CLD).delta.min() == pytest.approx(11.0)


def test_any_layer_numbers_and_both_endcaps_stay_apart():
    layer = np.repeat([-(2**31), -1, 0, 40, 44, 80, 2**31 - 1], 2)
    z = np.tile([2500, -2500], 7)
    result = clue(0 * z, 0 * z, z, np.ones(14), layer, geometry="endcap", **CLD)
    assert sorted(result.cluster) == list(range(14))


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_hit_at_zero_loses_no_cluster(order):
    x, y = np.array([[500, 500], [0, 300], [-400, -400]])[list(order)].T
    assert sorted(clue(**flat_hits(x, y, np.ones(3)), geometry="endcap", **CLD).cluster) == [0, 1, 2]


def test_fifty_seeds_or_none():
    hits = flat_hits(20 * np.arange(50), np.zeros(50), 0.1 + 0.01 * np.arange(50))
    assert sorted(clue(**hits, geometry="endcap", **CLD).cluster) == list(range(50))
    result = clue(**hits, geometry="endcap", **CLD | {"rhoc": 1})
    assert set(result.cluster) == {-1} and set(result.status) == {0}


def test_long_chain_and_a_distant_hit():
    x = np.r_[10.0 * np.arange(200_000), 1e25]
    result = clue(**flat_hits(x, 0 * x, np.r_[1 + x[:-1], 1]), geometry="endcap", **CLD)
    assert result.cluster.tolist() == [0] * 200_000 + [1]


def test_forms_of_awkward_input():
    events = as_events([random_hits(seed, n, "endcap") for seed, n in enumerate([20, 0, 30, 10])])
    for select in (lambda c: c[1:], lambda c: c[::-1], lambda c: c[events["energy"] > 0.005], lambda c: c[:0]):
        chosen = {name: select(column) for name, column in events.items()}
        result = clue(**chosen, geometry="endcap", **CLD)
        assert result.cluster.tolist() == [
            clue(**{name: column[i] for name, column in chosen.items()}, geometry="endcap", **CLD).cluster.tolist()
            for i in range(len(chosen["x"]))
        ]
    nothing = ak.Array([[], []])
    assert clue(*[nothing] * 5, geometry="barrel", **CLD).rho.tolist() == [[], []]
    optional = {name: ak.mask(column, ak.ones_like(column, dtype=bool)) for name, column in events.items()}
    assert_identical(clue(**optional, geometry="endcap", **CLD), clue(**events, geometry="endcap", **CLD))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dc": 0}, "dc must be positive"),
        ({"dc": np.nan}, "dc must be positive"),
        ({"rhoc": -1}, "rhoc must be finite and not negative"),
        ({"geometry": "barel"}, "did you mean 'barrel'"),
        ({"geometry": "4d"}, "needs time"),
        ({"layer": None}, "needs each hit's layer"),
        ({"layer": [0, 0.5]}, "whole numbers"),
        ({"layer": [0, 2**40]}, "32 bits"),
        ({"energy": [1, np.nan]}, "hit 1 has energy = nan"),
        ({"x": [np.inf, 0]}, "hit 0 has x = inf"),
        ({"z": [0, 1e300]}, r"hit 1 has z = 1e\+300"),
        ({"y": [1]}, "y and x differ in length"),
        ({"y": [[1], [2]]}, "y must be a flat array"),
        ({"y": ["a", "b"]}, "y must be a flat array of numbers"),
        ({"y": ak.Array([1, None])}, "y has missing values"),
        ({"y": np.ma.array([1, 2], mask=[0, 1])}, "y has masked values"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(InputError, match=message):
        clue(**flat_hits([0, 1], [0, 1], [1, 1]) | CLD | {"geometry": "endcap"} | change)
