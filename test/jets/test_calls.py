"""Properties that every algorithm has, and the forms of input and output."""

import awkward as ak
import numpy as np
import pytest
import vector
from numpy.testing import assert_allclose, assert_array_equal

from k4jetclus import InputError, cluster_jets
from k4jetclus.jets.definitions import ALGORITHMS
from particle_samples import AWKWARD_EVENTS, FIELDS, MERCEDES, batch, on_shell, random_event, rotated, rows, z_events

WITH_BEAM = ["valencia", "kt", "ca", "antikt"]


def jets_of(event, algorithm):
    return rows(cluster_jets(event, algorithm, **({} if "R" in ALGORITHMS[algorithm] else {"ycut": 0.02})).jets)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_order_rotation_and_conservation(algorithm):
    for seed in range(10):
        event = random_event(seed, 40)
        jets = jets_of(event, algorithm)
        assert_allclose(jets.sum(0), event.sum(0), atol=1e-8)
        assert_allclose(jets_of(np.random.default_rng(seed).permutation(event), algorithm), jets, atol=1e-5)
        if algorithm in WITH_BEAM:
            assert_allclose(jets_of(event[:, [1, 0, 2, 3]], algorithm), jets[:, [1, 0, 2, 3]], atol=1e-8)
        else:
            assert_allclose(jets_of(rotated(event, seed), algorithm), rotated(jets, seed), atol=1e-5)


# Luclus preclusters by the particles' momenta, so it is not collinear safe.
@pytest.mark.parametrize("algorithm", sorted(set(ALGORITHMS) - {"luclus"}))
def test_soft_and_collinear_safety(algorithm):
    for seed in range(10):
        event = random_event(seed, 15, mass=0)
        jets = jets_of(event, algorithm)
        for changed in (
            np.vstack([event, 1e-10 * random_event(seed + 99, 3, 0)]),
            np.vstack([0.3 * event[:2], 0.7 * event[:2], event[2:]]),
        ):
            found = jets_of(changed, algorithm)
            assert_allclose(found[found[:, 3] > 1e-6], jets, atol=1e-4)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_batches_and_threads(algorithm):
    events = [*z_events(), *AWKWARD_EVENTS.values()]
    singles = [cluster_jets(event, algorithm, njets=3) for event in events]
    for threads in (1, 3):
        many = cluster_jets(batch(events * 20), algorithm, njets=3, threads=threads)
        assert_array_equal(many.p4, np.vstack([one.p4 for one in singles] * 20))
        assert many.labels.tolist() == [one.labels.tolist() for one in singles] * 20
        assert many.ymerge(2).tolist() == [one.ymerge(2) for one in singles] * 20


@pytest.mark.parametrize("case", AWKWARD_EVENTS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_degenerate_events(algorithm, case):
    event = AWKWARD_EVENTS[case]
    assert_allclose(jets_of(event, algorithm).sum(0), event.sum(0), atol=1e-6)
    four = cluster_jets(event, algorithm, njets=4)
    assert np.isfinite(four.p4).all() and np.isfinite(four.ymerge(2))
    if algorithm not in ("cambridge", "angular_durham") or len(event) < 4:
        assert len(four.jets) == min(4, len(event))


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [("antikt", {}), ("kt", {}), ("diclus", {"mode": 0, "njets": 3}), ("durham", {"njets": 3})],
)
def test_ghosts_change_no_jet(algorithm, settings):
    event, ghosts = random_event(1, 20, 0), 1e-100 * random_event(2, 150, 0)
    with_ghosts, without = (
        cluster_jets(e, algorithm, emin=1e-6, **settings) for e in (np.vstack([event, ghosts]), event)
    )
    assert_allclose(with_ghosts.p4, without.p4, atol=1e-4)


def test_njets_does_not_depend_on_y():
    assert len(cluster_jets(1e-100 * random_event(2, 20, 0), "antikt", njets=3).jets) == 3  # here y overflows


def test_ladder_agrees_with_the_count():
    found = cluster_jets(MERCEDES, "durham", ycut=0.33)
    assert (found.ymerge(2), found.dmerge(2), found.ymerge(3)) == pytest.approx((1 / 3, 2700, 0))
    assert (len(found.jets), len(found.at(ycut=0.34).jets)) == (3, 2)
    assert cluster_jets(MERCEDES, "durham", njets=2, Q=180).ymerge(2) == pytest.approx(1 / 12)


def test_ladder_that_is_not_monotonic():
    found = cluster_jets(on_shell([(-1, 1, -5), (-5, 0, -1), (-2, -6, -4), (8, 5, 10)]), "durham", ycut=0.03)
    assert (found.ymerge(3), found.ymerge(2), found.ymerge_max(2)) == pytest.approx(
        (0.031975, 0.029356, 0.031975), abs=1e-6
    )
    assert len(found.jets) == 4


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_one_event_alone_equals_it_among_many(algorithm):
    event = z_events()[1].astype(np.float32)
    for cut in ({"njets": 3}, {"ycut": 0.002, "emin": 4}, {"ycut": 0.001, "ptmin": 3}):
        many = cluster_jets(batch([z_events()[0], event.astype(float)]), algorithm, **cut)
        for form in (event, np.asfortranarray(event, float), event.astype(">f8"), event.tolist()):
            one = cluster_jets(form, algorithm, **cut)
            assert one.labels.tolist() == many.labels[1].tolist()
            assert_array_equal(rows(one.jets), rows(many.jets[1]))
            assert [members.tolist() for members in one.constituents] == many.constituents[1].tolist()
            assert one.ymerge(4) == many.ymerge(4)[1]
            assert_array_equal(rows(one.at(njets=2).jets), rows(many.at(njets=2).jets[1]))


