"""A batch of events with a jet algorithm: its jets at any cut, and its y values."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from k4jetclus.checks import check_count, check_number
from k4jetclus.errors import InputError
from k4jetclus.jets import history, plan
from k4jetclus.jets.definitions import Definition
from k4jetclus.jets.engine import STEP
from k4jetclus.jets.history import Found
from k4jetclus.momenta import Momenta, check_size
from k4jetclus.parallel import map_events

#: Time grows as the square of this: about a minute an event.
MOST_PARTICLES = 300_000
SIZE_LIMIT = MOST_PARTICLES, "jet clustering"
_PARTICLES_WORTH_A_THREAD = 8000


class Cut(NamedTuple):
    """Where clustering stops. With neither, the jets are inclusive."""

    njets: int = 0
    y: float = math.inf
    #: Whether `y` is a d, in GeV^2.
    absolute: bool = False


def make_cut(definition: Definition, njets: Any, ycut: Any, dcut: Any) -> Cut:
    if (njets is not None) + (ycut is not None) + (dcut is not None) > 1:
        raise InputError("give only one of njets, ycut and dcut")
    if njets is not None:
        return Cut(njets=check_count("njets", njets, 2 if definition.name == "diclus" else 1))
    if ycut is not None:
        return Cut(y=check_number("ycut", ycut, positive=True))
    if dcut is not None:
        if definition.name == "geneva":
            raise InputError("geneva has no distance in GeV^2: give ycut")
        return Cut(y=check_number("dcut", dcut, positive=True), absolute=True)
    if not definition.has_radius:
        raise InputError(f"{definition.name} has no inclusive jets: give njets or ycut")
    return Cut()


def size_limit(definition: Definition) -> tuple[int, str]:
    """The most particles in an event, and whose limit that is."""
    if definition.name != "diclus":
        return SIZE_LIMIT
    from k4jetclus.jets import diclus

    return diclus.MOST_PARTICLES, "diclus"


@functools.lru_cache(256)
def make_plan(
    definition: Definition, cut: Cut, with_ladder: bool = False, least: tuple[float, float] = (0.0, -math.inf)
) -> np.ndarray:
    """Loads or compiles what the plan calls. `least` is the transverse momentum and energy of a jet."""
    made, given = np.zeros(1, plan.PLAN), definition.parameters
    made["njets"], made["cut"], made["absolute"] = cut
    made["least_pt"], made["least_energy"] = least
    made["has_scale"], made["most_particles"] = definition.name != "geneva", size_limit(definition)[0]
    if definition.engine:
        made["family"] = plan.ORDERED_IN_ANGLE if definition.is_ordered_in_angle else plan.BINARY
        made["settings"] = definition.settings
        made["cluster"] = plan.call_engine.address_of(definition.engine.cluster_events)
        if definition.is_ordered_in_angle and (cut.njets or with_ladder):
            made["walk"] = plan.call_walk.address_of(definition.engine.walk_cuts)
    elif definition.name == "diclus":
        from k4jetclus.jets import diclus

        made["family"], made["cluster"] = plan.DICLUS, plan.call_diclus.address_of(diclus.cluster_events)
        made["mode"], made["recluster"] = given["mode"], given["recluster"]
    else:
        from k4jetclus.jets import luclus, luclus_ladder

        made["family"], made["cluster"] = plan.LUCLUS, plan.call_luclus.address_of(luclus.cluster_events)
        made["radius"], made["reassign"] = (given["d_init"] or -1) if given["precluster"] else 0, given["reassign"]
        made["walk"] = plan.call_luclus_ladder.address_of(luclus_ladder.find_ladder) if with_ladder else 0
    return made


class Sequence:
    def __init__(
        self,
        momenta: Momenta,
        definition: Definition,
        per_q2: np.ndarray,
        threads: int | None,
        steps: np.ndarray | None = None,
    ) -> None:
        self.momenta, self.definition, self.per_q2, self._threads = momenta, definition, per_q2, threads
        self.offsets, self._steps = momenta.rows.offsets, steps
        self._is_binary = definition.engine is not None and not definition.is_ordered_in_angle

    def _map(self, work: Callable[[tuple[np.ndarray, ...], slice], Any]) -> list[Any]:
        """work(the columns and offsets of some events, those events)."""

        def some(first: int, stop: int) -> Any:
            return work((*self.momenta.columns, self.offsets[first : stop + 1]), slice(first, stop))

        return map_events(some, self.offsets, self._threads, _PARTICLES_WORTH_A_THREAD)

    def jets(self, cut: Cut) -> Found:
        found, own = Found.empty(self.offsets), make_plan(self.definition, cut)
        clustered = self._is_binary and self._steps is not None
        steps = self._steps if clustered else np.empty(len(found.labels), STEP)

        def work(events: tuple[np.ndarray, ...], some: slice) -> None:
            plan.find_jets(*events, own, self.per_q2[some], clustered, steps, found.counts[some], *found[1:])

        self._map(work)
        self._steps = steps
        return found

    def y(self, n: int, running: bool = False) -> np.ndarray:
        """After `jets`: for each event, the y at which n + 1 jets became n."""
        n, own, y = check_count("n", n, 0), make_plan(self.definition, Cut(), True), np.empty((len(self.per_q2), 1))
        if running and own["family"] == plan.LUCLUS:
            raise InputError("luclus with preclustering or reassignment has no single ladder; use ymerge")

        def work(events: tuple[np.ndarray, ...], some: slice) -> None:
            plan.find_ladder(*events, own, self.per_q2[some], self._steps, n, running, y[some])

        self._map(work)
        return y[:, 0]

    def steps(self, cut: Cut) -> np.ndarray:
        if not self.definition.engine:
            raise InputError(f"{self.definition.name} does not merge pairs for good, so it has no history")
        if not self._is_binary or self._steps is None:
            self.jets(cut)
        assert self._steps is not None
        return self._steps

    def transitions(self, floor: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """See engine.walk_cuts. The first array is offsets."""
        walk_cuts, settings = self.definition.engine.walk_cuts, self.definition.settings
        parts = self._map(lambda events, some: walk_cuts(*events, settings, self.per_q2[some], 0, True, floor))
        lengths, edges, counts = map(np.concatenate, zip(*parts, strict=True))
        return np.concatenate([[0], lengths.cumsum()]), edges, counts


def _inverse_q2(momenta: Momenta, definition: Definition, q: Any) -> np.ndarray:
    n_events = len(momenta.rows.offsets) - 1
    if definition.name == "geneva":
        if q is not None:
            raise InputError("geneva's y does not depend on Q")
        return np.ones(n_events)
    if q is None or (isinstance(q, str) and q in ("energy", "mass")):
        per_q2 = np.empty(n_events)
        history.fill_inverse_q2(*momenta.columns, momenta.rows.offsets, q == "mass", per_q2)
        return per_q2
    values = np.asarray(q)
    if (
        values.dtype.kind not in "iuf"
        or values.shape not in ((), (n_events,))
        or not ((values > 0) & (values < 1e100)).all()
    ):
        raise InputError("Q must be 'energy', 'mass', a positive number, or one for each event")
    return np.ones(n_events) / values.astype(float) ** 2


def make_sequence(momenta: Momenta, definition: Definition, q: Any, threads: int | None) -> Sequence:
    check_size(momenta, *size_limit(definition))
    return Sequence(momenta, definition, _inverse_q2(momenta, definition, q), threads)
