"""One collection over a batch of events, laid out as in podio's buffers."""

from dataclasses import dataclass, field

import numpy as np

from k4jetclus.edm.columns import Jagged, event_of_each
from k4jetclus.edm.schema import OBJECT_ID, UNSET, DataType


@dataclass(slots=True)
class Collection:
    """Event i has the records data[offsets[i] : offsets[i + 1]].

    `lists` holds each relation and vector member, one list an event. A record's members "<name>_begin" and
    "<name>_end" index its event's list; a relation to one object has one entry a record. A list that is left
    out is empty, or unset.
    """

    type: DataType
    offsets: np.ndarray
    data: np.ndarray
    lists: dict[str, Jagged] = field(default_factory=dict)
    #: The collection's podio ID. The host sets it on what an algorithm returns.
    id: int = 0
    #: For a selection from other collections, the ObjectID of each record.
    origin: np.ndarray | None = None

    def object_ids(self) -> np.ndarray:
        """What a relation to each record holds."""
        if self.origin is not None:
            return self.origin
        return make_ids(local_indices(self.offsets), self.id)

    def get_list(self, name: str) -> Jagged:
        if name in self.lists:
            return self.lists[name]
        if name in self.type.single:
            return Jagged(self.offsets, make_ids(np.full(len(self.data), UNSET[0]), UNSET[1]))
        return Jagged(np.zeros_like(self.offsets), np.empty(0, self.type.list_dtypes[name]))

    def check_lists(self) -> None:
        """Compiled code follows these ranges without checking them."""
        for name, (offsets, _) in self.lists.items():
            if name in self.type.single:
                valid = np.array_equal(offsets, self.offsets)
            else:
                begin, end = self.data[f"{name}_begin"], self.data[f"{name}_end"]
                valid = bool(((begin <= end) & (end <= np.repeat(np.diff(offsets), np.diff(self.offsets)))).all())
            if not valid:
                raise ValueError(f"its '{name}' do not match its records")


@dataclass(slots=True)
class Subset:
    """A collection that only points at the records of others."""

    type: DataType
    offsets: np.ndarray
    ids: np.ndarray


def local_indices(offsets: np.ndarray) -> np.ndarray:
    """Each element's index within its event."""
    if len(offsets) == 2:
        return np.arange(offsets[1])
    return np.arange(offsets[-1]) - offsets[event_of_each(offsets)]


def make_ids(indices: np.ndarray, collection_id: int) -> np.ndarray:
    ids = np.empty(len(indices), OBJECT_ID.dtype)
    ids["index"] = indices
    ids["collectionID"] = collection_id
    return ids


def take(records: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """records[indices], many times faster than numpy's member-by-member copy."""
    return records.view(f"V{records.itemsize}").take(indices).view(records.dtype)
