"""Reading a category that podio wrote as a TTree."""

import bisect
import functools
import re
from typing import Any

import numpy as np
import uproot

from k4jetclus.edm import parameters
from k4jetclus.edm.columns import Column, Jagged, Text, from_python
from k4jetclus.edm.schema import PRIMITIVES
from k4jetclus.edm.table import RecentBlocks, Vector, concatenate
from k4jetclus.ragged import offsets_from

# Types are taken from the branches themselves. uproot would first parse the file's streamers, which takes longer
# than reading a small file, and would not recognise the strings in some files' vectors of tuples.
_NUMBERS = {
    code: np.dtype(f">{kind}")
    for code, kind in {1: "i1", 2: "i2", 3: "i4", 4: "i8", 5: "f4", 8: "f8", 16: "i8", 18: "?"}.items()
} | {code: np.dtype(f">u{size}") for code, size in {11: 1, 12: 2, 13: 4, 14: 8, 17: 8}.items()}
#: Added to ROOT's type code for an array of fixed size.
_FIXED_ARRAY = 20
_STRINGS = uproot.AsObjects(uproot.containers.AsArray(True, False, uproot.containers.AsString(False), ()))
#: Before the items of a std::vector: byte count, version and size.
_VECTOR_HEADER = 10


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


def _shape(branch: Any) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\[(\d+)\]", branch.name)))


def _number_type(branch: Any) -> np.dtype | None:
    """Of a branch that holds one member of a vector of structs."""
    code, shape = branch.member("fStreamerType"), _shape(branch)
    number = _NUMBERS.get(code - _FIXED_ARRAY * bool(shape))
    return None if number is None else np.dtype((number, shape))


def _parameter_type(branch: Any) -> Any:
    kind, depth = parameters.FIELDS[branch.name]
    item = uproot.containers.AsString(False) if kind is str else np.dtype(kind).newbyteorder(">")
    item = item if depth == 1 else uproot.containers.AsVector(False, item)
    return uproot.AsObjects(uproot.containers.AsVector(True, item), branch)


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
        class_name = name in self._branches and self._branches[name].member("fClassName", none_if_missing=True)
        match = re.fullmatch(r"vector<(.+?) ?>", str(class_name))
        return Vector(match[1], {member: _shape(b) for member, b in self._members(name).items()}) if match else None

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

    def leaves(self, name: str, members: list[str], start: int, stop: int) -> tuple[np.ndarray, list[np.ndarray]]:
        # The baskets are read directly: uproot's arrays would rebuild the same offsets for every member.
        offsets, columns = None, []
        for member in members:
            branch = self._members(name)[member]
            if member:
                dtype, header = _number_type(branch), 0
                assert dtype is not None, f"{branch.name} does not hold numbers"
            else:
                dtype, header = (PRIMITIVES[branch.member("fClassName")[7:-1]].newbyteorder(">"), _VECTOR_HEADER)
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

    def _python(self, branch: Any, start: int, stop: int, interpretation: Any = None) -> list[Any]:
        return _plain(branch.array(interpretation, start, stop, array_cache=None, library="np"))

    def parameters(self, start: int, stop: int) -> dict[str, Column]:
        columns = {}
        old = {b.name: b.branches for b in getattr(self._branches.get("PARAMETERS"), "branches", ())}
        for kind in parameters.KINDS:
            fields = f"GP{kind}Keys", f"GP{kind}Values"
            keys = self._branches.get(fields[0])
            if f"_{kind.lower()}Map" in old:
                for field, branch in zip(fields, old[f"_{kind.lower()}Map"], strict=True):
                    columns[field] = from_python(self._python(branch, start, stop), *parameters.FIELDS[field])
            elif keys is None or sum(map(len, self._raw(keys, start, stop)[0])) == _VECTOR_HEADER * (stop - start):
                columns |= {field: parameters.no_parameters(field, stop - start) for field in fields}
            elif stop - start == 1:  # spares the setting up of awkward's reader
                for field in fields:
                    rows = self._python(self._branches[field], start, stop, _parameter_type(self._branches[field]))
                    columns[field] = from_python(rows, *parameters.FIELDS[field])
            else:
                for field in fields:
                    array = self._branches[field].array(
                        _parameter_type(self._branches[field]), start, stop, array_cache=None
                    )
                    columns[field] = _from_layout(array.layout)
        return columns

    def first(self, name: str) -> Any:
        members = self._members(name)
        if self.vector(name) is None:
            return {member: self._python(branch, 0, 1)[0] for member, branch in members.items()}
        columns = [
            self.leaves(name, [member], 0, 1)[1][0].tolist()
            if _number_type(b) is not None
            else self._python(b, 0, 1, _STRINGS)[0]
            for member, b in members.items()
        ]
        return [dict(zip(members, row, strict=True)) for row in zip(*columns, strict=True)]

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
