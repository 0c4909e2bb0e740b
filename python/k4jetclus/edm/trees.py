"""Plain TTrees beside a job's EDM4hep output, with one entry an event and a list in every branch."""

import os
from typing import Any

import awkward as ak
import numpy as np

from k4jetclus.edm.columns import Jagged
from k4jetclus.edm.layouts import column_layout
from k4jetclus.edm.writing import RootFile
from k4jetclus.ragged import offsets_from

#: Each tree's branches, over a batch of events.
Tables = dict[str, dict[str, Jagged]]
#: uproot takes milliseconds for a basket of any size, and Gaudi's batches are single events.
_BASKET_BYTES, _BASKET_BATCHES = 4e6, 2000


def _joined(parts: list[Jagged]) -> Any:
    counts = np.concatenate([np.diff(part.offsets) for part in parts])
    return column_layout(Jagged(offsets_from(counts), np.concatenate([part.values for part in parts])))


class TreeFile(RootFile):
    """`branches` has each tree's branches with their types."""

    def __init__(self, path: str | os.PathLike[str], branches: dict[str, dict[str, Any]]) -> None:
        super().__init__(path)
        self._branches, self._bytes = branches, 0
        self._waiting: list[Tables] = []

    def _begin(self) -> None:
        self._trees = {
            name: self._file.mktree(name, {key: f"var * {np.dtype(kind).name}" for key, kind in branches.items()})
            for name, branches in self._branches.items()
        }

    def _flush(self) -> None:
        for name, branches in self._branches.items() if self._waiting else ():
            columns = {key: ak.Array(_joined([each[name][key] for each in self._waiting])) for key in branches}
            if len(next(iter(columns.values()))):
                with self._explaining():
                    self._trees[name].extend(columns)
        self._waiting, self._bytes = [], 0

    def write(self, tables: Tables) -> None:
        self._waiting.append(tables)
        self._bytes += sum(column.values.nbytes for tree in tables.values() for column in tree.values())
        if self._bytes > _BASKET_BYTES or len(self._waiting) >= _BASKET_BATCHES:
            self._flush()

    def finish(self) -> None:
        self._flush()
        self._publish()
