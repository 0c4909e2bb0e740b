"""A job in chunks: what a worker needs to know, and what it does with one."""

import contextlib
import functools
import logging
import logging.handlers
import os
import pickle
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from k4jetclus import __version__
from k4jetclus.algorithms import algorithm_class
from k4jetclus.edm.reading import InputFile, identity
from k4jetclus.errors import InputError
from k4jetclus.hosts.chunk_store import Chunk, Drop, Report, digest
from k4jetclus.hosts.job import Files, Job, Tally, batches


@dataclass(frozen=True)
class Recipe:
    """All that a result depends on, apart from its own input. Workers rebuild the job from it."""

    version: str
    #: Each algorithm's class, name, properties and log level.
    algorithms: tuple[tuple[str, str, dict[str, Any], int], ...]
    #: With the first input alone, which fixes the collections and metadata.
    files: Files
    #: Of the first input, and of the files that properties name, such as a readout.
    identities: tuple[str, ...]

    @classmethod
    def of(cls, job: Job) -> "Recipe":
        algorithms = tuple(
            (type(each).__name__, each.name, {key: getattr(each, key) for key in each.properties()}, each.log.level)
            for each in job.algorithms
        )
        files = replace(job.files, inputs=[job.first_input], first_event=0, max_events=-1)
        words = [value for each in algorithms for value in each[2].values() if isinstance(value, str)]
        named = [Path(word) for word in words if word not in job.tree_files and os.path.isfile(word)]  # noqa: PTH113
        identities = identity(job.first_input), *(digest(path.read_bytes()) for path in named)
        return cls(__version__, algorithms, files, identities)

    def fingerprint(self) -> str:
        without_levels = [each[:3] for each in self.algorithms]
        return digest(self.version, without_levels, self.files, self.identities)


@functools.lru_cache(2)
def _rebuild(pickled_recipe: bytes) -> Job:
    recipe, algorithms = pickle.loads(pickled_recipe), []
    if recipe.version != __version__:
        raise InputError(f"a worker has k4jetclus {__version__}, but the job was started with {recipe.version}")
    for kind, name, values, level in recipe.algorithms:
        algorithms.append(algorithm_class(kind)(name, **values))
        algorithms[-1].log.setLevel(level)
    job = Job(algorithms, recipe.files)
    job.close()
    return job


def process_chunk(
    pickled_recipe: bytes, batch_size: int | None, chunk: Chunk, drop: Drop
) -> tuple[Report, bytes, bytes]:
    """Runs on a worker. Returns the report, and the pickled batches or, if it could store them, their checksum."""
    log, collector = logging.getLogger("k4jetclus"), logging.handlers.BufferingHandler(1000)
    log.addHandler(collector)
    try:
        job, tally, results = _rebuild(pickled_recipe), Tally(), []
        with InputFile(chunk.path) as file:
            notes = job.check_input(file)
            for start, stop in batches(job.portion(file, chunk.start, chunk.stop), 1, batch_size):
                result, spent = job.process(file, start, stop)
                results.append(result)
                tally.add(spent)
    finally:
        log.removeHandler(collector)
    messages = [(record.name, record.levelno, record.getMessage()) for record in collector.buffer]
    report, stored = Report(file.identity, file.n_events, tally, notes, messages), pickle.dumps(results)
    with contextlib.suppress(OSError):  # the driver tries in turn, and names the cause
        if drop.sign.exists():
            return report, b"", drop.put(report, stored)
    return report, stored, b""
