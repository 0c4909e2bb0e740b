"""One event of a file, and the relations among its objects."""

import numpy as np

from k4jetclus.edm.collection import Collection, Subset, local_indices
from k4jetclus.edm.joining import resolve
from k4jetclus.edm.reading import InputFile
from k4jetclus.errors import InputError
from k4jetclus.ragged import offsets_from

#: What leads from a jet down to its hits, and the most steps that it takes. The limit also ends circles.
_DOWNWARDS, _MOST_STEPS = ("particles", "clusters", "hits"), 6


def as_keys(ids: np.ndarray) -> np.ndarray:
    """ObjectIDs as numbers."""
    return ids["collectionID"].astype(np.int64) << 32 | ids["index"].astype(np.uint32)


def look_up(keys: np.ndarray, known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The value of each key among the known ones, or -1."""
    unique, first = np.unique(known, return_index=True)
    return np.where(np.isin(keys, unique), np.append(values[first], -1)[np.searchsorted(unique, keys)], -1)


class Event:
    def __init__(self, file: InputFile, entry: int) -> None:
        if not 0 <= entry < file.n_events:
            known = f"its events are 0 to {file.n_events - 1}" if file.n_events else "it has none"
            raise InputError(f"{file.path}: there is no event {entry}; {known}")
        self.file, self.entry = file, entry
        self._read: dict[str, Collection] = {}

    def names(self, *types: str) -> list[str]:
        """The collections of these types, without subsets."""
        return sorted(
            n for n, stored in self.file.collections.items() if stored.type.name in types and not stored.is_subset
        )

    def __getitem__(self, name: str) -> Collection:
        if name not in self._read:
            read = self.file.read(name, self.entry, self.entry + 1)
            with self.file.naming_entries(self.entry):
                self._read[name] = resolve(name, read, self._with_id) if isinstance(read, Subset) else read
        return self._read[name]

    def _with_id(self, id_: int) -> Collection | None:
        name = self.file.name_of(id_)
        return self[name] if name and not self.file.collections[name].is_subset else None

    def keys(self, name: str) -> np.ndarray:
        return as_keys(self[name].object_ids())

    def _step_down(self, keys: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = [(keys[:0], owners[:0])]
        for id_ in np.unique(keys >> 32).tolist():
            if (collection := self._with_id(id_ & 0xFFFFFFFF)) is None:
                continue
            rows = keys & 0xFFFFFFFF
            chosen = (keys >> 32 == id_) & (rows < len(collection.data))
            for relation in (name for name in _DOWNWARDS if name in collection.lists):
                begin, end = (collection.data[f"{relation}_{s}"][rows[chosen]].astype(int) for s in ("begin", "end"))
                entries = begin.repeat(end - begin) + local_indices(offsets_from(end - begin))
                found.append((as_keys(collection.lists[relation].values[entries]), owners[chosen].repeat(end - begin)))
        keys, owners = map(np.concatenate, zip(*found, strict=True))
        keys, first = np.unique(keys, return_index=True)
        return keys, owners[first]

    def owners(self, keys: np.ndarray, name: str) -> np.ndarray:
        """For each key, the index of the object in that collection that it is, or is part of; or -1."""
        levels = [(self.keys(name), np.arange(len(self[name].data)))]
        while len(levels[-1][0]) and len(levels) <= _MOST_STEPS:
            levels.append(self._step_down(*levels[-1]))
        return look_up(keys, *map(np.concatenate, zip(*levels, strict=True)))
