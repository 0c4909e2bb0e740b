"""Clusters as lists of hits: what sliding window and topological clustering both return."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from k4jetclus.calo.hits import HITS_WORTH_A_THREAD
from k4jetclus.jit import Array, allocating
from k4jetclus.parallel import map_events
from k4jetclus.ragged import offsets_from

#: One a cluster. Topological clusters leave the angles unset.
SUMMARY = np.dtype([("energy", "f8"), ("theta", "f8"), ("phi", "f8"), ("n_hits", "i8")])


class Groups(NamedTuple):
    """Flat over the events. Each event's clusters come by falling energy, or transverse energy."""

    labels: np.ndarray  #: each hit's first cluster, or -1
    counts: np.ndarray  #: each event's number of clusters; negative if it has a faulty hit
    clusters: np.ndarray
    members: np.ndarray  #: the hits of one cluster after the other, by their index in the event

    @property
    def offsets(self) -> np.ndarray:
        return offsets_from(self.counts)


@allocating
def with_room(values: Array, used: int, needed: int) -> Array:
    """The array, or a larger one with the same first elements."""
    if used + needed <= len(values):
        return values
    larger = np.empty(2 * used + needed, values.dtype)
    for i in range(used):
        larger[i] = values[i]
    return larger


def collect(
    find: Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
    offsets: np.ndarray,
    threads: int | None,
) -> Groups:
    """`find(offsets, labels, counts)` returns the clusters and members of some events."""
    labels, counts = np.empty(offsets[-1], np.int32), np.empty(len(offsets) - 1, np.int32)

    def work(first: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        return find(offsets[first : stop + 1], labels, counts[first:stop])

    pieces = map_events(work, offsets, threads, HITS_WORTH_A_THREAD)
    joined = pieces[0] if len(pieces) == 1 else [np.concatenate(parts) for parts in zip(*pieces, strict=True)]
    return Groups(labels, counts, *joined)
