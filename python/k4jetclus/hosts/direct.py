"""What the Gaudi bridge calls for an event of a fused algorithm: compiled code, without Python or its lock.

It takes only events that are in order. The bridge hands any other to hosts/gaudi.py, which names the fault.
"""

import functools
from typing import Any

import numpy as np

from k4jetclus.algorithms.fused import BUFFERS, ID, _Fused, call_step, numbered
from k4jetclus.edm.schema import TYPES
from k4jetclus.jit import Array, allocating, c_function
from k4jetclus.native import call_c, memory_at, viewed

#: The bridge's Stored: a collection's records or, for a subset, its ObjectIDs. `kind` is -1 for a type not read.
_STORED = np.dtype([(name, "i8") for name in ("address", "size", "id", "kind", "is_subset")])
_CALL = np.dtype(
    [(name, "i8") for name in ("step", "inputs", "settings", "settings_size", "ids", "ids_size", "widths")]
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
                    if found := 0 <= begin < parent["size"]:
                        _copy(memory_at(parent["address"], parent["size"]), begin, records, row * width, width)
                    break
            if not found:
                return False
            source[row], ids[row] = number, each
            row += 1
    return True


def _run(call_address: int, stored_address: int, n_stored: int, receive: int, receiver: int) -> int:
    """Returns 1 after receive(receiver, slot, buffer, address, size) for each piece, or else 0."""
    call = viewed(memory_at(call_address, _CALL_SIZE), _CALL)[0]
    stored = viewed(memory_at(stored_address, n_stored * _STORED_SIZE), _STORED)
    first, offsets = stored[0], np.zeros(2, np.int64)
    if first["kind"] < 0:
        return 0
    width = viewed(memory_at(call["widths"] + 8 * first["kind"], 8), np.int64)[0]
    for own in stored[: call["inputs"]]:
        if own["kind"] != first["kind"]:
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
    pieces = call_step(call["step"], (settings, outputs, first["kind"], offsets, records, source, ids))
    if pieces[0][0] < 0:
        return 0
    for place, _, values in pieces:
        call_c(receive, (receiver, place // BUFFERS, place % BUFFERS, values.ctypes.data, len(values)))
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
        self._call = np.array([(*step, *memory)], _CALL)
        outputs, names = list(algorithm.outputs), [getattr(algorithm, key) for key in algorithm.slots]
        #: For the bridge: the function, its first argument, the types that it reads, and each slot's output or -1.
        self.description = (
            _compiled_run().address,
            self._call.ctypes.data,
            algorithm.input_types,
            [outputs.index(name) if name else -1 for name in names],
        )
