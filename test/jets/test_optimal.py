from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from k4jetclus import InputError, optimal_jets
from particle_samples import AWKWARD_EVENTS, batch, on_shell, random_event, reference_events, rows, z_events
from plain_jets import omega

KINEMATICS = ["spherical", "cylindrical"]


@pytest.mark.parametrize("kinematics", KINEMATICS)
def test_finds_the_least_omega_of_all_assignments(kinematics):
    for seed, radius in enumerate([0.7, 1, 1, 2]):
        event = random_event(seed, 7, mass=0)
        least = min(omega(event, np.array(labels), radius, kinematics) for labels in product((-1, 0, 1), repeat=7))
        assert optimal_jets(event, njets=2, R=radius, n_tries=100, kinematics=kinematics).omega == pytest.approx(least)


@pytest.mark.parametrize("skeleton", [False, True])
@pytest.mark.parametrize("kinematics", KINEMATICS)
def test_results_belong_together(kinematics, skeleton):
    for event in (on_shell(event[:, :3]) for event in z_events()):
        found = optimal_jets(event, njets=3, R=0.7, kinematics=kinematics, skeleton=skeleton)
        weight = event[:, 3] if kinematics == "spherical" else np.hypot(event[:, 0], event[:, 1])
        assert found.omega == pytest.approx(omega(event, found.labels, 0.7, kinematics))
        assert found.soft_energy == pytest.approx(np.average(1 - found.fractions.sum(1), weights=weight))
        assert_allclose(found.fractions.T @ event, rows(found.jets), atol=1e-9)


def test_omega_cut_gives_the_fewest_jets():
    for event in z_events():
        found = optimal_jets(event, omega_cut=0.05, n_tries=50)
        assert found.omega < 0.05 <= optimal_jets(event, njets=len(found.jets) - 1).omega


def test_no_worse_than_the_authors(full_data):
    ours = optimal_jets(batch(reference_events(full_data, "ww180")[:100]), njets=4, n_tries=10).omega
    assert (np.asarray(ours) < np.load(full_data / "reference/ww180.ojf.npz")["omega_10"] + 1e-9).all()


@pytest.mark.parametrize("kinematics", KINEMATICS)
def test_batches_threads_and_degenerate_events(kinematics):
    events, settings = (
        [*z_events(), *AWKWARD_EVENTS.values()],
        {"njets": 4, "n_tries": 2, "seed": 5, "kinematics": kinematics},
    )
    singles = [optimal_jets(event, **settings) for event in events]
    assert all(0 <= one.omega <= 1 and np.isfinite(one.p4).all() for one in singles)
    for threads in (1, 3):
        many = optimal_jets(batch(events * 5), threads=threads, **settings)
        assert_array_equal(many.p4, np.vstack([one.p4 for one in singles] * 5))
        assert many.fractions.tolist() == [one.fractions.tolist() for one in singles] * 5


@pytest.mark.parametrize(
    "settings", [{}, {"njets": 2, "omega_cut": 0.1}, {"njets": 0}, {"njets": 2, "kinematics": "flat"}]
)
def test_mistakes(settings):
    with pytest.raises(InputError, match=r"njets|kinematics"):
        optimal_jets(z_events()[0], **settings)
