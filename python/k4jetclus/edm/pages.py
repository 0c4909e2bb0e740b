"""RNTuple pages: compressed by any thread or worker, then appended to a file as they are.

uproot's `extend` would compress in the one thread that writes, give the pages no checksums, and write the footer again
for each batch. This reaches into uproot for the records around the pages.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import uproot
import xxhash
from uproot.writing import _cascadentuple as records

import k4jetclus.edm.header_hooks  # noqa: F401
from k4jetclus.edm.layouts import SPLIT_COLUMNS
from k4jetclus.edm.splitting import SPLIT, split

COMPRESSION = uproot.ZSTD(1)
_CHECKSUM_BYTES = 8


class Pages(NamedTuple):
    """One storage cluster, with one page a column."""

    n_entries: int
    #: For each column, its elements and stored bytes.
    sizes: list[tuple[int, int]]
    data: bytes


def _columns(layout: Any, length: int) -> Iterator[np.ndarray]:
    if layout.is_numpy:
        yield layout.data[:length]
    elif layout.is_record:
        for content in layout.contents:
            yield from _columns(content, length)
    elif layout.is_regular:
        yield from _columns(layout.content, length * layout.size)
    else:
        offsets = layout.offsets.data[: length + 1]
        assert offsets[0] == 0
        yield offsets[1:]
        yield from _columns(layout.content, int(offsets[-1]))


def _encode(column: np.ndarray) -> np.ndarray:
    if column.dtype == bool:
        return np.packbits(column, bitorder="little")
    return split(column) if column.dtype in SPLIT else np.ascontiguousarray(column).view(np.uint8)


def compress(layout: Any) -> Pages:
    sizes, pieces = [], []
    for column in _columns(layout, layout.length):
        stored = uproot.compression.compress(_encode(column), COMPRESSION)
        sizes.append((len(column), len(stored)))
        if len(column):
            pieces += [stored, xxhash.xxh3_64_intdigest(stored).to_bytes(_CHECKSUM_BYTES, "little")]
    return Pages(layout.length, sizes, b"".join(pieces))


class PageWriter:
    def __init__(self, file: Any, name: str, form: Any) -> None:
        form = form.copy(parameters={SPLIT_COLUMNS: True})
        self._ntuple, self._sink = file.mkrntuple(name, form)._cascading, file.file.sink
        self._entries, self._elements = 0, [0] * len(self._ntuple._header._column_keys)

    def _add(self, data: bytes) -> int:
        key = self._ntuple.add_rblob(self._sink, data, len(data))
        return key.location + key.allocation

    def append(self, pages: Pages) -> None:
        if not pages.n_entries:
            return
        position, columns = self._add(pages.data), []
        for (count, size), before in zip(pages.sizes, self._elements, strict=True):
            # A negative count says that a checksum follows the page.
            own = [records.NTuple_PageDescription(-count, records.NTuple_Locator(size, position))] if count else []
            columns.append(records.NTuple_ColumnPageListDescription(own, before, COMPRESSION.code))
            position += size + _CHECKSUM_BYTES if count else 0
        summary = records.NTuple_ClusterSummary(self._entries, pages.n_entries)
        listing = records.NTuple_PageListEnvelope(self._ntuple._header._checksum, [summary], [columns]).serialize()
        link = records.NTuple_EnvLink(len(listing), records.NTuple_Locator(len(listing), self._add(listing)))
        group = records.NTuple_ClusterGroupRecord(self._entries, pages.n_entries, 1, link)
        self._ntuple._footer.cluster_group_record_frames.append(group)
        self._entries += pages.n_entries
        self._elements = [before + count for (count, _), before in zip(pages.sizes, self._elements, strict=True)]

    def finish(self) -> None:
        footer, anchor = self._ntuple._footer.serialize(), self._ntuple._anchor
        anchor.seek_footer, anchor.nbytes_footer, anchor.len_footer = self._add(footer), len(footer), len(footer)
        self._sink.write(anchor.location, anchor.serialize())
        self._ntuple.sync(self._sink)
