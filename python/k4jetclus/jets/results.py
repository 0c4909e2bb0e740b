"""Jets as users get them."""

import functools
from typing import Any

import numpy as np

from k4jetclus.jets.history import Found, group_by_jet, select
from k4jetclus.momenta import FIELDS, as_records
from k4jetclus.ragged import Rows


class Jets:
    """The jets of one event as numpy arrays, or of many as awkward arrays."""

    def __init__(self, found: Found, rows: Rows, ptmin: float = 0.0, emin: float = -np.inf) -> None:
        #: Flat over all events: where each event's jets start, their px, py, pz, E, and each particle's jet.
        self.offsets, p4 = select(rows.offsets, *found, ptmin, emin)
        self.p4, self.flat_labels = p4.reshape(-1, 4), found.labels
        self._rows = rows

    @functools.cached_property
    def jets(self) -> Any:
        """Records of px, py, pz and E, by falling energy."""
        return as_records(self.p4, Rows(self.offsets, self._rows.many))

    @functools.cached_property
    def labels(self) -> Any:
        """Each particle's jet, or -1."""
        return self._rows.wrap(self.flat_labels)[0]

    @property
    def vectors(self) -> Any:
        """The jets as momenta of the vector package, which have pt, eta, rapidity, mass and more."""
        import vector

        columns = {name: self.jets[name] for name in FIELDS}
        return vector.zip(columns) if self._rows.many else vector.array(columns)

    def members(self) -> tuple[np.ndarray, np.ndarray]:
        """The flat indices of the particles that are in jets, jet after jet, and where each jet's start."""
        return group_by_jet(self.offsets, self._rows.offsets, self.flat_labels)

    @property
    def constituents(self) -> Any:
        """For each jet, the indices of its particles within the event."""
        indices, starts = self.members()
        if not self._rows.many:
            return [indices[starts[jet] : starts[jet + 1]] for jet in range(len(self.p4))]
        import awkward as ak

        indices -= np.repeat(self._rows.offsets[:-1], np.diff(starts[self.offsets]))
        return ak.unflatten(ak.unflatten(indices, np.diff(starts)), np.diff(self.offsets))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(jets={self.jets!r})"
