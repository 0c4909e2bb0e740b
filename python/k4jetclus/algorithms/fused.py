"""Algorithms whose whole work is one kernel, the step. Gaudi calls it without Python (hosts/direct.py)."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from k4jetclus.algorithms.base import Algorithm
from k4jetclus.algorithms.properties import Reads
from k4jetclus.edm.collection import Collection, Subset
from k4jetclus.edm.columns import Jagged
from k4jetclus.edm.joining import join
from k4jetclus.edm.schema import OBJECT_ID, TYPES, DataType, collection_id
from k4jetclus.errors import InputError
from k4jetclus.jit import Array, Input, allocating, brief_kernel, inline
from k4jetclus.native import WHOLE, caller, types, viewed, whole
from k4jetclus.ragged import offsets_from

ID = OBJECT_ID.dtype
#: A buffer of an output: its place, its offsets by event, and its bytes. What a step leaves out is empty.
Piece = tuple[Any, Array, Array]
#: One relation of the inputs, if the algorithm asks for it: where its ObjectIDs start, at input * events + event, and
#: those ObjectIDs.
Related = tuple[Array, Array]
#: The arguments are the settings' bytes, the outputs' IDs and the number of the inputs' type; then, for the inputs
#: joined, the offsets, the records' bytes, and each record's input and ObjectID; then their Related.
call_step = caller(
    types.List(types.Tuple((WHOLE, whole("i8"), whole("u1")))),
    *(whole("u1"), whole("i8"), WHOLE),
    *(whole("i8"), whole("u1"), whole("i4"), whole(ID)),
    types.Tuple((whole("i8"), whole(ID))),
)
#: A place is an output's slot times this, plus the number of podio's buffer.
BUFFERS = 16
#: Why a step gives up: for a fault in an event, or because Python has something to do first.
FAULT, NOT_READY = np.int64(-1), np.int64(-2)
_UNRELATED = np.empty(0, np.int64), np.empty(0, ID)


def place(slot: int, kind: DataType | None = None, name: str = "") -> np.int64:
    """Of an output's records, or of one of its relations or vector members."""
    return np.int64(slot * BUFFERS + (1 + list(kind.lists).index(name) if kind else 0))


def subset_place(slot: int) -> np.int64:
    return place(slot) + 1


@inline
def id_of(outputs: Array, place: int) -> int:
    """0 if the output has no name."""
    return outputs[place // BUFFERS]


@allocating
def new_pieces() -> list[Piece]:
    return [(FAULT, np.empty(0, np.int64), np.empty(0, np.uint8)) for _ in range(0)]


@allocating
def add_piece(pieces: list[Piece], place: int, offsets: Array, values: Array) -> None:
    pieces.append((place, offsets, viewed(values, np.uint8)))


@allocating
def give_up(reason: int) -> list[Piece]:
    return [(reason, np.empty(0, np.int64), np.empty(0, np.uint8))]


@brief_kernel
def numbered(offsets: Input, id_: int) -> Array:
    """The ObjectIDs of a collection's own records."""
    ids = np.empty(offsets[-1], ID)
    for event in range(len(offsets) - 1):
        for i in range(offsets[event], offsets[event + 1]):
            ids[i]["index"], ids[i]["collectionID"] = i - offsets[event], id_
    return ids


class _Fused(Algorithm):
    step: Any
    #: The properties that name the outputs, by slot.
    slots: tuple[str, ...]
    #: A relation to many, of the inputs, that the step follows.
    relation = ""

    def make_settings(self) -> np.ndarray:
        """Records for the step. They may hold addresses, so they are made on first use, and stay in their process."""
        raise NotImplementedError

    def explain(self, batch: Mapping[str, Collection]) -> None:
        """Raises the FAULT that the step has met."""
        raise NotImplementedError

    def get_ready(self) -> None:
        """Changes `settings` in place, so that the step is not NOT_READY again."""
        raise NotImplementedError

    @functools.cached_property
    def settings(self) -> np.ndarray:
        return self.make_settings()

    @functools.cached_property
    def output_ids(self) -> np.ndarray:
        return np.array([collection_id(getattr(self, key)) for key in self.slots], np.int64)

    @functools.cached_property
    def _inputs_label(self) -> str:
        return f"{self.name}.{next(key for key, each in self.properties().items() if isinstance(each, Reads))}"

    @functools.cached_property
    def input_types(self) -> tuple[str, ...]:
        return next(iter(self.inputs.values())).types

    def execute(self, batch: Mapping[str, Collection]) -> dict[str, Collection | Subset]:
        inputs = {name: batch[name] for name in self.inputs}
        kind, *joined = join_inputs(self._inputs_label, inputs)
        arguments = self.output_ids, self.input_types.index(kind.name), *joined, self._related(inputs.values())
        while (pieces := type(self).step(self.settings.view(np.uint8), *arguments))[0][0] == NOT_READY:
            self.get_ready()
        if pieces[0][0] == FAULT:
            self.explain(inputs)
            raise AssertionError(f"{self.name} has met a fault that it cannot name")
        return self._collections_from({place: (offsets, values) for place, offsets, values in pieces}, joined[0])

    def _related(self, inputs: Iterable[Collection]) -> Related:
        if not self.relation:
            return _UNRELATED
        lists = [each.get_list(self.relation) for each in inputs]
        before = offsets_from([len(each.values) for each in lists])
        starts = [each.offsets[:-1] + first for each, first in zip(lists, before, strict=False)]
        return np.concatenate(starts), np.concatenate([each.values.view(np.int64) for each in lists]).view(ID)

    def _collections_from(self, pieces: dict[int, Any], offsets: np.ndarray) -> dict[str, Collection | Subset]:
        def take(place: int, dtype: np.dtype) -> Jagged:
            own, values = pieces.get(place) or (np.zeros_like(offsets), np.empty(0, np.uint8))
            return Jagged(own, viewed(values, dtype))

        made: dict[str, Collection | Subset] = {}
        for slot, key in enumerate(self.slots):
            if name := getattr(self, key):
                kind, first = TYPES[self.outputs[name].types[0]], slot * BUFFERS
                if self.outputs[name].subset:
                    made[name] = Subset(kind, *take(first + 1, ID))
                    continue
                lists = enumerate(kind.list_dtypes.items(), first + 1)
                filled = {member: take(at, dtype) for at, (member, dtype) in lists if at in pieces}
                made[name] = Collection(kind, *take(first, kind.dtype), filled)
        return made


def join_inputs(owner: str, named: Mapping[str, Collection]) -> tuple[DataType, Array, Array, Array, Array]:
    """Their type, then what a step takes of them."""
    first, *others = inputs = list(named.values())
    if any(other.type is not first.type for other in others):
        raise InputError(f"{owner}: {', '.join(named)} are not all of one type")
    joined, source = join(inputs) if others else (first, np.zeros(len(first.data), np.int32))
    ids = numbered(joined.offsets, joined.id) if joined.origin is None else np.require(joined.origin, None, ["C", "W"])
    return first.type, joined.offsets.copy(), np.require(joined.data, None, ["C", "W"]).view(np.uint8), source, ids
