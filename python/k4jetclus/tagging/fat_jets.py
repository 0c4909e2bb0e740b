"""Fat jets and their microjets, by falling transverse momentum."""

import functools
from typing import Any, NamedTuple

import numpy as np

from k4jetclus.checks import check_count, check_number, check_positive
from k4jetclus.jets.definitions import Definition, define
from k4jetclus.jets.engine import NONE
from k4jetclus.jets.results import Jets
from k4jetclus.jets.sequences import MOST_PARTICLES
from k4jetclus.jit import Array, brief_kernel
from k4jetclus.kinematics import longest, pt2
from k4jetclus.momenta import Momenta, as_momenta, as_records, check_size
from k4jetclus.ragged import Rows
from k4jetclus.tagging.trees import Tree, grow, keep_hardest, p4, parents, sum_nodes

_NO_LABELS = np.empty(0, np.int32)


@brief_kernel
def _hardest_jets(
    leaves: Array, offsets: Array, steps: Array, origins: Array, least_pt: float, most: int, labels: Array
) -> tuple[Array, Array, Array]:
    """The jets' offsets, their momenta, and their rows and nodes. `labels` is filled in, unless it is empty."""
    size, room = longest(offsets), min(offsets[-1], min(most, offsets[-1]) * len(offsets))
    momenta, nodes, owner = np.empty(8 * size), np.empty(size, np.int64), np.empty(2 * size, np.int64)
    starts, jets, roots = np.empty(len(offsets), np.int64), np.empty((room, 4)), np.empty((room, 2), np.int64)
    starts[0] = total = 0
    for i in range(len(labels)):
        labels[i] = NONE
    for row in range(len(offsets) - 1):
        tree, count = Tree(offsets[row + 1] - offsets[row], steps[offsets[row] :], momenta), 0
        sum_nodes(leaves, offsets[row], tree)
        for node in range(tree.n, 2 * tree.n):
            one, two = parents(tree, node)
            if two == NONE:
                owner[one] = NONE
                if pt2(p4(tree, one)) > least_pt * least_pt:
                    nodes[count], count = one, count + 1
        for jet in range(keep_hardest(momenta, nodes, count, most)):
            jets[total, 0], jets[total, 1], jets[total, 2], jets[total, 3] = p4(tree, nodes[jet])
            roots[total, 0], roots[total, 1], owner[nodes[jet]] = row, nodes[jet], jet
            total += 1
        starts[row + 1] = total
        if len(labels):
            for node in range(2 * tree.n - 1, tree.n - 1, -1):
                one, two = parents(tree, node)
                if two != NONE:
                    owner[one] = owner[two] = owner[node]
            for i in range(tree.n):
                labels[origins[offsets[row] + i]] = owner[i]
    return starts, jets[:total], roots[:total]


class Choice(NamedTuple):
    """Which inclusive jets are wanted."""

    clustering: Definition
    ptmin: float
    most: int


@functools.lru_cache(64, typed=True)
def _choose(algorithm: str, radius: float, ptmin: float, most: int | None) -> Choice:
    limit = MOST_PARTICLES if most is None else check_count("most", most, 1)
    return Choice(define(algorithm, {"R": radius}), max(0.0, check_number("ptmin", ptmin)), limit)


def choose(algorithm: str, radius: float, ptmin: float, most: int | None) -> Choice:
    try:
        return _choose(algorithm, radius, ptmin, most)
    except TypeError:  # it cannot be hashed, and the checks say which
        return _choose.__wrapped__(algorithm, radius, ptmin, most)


class FatJets(Jets):
    """Jets by falling transverse momentum."""

    def __init__(self, momenta: Momenta, choice: Choice, max_rapidity: float, threads: int | None) -> None:
        check_size(momenta, MOST_PARTICLES, "jet clustering")
        self._all, self._rows, self.flat_labels = momenta, momenta.rows, np.empty(len(momenta.columns[0]), np.int32)
        #: The clustering of the events, which holds each jet's tree, and each jet's event and node in it.
        self.forest = grow(momenta, choice.clustering, threads, max_rapidity)
        self.offsets, self.p4, self.roots = _hardest_jets(*self.forest, choice.ptmin, choice.most, self.flat_labels)

    @functools.cached_property
    def momenta(self) -> Momenta:
        """The constituents, with one row a jet."""
        indices, starts = self.members()
        return self._all.take(indices, Rows(starts, True, True, self.offsets if self._rows.many else None))

    @property
    def particles(self) -> Any:
        """For each jet, its constituents' px, py, pz and E, as the taggers take them."""
        return as_records(np.column_stack(self.momenta.columns), self.momenta.rows)


def fat_jets(
    particles: Any,
    *,
    R: float = 1.0,
    ptmin: float = 500.0,
    max_rapidity: float = 5.0,
    most: int | None = 2,
    threads: int | None = None,
) -> FatJets:
    """The `most` hardest Cambridge/Aachen jets above `ptmin`, of the particles within `max_rapidity`."""
    choice = choose("ca", R, ptmin, most)
    return FatJets(as_momenta(particles), choice, check_positive("max_rapidity", max_rapidity), threads)


def find_microjets(constituents: Momenta, choice: Choice, threads: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Their offsets by jet, and their rows of px, py, pz and E."""
    check_size(constituents, MOST_PARTICLES, "jet clustering")
    return _hardest_jets(*grow(constituents, choice.clustering, threads), choice.ptmin, choice.most, _NO_LABELS)[:2]


def microjets(
    constituents: Any, *, R: float = 0.2, ptmin: float = 5.0, most: int | None = 9, threads: int | None = None
) -> Any:
    """The `most` hardest kt jets above `ptmin` within one fat jet, or within each of many, as px, py, pz and E."""
    momenta = as_momenta(constituents, of_jets=True)
    offsets, found = find_microjets(momenta, choose("kt", R, ptmin, most), threads)
    return as_records(found, momenta.rows.with_offsets(offsets))
