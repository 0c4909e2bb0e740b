from itertools import combinations, product

import numpy as np
import pytest
from numpy.linalg import eigvalsh, norm
from numpy.testing import assert_allclose

from k4jetclus import event_shapes, thrust
from k4jetclus.shapes.variables import SCALARS
from particle_samples import (
    AWKWARD_EVENTS,
    MERCEDES,
    batch,
    on_shell,
    random_event,
    reference_events,
    rotated,
    rows,
    z_events,
)


def longest_sum(momenta):
    """Over every choice of signs."""
    return norm(np.array(list(product((1, -1), repeat=len(momenta)))) @ momenta, axis=1).max()


def longest_sum_by_planes(momenta):
    """Over the planes through two particles, for events in which no third lies in one."""
    best = 0
    for pair in map(list, combinations(range(len(momenta)), 2)):
        signs = np.tile(np.sign(momenta @ np.cross(*momenta[pair])), (4, 1))
        signs[:, pair] = list(product((1, -1), repeat=2))
        best = max(best, norm(signs @ momenta, axis=1).max())
    return best


def test_thrust_and_major_against_every_choice_of_signs():
    rng = np.random.default_rng(3)
    round_events = [on_shell(rng.normal(size=(n, 3))) for n in range(1, 14) for _ in range(10)]
    on_a_grid = [on_shell(rng.integers(-2, 3, (n, 3))) for n in range(2, 13) for _ in range(20)]
    for event in [*round_events, *on_a_grid, *AWKWARD_EVENTS.values()]:
        found, p = event_shapes(event), event[:, :3]
        size, axes = norm(p, axis=1).sum(), np.array([found.thrust_axis, found.major_axis, found.minor_axis])
        assert found.thrust * size == pytest.approx(longest_sum(p))
        assert found.major * size == pytest.approx(longest_sum(p - np.outer(p @ axes[0], axes[0])), abs=1e-7)
        assert_allclose(abs(p @ axes.T).sum(0), np.array([found.thrust, found.major, found.minor]) * size, atol=1e-7)
        assert_allclose(axes @ axes.T, np.eye(3), atol=1e-7)
        assert np.isfinite([getattr(found, name) for name in SCALARS]).all()


def test_thrust_of_larger_events():
    for event in [*z_events()[:8], on_shell(np.random.default_rng(4).normal(size=(120, 3)))]:
        p = event[:, :3]
        assert thrust(event).value == pytest.approx(longest_sum_by_planes(p) / norm(p, axis=1).sum(), rel=1e-12)


def test_known_values():
    trap = on_shell([(-6, -3, -6), (0, -4, -6), (5, -4, 1), (5, 2, 4), (0, 2, -3), (-4, 7, 10)])
    assert thrust(trap).value == pytest.approx(0.7376762, abs=1e-7)
    found = event_shapes(MERCEDES)
    values = found.thrust, found.major, found.minor, found.sphericity, found.c, found.d
    assert values == pytest.approx((2 / 3, 3**-0.5, 0, 0.75, 0.75, 0), abs=1e-7)


def test_missing_momentum_is_one_more_particle():
    event = random_event(1, 20)
    balanced = np.vstack([event, on_shell(-event[:, :3].sum(0))])
    assert thrust(event, missing_momentum=True).value == pytest.approx(thrust(balanced).value)
    assert event_shapes(event, missing_momentum=True).major == pytest.approx(event_shapes(balanced).major)


def test_tensors_and_hemispheres():
    for event in z_events():
        found, p = event_shapes(event), event[:, :3]
        size = norm(p, axis=1)
        square, linear = eigvalsh(p.T @ p / (size**2).sum()), eigvalsh(p.T / size @ p / size.sum())
        assert (found.sphericity, found.aplanarity) == pytest.approx((1.5 * square[:2].sum(), 1.5 * square[0]))
        assert (found.c, found.d) == pytest.approx((3 * linear @ np.roll(linear, 1), 27 * linear.prod()))
        assert ((p @ found.sphericity_axis) ** 2).sum() == pytest.approx(square[2] * (size**2).sum())
        sides = [event[sign * p @ found.thrust_axis > 0] for sign in (1, -1)]
        jets = np.array(sorted((side.sum(0) for side in sides), key=lambda jet: -jet[3]))
        assert_allclose(rows(found.hemispheres.jets), jets)
        masses = np.sort(jets**2 @ [-1, -1, -1, 1]) / event[:, 3].sum() ** 2
        assert_allclose([found.light_mass, found.heavy_mass], masses)
        widths = sorted(
            norm(np.cross(side[:, :3], found.thrust_axis), axis=1).sum() / (2 * size.sum()) for side in sides
        )
        assert_allclose(
            [found.narrow_broadening, found.wide_broadening, found.total_broadening], [*widths, sum(widths)]
        )


def test_order_rotation_batches_and_threads():
    events = [random_event(seed, 20 + 7 * seed) for seed in range(20)]
    changed = [rotated(np.random.default_rng(1).permutation(event), 2) for event in events]
    singles, many = [event_shapes(event) for event in events], event_shapes(batch(changed * 20), threads=3)
    for name in SCALARS:
        assert_allclose(getattr(many, name), [getattr(one, name) for one in singles] * 20, atol=1e-9)


@pytest.mark.parametrize("sample", ["z91", "ww180", "tt365"])
def test_against_pythia(full_data, sample):
    ours = event_shapes(batch(reference_events(full_data, sample)))
    for peer in ("thrust", "sphericity"):
        for name, expected in np.load(full_data / f"reference/{sample}.pythia_{peer}.npz").items():
            if name in SCALARS:
                assert_allclose(getattr(ours, name), expected, atol=1e-8)
