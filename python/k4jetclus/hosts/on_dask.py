"""A job on a Dask cluster. Workers turn chunks of the inputs into compressed pages, and the driver joins them."""

import concurrent.futures
import logging
import pickle
import queue
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import distributed

from k4jetclus.edm.parameters import Parameters
from k4jetclus.errors import InputError
from k4jetclus.hosts.chunk_store import Chunk, Report, Store
from k4jetclus.hosts.chunks import Recipe, process_chunk
from k4jetclus.hosts.job import Job, Tally
from k4jetclus.hosts.outputs import Outputs
from k4jetclus.output import check_is_file, explaining, split_folder

#: Of uncompressed input. A chunk is what a lost worker costs, and what a worker holds in memory.
_CHUNK_BYTES = 64e6
#: Enough for a cluster that scales with its backlog to start growing.
_FEWEST_TASKS, _TASKS_A_THREAD = 8, 3
_SECONDS_BETWEEN_COUNTS = 5


class Place(NamedTuple):
    """A chunk, and the number of its input. An input may be listed twice."""

    number: int
    chunk: Chunk


class _Production:
    def __init__(self, job: Job, client: Any, store: Store, task: tuple[bytes, int | None], chunk_size: int) -> None:
        self._job, self._client, self._store, self._size = job, client, store, chunk_size
        self._task = task
        self._running: dict[Any, Place] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._messages: set[tuple[str, int, str]] = set()
        self._most_tasks = _FEWEST_TASKS
        self.tally, self.resumed = Tally(), 0
        # Unless events are counted across inputs, only workers open them. A first chunk tells of the others.
        self._is_counted = job.files.first_event > 0 or job.files.max_events >= 0
        self._firsts, self._others = self._first_chunks(), deque[Place]()
        #: For each input that has been started: its chunks, as far as they are known.
        self._chunks: dict[int, deque[Place]] = {}
        self._finished: set[Place] = set()
        self._files_seen = self._events_seen = 0

    def _split(self, number: int, path: str, start: int, stop: int) -> list[Place]:
        return [Place(number, Chunk(path, n, min(n + self._size, stop))) for n in range(start, stop, self._size)]

    def _first_chunks(self) -> Iterator[list[Place]]:
        if self._is_counted:
            for number, portion in enumerate(self._job.portions()):
                portion.file.close()
                yield self._split(number, portion.file.path, portion.start, portion.stop)
        else:
            self._job.close()
            yield from (self._split(number, path, 0, self._size) for number, path in enumerate(self._job.files.inputs))

    def _accept(self, place: Place, report: Report) -> None:
        self._finished.add(place)
        self.tally.add(report.tally)
        self._job.note(*report.notes)
        for name, level, text in dict.fromkeys(each for each in report.messages if each not in self._messages):
            logging.getLogger(name).log(level, "%s", text)
        self._messages.update(report.messages)
        if not self._is_counted and place.chunk.start == 0:
            others = self._split(place.number, place.chunk.path, self._size, report.events_in_file)
            self._chunks[place.number] += others
            self._others += others
            self._files_seen, self._events_seen = self._files_seen + 1, self._events_seen + report.events_in_file
            self._job.expected_events = self._events_seen * len(self._job.files.inputs) // self._files_seen

    def _submit(self, place: Place) -> None:
        task = *self._task, place.chunk, self._store.drop(place.chunk)
        future = self._client.submit(process_chunk, *task, pure=False, priority=-place.number)
        self._running[future] = place
        future.add_done_callback(self._done.put)

    def _start_next(self) -> bool:
        if not self._others:
            if not (places := next(self._firsts, None)):
                return False
            self._chunks[places[0].number] = deque(places)
            self._others += places
        place = self._others.popleft()
        if report := self._store.report(place.chunk):
            self.resumed += 1
            self._accept(place, report._replace(tally=Tally(report.tally.events, report.tally.objects)))
        else:
            self._submit(place)
        return True

    def _count_workers(self) -> None:
        try:
            threads = sum(self._client.nthreads().values())
        except (OSError, AttributeError) as error:  # a client that has lost its scheduler has None for it
            raise InputError("the Dask scheduler is gone; run the job again to resume it") from error
        self._most_tasks = max(_FEWEST_TASKS, _TASKS_A_THREAD * threads)
        self._next_count = time.monotonic() + _SECONDS_BETWEEN_COUNTS

    def _collect_one(self) -> None:
        while True:
            try:
                future = self._done.get(timeout=_SECONDS_BETWEEN_COUNTS)
                break
            except queue.Empty:
                self._count_workers()
        place = self._running.pop(future)
        try:
            report, results, checksum = future.result()
        except distributed.KilledWorker:
            where = f"{place.chunk.path}, from entry {place.chunk.start}"
            raise InputError(f"{where}: every worker that tried it died; they may be short of memory") from None
        except concurrent.futures.CancelledError:
            raise InputError("the Dask scheduler is gone; run the job again to resume it") from None
        future.release()
        drop = self._store.drop(place.chunk)
        if results:
            with explaining(self._store.folder):
                drop.put(report, results)
        if results or drop.holds(checksum):
            self._accept(place, report)
        else:  # a network file system can show what a worker wrote late, or not to us
            self._store.stop_sharing()
            self._submit(place)
        if time.monotonic() > self._next_count:
            self._count_workers()

    def _take_finished(self) -> Iterator[Place]:
        while self._chunks:
            waiting = self._chunks[number := next(iter(self._chunks))]
            while waiting and waiting[0] in self._finished:
                self._finished.remove(waiting[0])
                yield waiting.popleft()
            if waiting:
                return
            del self._chunks[number]

    def in_order(self, progress: Callable[[int], object]) -> Iterator[Place]:
        """Each chunk, once it and all before it are in the store."""
        self._count_workers()
        shown, more = 0, True
        try:
            while more or self._running:
                more = len(self._running) >= self._most_tasks or self._start_next()
                if self._running and (not more or len(self._running) >= self._most_tasks):
                    self._collect_one()
                    more = True
                progress(self.tally.events - shown)
                shown = self.tally.events
                yield from self._take_finished()
        finally:
            for future in self._running:
                future.release()


