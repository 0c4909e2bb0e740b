"""The algorithms that no peer has, against plain versions."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose

import plain_jets
from k4jetclus import cluster_jets
from particle_samples import random_event, rows

EVENTS = [random_event(seed, n) for seed, n in enumerate([4, 7, 9, 12, 16, 17, 25])]


def assert_same(ours, plain):
    assert_allclose(rows(ours.jets), plain, atol=1e-5)


@pytest.mark.parametrize(
    ("algorithm", "settings", "measure", "scheme"),
    [
        ("jade", {}, "jade", "E"),
        ("jade", {"scheme": "E"}, "mass", "E"),
        ("jade", {"scheme": "E0"}, "jade", "E0"),
        ("jade", {"scheme": "p"}, "jade", "p"),
        ("durham", {"scheme": "E0"}, "durham", "E0"),
        ("durham", {"measure": "luclus"}, "luclus", "E"),
        ("geneva", {}, "geneva", "E"),
    ],
)
def test_binary(algorithm, settings, measure, scheme):
    for event in EVENTS:
        ours = cluster_jets(event, algorithm, njets=3, **settings)
        assert_same(ours, plain_jets.binary(event, measure, scheme, njets=3))
        dcut = 0.01 * (1 if algorithm == "geneva" else event[:, 3].sum() ** 2)
        assert_same(ours.at(ycut=0.01), plain_jets.binary(event, measure, scheme, dcut=dcut))


@pytest.mark.parametrize("measure", ["durham", "luclus"])
@pytest.mark.parametrize(
    ("algorithm", "plain"), [("cambridge", plain_jets.cambridge), ("angular_durham", plain_jets.angular_ordered)]
)
def test_ordered_in_angle_on_both_sides_of_each_transition(algorithm, plain, measure):
    for event in EVENTS[:6]:
        ours, q2 = cluster_jets(event, algorithm, ycut=0.01, measure=measure), event[:, 3].sum() ** 2
        ranges = ours.transitions(1e-4)
        assert len(ranges) > 2
        for above, below in pairwise(ranges):
            for ycut, njets in [(below.ycut * 1.000001, above.njets), (below.ycut * 0.999999, below.njets)]:
                expected = plain(event, measure, ycut * q2)
                assert len(expected) == njets
                assert_same(ours.at(ycut=ycut), expected)
        three = ranges[ranges.njets == 3] if 3 in ranges.njets else ranges[ranges.njets > 3]
        assert_same(ours.at(njets=3), plain(event, measure, three.ycut[0] * 0.999999 * q2))
        assert all(ours.ymerge(n) == ranges.ycut[ranges.njets > n][0] for n in range(1, ranges.njets.max()))


@pytest.mark.parametrize(("precluster", "reassign"), [(True, True), (True, False), (False, True)])
def test_luclus(precluster, reassign):
    for event in [*EVENTS, random_event(9, 45)]:
        for dcut in (2.0, 30.0):
            ours = cluster_jets(event, "luclus", dcut=dcut, precluster=precluster, reassign=reassign)
            assert_same(ours, plain_jets.luclus(event, dcut, precluster * np.sqrt(dcut) / 10, reassign))


@pytest.mark.parametrize(("precluster", "reassign"), [(True, True), (True, False), (False, True)])
def test_luclus_ladder_is_of_the_closest_two_jets(precluster, reassign):
    for event in [*EVENTS, random_event(9, 45), EVENTS[0][:0], EVENTS[0][:1]]:
        ours = cluster_jets(event, "luclus", njets=2, precluster=precluster, reassign=reassign, Q=1)
        for n in range(10):
            jets = rows(ours.at(njets=n + 1).jets)
            closest = min(plain_jets.pairs(jets, plain_jets.MEASURES["luclus"]), default=[0])[0]
            assert ours.ymerge(n) == pytest.approx(closest if len(jets) > n else 0)


@pytest.mark.parametrize("mode", [0, 1, 2])
def test_diclus(mode):
    for event in EVENTS[:6]:
        assert_same(cluster_jets(event, "diclus", njets=2, mode=mode), plain_jets.diclus(event, mode))
        assert_same(cluster_jets(event, "diclus", dcut=2, mode=mode), plain_jets.diclus(event, mode, dcut=2))
        ours = cluster_jets(event, "diclus", njets=3, mode=mode, recluster=True)
        assert_same(ours, plain_jets.diclus(event, mode, 3, recluster=True))


@pytest.mark.parametrize("mode", [1, 2])
def test_diclus_leaves_out_no_triple_that_matters(mode):
    masses = np.random.default_rng(1).choice([0, 0.14, 0.94, 5], 90)
    event = random_event(2, len(masses), masses)
    ours, objects = cluster_jets(event, "diclus", njets=2, mode=mode), list(event)
    while len(objects) > 2:
        d, triple = plain_jets.softest_triple(np.array(objects), mode)
        assert ours.dmerge(len(objects) - 1) == pytest.approx(d, rel=1e-4)
        objects = plain_jets.without(objects, *triple) + plain_jets.three_to_two(*(objects[i] for i in triple), mode)


def test_own_distance():
    def pair_mass(p, q):
        return (p[3] + q[3]) ** 2 - (p[0] + q[0]) ** 2 - (p[1] + q[1]) ** 2 - (p[2] + q[2]) ** 2

    for event in EVENTS:
        assert_same(cluster_jets(event, pair_mass, njets=3), plain_jets.binary(event, "mass", njets=3))


def test_luclus_on_more_particles_than_one_mask_holds():
    event = random_event(3, 70)
    assert_same(cluster_jets(event, "luclus", dcut=30), plain_jets.luclus(event, 30, np.sqrt(30) / 10, True))
