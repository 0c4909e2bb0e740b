"""Nested lists and records as numpy arrays, between the files and the collections."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from k4jetclus.ragged import offsets_from


class Jagged(NamedTuple):
    """List i is values[offsets[i] : offsets[i + 1]]. The offsets are int64 and start at 0."""

    offsets: np.ndarray
    values: Any


class Text(Jagged):
    """Strings, as lists of UTF-8 bytes."""

    __slots__ = ()


#: A dict is a list of records, with one column a member.
Column = np.ndarray | Jagged | dict[str, Any]


def event_of_each(offsets: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def to_python(column: Column) -> list[Any]:
    if isinstance(column, np.ndarray):
        return column.tolist()
    if isinstance(column, dict):
        return [dict(zip(column, row, strict=True)) for row in zip(*map(to_python, column.values()), strict=True)]
    ranges = zip(column.offsets[:-1].tolist(), column.offsets[1:].tolist(), strict=True)
    if isinstance(column, Text):
        return [column.values[begin:end].tobytes().decode(errors="surrogateescape") for begin, end in ranges]
    values = to_python(column.values)
    return [values[begin:end] for begin, end in ranges]


def from_python(rows: Sequence[Any], kind: Any, depth: int = 0) -> Column:
    """The column of `rows`, which are lists nested `depth` deep of `kind`: str or a numpy type."""
    if depth:
        inner = from_python([value for row in rows for value in row], kind, depth - 1)
        return Jagged(offsets_from([len(row) for row in rows]), inner)
    if kind is str:
        encoded = [text.encode(errors="surrogateescape") for text in rows]
        return Text(offsets_from([len(text) for text in encoded]), np.frombuffer(b"".join(encoded), np.uint8))
    return np.array(rows, kind)
