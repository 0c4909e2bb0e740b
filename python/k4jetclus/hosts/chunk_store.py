"""Finished chunks on disk, from which a job is joined, and a stopped one resumes."""

import contextlib
import hashlib
import os
import pickle
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import xxhash

from k4jetclus.edm.reading import identity
from k4jetclus.hosts.job import Processed, Tally
from k4jetclus.output import explaining

_CHECKSUM_BYTES = 8


class Chunk(NamedTuple):
    """`stop` may lie beyond the file's end."""

    path: str
    start: int
    stop: int


class Report(NamedTuple):
    input_identity: str
    events_in_file: int
    tally: Tally
    notes: list[str]
    #: Logger, level and text.
    messages: list[tuple[str, int, str]]


def digest(*values: Any) -> str:
    return hashlib.sha256(repr(values).encode(errors="surrogateescape")).hexdigest()[:24]


class Drop(NamedTuple):
    """Where a chunk goes. A worker that sees the file `sign` shares the driver's folder, and the job still runs."""

    path: Path
    sign: Path

    def put(self, report: Report, results: bytes) -> bytes:
        """Returns its checksum, which is quicker than waiting for the disk and as safe against a power cut."""
        head, partial = pickle.dumps(report), self.path.with_name(f".{os.urandom(8).hex()}")
        checksum = xxhash.xxh3_64(head)
        checksum.update(results)
        try:
            with partial.open("wb") as file:
                file.writelines((head, results, checksum.digest()))
            partial.replace(self.path)
        finally:
            partial.unlink(missing_ok=True)
        return checksum.digest()

    def holds(self, checksum: bytes) -> bool:
        with contextlib.suppress(OSError), self.path.open("rb") as file:
            file.seek(-_CHECKSUM_BYTES, os.SEEK_END)
            return file.read() == checksum
        return False


class Store:
    """A hidden folder beside the output. The chunks of another `fingerprint` are discarded."""

    def __init__(self, output: str, fingerprint: str) -> None:
        target = Path(output).resolve()
        self.folder, self._prefix = target.with_name(f".{target.name[:200]}.chunks"), fingerprint
        #: For files that are to be published together.
        self.parts = self.folder / "parts"
        self._sign = self.folder / f".running-{os.urandom(8).hex()}"
        shutil.rmtree(self.parts, ignore_errors=True)
        with explaining(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            for path in self.folder.iterdir():
                if not path.name.startswith(self._prefix):
                    path.unlink(missing_ok=True)
            self._sign.touch()
        self._earlier = {path.name for path in self.folder.iterdir()}

    def drop(self, chunk: Chunk) -> Drop:
        return Drop(self.folder / f"{self._prefix}-{digest(*chunk)}", self._sign)

    def report(self, chunk: Chunk) -> Report | None:
        """None unless an earlier run finished the chunk, it is whole, and its input has not changed since."""
        if (path := self.drop(chunk).path).name not in self._earlier:
            return None
        stored = memoryview(path.read_bytes())
        if xxhash.xxh3_64_digest(stored[:-_CHECKSUM_BYTES]) != stored[-_CHECKSUM_BYTES:]:
            return None
        report = pickle.loads(stored)
        return report if report.input_identity == identity(chunk.path) else None

    def results(self, chunk: Chunk) -> list[Processed]:
        with self.drop(chunk).path.open("rb") as file:
            pickle.load(file)
            return pickle.load(file)

    def stop_sharing(self) -> None:
        """From now on, workers send their chunks."""
        with contextlib.suppress(OSError):
            self._sign.unlink()
        self._sign = self.folder / ".never"

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def remove_if_empty(self) -> None:
        shutil.rmtree(self.parts, ignore_errors=True)
        self.stop_sharing()
        with contextlib.suppress(OSError):
            self.folder.rmdir()
