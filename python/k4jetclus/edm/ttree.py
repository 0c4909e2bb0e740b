"""Reading a category that podio wrote as a TTree."""

import bisect
import functools
import re
from typing import Any

import numpy as np
import uproot

from k4jetclus.edm import parameters
from k4jetclus.edm.columns import Column, Jagged, Text, from_python, offsets_from
from k4jetclus.edm.table import RecentBlocks, Vector, concatenate

# uproot does not recognise the strings in some files' vectors of tuples.
_STRINGS = uproot.AsObjects(uproot.containers.AsArray(True, False, uproot.containers.AsString(False), ()))
#: An entry that holds an empty std::vector: byte count, version and size.
_EMPTY_VECTOR_BYTES = 10


def _plain(value: Any) -> Any:
    if isinstance(value, str | bool | int | float):
        return value
    return value.item() if isinstance(value, np.generic) else [_plain(inner) for inner in value]


def _from_layout(layout: Any) -> Column:
    if layout.is_numpy:
        return layout.data
    layout = layout.to_ListOffsetArray64(True)
    kind = Text if layout.parameter("__array__") == "string" else Jagged
    return kind(layout.offsets.data, _from_layout(layout.content[: int(layout.offsets[-1])]))


class TTreeTable:
    def __init__(self, tree: Any) -> None:
        self.n_entries: int = tree.num_entries
        self._branches = {branch.name: branch for branch in tree.branches}
        self._leaves: dict[str, dict[str, Any]] = {}
        self._entry_offsets: dict[int, list[int]] = {}
        self._recent = RecentBlocks()

    def names(self) -> list[str]:
        return list(self._branches)

    def _members(self, name: str) -> dict[str, Any]:
        if name not in self._leaves:
            branch = self._branches[name]
            members = {b.name.removeprefix(f"{name}.").partition("[")[0]: b for b in branch.branches}
            self._leaves[name] = members or {"": branch}
        return self._leaves[name]

    def vector(self, name: str) -> Vector | None:
        match = name in self._branches and re.fullmatch(
            r"(?:std::)?vector<(.+?) ?>", self._branches[name].typename
        )
        if not match:
            return None
        shapes = {
            member: tuple(map(int, re.findall(r"\[(\d+)\]", branch.name)))
            for member, branch in self._members(name).items()
        }
        return Vector(match[1], shapes)

    def size(self, name: str) -> int:
        return sum(branch.member("fTotBytes") for branch in self._members(name).values())

    def _raw(self, branch: Any, start: int, stop: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """For each basket in the range, the entries' bytes and their boundaries."""
        if id(branch) not in self._entry_offsets:
            self._entry_offsets[id(branch)] = branch.entry_offsets
        edges = self._entry_offsets[id(branch)]
        data, boundaries = [], []
        for number in range(bisect.bisect_right(edges, start) - 1, bisect.bisect_left(edges, stop)):
            first, last = edges[number], edges[number + 1]
            load = functools.partial(branch.basket, number)
            basket = self._recent.get(id(branch), number, load, first < start or stop < last)
            within = basket.byte_offsets[max(start - first, 0) : min(stop, last) - first + 1]
            data.append(basket.data[within[0] : within[-1]])
            boundaries.append(within)
        return data, boundaries

    def leaves(
        self, name: str, members: list[str], start: int, stop: int
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        # The baskets are read directly: uproot's arrays would rebuild the same offsets for every member.
        offsets, columns = None, []
        for member in members:
            branch = self._members(name)[member]
            dtype, header = branch.interpretation.content.from_dtype, branch.interpretation.header_bytes
            if offsets is not None and not offsets[-1]:
                columns.append(np.empty(0, dtype))
                continue
            data, boundaries = self._raw(branch, start, stop)
            raw = concatenate(data, np.dtype(np.uint8))
            if offsets is None:
                sizes = concatenate([np.diff(within) for within in boundaries], np.dtype(np.int64))
                offsets = offsets_from((sizes - header) // dtype.itemsize)
                if header:
                    raw = np.delete(raw, (offsets_from(sizes)[:-1, None] + np.arange(header)).ravel())
            columns.append(raw.view(dtype.base).reshape(offsets[-1], *dtype.shape))
        assert offsets is not None
        return offsets, columns

    def _python(self, branch: Any, start: int, stop: int) -> list[Any]:
        unknown = isinstance(branch.interpretation, uproot.interpretation.identify.UnknownInterpretation)
        return _plain(
            branch.array(_STRINGS if unknown else None, start, stop, array_cache=None, library="np")
        )

    def parameters(self, start: int, stop: int) -> dict[str, Column]:
        columns = {}
        old = {b.name: b.branches for b in getattr(self._branches.get("PARAMETERS"), "branches", ())}
        for kind in parameters.KINDS:
            fields = f"GP{kind}Keys", f"GP{kind}Values"
            keys = self._branches.get(fields[0])
            if f"_{kind.lower()}Map" in old:
                for field, branch in zip(fields, old[f"_{kind.lower()}Map"], strict=True):
                    columns[field] = from_python(self._python(branch, start, stop), *parameters.FIELDS[field])
            elif keys is None or sum(map(len, self._raw(keys, start, stop)[0])) == _EMPTY_VECTOR_BYTES * (
                stop - start
            ):
                columns |= {field: parameters.no_parameters(field, stop - start) for field in fields}
            elif stop - start == 1:  # spares the setting up of awkward's reader
                for field in fields:
                    rows = self._python(self._branches[field], start, stop)
                    columns[field] = from_python(rows, *parameters.FIELDS[field])
            else:
                for field in fields:
                    array = self._branches[field].array(entry_start=start, entry_stop=stop, array_cache=None)
                    columns[field] = _from_layout(array.layout)
        return columns

    def first(self, name: str) -> Any:
        values = {member: self._python(branch, 0, 1)[0] for member, branch in self._members(name).items()}
        if "" in values:
            return values[""]
        if self.vector(name) is None:
            return values
        return [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]

    def event_store_encodings(self) -> dict[int, str]:
        """The cellID encodings by collection ID, from the tree "col_metadata" of files from before frames."""
        members = self._members("colMD")
        ids = self._python(members["first"], 0, 1)[0]
        # uproot cannot read these maps of strings. Each is a count, then a block of keys and one of values.
        data = self._raw(members["second._stringMap"], 0, 1)[0][0]
        chunk, cursor = uproot.source.chunk.Chunk.wrap(None, data), uproot.Cursor(12)

        def count() -> int:
            return int(cursor.array(chunk, 1, np.dtype(">u4"), {})[0])

        encodings = {}
        for id_ in ids:
            if not (n_keys := count()):
                continue
            cursor.skip(6)
            keys = [cursor.string(chunk, {}) for _ in range(n_keys)]
            cursor.skip(6)
            for key in keys:
                values = [cursor.string(chunk, {}) for _ in range(count())]
                if key == "CellIDEncodingString" and values:
                    encodings[id_] = values[0]
        return encodings
