"""What the Gaudi bridge calls for an event of a fused algorithm: compiled code, without Python or its lock.

It declines an event with a fault, and one that needs a subset's relations. The bridge hands those to hosts/gaudi.py.
"""

import functools
from typing import Any

import numpy as np

from k4jetclus.algorithms.fused import BUFFERS, ID, Related, _Fused, call_step, numbered, place
from k4jetclus.edm.schema import TYPES
from k4jetclus.jit import Array, allocating, c_function
from k4jetclus.native import call_c, memory_at, viewed

#: The bridge's Stored: a collection's records or, for a subset, its ObjectIDs. `kind` is -1 for a type not read.
#: `related` is the address of the relation that the algorithm follows.
_STORED = np.dtype([(name, "i8") for name in ("address", "size", "id", "kind", "is_subset", "related", "related_size")])
_CALL = np.dtype(
    [(name, "i8") for name in ("step", "inputs", "settings", "settings_size", "ids", "ids_size", "widths", "follows")]
)
_CALL_SIZE, _STORED_SIZE, _ID_SIZE = _CALL.itemsize, _STORED.itemsize, ID.itemsize


@allocating
def _copy(old: Array, begin: int, new: Array, at: int, size: int) -> None:
    old, new = old[begin : begin + size], new[at : at + size]
    for i in range(len(old)):
        new[i] = old[i]


@allocating
def _gather(stored: Array, inputs: int, width: int, records: Array, source: Array, ids: Array) -> bool:
    """Join the first collections. False if a subset points at nothing."""
    row = 0
    for number in range(inputs):
        own = stored[number]
        data = memory_at(own["address"], own["size"])
        if not own["is_subset"]:
            _copy(data, np.int64(0), records, row * width, len(data))
            for index in range(len(data) // width):
                source[row], ids[row]["index"], ids[row]["collectionID"] = number, index, own["id"]
                row += 1
            continue
        for each in viewed(data, ID):
            begin, found = each["index"] * width, False
            for parent in stored:
                if parent["id"] == each["collectionID"] and parent["kind"] == own["kind"] and not parent["is_subset"]:
                    found = 0 <= begin < parent["size"]
                    if found:
                        _copy(memory_at(parent["address"], parent["size"]), begin, records, row * width, width)
                    break
            if not found:
                return False
            source[row], ids[row] = number, each
            row += 1
    return True


@allocating
def _related(stored: Array) -> Related:
    starts = np.zeros(len(stored) + 1, np.int64)
    for number, own in enumerate(stored):
        starts[number + 1] = starts[number] + own["related_size"] // _ID_SIZE
    ids = np.empty(starts[-1] * _ID_SIZE, np.uint8)
    for number, own in enumerate(stored):
        size = own["related_size"]
        _copy(memory_at(own["related"], size), np.int64(0), ids, starts[number] * _ID_SIZE, size)
    return starts, viewed(ids, ID)


def _run(call_address: int, stored_address: int, n_stored: int, receive: int, receiver: int) -> int:
    """Returns 1 after receive(receiver, slot, buffer, address, size) for each piece, or else 0."""
    call = viewed(memory_at(call_address, _CALL_SIZE), _CALL)[0]
    stored = viewed(memory_at(stored_address, n_stored * _STORED_SIZE), _STORED)
    first, offsets = stored[0], np.zeros(2, np.int64)
    if first["kind"] < 0:
        return 0
    width = viewed(memory_at(call["widths"] + 8 * first["kind"], 8), np.int64)[0]
    for own in stored[: call["inputs"]]:
        if own["kind"] != first["kind"] or (call["follows"] and own["is_subset"]):
            return 0
        offsets[1] += own["size"] // (_ID_SIZE if own["is_subset"] else width)
    source = np.zeros(offsets[1], np.int32)
    if call["inputs"] == 1 and not first["is_subset"]:
        records, ids = memory_at(first["address"], first["size"]), numbered(offsets, first["id"])
    else:
        records, ids = np.empty(offsets[1] * width, np.uint8), np.empty(offsets[1], ID)
        if not _gather(stored, call["inputs"], width, records, source, ids):
            return 0

    settings = memory_at(call["settings"], call["settings_size"])
    outputs = viewed(memory_at(call["ids"], call["ids_size"]), np.int64)
    related = _related(stored[: call["inputs"] * call["follows"]])
    pieces = call_step(call["step"], (settings, outputs, first["kind"], offsets, records, source, ids, related))
    if pieces[0][0] < 0:
        return 0
    for at, _, values in pieces:
        call_c(receive, (receiver, at // BUFFERS, at % BUFFERS, values.ctypes.data, len(values)))
    return 1


@functools.cache
def _compiled_run() -> Any:
    return c_function(_run)


class DirectCall:
    """It owns the memory that the addresses point at."""

    def __init__(self, algorithm: _Fused) -> None:
        self._arrays = settings, ids, widths = (
            algorithm.settings,
            algorithm.output_ids,
            np.array([TYPES[name].dtype.itemsize for name in algorithm.input_types], np.int64),
        )
        step = call_step.address_of(type(algorithm).step), len(algorithm.inputs)
        memory = settings.ctypes.data, settings.nbytes, ids.ctypes.data, ids.nbytes, widths.ctypes.data
        self._call = np.array([(*step, *memory, bool(algorithm.relation))], _CALL)
        outputs, names = list(algorithm.outputs), [getattr(algorithm, key) for key in algorithm.slots]
        #: For the bridge: the function, its first argument, the types that it reads, each slot's output or -1, and
        #: the buffer of the relation that it follows, or 0.
        self.description = (
            _compiled_run().address,
            self._call.ctypes.data,
            algorithm.input_types,
            [outputs.index(name) if name else -1 for name in names],
            int(place(0, TYPES[algorithm.input_types[0]], algorithm.relation)) if algorithm.relation else 0,
        )
