"""A podio file of any version, read as batches of today's EDM4hep collections."""

import bisect
import contextlib
import functools
import json
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import uproot

from k4jetclus.edm.collection import Collection, Subset
from k4jetclus.edm.columns import Column, Jagged
from k4jetclus.edm.local_source import LocalSource
from k4jetclus.edm.parameters import Parameters, encoding_key
from k4jetclus.edm.rntuple import RNTupleTable
from k4jetclus.edm.schema import OBJECT_ID, PRIMITIVES, TYPES, Schema, collection_id, value_type
from k4jetclus.edm.table import Table
from k4jetclus.edm.ttree import TTreeTable
from k4jetclus.edm.upgrade import CannotUpgrade, Source, Stored, current_type, locate
from k4jetclus.errors import EventError, InputError, suggest
from k4jetclus.inputs import is_url

_BOOKKEEPING = {"podio_metadata", "configuration_metadata", "col_metadata", "run_metadata", "evt_metadata"}


class _Listed(NamedTuple):
    """What a file says about one of its collections."""

    id: int | None
    type: str | None


@contextlib.contextmanager
def _explaining(path: str, what: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # damage can make uproot and the decompressors raise almost anything
        detail = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"{path}: {what} ({detail})") from error


def open_root_file(path: str) -> Any:
    """This reads only the header, so it is quick."""
    remote = is_url(path)
    if not remote and not Path(path).is_file():
        raise InputError(f"{path}: no such file")
    with _explaining(path, "not a ROOT file that can be opened"):
        file = uproot.ReadOnlyFile(path, array_cache=None, **({} if remote else {"handler": LocalSource}))
        size = file.source.num_bytes
    # uproot tidies a class's name again for each branch of a TTree, which is a third of the time to open one.
    file.class_named = functools.cache(file.class_named)
    if size < file.fEND:
        file.close()
        raise InputError(f"{path}: truncated, {size} of {file.fEND} bytes")
    return file


def _identity(path: str, file: Any) -> str:
    return f"{file.hex_uuid} {file.fEND} {'' if is_url(path) else Path(path).stat().st_mtime_ns}"


def identity(path: str) -> str:
    """It changes when the file does."""
    with contextlib.closing(open_root_file(path)) as file:
        return _identity(path, file)


