"""Large and lopsided events. A run that grows too fast would not end."""

import numpy as np
import pytest

import k4jetclus
from particle_samples import MERCEDES, batch, on_shell, random_event, rows

CALLS = {
    "durham": (lambda p: k4jetclus.cluster_jets(p, "durham", njets=3), 300_000),
    "antikt": (lambda p: k4jetclus.cluster_jets(p, "antikt", R=0.4), 300_000),
    "luclus": (lambda p: k4jetclus.cluster_jets(p, "luclus", njets=3), 300_000),
    "diclus": (lambda p: k4jetclus.cluster_jets(p, "diclus", njets=3), 4000),
    "optimal": (lambda p: k4jetclus.optimal_jets(p, njets=3, R=2), 300_000),
    "shapes": (lambda p: k4jetclus.event_shapes(p).hemispheres, 100_000),
}


@pytest.mark.parametrize("name", CALLS)
def test_too_many_particles_are_refused(name):
    call, limit = CALLS[name]
    with pytest.raises(k4jetclus.InputError, match=f"event 1: .* takes at most {limit:,} particles"):
        call(batch([MERCEDES, np.ones((limit + 1, 4))]))


@pytest.mark.parametrize("name", CALLS)
def test_a_large_event_with_one_far_particle_keeps_its_energy(name):
    call, limit = CALLS[name]
    event = np.vstack([random_event(1, min(10_000, limit // 10), 0), on_shell([1e-9, 0, 1e6])])
    assert rows(call(event).jets)[:, 3].sum() == pytest.approx(event[:, 3].sum(), rel=1e-9)


def test_luclus_on_identical_particles():
    event = np.tile(on_shell([0.3, 0.7, 1.1]), (6000, 1))
    jets = rows(k4jetclus.cluster_jets(event, "luclus", njets=3).jets)
    assert len(jets) == 3
    assert jets.sum(0) == pytest.approx(event.sum(0))
