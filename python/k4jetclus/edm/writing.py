"""Writing podio's RNTuple layout."""

import contextlib
import json
import os
from collections.abc import Mapping
from typing import Any, Self

import awkward as ak
import numpy as np
import uproot

from k4jetclus.edm.collection import Collection, Subset
from k4jetclus.edm.columns import Column, from_python
from k4jetclus.edm.layouts import CPP_TYPE, as_lists, column_layout, record_layout
from k4jetclus.edm.pages import COMPRESSION, Pages, PageWriter, compress
from k4jetclus.edm.parameters import FIELDS, Parameters, no_parameters
from k4jetclus.edm.schema import MODEL_VERSIONS, OBJECT_ID, TYPES, DataType, collection_id, cpp_name
from k4jetclus.output import explaining, replacing

_PODIO_VERSION = (1, 7, 0)
_INFO_MEMBERS = {
    "collectionID": np.uint32,
    "dataType": str,
    "isSubset": bool,
    "schemaVersion": np.uint32,
    "name": str,
    "storageType": str,
}


def _layout(n_events: int, collections: Mapping[str, Collection | Subset], parameters: dict[str, Column] | None) -> Any:
    fields = {}
    for name in sorted(collections):
        collection = collections[name]
        if isinstance(collection, Subset):
            fields[f"{name}_objIdx"] = as_lists(collection.offsets, record_layout(collection.ids, OBJECT_ID, True))
            continue
        fields[name] = as_lists(collection.offsets, record_layout(collection.data, collection.type.element, True))
        for member, element in collection.type.lists.items():
            offsets, values = collection.get_list(member)
            fields[f"_{name}_{member}"] = as_lists(offsets, record_layout(values, element, True))
    for name in FIELDS:
        fields[name] = column_layout(parameters[name] if parameters else no_parameters(name, n_events))
    return ak.contents.RecordArray(list(fields.values()), list(fields), n_events)


def pack(
    n_events: int, collections: Mapping[str, Collection | Subset], parameters: dict[str, Column] | None = None
) -> Pages:
    """A batch as OutputFile.write takes it. Any thread may do this."""
    return compress(_layout(n_events, collections, parameters))


def _one_list(content: Any) -> Any:
    return as_lists(np.array([0, content.length]), content)


def _collection_info(contents: Mapping[str, tuple[DataType, bool]]) -> Any:
    rows = [
        (
            collection_id(name),
            kind.collection_type,
            subset,
            kind.version,
            name,
            f"std::vector<{cpp_name(kind.element)}>",
        )
        for name, (kind, subset) in sorted(contents.items())
    ]
    members = [column_layout(from_python([row[i] for row in rows], k)) for i, k in enumerate(_INFO_MEMBERS.values())]
    cpp_type = {CPP_TYPE: "podio::root_utils::CollectionWriteInfo"}
    return _one_list(ak.contents.RecordArray(members, list(_INFO_MEMBERS), parameters=cpp_type))


class RootFile:
    """Written under a hidden name, and given its own only when finished. Leaving the `with` before that removes it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)

    def _explaining(self) -> contextlib.AbstractContextManager[None]:
        return explaining(self.path)

    def _begin(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as opening:
            self._stream = opening.enter_context(replacing(self.path)).open("x+b")
            opening.callback(self._close_stream)
            self._file = uproot.recreate(self._stream, compression=COMPRESSION)
            self._begin()
            self._open = opening.pop_all()
        return self

    def _close_stream(self) -> None:
        with contextlib.suppress(OSError):  # what could not be flushed is being thrown away
            self._stream.close()

    def __exit__(self, *_: object) -> None:
        self._open.__exit__(GeneratorExit, GeneratorExit(), None)

    def _publish(self) -> None:
        with self._explaining():
            self._stream.flush()
            self._file.close()
        self._open.close()


class OutputFile(RootFile):
    """`contents` gives each collection's type and whether it is a subset."""

    def __init__(self, path: str | os.PathLike[str], contents: Mapping[str, tuple[DataType, bool]]) -> None:
        super().__init__(path)
        self._contents = contents

    def _begin(self) -> None:
        none = np.zeros(1, np.int64)
        empty = {
            name: Subset(kind, none, np.empty(0, OBJECT_ID.dtype)) if subset else Collection(kind, none, kind.blank(0))
            for name, (kind, subset) in self._contents.items()
        }
        self._events = PageWriter(self._file, "events", _layout(0, empty, None).form)

    def write(self, batch: Pages) -> None:
        with self._explaining():
            self._events.append(batch)

    def finish(self, frames: Mapping[str, Parameters], definitions: Mapping[str, str]) -> None:
        """`frames` are further categories of one frame each, and `definitions` describe foreign data models."""
        models = {"edm4hep"} | {kind.name.partition("::")[0] for kind, _ in self._contents.values()}
        own = {name: json.dumps(model) for name, model in TYPES.definitions.items() if name in models}
        described = {**definitions, **own}
        versions = {"PodioBuildVersion": _PODIO_VERSION} | {f"{name}___Version": MODEL_VERSIONS[name] for name in own}
        index = {name: column_layout(from_python([version], np.uint16, 1)) for name, version in versions.items()}
        texts = [column_layout(from_python(list(part), str)) for part in (described.keys(), described.values())]
        index["EDMDefinitions"] = _one_list(ak.contents.RecordArray(texts, None))
        index["availableCategories"] = column_layout(from_python([["events", *frames]], str, 1))
        for category in ("events", *frames):
            index[f"{category}___CollectionTypeInfo"] = _collection_info(self._contents if category == "events" else {})
        layouts = {category: _layout(1, {}, parameters.columns()) for category, parameters in frames.items()}
        layouts["podio_metadata"] = ak.contents.RecordArray(list(index.values()), list(index))
        with self._explaining():
            self._events.finish()
            for name, layout in layouts.items():
                writer = PageWriter(self._file, name, layout.form)
                writer.append(compress(layout))
                writer.finish()
        self._publish()
