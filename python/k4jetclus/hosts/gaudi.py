"""The Python end of the Gaudi bridge, k4jetclus/bridge/PythonAlgorithm.cpp. Each event is a batch of one."""

import atexit
import contextlib
import logging
import threading
import traceback
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from k4jetclus.algorithms import algorithm_class
from k4jetclus.algorithms.base import Algorithm
from k4jetclus.algorithms.fused import _Fused
from k4jetclus.edm.collection import Collection, Subset
from k4jetclus.edm.columns import Jagged
from k4jetclus.edm.joining import resolve
from k4jetclus.edm.schema import OBJECT_ID, TYPES, DataType
from k4jetclus.errors import EventError, InputError
from k4jetclus.hosts.direct import DirectCall
from k4jetclus.hosts.levels import gaudi_level, python_level

#: A collection in the store: the name of its type, its ID, whether it is a subset, and podio's buffers.
Buffers = tuple[str, int, bool, list[memoryview]]


class _MessageService(logging.Handler):
    def __init__(self, send: Callable[[int, str], None]) -> None:
        super().__init__()
        self._send = send

    def emit(self, record: logging.LogRecord) -> None:
        self._send(gaudi_level(record.levelno), record.getMessage())


class _MetadataService:
    def __init__(self, access: Callable[..., Any]) -> None:
        self._access = access

    def get(self, key: str, kind: str = "String") -> list[Any] | None:
        return self._access(kind, key)

    def put(self, key: str, values: list[Any], kind: str = "String") -> None:
        self._access(kind, key, values)


def _one_event(buffer: memoryview, dtype: np.dtype) -> Jagged:
    values = np.frombuffer(buffer, dtype)
    return Jagged(np.array((0, len(values))), values)


def _view(type_name: str, id_: int, buffers: list[memoryview]) -> Collection:
    kind = TYPES[type_name]
    data = np.frombuffer(buffers[0], kind.dtype)
    collection = Collection(kind, np.array((0, len(data))), data, {}, id_)
    for number, (name, dtype) in enumerate(kind.list_dtypes.items(), 1):
        if buffers[number]:
            collection.lists[name] = _one_event(buffers[number], dtype)
    return collection


def _to_buffers(collection: Collection | Subset, kind: DataType) -> list[np.ndarray | None]:
    """None, and a list that ends early, stand for empty buffers."""
    if isinstance(collection, Subset):
        return [None, collection.ids]
    if collection.data.dtype != kind.dtype:
        raise TypeError(f"an output does not hold {kind.name}")
    if not len(collection.data):
        return []
    buffers: list[np.ndarray | None] = [collection.data]
    return buffers + [collection.lists[name].values if name in collection.lists else None for name in kind.lists]


def _explain(error: BaseException, log: logging.Logger) -> RuntimeError:
    """The bridge shows only the text of an exception."""
    if isinstance(error, InputError):
        return RuntimeError(error.problem if isinstance(error, EventError) else str(error))
    log.debug("%s", "".join(traceback.format_exception(error)))
    return RuntimeError(f"{type(error).__name__}: {error}")


class _TreeFiles:
    """Events are written in the order in which they finish, as Gaudi's own writer does."""

    def __init__(self, algorithm: Algorithm) -> None:
        self._log, self._files, self._open, self._lock = algorithm.log, {}, contextlib.ExitStack(), threading.Lock()
        for path, branches in algorithm.trees.items():
            from k4jetclus.edm.trees import TreeFile  # it brings in uproot, which no other Gaudi job needs

            self._files[path] = self._open.enter_context(TreeFile(path, branches))
            atexit.register(self._open.close)  # Gaudi does not finalize a job that failed to start

    def write(self, made: Mapping[str, Any]) -> None:
        for path, file in self._files.items():
            with self._lock:
                file.write(made[path])

    def finish(self, succeeded: bool) -> None:
        try:
            with self._open:
                for file in self._files.values() if succeeded else ():
                    file.finish()
        except BaseException as error:
            raise _explain(error, self._log) from None


def _make_execute(algorithm: Algorithm, trees: _TreeFiles) -> Callable[[list[Buffers]], list[Any]]:
    outputs = {name: TYPES[declared.types[0]] for name, declared in algorithm.outputs.items()}

    def execute(stored: list[Buffers]) -> list[Any]:
        try:
            batch = {}
            for name, (type_name, id_, is_subset, buffers) in zip(algorithm.inputs, stored, strict=False):
                algorithm.check_input(name, type_name)
                if is_subset:
                    parents = {i: _view(t, i, b) for t, i, subset, b in stored if t == type_name and not subset}
                    subset = Subset(TYPES[type_name], *_one_event(buffers[0], OBJECT_ID.dtype))
                    batch[name] = resolve(name, subset, parents.get)
                else:
                    batch[name] = _view(type_name, id_, buffers)
            made = algorithm.execute(batch)
            trees.write(made)
            return [_to_buffers(made[name], kind) for name, kind in outputs.items()]
        except BaseException as error:
            raise _explain(error, algorithm.log) from None

    return execute


def start(
    class_name: str,
    name: str,
    values: dict[str, Any],
    output_level: int,
    send: Callable[[int, str], None],
    access_metadata: Callable[..., Any],
) -> tuple[Any, ...]:
    """The inputs' names; each output's name, type and form; the functions for each event and for the end; and for a
    fused algorithm its DirectCall, and that call's description.
    """
    log = logging.getLogger(f"k4jetclus.{name}")
    log.handlers, log.propagate = [_MessageService(send)], False
    log.setLevel(python_level(output_level))
    logging.getLogger("numba").setLevel(logging.WARNING)  # k4run's --log-level DEBUG would print its bytecode
    try:
        algorithm = algorithm_class(class_name)(name, **values)
        algorithm.initialize(_MetadataService(access_metadata))
        direct = DirectCall(algorithm) if isinstance(algorithm, _Fused) else None
        trees = _TreeFiles(algorithm)
    except BaseException as error:
        raise _explain(error, log) from None
    outputs = [
        (output, declared.types[0], "subset" if declared.subset else "")
        for output, declared in algorithm.outputs.items()
    ]
    functions = _make_execute(algorithm, trees), trees.finish
    return list(algorithm.inputs), outputs, *functions, *((direct, direct.description) if direct else ())
