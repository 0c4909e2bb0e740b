import awkward as ak
import numpy as np
import pytest

from jobs import DATA
from k4jetclus import InputError, shower_deconstruction
from particle_samples import AWKWARD_EVENTS, batch, on_shell
from plain_tagging import Histories

OTHER_MODEL = {"top_mass": 165, "top_width": 18, "top_window": 70, "w_mass": 76, "w_width": 14, "w_window": 21}
OTHER_MODEL |= {"R": 1.4, "br_wqq": 0.6, "isr_fraction": 0.3}


def turned(jet, angle):
    plane = (jet[:, 0] + 1j * jet[:, 1]) * np.exp(1j * angle)
    return np.column_stack([plane.real, plane.imag, jet[:, 2:]])


def test_agrees_with_the_authors_library(reference):
    found, known = shower_deconstruction(batch(reference["microjets"])), np.isfinite(reference["chi"])
    for name in ("chi", "p_signal", "p_background"):
        assert np.isfinite(getattr(found, name)).to_numpy().all()
        np.testing.assert_allclose(getattr(found, name)[known], reference[name][known], rtol=1e-8, atol=0)


def test_agrees_with_the_library_with_b_tags_and_other_masses():
    stored = np.load(DATA / "fat_jets.b_tags.npz")
    jets, tags = (ak.unflatten(stored[name], np.diff(stored["offsets"])) for name in ("p4", "tags"))
    # The library's example card.
    model = {"top_mass": 172.0, "w_mass": 80.403, "br_wqq": 2 / 3, "R": 1.2, "tag_efficiency": 0.6, "fake_rate": 0.05}
    widths = {"top_width": 50 + 50**2 / (2 * 172), "w_width": 20 + 20**2 / (2 * 80.403)}
    found = shower_deconstruction(jets, b_tags=tags, **model, **widths)
    assert (stored["chi"] > 0).sum() > 15
    np.testing.assert_allclose(found.chi, stored["chi"], rtol=1e-8, atol=0)


@pytest.mark.parametrize("n", [3, 4, 5, 6])
@pytest.mark.parametrize("variant", ["default", "antitop", "b tags", "other model"])
def test_equals_the_sum_over_listed_histories(top_jets, n, variant):
    tags = np.random.default_rng(n).integers(-1, 2, n)
    given = {"default": {}, "antitop": {"antitop": True}, "b tags": {"b_tags": tags}, "other model": OTHER_MODEL}[
        variant
    ]
    plain, found = Histories(top_jets[n], **given), shower_deconstruction(top_jets[n], history=True, **given)
    signal = list(plain.signal())
    assert found.p_signal == pytest.approx(sum(weight for weight, _ in signal), rel=1e-7, abs=0)
    assert found.p_background == pytest.approx(sum(plain.background()), rel=1e-7, abs=0)
    assert found.p_history == pytest.approx(max(signal)[0], rel=1e-7, abs=0)
    assert found.history.tolist() == max(signal)[1]


@pytest.mark.parametrize("n", [3, 5, 7, 9])
def test_order_and_azimuth_do_not_matter(top_jets, n):
    jet, order = top_jets[n], np.random.default_rng(n).permutation(n)
    found, on_seam = shower_deconstruction(jet, history=True), np.pi - np.arctan2(*jet.sum(axis=0)[1::-1])
    for angle in (0, 1, on_seam, on_seam + 0.1):
        other = shower_deconstruction(turned(jet, angle)[order], history=True)
        assert other.chi == pytest.approx(found.chi, rel=1e-7)
        assert other.history.tolist() == found.history[order].tolist()


def test_order_does_not_matter_when_momenta_tie(top_jets):
    jet = np.vstack([top_jets[4], top_jets[4][3] * (1, 1, -1, 1)])
    values = [shower_deconstruction(np.roll(jet, k, axis=0)).p_background for k in range(5)]
    assert values == pytest.approx([values[0]] * 5, rel=1e-9, abs=0)


def test_a_scan_equals_its_single_masses(top_jets):
    jets, masses = batch(list(top_jets.values())), [60.0, 75.0, 80.4, 95.0]
    scan = shower_deconstruction(jets, w_mass=masses)
    for column, mass in enumerate(masses):
        single = shower_deconstruction(jets, w_mass=mass)
        assert scan.chi[:, column].tolist() == single.chi.tolist()
        assert scan.p_background.tolist() == single.p_background.tolist()
    assert shower_deconstruction(top_jets[5], w_mass=masses).chi.tolist() in scan.chi.tolist()


