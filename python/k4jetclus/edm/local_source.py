"""How uproot reads local files for us."""

import os
from pathlib import Path
from typing import Any

import uproot


class LocalSource(uproot.source.chunk.Source):
    """Plain reads. uproot's default reopens the file for each, and a memory map counts as the job's memory."""

    def __init__(self, file_path: str, **_: Any) -> None:
        super().__init__()
        self._file_path = file_path
        self._stream = Path(file_path).open("rb", buffering=0)  # noqa: SIM115
        self._num_bytes = os.fstat(self._stream.fileno()).st_size

    def chunk(self, start: int, stop: int) -> Any:
        data = os.pread(self._stream.fileno(), stop - start, start)
        return uproot.source.chunk.Chunk(self, start, stop, uproot.source.futures.TrivialFuture(data))

    def chunks(self, ranges: list[tuple[int, int]], notifications: Any) -> list[Any]:
        chunks = [self.chunk(start, stop) for start, stop in ranges]
        for chunk in chunks:
            notifications.put(chunk)
        return chunks

    @property
    def closed(self) -> bool:
        return self._stream.closed

    def __exit__(self, *_: object) -> None:
        self._stream.close()

    def close(self) -> None:
        self._stream.close()
