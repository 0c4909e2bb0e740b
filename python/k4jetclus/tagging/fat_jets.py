"""Fat jets and their microjets, by falling transverse momentum."""

import functools
from typing import Any

import numpy as np

from k4jetclus.checks import check_positive
from k4jetclus.jets.engine import NONE
from k4jetclus.jets.results import Jets
from k4jetclus.jets.sequences import SIZE_LIMIT
from k4jetclus.jit import Array, Input, allocating, kernel
from k4jetclus.kinematics import longest, pt2, set_row
from k4jetclus.lanes import i64
from k4jetclus.momenta import Momenta, as_momenta, as_records, check_size
from k4jetclus.parallel import map_events
from k4jetclus.ragged import Rows
from k4jetclus.tagging.trees import (
    PARTICLES_WORTH_A_THREAD,
    Forest,
    Tree,
    grow,
    keep_hardest,
    make_clustering,
    p4,
    parents,
    sum_nodes,
)

_NO_LABELS = np.empty(0, np.int32)
_remembered_clustering = functools.lru_cache(64, typed=True)(make_clustering)


@allocating
def hardest_jets(forest: Forest, clustering: Array, labels: Array) -> tuple[Array, Array, Array]:
    """The jets' offsets, their flat momenta, and each one's row and node in turn.

    Unless `labels` is empty, the leaves' entries get their jets.
    """
    (leaves, offsets, steps, origins), least_pt, most = forest, clustering[0]["least_pt"], clustering[0]["most"]
    size, total = longest(offsets), 0
    momenta, nodes, owner = np.empty(8 * size), np.empty(size, np.int64), np.empty(2 * size, np.int64)
    room = min(len(steps), min(most, size) * len(offsets))
    starts, jets, roots = np.empty(len(offsets), np.int64), np.empty(4 * room), np.empty(2 * room, np.int64)
    starts[0] = 0
    for row in range(len(offsets) - 1):
        tree, count = Tree(offsets[row + 1] - offsets[row], steps[offsets[row] :], momenta), i64(0)
        sum_nodes(leaves, offsets[row], tree)
        for node in range(tree.n, 2 * tree.n):
            one, two = parents(tree, node)
            if two == NONE:
                owner[one] = NONE
                if pt2(p4(tree, one)) > least_pt * least_pt:
                    nodes[count], count = one, count + 1
        for jet in range(keep_hardest(momenta, nodes, count, most)):
            set_row(jets, total, p4(tree, nodes[jet]))
            roots[2 * total], roots[2 * total + 1], owner[nodes[jet]] = row, nodes[jet], jet
            total += 1
        starts[row + 1] = total
        if len(labels):
            for node in range(2 * tree.n - 1, tree.n - 1, -1):
                one, two = parents(tree, node)
                if two != NONE:
                    owner[one] = owner[two] = owner[node]
            for i in range(tree.n):
                labels[origins[offsets[row] + i]] = owner[i]
    return starts, jets[: 4 * total], roots[: 2 * total]


@kernel
def _find_hardest(
    px: Input, py: Input, pz: Input, energy: Input, offsets: Input, clustering: Array, labels: Array
) -> tuple[Array, Array]:
    return hardest_jets(grow(px, py, pz, energy, offsets, clustering), clustering, labels)[:2]


def _find(momenta: Momenta, labels: np.ndarray, threads: int | None, *choice: Any) -> tuple[np.ndarray, np.ndarray]:
    """The jets' offsets and momenta. `choice` is for make_clustering."""
    try:
        clustering = _remembered_clustering(*choice)
    except TypeError:  # what follows names the fault
        clustering = make_clustering(*choice)
    check_size(momenta, *SIZE_LIMIT)
    offsets = momenta.rows.offsets

    def work(first: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        return _find_hardest(*momenta.columns, offsets[first : stop + 1], clustering, labels)

    parts = map_events(work, offsets, threads, PARTICLES_WORTH_A_THREAD)
    starts, jets = parts[0]
    if len(parts) > 1:
        starts = np.concatenate([[0], *(np.diff(own) for own, _ in parts)]).cumsum()
        jets = np.concatenate([own for _, own in parts])
    return starts, jets.reshape(-1, 4)


class FatJets(Jets):
    """Jets by falling transverse momentum."""

    def __init__(self, offsets: np.ndarray, jets: np.ndarray, labels: np.ndarray, momenta: Momenta) -> None:
        self.offsets, self.p4, self.flat_labels, self._all, self._rows = offsets, jets, labels, momenta, momenta.rows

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
    momenta, limit = as_momenta(particles), check_positive("max_rapidity", max_rapidity)
    labels = np.full(len(momenta.columns[0]), NONE, np.int32)
    return FatJets(*_find(momenta, labels, threads, "ca", R, ptmin, most, limit), labels, momenta)


def microjets(
    constituents: Any, *, R: float = 0.2, ptmin: float = 5.0, most: int | None = 9, threads: int | None = None
) -> Any:
    """The `most` hardest kt jets above `ptmin` within one fat jet, or within each of many, as px, py, pz and E."""
    momenta = as_momenta(constituents, of_jets=True)
    offsets, found = _find(momenta, _NO_LABELS, threads, "kt", R, ptmin, most)
    return as_records(found, momenta.rows.with_offsets(offsets))
