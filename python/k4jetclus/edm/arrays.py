"""A file's collection as an awkward array."""

import os
from pathlib import Path
from typing import Any

import awkward as ak

from k4jetclus.edm.collection import Collection, Subset
from k4jetclus.edm.columns import event_of_each
from k4jetclus.edm.layouts import as_lists, record_layout
from k4jetclus.edm.reading import InputFile
from k4jetclus.edm.schema import Struct
from k4jetclus.errors import InputError, suggest


def to_awkward(collection: Collection) -> Any:
    kind = collection.type
    records = record_layout(collection.data, kind.element, cpp_types=False)
    if isinstance(kind.element, Struct):
        members = dict(zip(records.fields, records.contents, strict=True))
        events = event_of_each(collection.offsets)
        for name, element in kind.lists.items():
            offsets, values = collection.get_list(name)
            members[name] = record_layout(values, element, cpp_types=False)
            if name not in kind.single:
                starts, stops = (offsets[events] + members.pop(f"{name}_{end}").data for end in ("begin", "end"))
                members[name] = ak.contents.ListArray(ak.index.Index64(starts), ak.index.Index64(stops), members[name])
        parameters = {"__record__": kind.name}
        records = ak.contents.RecordArray(list(members.values()), list(members), parameters=parameters)
    return ak.Array(as_lists(collection.offsets, records))


def _read_hepmc(path: str, collection: str, start: int, stop: int | None) -> Any:
    from k4jetclus.generators.hepmc import read_events

    (events,) = read_events(path, stop=stop if start >= 0 and (stop or 0) > 0 else None, batch=None)
    if collection not in events:
        raise InputError(f"{path}: no collection '{collection}'; {suggest(collection, events)}")
    return to_awkward(events[collection])[start:stop]


def read(path: str | os.PathLike[str], collection: str, start: int = 0, stop: int | None = None) -> Any:
    """One collection of an EDM4hep or HepMC file, as an awkward array with one row an event.

    Members have today's names, whatever the file's version: `hits.energy`, `hits.position.x`, `hits.cellID`.
    Relations hold `index` and `collectionID`. A subset gives the objects that it points at. `start` and `stop`
    select entries, like a slice.
    """
    if ".hepmc" in Path(path).name.lower() and Path(path).suffix != ".root":
        return _read_hepmc(os.fspath(path), collection, start, stop)
    with InputFile(path) as file:
        entries = range(file.n_events)[start:stop]
        start, stop = entries.start, max(entries.start, entries.stop)
        result = file.read(collection, start, stop)
        if isinstance(result, Subset):
            from k4jetclus.edm.joining import resolve

            def find(id_: int) -> Collection | None:
                name = file.name_of(id_)
                parent = file.read(name, start, stop) if name else None
                return parent if isinstance(parent, Collection) else None

            with file.naming_entries(start):
                result = resolve(collection, result, find)
        return to_awkward(result)