def test_a_remembered_setting_does_not_admit_a_wrong_one():
    cluster_jets(MERCEDES, "durham", njets=1)
    for wrong in (True, 1.0, [1]):
        with pytest.raises(InputError, match="njets must be a whole number"):
            cluster_jets(MERCEDES, "durham", njets=wrong)


@pytest.mark.parametrize(
    "last", [{"mass": [0.14, 0.14]}, {"mass": [[], []]}, {"E": [[9, 9], [9]]}, {"E": [[9, 9], [9, 9, 9, 9]]}]
)
def test_fields_of_unequal_length(last):
    fields = dict.fromkeys(FIELDS[:3], ak.Array([[1.0, 2, 3], [4, 5, 6]]))
    with pytest.raises(InputError, match=f"{next(iter(last))} and px differ in length"):
        cluster_jets(ak.Array(fields | last), "durham", njets=3)


def test_constituents_and_history():
    events = z_events()[:3]
    many = cluster_jets(batch(events), "durham", njets=3)
    for index, event in enumerate(events):
        one = cluster_jets(event, "durham", njets=3)
        assert_allclose([event[members].sum(0) for members in one.constituents], rows(one.jets))
        assert many.constituents[index].tolist() == [members.tolist() for members in one.constituents]
        assert many.history[index].d.tolist() == one.history.d.tolist()
        objects = list(event)
        for step in one.history[: len(event) - 3]:
            objects.append(objects[step.first] + objects[step.second])
        assert all(any(np.allclose(jet, p) for p in objects) for jet in rows(one.jets))


def test_rapidity_is_not_pseudorapidity():
    jet = cluster_jets([(3, 0, 4, 13)], "antikt").vectors[0]
    assert (jet.eta, jet.rapidity, jet.mass) == pytest.approx((1.0986, 0.3180, 12), abs=1e-4)


def test_forms_of_input():
    event = np.array([(3, 0, 4, 6), (-3, 1, 0, 4), (0, 5, 1, 6), (1, 1, 1, 2)])
    expected = cluster_jets(event.astype(float), "durham", njets=2).p4
    momenta, many = vector.array(dict(zip(FIELDS, event.T, strict=True))), batch([MERCEDES, event])
    polar = ak.zip({name: getattr(momenta, name) for name in ("pt", "eta", "phi", "mass")})
    padded = batch([np.vstack([event, MERCEDES])])
    for form in [
        *(event, event.astype("f4"), event.astype(">f8"), np.asfortranarray(event), event[::-1], event.tolist()),
        *(momenta, list(momenta), polar, ak.Array(event), ak.Array([event.tolist()])),
        *(many[1], many[1:], many[[False, True]], many[1:, ::-1], padded[padded.E < 10], padded[:, :4]),
        *(many.mask[[True, True]][1:], ak.drop_none(padded.mask[padded.E < 10])),
    ]:
        assert_allclose(cluster_jets(form, "durham", njets=2).p4, expected, atol=1e-12)
    assert cluster_jets(many[:0], "durham", njets=2).jets.tolist() == []
    assert cluster_jets(ak.Array([[], []]), "durham", njets=2).jets.tolist() == [[], []]


@pytest.mark.parametrize(
    ("particles", "algorithm", "settings", "message"),
    [
        (MERCEDES, "duram", {"njets": 2}, "unknown jet algorithm 'duram'.*durham"),
        (MERCEDES, "durham", {"njets": 2, "R": 1}, "durham has no parameter 'R'"),
        (MERCEDES, "durham", {}, "give njets or ycut"),
        (MERCEDES, "durham", {"njets": 2, "ycut": 0.1}, "only one"),
        (MERCEDES, "durham", {"njets": 2.5}, "njets must be a whole number"),
        (MERCEDES, "durham", {"ycut": np.nan}, "ycut must be"),
        (MERCEDES, "durham", {"ycut": 0.1, "Q": [1, 2]}, "Q must be"),
        (MERCEDES, "jade", {"njets": 2, "scheme": "pt"}, "scheme cannot be 'pt'"),
        (MERCEDES, "kt", {"R": 0}, "R must be a positive"),
        (MERCEDES[:, :3], "kt", {}, r"shape is \(3, 3\)"),
        (batch([MERCEDES, MERCEDES * [1, np.nan, 1, 1]]), "kt", {}, "event 1.*particle 0 has py = nan"),
        (ak.mask(batch([MERCEDES]), [[True, False, True]]), "kt", {}, "None"),
        (ak.mask(batch([MERCEDES] * 2), [True, False]), "kt", {}, "None"),
        (np.ma.masked_less(MERCEDES, 0), "kt", {}, "masked"),
    ],
)
def test_mistakes(particles, algorithm, settings, message):
    with pytest.raises(InputError, match=message):
        cluster_jets(particles, algorithm, **settings)
