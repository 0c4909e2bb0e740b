"""What the two storage formats, TTree and RNTuple, have in common."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Protocol

import numpy as np

from k4jetclus.edm.columns import Column


class Vector(NamedTuple):
    """A top-level field of type std::vector<element>."""

    element: str
    #: The shape of each leaf of a struct, such as "position.x": (). Numbers have the one member "".
    members: dict[str, tuple[int, ...]]


class Table(Protocol):
    """One category of a file. Any thread may read from it."""

    n_entries: int

    def names(self) -> list[str]: ...

    def vector(self, name: str) -> Vector | None: ...

    def size(self, name: str) -> int:
        """The field's uncompressed bytes, over all entries."""

    def leaves(self, name: str, members: list[str], start: int, stop: int) -> tuple[np.ndarray, list[np.ndarray]]:
        """The offsets and some members of a Vector, in whatever byte order they are stored."""

    def parameters(self, start: int, stop: int) -> dict[str, Column]: ...

    def first(self, name: str) -> Any:
        """The first entry of a field, as Python objects."""


class RecentBlocks:
    """The last blocks decompressed from each column, since one block can span several batches."""

    def __init__(self) -> None:
        self._blocks: dict[Hashable, dict[Hashable, Any]] = defaultdict(dict)
        self._locks: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)

    def get(self, column: Hashable, block: Hashable, load: Callable[[], Any], shared: bool) -> Any:
        """`shared` says that the caller needs only part of the block."""
        if not shared:
            return load()
        with self._locks[column]:
            blocks = self._blocks[column]
            if block not in blocks:
                if len(blocks) == 2:
                    del blocks[next(iter(blocks))]
                blocks[block] = load()
            return blocks[block]


def concatenate(pieces: list[np.ndarray], dtype: np.dtype) -> np.ndarray:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces) if pieces else np.empty(0, dtype)