def test_many_jets_equal_single_ones_on_any_threads(top_jets):
    jets = [*top_jets.values(), top_jets[3][:2], top_jets[3][:0]] * 4
    single = [shower_deconstruction(jet, history=True) for jet in jets]
    for threads in (1, 3):
        found = shower_deconstruction(ak.unflatten(batch(jets), [5, 0, len(jets) - 5]), history=True, threads=threads)
        assert ak.num(found.chi).tolist() == [5, 0, len(jets) - 5]
        assert ak.flatten(found.chi).tolist() == [each.chi for each in single]
        assert ak.flatten(found.history).tolist() == [each.history.tolist() for each in single]


def test_a_table_that_has_to_grow_gives_the_same(top_jets):
    """Wide windows and b tags fill more rows than a jet starts with, unless a larger one is in the call."""
    jet, tags, given = top_jets[9][:8], np.ones(8, int), {"top_window": 900, "w_window": 900, "isr_fraction": 1}
    alone = shower_deconstruction(jet, b_tags=tags, **given)
    both = shower_deconstruction(batch([jet, top_jets[9]]), b_tags=ak.Array([tags, [0] * 9]), threads=1, **given)
    assert alone.chi == both.chi[0] > 0


def test_a_massless_microjet_gets_the_floor(top_jets):
    def with_mass(mass):
        return np.vstack([top_jets[5][:4], on_shell(top_jets[5][4, :3], mass)])

    assert shower_deconstruction(with_mass(0)).chi == pytest.approx(
        shower_deconstruction(with_mass(0.14)).chi, rel=1e-2
    )
    assert shower_deconstruction(with_mass(0)).chi != shower_deconstruction(with_mass(0), mass_floor=1).chi > 0
    assert shower_deconstruction(with_mass(0.09)).chi == shower_deconstruction(with_mass(0.09), mass_floor=1).chi


def test_exactly_on_shell_decay_is_finite():
    b, quarks = (172.3**2 - 80.4**2) / (2 * 172.3), np.array([(40.2, 0, 0, 40.2), (-40.2, 0, 0, 40.2)])
    quarks[:, 1], quarks[:, 3] = -b / 2, (172.3 - b) / 2
    at_rest, boost = np.vstack([quarks, (0, b, 0, b)]), 2.0
    x, e = at_rest[:, 2] * np.cosh(boost) + at_rest[:, 3] * np.sinh(boost), at_rest[:, 3] * np.cosh(boost)
    found = shower_deconstruction(np.column_stack([x, at_rest[:, :2], e]), history=True)
    assert 1 < found.chi < np.inf
    assert found.roles[found.history[2]] == "b"


@pytest.mark.parametrize("name", AWKWARD_EVENTS)
def test_no_signal_history_gives_zero(name):
    found = shower_deconstruction(AWKWARD_EVENTS[name], history=True)
    assert (found.chi, found.p_signal, found.p_history) == (0, 0, 0)
    assert 0 <= found.p_background < np.inf
    assert (found.history == -1).all()


def test_padding_is_ignored_and_booleans_are_tags(top_jets):
    jet = top_jets[4]
    padded = shower_deconstruction(np.insert(jet, 1, 0, axis=0), history=True)
    assert (padded.chi, padded.history[1]) == (shower_deconstruction(jet).chi, -1)
    tagged = shower_deconstruction(jet, b_tags=[1, -1, -1, -1]).chi
    assert shower_deconstruction(jet, b_tags=[True, False, False, False]).chi == tagged != padded.chi
    assert shower_deconstruction(batch([jet]), b_tags=ak.Array([[True, False, False, False]])).chi[0] == tagged


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"w_mass": 200}, "below top_mass"),
        ({"w_mass": []}, "one or more"),
        ({"top_width": -1}, "top_width must be a positive"),
        ({"top_mass": [170, 175]}, "only w_mass"),
        ({"mass_floor": 0.05}, "above 0.088"),
        ({"fake_rate": 2}, "from 0 to 1"),
        ({"b_tags": [1, 0]}, "one entry for each"),
        ({"b_tags": [0.3, 0.9, 0.1]}, "not tested"),
        ({"w_mass": [70, 80], "history": True}, "single w_mass"),
    ],
)
def test_bad_parameters_are_named(top_jets, given, message):
    with pytest.raises(InputError, match=message):
        shower_deconstruction(top_jets[3], **given)


def test_too_many_microjets_are_refused(top_jets):
    with pytest.raises(InputError, match="jet 1: shower deconstruction takes at most 13 microjets, not 15"):
        shower_deconstruction(batch([top_jets[3], np.vstack([top_jets[9], top_jets[6]])]))
