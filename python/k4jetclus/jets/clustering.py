"""The jet clustering array call."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from k4jetclus.checks import check_number
from k4jetclus.errors import InputError
from k4jetclus.jets.definitions import Definition, define
from k4jetclus.jets.one_event import PER_EVENT, PER_PARTICLE, cluster_one, labels_in, parts_of
from k4jetclus.jets.plan import SMALLEST_CUT
from k4jetclus.jets.results import Jets
from k4jetclus.jets.sequences import Cut, Sequence, make_cut, make_plan, make_sequence
from k4jetclus.momenta import DOUBLE, RECORD, Momenta, RecordArray, as_momenta
from k4jetclus.ragged import Rows


def _least(ptmin: Any, emin: Any) -> tuple[float, float]:
    least_pt = 0.0 if ptmin is None else max(0.0, check_number("ptmin", ptmin))
    return least_pt, -math.inf if emin is None else check_number("emin", emin)


def _records(rows: Rows, **columns: np.ndarray) -> Any:
    if not rows.many:
        return np.rec.fromarrays(list(columns.values()), dtype=[(k, v.dtype) for k, v in columns.items()])
    import awkward as ak

    return ak.zip(dict(zip(columns, rows.wrap(*map(np.ascontiguousarray, columns.values())), strict=True)))


class Clustering(Jets):
    """The jets at one cut, and the clustering that they came from."""

    def __init__(self, sequence: Sequence, cut: Cut, ptmin: Any, emin: Any) -> None:
        least = _least(ptmin, emin)
        super().__init__(sequence.jets(cut), sequence.momenta.rows, *least)
        self._sequence, self._cut = sequence, cut

    def at(
        self,
        *,
        njets: int | None = None,
        ycut: float | None = None,
        dcut: float | None = None,
        ptmin: float | None = None,
        emin: float | None = None,
    ) -> "Clustering":
        """The jets at another cut. Where the algorithm allows it, this does not cluster again."""
        return Clustering(self._sequence, make_cut(self._sequence.definition, njets, ycut, dcut), ptmin, emin)

    def ymerge(self, n: int) -> Any:
        """The y at which n + 1 jets became n, or 0 if there never were n + 1."""
        return self._rows.each(self._sequence.y(n))

    def ymerge_max(self, n: int) -> Any:
        """The largest y up to that step: the ycut above which there are at most n jets."""
        return self._rows.each(self._sequence.y(n, running=True))

    def dmerge(self, n: int) -> Any:
        """ymerge times Q^2, in GeV^2."""
        per_q2 = self._sequence.per_q2
        return self._rows.each(self._sequence.y(n) / np.where(per_q2 > 0, per_q2, 1))

    @property
    def history(self) -> Any:
        """Step i merged the objects `first` and `second` at the distance `d` into object n + i.

        The n particles are objects 0 to n - 1. If `second` is -1, `first` left the list instead.
        """
        steps = self._sequence.steps(self._cut)
        happened = steps["first"] >= 0
        rows = Rows(np.concatenate([[0], happened.cumsum()])[self._rows.offsets], self._rows.many)
        return _records(rows, **{name: steps[name][happened] for name in ("first", "second", "d")})

    def transitions(self, floor: float = SMALLEST_CUT) -> Any:
        """For the algorithms ordered in angle: each range of ycut down to `floor` that gives the same jets.

        There are `njets` jets for a cut at or below `ycut`, and above the next entry's.
        """
        if not self._sequence.definition.is_ordered_in_angle:
            raise InputError("only cambridge and angular_durham have transitions; use ymerge")
        offsets, edges, counts = self._sequence.transitions(check_number("floor", floor))
        return _records(Rows(offsets, self._rows.many), ycut=edges, njets=counts)


class _OfOneEvent(Clustering):
    """From the results of `cluster_one`, which are taken apart only if more than the jets is asked for."""

    #: Set by cluster_jets, with `jets`: the particles, the results, and the plan, definition and cut.
    _packed: tuple[np.ndarray, np.ndarray, tuple[np.ndarray, Definition, Cut]]

    @property
    def labels(self) -> np.ndarray:
        return labels_in(self._packed[1], len(self._packed[0]))

    def __getattr__(self, name: str) -> Any:
        if name not in ("offsets", "p4", "flat_labels", "_rows", "_sequence", "_cut"):
            raise AttributeError(f"a Clustering has no '{name}'")
        particles, results, (_, definition, self._cut) = self._packed
        jets, steps, self.flat_labels, per_q2, _, offsets, self.offsets = parts_of(results, len(particles))
        self.p4, self._rows = jets[: 4 * len(self.jets)].reshape(-1, 4), Rows(offsets, False)
        self._sequence = Sequence(Momenta(tuple(particles.T), self._rows), definition, per_q2, 1, steps)
        return vars(self)[name]

    def __repr__(self) -> str:
        return f"Clustering(jets={self.jets!r})"


# Without the constructors, which would add a tenth to the time of a small event.
_new_array, _new_object = np.ndarray.__new__, object.__new__


@functools.lru_cache(256, typed=True)
def _prepare(
    algorithm: Any, njets: Any, ycut: Any, dcut: Any, ptmin: Any, emin: Any, /, **parameters: Any
) -> tuple[np.ndarray, Definition, Cut]:
    definition = define(algorithm, parameters)
    cut = make_cut(definition, njets, ycut, dcut)
    return make_plan(definition, cut, False, _least(ptmin, emin)), definition, cut


def cluster_jets(
    particles: Any,
    algorithm: str | Callable[..., float],
    *,
    njets: int | None = None,
    ycut: float | None = None,
    dcut: float | None = None,
    ptmin: float | None = None,
    emin: float | None = None,
    Q: Any = None,
    threads: int | None = None,
    **parameters: Any,
) -> Clustering:
    """Cluster particles into jets: one event as a numpy array, or many as an awkward array.

    Parameters
    ----------
    particles
        (n, 4) of px, py, pz, E; records with such fields; `vector` momenta; or EDM4hep objects from `read`.
    algorithm
        "durham", "jade", "geneva", "luclus", "angular_durham", "cambridge", "diclus", "valencia", "ee_genkt",
        "kt", "ca" or "antikt"; or a function that numba can compile, from two tuples (px, py, pz, E) to their
        symmetric distance in GeV^2.
    njets, ycut, dcut
        Stop at this many jets, or at the first step whose y, or d = y Q^2, is not below the cut. With none of
        them, algorithms that have a radius give inclusive jets. With fewer than njets particles, each is a jet.
    ptmin, emin
        Leave out jets below this transverse momentum or energy.
    Q
        "energy" (the default) or "mass" of all the particles, a number, or one number for each event.
    threads
        The default is all cores, for inputs large enough to gain. The result does not depend on it.
    parameters
        The algorithm's own, such as R, scheme or measure: see docs/jets.md.
    """
    if type(particles) is np.ndarray and particles.ndim == 2 and Q is None and threads in (None, 1):
        try:
            prepared = _prepare(algorithm, njets, ycut, dcut, ptmin, emin, **parameters)
            doubles = particles if particles.dtype is DOUBLE else particles.astype(DOUBLE, casting="safe")
        except TypeError:  # what follows names the fault
            pass
        else:
            results = np.empty(PER_PARTICLE * len(doubles) + PER_EVENT)
            if (count := cluster_one(doubles, prepared[0], results)) >= 0:
                one = _new_object(_OfOneEvent)
                one._packed, one.jets = (doubles, results, prepared), _new_array(RecordArray, count, RECORD, results)
                return one
    definition = define(algorithm, parameters)
    cut = make_cut(definition, njets, ycut, dcut)
    return Clustering(make_sequence(as_momenta(particles), definition, Q, threads), cut, ptmin, emin)
