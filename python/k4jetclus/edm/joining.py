"""Several collections as one, and subsets as the records that they point at."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from k4jetclus.edm.collection import Collection, Subset, local_indices, take
from k4jetclus.edm.columns import Jagged, event_of_each
from k4jetclus.edm.schema import OBJECT_ID
from k4jetclus.errors import EventError
from k4jetclus.jit import Array, Input, brief_kernel
from k4jetclus.ragged import offsets_from


class Joined(NamedTuple):
    #: Each event has the records of the first collection, then those of the second, and so on.
    collection: Collection
    #: The number of the collection that each record is from.
    source: np.ndarray


@brief_kernel
def _append(
    words: Input,
    width: int,
    offsets: Input,
    number: int,
    id_: int,
    ends: Array,
    joined: Array,
    source: Array,
    ids: Array,
) -> None:
    for event in range(len(ends)):
        begin, count, at = offsets[event], offsets[event + 1] - offsets[event], ends[event]
        old, new = words[begin * width : (begin + count) * width], joined[at * width : (at + count) * width]
        for i in range(len(new)):
            new[i] = old[i]
        for i in range(count):
            source[at + i] = number
            ids[at + i]["index"], ids[at + i]["collectionID"] = i, id_
        ends[event] += count


def _interleave(parts: Sequence[Jagged], ids: Sequence[int]) -> tuple[Jagged, np.ndarray, np.ndarray]:
    offsets = parts[0].offsets
    for part in parts[1:]:
        offsets = offsets + part.offsets
    total, dtype = offsets[-1], parts[0].values.dtype
    values, source, origin = (np.empty(total, dtype), np.empty(total, np.int32), np.empty(total, OBJECT_ID.dtype))
    ends, words, width = offsets[:-1].copy(), values.view(np.uint16), dtype.itemsize // 2
    for number, part in enumerate(parts):
        _append(part.values.view(np.uint16), width, part.offsets, number, ids[number], ends, words, source, origin)
    return Jagged(offsets, values), source, origin


def join(collections: Sequence[Collection], lists: Sequence[str] = ()) -> Joined:
    """One or more collections of the same type as one, with the named relations and vector members."""
    kind = collections[0].type
    (offsets, data), source, origin = _interleave(
        [Jagged(c.offsets, c.data) for c in collections], [c.id for c in collections]
    )
    for number, collection in enumerate(collections):
        if collection.origin is not None:
            origin[source == number] = collection.origin
    joined = Collection(kind, offsets, data, origin=origin)
    for name in lists:
        parts = [collection.get_list(name) for collection in collections]
        joined.lists[name] = parts[0] if len(parts) == 1 else _interleave(parts, [0] * len(parts))[0]
        if name not in kind.single and len(parts) > 1:
            counts = np.array([np.diff(part.offsets) for part in parts], np.uint32)
            shift = (counts.cumsum(axis=0, dtype=np.uint32) - counts)[source, event_of_each(offsets)]
            data[f"{name}_begin"] += shift
            data[f"{name}_end"] += shift
    return Joined(joined, source)


def resolve(name: str, subset: Subset, find: Callable[[int], Collection | None]) -> Collection:
    """The records that a subset points at. `find` gives the collection with an ID, if there is one."""
    kind, events = subset.type, event_of_each(subset.offsets)
    if not len(subset.ids):
        return Collection(kind, subset.offsets, kind.blank(0), origin=subset.ids)
    ids, which = np.unique(subset.ids["collectionID"], return_inverse=True)
    parents = []
    for number, id_ in enumerate(ids.tolist()):
        parent = find(id_)
        if parent is None or parent.type.name != kind.name:
            event = int(events[np.argmax(which == number)])
            raise EventError(event, f"the subset '{name}' points into a collection that was dropped or not read")
        parents.append(parent)

    counts = np.array([np.diff(parent.offsets) for parent in parents])
    index = subset.ids["index"]
    if (outside := (index < 0) | (index >= counts[which, events])).any():
        raise EventError(int(events[outside.argmax()]), f"the subset '{name}' points beyond its parent collection")
    whole = join(parents, list(kind.lists)).collection
    chosen = whole.offsets[events] + (counts.cumsum(axis=0) - counts)[which, events] + index
    lists = whole.lists | {n: Jagged(subset.offsets, take(whole.lists[n].values, chosen)) for n in kind.single}
    return Collection(kind, subset.offsets, take(whole.data, chosen), lists, origin=subset.ids)


def related(collection: Collection, relation: str) -> Jagged:
    """The ObjectIDs of a relation to many, with one list a record."""
    (offsets, ids), begin = collection.get_list(relation), collection.data[f"{relation}_begin"].astype(np.int64)
    starts = offsets_from(collection.data[f"{relation}_end"] - begin)
    first = offsets[event_of_each(collection.offsets)] + begin
    return Jagged(starts, take(ids, first[event_of_each(starts)] + local_indices(starts)))


def locate(wanted: Jagged, known: Jagged) -> np.ndarray:
    """For each wanted ObjectID, the flat index of the same one among its event's known ones, or -1."""
    if not len(known.values):
        return np.full(len(wanted.values), -1)
    ids, numbers = np.unique(np.concatenate([wanted.values, known.values]).view(np.int64), return_inverse=True)
    keys = np.append(event_of_each(wanted.offsets), event_of_each(known.offsets)) * len(ids) + numbers
    own, others = np.split(keys, [len(wanted.values)])
    order = np.argsort(others)
    found = order[np.minimum(np.searchsorted(others, own, sorter=order), len(order) - 1)]
    return np.where(others[found] == own, found, -1)
