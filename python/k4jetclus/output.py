"""Files that appear under their name only when they are whole."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from k4jetclus.errors import InputError

FilePath = str | os.PathLike[str]


def refuse_to_replace(output: FilePath, inputs: Iterable[FilePath]) -> None:
    paths = (Path(os.fspath(each).removeprefix("file://")) for each in inputs)
    if Path(output).exists() and any(path.exists() and path.samefile(output) for path in paths):
        raise InputError(f"{os.fspath(output)}: the output would replace an input")


def check_is_file(output: FilePath) -> None:
    if "://" in os.fspath(output) or (Path(output).exists() and not Path(output).is_file()):
        raise InputError(f"{os.fspath(output)}: the output must be a regular, local file")


def split_folder(output: str) -> Path:
    """The folder of an output that comes as one file a chunk."""
    return Path(output.removesuffix(".root"))


@contextlib.contextmanager
def explaining(path: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{os.fspath(path)}: cannot be written: {error.strerror or error}") from error


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A hidden name to write to. The file takes `path` if the block ends well, and is removed otherwise."""
    target = Path(path).resolve()  # through a link, so that the link stays
    check_is_file(path)
    partial = target.with_name(f".{target.name[:60]}.{os.urandom(4).hex()}.partial")
    try:
        with explaining(path):
            target.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            with partial.open("rb") as written:
                os.fsync(written.fileno())
            partial.replace(target)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