def _new_folder(output: str) -> Path:
    folder = split_folder(output)
    if not output or (folder.exists() and (not folder.is_dir() or any(folder.iterdir()))):
        raise InputError(
            f"--split-output needs IOSvc.Output to name a new or empty folder, not '{folder if output else ''}'"
        )
    return folder


def run(
    job: Job,
    configuration: Parameters,
    client: Any,
    sizes: tuple[int | None, int | None],
    split: bool,
    progress: Callable[[int], object],
) -> Tally:
    """`sizes` are the events in a chunk and in a batch, or None for the defaults."""
    recipe, output = Recipe.of(job), job.files.output
    folder = _new_folder(output) if split else None
    if beside := output or next(iter(job.tree_files), ""):
        check_is_file(beside)
    store = Store(beside or "k4jetclus", recipe.fingerprint())
    chunk_size = sizes[0] or max(1, int(_CHUNK_BYTES / job.bytes_per_event))
    production = _Production(job, client, store, (pickle.dumps(recipe), sizes[1]), chunk_size)
    try:
        with Outputs(job, configuration) as outputs:
            outputs.begin_events("" if split else output)
            for number, chunk in production.in_order(progress):
                results = store.results(chunk)
                if split and results:
                    outputs.begin_events(store.parts / f"{number:06}_{chunk.start:09}.root")
                for result in results:
                    outputs.write(result)
            outputs.finish()
        if folder:
            with explaining(folder):
                store.parts.mkdir(parents=True, exist_ok=True)
                store.parts.replace(folder.resolve())
    except BaseException:
        store.remove_if_empty()
        raise
    store.remove()
    if production.resumed:
        job.note(f"resumed: {production.resumed:,} chunks were finished already")
    return production.tally
