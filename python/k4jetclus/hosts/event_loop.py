"""Streaming a job's events through threads, in batches, and writing them in order."""

import contextlib
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from k4jetclus.edm.parameters import Parameters
from k4jetclus.edm.reading import InputFile
from k4jetclus.edm.writing import OutputFile
from k4jetclus.hosts.job import Job, Portion, Tally

#: Of uncompressed input: in one batch, and in all those under way. Memory use is several times that.
_BATCH_BYTES, _BYTES_UNDER_WAY = 8e6, 100e6


def _batches(portion: Portion, threads: int, batch_size: int | None) -> Iterator[tuple[int, int]]:
    if batch_size is None:
        budget = min(_BATCH_BYTES, _BYTES_UNDER_WAY / (threads + 2))
        batch_size = max(1, int(budget / max(portion.bytes_per_event, 256)))
    for start in range(portion.start, portion.stop, batch_size):
        yield start, min(start + batch_size, portion.stop)


def _results(job: Job, threads: int, batch_size: int | None) -> Generator[tuple[Any, Tally]]:
    pending: deque[tuple[Future[tuple[Any, Tally]], InputFile | None]] = deque()
    files: set[InputFile] = set()

    def oldest() -> tuple[Any, Tally]:
        future, finished_file = pending.popleft()
        result = future.result()
        if finished_file:
            finished_file.close()
            files.remove(finished_file)
        return result

    pool = ThreadPoolExecutor(threads)
    try:
        for portion in job.portions():
            files.add(file := portion.file)
            for start, stop in _batches(portion, threads, batch_size):
                pending.append((pool.submit(job.process, file, start, stop), file if stop == portion.stop else None))
                if len(pending) > threads:
                    yield oldest()
        while pending:
            yield oldest()
    finally:
        pool.shutdown(cancel_futures=True)
        for file in files:
            file.close()


def run(
    job: Job,
    configuration: Parameters,
    threads: int,
    batch_size: int | None = None,
    progress: Callable[[int], object] = lambda _: None,
) -> Tally:
    total = Tally()
    with contextlib.ExitStack() as stack:
        # A thread that returns from compiled code waits this long for the GIL, many times a batch.
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(2e-4)
        output = stack.enter_context(OutputFile(job.files.output, job.contents)) if job.files.output else None
        for packed, tally in stack.enter_context(contextlib.closing(_results(job, threads, batch_size))):
            if output:
                began = time.perf_counter()
                output.write(packed)
                tally.add_time("write", time.perf_counter() - began)
            total.add(tally)
            progress(tally.events)
        if output:
            output.finish({"metadata": job.metadata, "configuration_metadata": configuration}, job.definitions)
    return total