class InputFile:
    """Any thread may read from it. Relations come with the IDs that today's podio gives their targets."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
        #: The collections that can be read, and the reason for each that cannot.
        self.collections: dict[str, Stored] = {}
        self.unreadable: dict[str, str] = {}
        #: True if relations are numbered and the file has lost its table of the numbers.
        self.has_unnamed_relations = False
        self._file = open_root_file(self.path)
        try:
            with _explaining(self.path, "damaged"):
                self.identity = _identity(self.path, self._file)
                self._survey()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _table(self, name: str) -> Table | None:
        match self._classes.get(name):
            case "TTree":
                return TTreeTable(self._directory[name])
            case "ROOT::RNTuple":
                return RNTupleTable(self._directory[name])
            case "ROOT::Experimental::RNTuple":
                raise InputError(f"{self.path}: written in the experimental RNTuple format, from before ROOT 6.34")
        return None

    def _survey(self) -> None:
        self._directory = self._file.root_directory
        self._classes = self._directory.classnames(cycle=False, recursive=False)
        self._events, self._index = self._table("events"), self._table("podio_metadata")
        if self._events is None and self._index is None:
            raise InputError(f"{self.path}: not an EDM4hep file: it has no 'events'")
        self.n_events = self._events.n_entries if self._events else 0
        #: Frames and objects beside the events and their metadata.
        self.other_categories = sorted(self._classes.keys() - _BOOKKEEPING - {"events", "metadata"})
        frame = self._table("metadata")
        if frame and "CollectionIDs" in frame.names():  # before frames, this tree was the index
            self._index, frame = frame, None
        listed = self._list_collections()
        self._ids = {entry.id: collection_id(name) for name, entry in listed.items() if entry.id is not None}
        self._names = {collection_id(name): name for name in listed}
        self.metadata = Parameters(frame.parameters(0, 1) if frame and frame.n_entries else None)
        if isinstance(old := self._table("col_metadata"), TTreeTable) and old.n_entries:
            for id_, encoding in old.event_store_encodings().items():
                if id_ in self._ids:
                    self.metadata.put(encoding_key(self._names[self._ids[id_]]), [encoding])
        # Subsets last: without an index, only their targets tell their type.
        for name, entry in sorted(listed.items(), key=lambda item: not self._table_has(item[0])):
            try:
                self.collections[name] = self._locate(name, entry.type)
            except CannotUpgrade as reason:
                self.unreadable[name] = str(reason)

    def _table_has(self, field: str) -> bool:
        return self._events is not None and self._events.vector(field) is not None

    def _list_collections(self) -> dict[str, _Listed]:
        if self._events is None:
            return {}
        index = self._index
        fields = index.names() if index else []
        info_field = next((f for f in ("events___CollectionTypeInfo", "CollectionTypeInfo") if f in fields), None)
        info = index.first(info_field) if index and info_field else []
        if info and "name" in info[0]:
            return {row["name"]: _Listed(row["collectionID"], value_type(row["dataType"])) for row in info}
        if index and (table_field := next((f for f in ("events___idTable", "CollectionIDs") if f in fields), None)):
            table, types = index.first(table_field), {row["_0"]: value_type(row["_1"]) for row in info}
            pairs = zip(table["m_names"], table["m_collectionIDs"], strict=True)
            return {
                name: _Listed(id_, types.get(id_))
                for name, id_ in pairs
                if self._subset_field(name) or self._table_has(name)
            }
        if index and "events___collectionNames" in fields:  # RNTuples from before podio 1.3
            columns = (index.first(f"events___{part}") for part in ("collectionNames", "idTable", "CollectionTypeInfo"))
            return {name: _Listed(id_, value_type(kind)) for name, id_, kind in zip(*columns, strict=True)}
        fields = self._events.names()
        self.has_unnamed_relations = any("#" in field for field in fields)
        names = dict.fromkeys(f.removesuffix("_objIdx").partition("#")[0] for f in fields if self._table_has(f))
        numbered = [name for name in names if name.rpartition("_")[2].isdigit() and name.rpartition("_")[0] in names]
        own = [name for name in names if not name.startswith(("_", "GP")) and name not in numbered]
        if not own:
            raise InputError(f"{self.path}: not an EDM4hep file: its 'events' hold no collections")
        return dict.fromkeys(own, _Listed(None, None))

    @functools.cached_property
    def definitions(self) -> dict[str, str]:
        """The JSON of each data model that the file describes."""
        if not self._index or "EDMDefinitions" not in self._index.names():
            return {}
        return {row["_0"]: row["_1"] for row in self._index.first("EDMDefinitions")}

    @functools.cached_property
    def _extended_schema(self) -> Schema:
        foreign = {name: json.loads(text) for name, text in self.definitions.items() if name not in TYPES.definitions}
        return Schema(TYPES.definitions | foreign)

    def _subset_field(self, name: str) -> str | None:
        return next((field for field in (f"{name}_objIdx", f"{name}#0") if self._table_has(field)), None)

    def _locate(self, name: str, stored_type: str | None) -> Stored:
        assert self._events is not None
        vector, field = self._events.vector(name), self._subset_field(name)
        if vector:
            stored_type = stored_type or vector.element.removesuffix("Data")
        elif not field:
            raise CannotUpgrade("the file lists it but does not hold it")
        elif not stored_type:
            targets = self._events.leaves(field, ["collectionID"], 0, self.n_events)[1][0][:1].tolist()
            parent = targets and self._names.get(self._ids.get(targets[0], targets[0]))
            if not parent or parent not in self.collections:
                raise CannotUpgrade("the file does not say what this subset points into")
            stored_type = self.collections[parent].type.name
        familiar = stored_type in PRIMITIVES or stored_type.partition("::")[0] in ("podio", *TYPES.definitions)
        schema = TYPES if familiar else self._extended_schema
        if vector:
            return locate(self._events, name, stored_type, schema)
        assert field is not None
        return Stored(current_type(stored_type, schema), Source(field, {m: m for m in OBJECT_ID.members}), True)

    def stored(self, name: str) -> Stored:
        if name in self.unreadable:
            raise InputError(f"{self.path}: the collection '{name}' cannot be read: {self.unreadable[name]}")
        if name not in self.collections:
            raise InputError(f"{self.path}: no collection '{name}'; {suggest(name, self.collections)}")
        return self.collections[name]

    def name_of(self, id_: int) -> str | None:
        """The collection that relations with this ID point into, if it can be read."""
        name = self._names.get(id_)
        return name if name in self.collections else None

    def size(self, names: Iterable[str]) -> int:
        """The uncompressed bytes of these collections."""
        stored = [self.collections[name] for name in names]
        sources = [source for entry in stored for source in (entry.data, *entry.lists.values())]
        return sum(self._events.size(source.field) for source in sources) if self._events else 0

    def _vector(self, source: Source, allocate: Any, start: int, stop: int) -> Jagged:
        assert self._events is not None
        offsets, columns = self._events.leaves(source.field, list(source.members.values()), start, stop)
        records = allocate(offsets[-1])
        for member, column in zip(source.members, columns, strict=True):
            records[member or ...] = column
        if records.dtype == OBJECT_ID.dtype and any(old != new for old, new in self._ids.items()):
            ids, which = np.unique(records["collectionID"], return_inverse=True)
            renumbered = np.array([self._ids.get(id_, id_) for id_ in ids.tolist()], np.uint32)[which]
            np.copyto(records["collectionID"], renumbered, where=records["index"] >= 0)
        return Jagged(offsets, records)

    def _collection(self, name: str, start: int, stop: int) -> Collection | Subset:
        stored = self.stored(name)
        kind = stored.type
        if stored.is_subset:
            return Subset(kind, *self._vector(stored.data, lambda n: np.zeros(n, OBJECT_ID.dtype), start, stop))
        lists = {
            member: self._vector(source, functools.partial(np.zeros, dtype=kind.list_dtypes[member]), start, stop)
            for member, source in stored.lists.items()
        }
        collection = Collection(kind, *self._vector(stored.data, kind.blank, start, stop), lists, collection_id(name))
        collection.check_lists()
        return collection

    def _naming_damage(self, what: str, read: Callable[[int, int], Any], start: int, stop: int) -> Any:
        def fails(end: int) -> bool:
            with contextlib.suppress(Exception):
                read(start, end + 1)
                return False
            return True

        try:
            return read(start, stop)
        except InputError:
            raise
        except Exception:
            entry = start + bisect.bisect_left(range(start, stop - 1), True, key=fails)
            with _explaining(f"{self.path}, entry {entry}", f"{what} damaged"):
                raise

    def read(self, name: str, start: int, stop: int) -> Collection | Subset:
        return self._naming_damage(f"'{name}' is", functools.partial(self._collection, name), start, stop)

    def parameters(self, start: int, stop: int) -> dict[str, Column]:
        assert self._events is not None
        return self._naming_damage("the event parameters are", self._events.parameters, start, stop)

    @contextlib.contextmanager
    def naming_entries(self, start: int) -> Iterator[None]:
        """Turn a fault in a batch that begins at `start` into one that names this file and the entry."""
        try:
            yield
        except EventError as error:
            raise InputError(f"{self.path}, entry {start + error.event}: {error.problem}") from None
