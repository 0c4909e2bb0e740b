from statistics import NormalDist

import awkward as ak
import numpy as np
import pytest

import k4jetclus
from k4jetclus import InputError, add_noise, prefilter
from k4jetclus.calo.noise import normal_quantile
from k4jetclus.jit import kernel
from plain_calo import small_cells, write_readout

SIGMA = np.linspace(0.0005, 0.002, 11)


@pytest.fixture(scope="module")
def photons():
    return k4jetclus.read(k4jetclus.sample("allegro_gamma_10GeV"), "ECalBarrelModuleThetaMergedPositioned")


@pytest.fixture(scope="module")
def empty_barrel():
    return add_noise([], [], event_number=0, prefilter=None)


def test_quantile():
    compiled = kernel(lambda p: normal_quantile(p), cache=False)
    for p in [*np.geomspace(1e-18, 0.5, 200), *(1 - np.geomspace(1e-3, 0.5, 50))]:
        assert compiled(p) == pytest.approx(NormalDist().inv_cdf(p), rel=2e-9, abs=1e-12)


def test_every_cell_has_an_independent_gaussian(empty_barrel):
    z, n = empty_barrel.energy / SIGMA[empty_barrel.layer], 2_039_808
    assert len(np.unique(empty_barrel.cell_id)) == len(z) == n
    edges = np.r_[-np.inf, np.arange(-4, 4.1, 0.25), np.inf]
    expected = n * np.diff([NormalDist().cdf(edge) for edge in edges])
    assert ((np.histogram(z, edges)[0] - expected) ** 2 / expected).sum() < 70  # 33 degrees of freedom
    for layer in range(11):
        assert z[empty_barrel.layer == layer].std() == pytest.approx(1, abs=0.01)
    others = [
        add_noise([], [], prefilter=None, **{"event_number": 0, key: 1})
        for key in ("seed", "event_number", "run_number")
    ]
    for other in [np.roll(z, 1), np.roll(z, 196), *(each.energy / SIGMA[each.layer] for each in others)]:
        assert abs(np.corrcoef(z, other)[0, 1]) < 4 / np.sqrt(n)
        assert ((z > 2) & (other > 2)).sum() == pytest.approx(n * 0.02275**2, rel=0.15)


@pytest.mark.parametrize("threshold", [-1, 1.5, 2, 3])
def test_prefilter_is_a_cut_on_the_whole_grid(photons, threshold):
    hits = ak.to_numpy(photons.cellID[0]), ak.to_numpy(photons.energy[0])
    whole, cut = add_noise(*hits, prefilter=None), add_noise(*hits, prefilter=threshold)
    kept = whole.energy >= (threshold * SIGMA).astype(np.float32)[whole.layer]
    np.testing.assert_array_equal(prefilter(whole.cell_id, whole.energy, threshold=threshold), kept)
    for name, column in vars(whole).items():
        np.testing.assert_array_equal(getattr(cut, name), column[kept])


def test_signal_keeps_its_cell_and_its_energy(photons):
    noisy = add_noise(photons.cellID, photons.energy + 1)
    found = noisy.hit >= 0
    signal = photons[noisy.hit[found]]
    assert ak.array_equal(noisy.cell_id[found], signal.cellID) and ak.all(ak.num(signal) == ak.num(photons))
    for axis in "xyz":
        assert ak.max(abs(getattr(noisy, axis)[found] - signal.position[axis])) < 2e-3
    pull = ak.flatten(noisy.energy[found] - signal.energy - 1) / SIGMA[ak.flatten(noisy.layer[found])]
    assert (ak.mean(pull), ak.std(pull)) == pytest.approx((0, 1), abs=0.05)


def test_another_readout_and_hits_that_share_a_cell():
    cells = small_cells()
    noisy = add_noise([cells[7].id] * 3, [1, 2, 4], sigma=1e-6, prefilter=None, readout=write_readout())
    assert noisy.cell_id.tolist() == [cell.id for cell in cells]
    np.testing.assert_allclose(np.c_[noisy.x, noisy.y, noisy.z], [cell.position for cell in cells], atol=1e-3)
    np.testing.assert_allclose(noisy.energy, 7 * (np.arange(len(cells)) == 7), atol=1e-5)


def test_a_seed_keeps_its_noise():
    expected = {
        0: -0.0003036899,
        1000000: -0.00126931,
        2039807: 0.003496469,
        1933960: -0.008943086,
        1896931: 0.008867879,
    }
    energy = add_noise([], [], event_number=3, seed=7, prefilter=None).energy
    assert energy[list(expected)] == pytest.approx(list(expected.values()), rel=1e-6)


def test_noise_follows_the_event_and_not_its_place(photons):
    batch = add_noise(photons.cellID, photons.energy, threads=3)
    backwards = add_noise(photons.cellID[::-1, ::-1][:5], photons.energy[::-1, ::-1][:5], threads=1)
    assert ak.array_equal(backwards.energy, batch.energy[::-1][:5])
    assert len({tuple(event[:20].tolist()) for event in batch.cell_id}) == 20


@pytest.mark.parametrize(
    ("events", "options", "message"),
    [
        (2, {}, "event 0: without hits, an event needs an event_number"),
        (2, {"event_number": [1, 2, 3]}, "one for each of the 2 events"),
        (2, {"seed": -1}, "seed must be a whole number"),
        (2, {"prefilter": np.nan}, "prefilter must be a finite number"),
        (50, {"prefilter": None}, "above the limit of 100,000,000; give at most 49 events"),
    ],
)
def test_bad_input(events, options, message):
    with pytest.raises(InputError, match=message):
        add_noise(*[ak.Array([[]] * events)] * 2, **options)
