"""Getting hits to the GPU and results back. CuPy provides the memory and the streams."""

import functools
import queue
import warnings
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np

from k4jetclus.calo.clue_rules import RESULT_TYPES
from k4jetclus.errors import InputError
from k4jetclus.parallel import count_threads, map_ranges, split_events
from k4jetclus.ragged import on_gpu

#: Host arrays travel in pieces of about this many hits, so that copies and kernels overlap.
PIECE = 1_000_000
MOST_STREAMS = 8

# Users cannot choose the grid: it has one block an event.
warnings.filterwarnings("ignore", message=".*Grid size .* will likely result in GPU under-utilization")


@functools.cache
def require_gpu() -> None:
    if numba.config.ENABLE_CUDASIM:
        return
    try:
        import cupy
        import numba_cuda  # noqa: F401
    except ImportError as error:
        raise InputError(
            f"the device 'cuda' needs an NVIDIA GPU and k4jetclus's extra 'cuda12' or 'cuda13' ({error})"
        ) from error
    try:
        cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        raise InputError(f"the device 'cuda' needs an NVIDIA GPU, and none was found ({error})") from error


def _view(array: Any, dtype: np.dtype | None = None) -> Any:
    """A CuPy array as numba's, without waiting for its stream. CuPy has no records, so they come as bytes."""
    from numba import cuda

    if dtype is None:
        shape, strides, dtype = array.shape, array.strides, array.dtype
    else:
        shape, strides = (array.nbytes // dtype.itemsize,), (dtype.itemsize,)
    description = {"shape": shape, "strides": strides, "typestr": dtype, "data": (array.data.ptr, False), "version": 3}
    return cuda.from_cuda_array_interface(description, array, sync=False)


def _launch(hits: Sequence[Any], offsets: np.ndarray, settings: np.ndarray) -> list[Any]:
    """The four result columns and the cluster counts, queued on CuPy's current stream."""
    from numba import cuda

    from k4jetclus.calo import clue_gpu

    n, n_events = len(hits[0]), len(offsets) - 1
    n_starts = 2 * n + clue_gpu.SPARE_SLOTS * n_events
    if numba.config.ENABLE_CUDASIM:
        results = [*(np.empty(n, kind) for kind in RESULT_TYPES), np.empty(n_events, np.int32)]
        scratch, starts = np.empty(n, clue_gpu.SCRATCH), np.empty(n_starts, np.int32)
        clue_gpu.cluster_events[n_events, 3](*hits, offsets, settings, scratch, starts, *results)
        return results

    import cupy

    results = [*(cupy.empty(n, kind) for kind in RESULT_TYPES), cupy.empty(n_events, np.int32)]
    typical = float((np.diff(offsets) ** 2).sum()) / max(n, 1)
    threads = 128 if typical < 1000 else 256 if typical < 5000 else clue_gpu.MOST_THREADS
    handle = cupy.cuda.get_current_stream().ptr
    stream = cuda.external_stream(handle) if handle else 0
    clue_gpu.cluster_events[n_events, threads, stream](
        *map(_view, hits),
        _view(cupy.asarray(offsets)),
        _view(cupy.asarray(settings.view(np.uint8)), settings.dtype),
        _view(cupy.empty(n * clue_gpu.SCRATCH.itemsize, np.uint8), clue_gpu.SCRATCH),
        _view(cupy.empty(n_starts, np.int32)),
        *map(_view, results),
    )
    return results


def _stage(column: Any) -> tuple[Any, np.ndarray | None]:
    """The column on the device, and a buffer that must live until the current stream has caught up."""
    import cupy
    import cupyx

    if on_gpu(column):
        return column, None
    if column.strides == (0,):
        return cupy.broadcast_to(cupy.full(1, column[0], column.dtype), column.shape), None
    # Only page-locked memory travels at the speed of the bus, and numpy fills it without the GIL.
    staged, on_device = cupyx.empty_pinned(column.shape, column.dtype), cupy.empty(column.shape, column.dtype)
    staged[:] = column
    on_device.set(staged, cupy.cuda.get_current_stream())
    return on_device, staged


@functools.cache
def _idle_streams(_device: int) -> queue.SimpleQueue[Any]:
    """They are kept, because CuPy pools memory by stream."""
    import cupy

    streams: queue.SimpleQueue[Any] = queue.SimpleQueue()
    for _ in range(MOST_STREAMS):
        streams.put(cupy.cuda.Stream(non_blocking=True))
    return streams


def _from_host(hits: Sequence[np.ndarray], offsets: np.ndarray, settings: np.ndarray, threads: int | None) -> list[Any]:
    import cupy
    import cupyx

    from k4jetclus.calo import clue_gpu  # noqa: F401  (compiled here, and not by racing threads)

    n, device = len(hits[0]), cupy.cuda.Device().id
    results = [*(cupyx.empty_pinned(n, kind) for kind in RESULT_TYPES), cupyx.empty_pinned(len(offsets) - 1, np.int32)]
    streams = _idle_streams(device)

    def work(first: int, stop: int) -> None:
        if offsets[first] == offsets[stop]:
            results[-1][first:stop] = 0
            return
        rows, stream = slice(offsets[first], offsets[stop]), streams.get()
        try:
            with cupy.cuda.Device(device), stream:
                staged = [_stage(column[rows]) for column in hits]
                found = _launch(
                    [on_device for on_device, _ in staged], offsets[first : stop + 1] - offsets[first], settings
                )
                for source, target in zip(
                    found, [*(r[rows] for r in results[:-1]), results[-1][first:stop]], strict=True
                ):
                    source.get(out=target, blocking=False)
                stream.synchronize()
        finally:
            streams.put(stream)

    map_ranges(work, split_events(offsets, 1 + n // PIECE), min(count_threads(threads), MOST_STREAMS))
    return results


def run_on_gpu(hits: Sequence[Any], offsets: np.ndarray, settings: np.ndarray, threads: int | None) -> list[Any]:
    """The four result columns, on the device if the hits were, and each event's number of clusters."""
    require_gpu()
    if numba.config.ENABLE_CUDASIM:
        return _launch([column.copy() for column in hits], offsets, settings)
    import cupy

    if not len(hits[0]):
        module = cupy if on_gpu(hits[0]) else np
        return [*(module.empty(0, kind) for kind in RESULT_TYPES), np.zeros(len(offsets) - 1, np.int32)]
    if not any(map(on_gpu, hits)):
        return _from_host(hits, offsets, settings, threads)
    staged = [_stage(column) for column in hits]
    *columns, counts = _launch([on_device for on_device, _ in staged], offsets, settings)
    return [*columns, counts.get()]
