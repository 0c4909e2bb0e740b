"""Reading a category that podio wrote as an RNTuple.

uproot's arrays decompress whole storage clusters, which can take a gigabyte. This reads only the pages of the
entries that are asked for.
"""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import xxhash

from k4jetclus.edm import parameters
from k4jetclus.edm.columns import Column, Jagged, Text, to_python
from k4jetclus.edm.table import RecentBlocks, Vector, concatenate
from k4jetclus.ragged import offsets_from

_COLLECTION, _RECORD = 1, 2
#: (storage cluster, first element, end) for each cluster that a range touches.
Spans = list[tuple[int, int, int]]


class RNTupleTable:
    def __init__(self, ntuple: Any) -> None:
        self.n_entries: int = ntuple.num_entries
        self._ntuple = ntuple
        self._fields = ntuple.field_records
        self._pages = ntuple.page_link_list
        self._top: dict[str, int] = {}
        self._children: dict[int, dict[str, int]] = defaultdict(dict)
        for number, field in enumerate(self._fields):
            parent = field.parent_field_id
            (self._top if parent == number else self._children[parent])[field.field_name] = number
        self._columns: dict[int, list[int]] = defaultdict(list)
        for number, column in enumerate(ntuple.column_records):
            self._columns[column.field_id].append(number)
        self._recent = RecentBlocks()

    def names(self) -> list[str]:
        return list(self._top)

    def _flatten(self, field: int, path: tuple[str, ...] = ()) -> Iterator[tuple[str, int]]:
        if self._fields[field].struct_role != _RECORD:
            yield ".".join(path), field
        else:
            for name, child in self._children[field].items():
                yield from self._flatten(child, (*path, name))

    def _members(self, name: str) -> dict[str, int]:
        return dict(self._flatten(self._children[self._top[name]]["_0"]))

    def vector(self, name: str) -> Vector | None:
        if name not in self._top or self._fields[self._top[name]].struct_role != _COLLECTION:
            return None
        repeats = {member: self._fields[field].repetition for member, field in self._members(name).items()}
        element = self._fields[self._children[self._top[name]]["_0"]].type_name
        return Vector(element.removeprefix("std::"), {member: (n,) if n else () for member, n in repeats.items()})

    def size(self, name: str) -> int:
        def below(field: int) -> int:
            own = sum(
                page.num_elements * self._ntuple.column_records[column].nbits // 8
                for column in self._columns[field]
                for cluster in self._pages
                for page in cluster[column].pages
            )
            return own + sum(map(below, self._children[field].values()))

        return below(self._top[name])

    def _page(self, cluster: int, column: int, number: int) -> np.ndarray:
        page, form = self._pages[cluster][column].pages[number], self._ntuple.get_field_metadata(column)
        if page.has_checksum:
            begin, size = page.locator.offset, page.locator.num_bytes
            stored = self._ntuple.file.source.chunk(begin, begin + size + 8).raw_data
            if xxhash.xxh3_64_intdigest(stored[:size]) != int.from_bytes(stored[size:], "little"):
                raise OSError("a page does not match its checksum")
        if form.split:  # in one pass, where uproot takes three
            n, width = page.num_elements, form.dtype.itemsize
            chunk, cursor = self._ntuple.read_locator(page.locator, n * width)
            planes = cursor.array(chunk, n * width, np.dtype(np.uint8), {}).reshape(width, n)
            values = np.stack(planes, axis=1).view(form.dtype).ravel()
        else:
            values = np.empty(page.num_elements, form.dtype)
            self._ntuple.read_page(values, cluster, column, number, form)
        self._ntuple.post_process(values, form)
        return values

    def _values(self, column: int, spans: Spans) -> np.ndarray:
        pieces = []
        for cluster, begin, end in spans:
            edges = itertools.accumulate((page.num_elements for page in self._pages[cluster][column].pages), initial=0)
            for number, (first, last) in enumerate(itertools.pairwise(edges)):
                if max(first, begin) < min(last, end):
                    load = functools.partial(self._page, cluster, column, number)
                    page = self._recent.get(column, (cluster, number), load, first < begin or end < last)
                    pieces.append(page[max(begin - first, 0) : end - first])
        return concatenate(pieces, self._ntuple.get_field_metadata(column).dtype)

    def _offsets(self, field: int, spans: Spans) -> tuple[np.ndarray, Spans]:
        """A list field's offsets, and where its items are."""
        counts, inner = [], []
        for cluster, begin, end in spans:
            ends = self._values(self._columns[field][0], [(cluster, max(begin - 1, 0), end)]).astype(np.int64)
            edges = ends if begin else np.concatenate([[0], ends])
            counts.append(np.diff(edges))
            inner.append((cluster, int(edges[0]), int(edges[-1])))
        return offsets_from(concatenate(counts, np.dtype(np.int64))), inner

    def _read(self, field: int, spans: Spans) -> Any:
        record, children = self._fields[field], self._children[field]
        if record.struct_role == _RECORD:
            return {name: self._read(child, spans) for name, child in children.items()}
        if n := record.repetition:
            return self._read(children["_0"], [(c, begin * n, end * n) for c, begin, end in spans]).reshape(-1, n)
        if record.struct_role == _COLLECTION:
            offsets, inner = self._offsets(field, spans)
            return Jagged(offsets, self._read(children["_0"], inner))
        if record.type_name == "std::string":
            offsets, inner = self._offsets(field, spans)
            return Text(offsets, self._values(self._columns[field][1], inner).view(np.uint8))
        return self._values(self._columns[field][0], spans)

    def _spans(self, start: int, stop: int) -> Spans:
        spans = (
            (number, max(start - c.num_first_entry, 0), min(stop - c.num_first_entry, c.num_entries))
            for number, c in enumerate(self._ntuple.cluster_summaries)
        )
        return [span for span in spans if span[1] < span[2]]

    def leaves(self, name: str, members: list[str], start: int, stop: int) -> tuple[np.ndarray, list[np.ndarray]]:
        offsets, inner = self._offsets(self._top[name], self._spans(start, stop))
        fields = self._members(name)
        return offsets, [self._read(fields[member], inner) for member in members]

    def parameters(self, start: int, stop: int) -> dict[str, Column]:
        spans = self._spans(start, stop)
        return {
            name: self._read(self._top[name], spans)
            if name in self._top
            else parameters.no_parameters(name, stop - start)
            for name in parameters.FIELDS
        }

    def first(self, name: str) -> Any:
        return to_python(self._read(self._top[name], self._spans(0, 1)))[0]
