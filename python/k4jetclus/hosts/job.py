"""A configured job: checked against its inputs before the first event, then applied to batches."""

import contextlib
import time
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from k4jetclus.algorithms.base import Algorithm
from k4jetclus.cellid import parse_encoding
from k4jetclus.edm.collection import Collection, Subset
from k4jetclus.edm.joining import resolve
from k4jetclus.edm.keep_drop import KeepDrop
from k4jetclus.edm.pages import Pages
from k4jetclus.edm.parameters import Parameters, encoding_key
from k4jetclus.edm.reading import InputFile, open_root_file
from k4jetclus.edm.schema import TYPES, DataType, collection_id
from k4jetclus.edm.trees import Tables
from k4jetclus.edm.writing import pack
from k4jetclus.errors import InputError, suggest
from k4jetclus.inputs import is_url
from k4jetclus.output import refuse_to_replace

#: Of uncompressed input: in one batch, and in all those under way. Memory use is several times that.
_BATCH_BYTES, _BYTES_UNDER_WAY = 8e6, 100e6


@dataclass
class Files:
    """IOSvc's settings."""

    inputs: list[str]
    output: str = ""
    collections: list[str] = field(default_factory=list)
    output_commands: list[str] = field(default_factory=lambda: ["keep *"])
    first_event: int = 0
    max_events: int = -1


@dataclass
class Tally:
    events: int = 0
    objects: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=dict)

    def add_time(self, step: str, seconds: float) -> None:
        self.seconds[step] = self.seconds.get(step, 0.0) + seconds

    def add(self, other: "Tally") -> None:
        self.events += other.events
        self.objects.update(other.objects)
        for step, seconds in other.seconds.items():
            self.add_time(step, seconds)


@dataclass
class Portion:
    """The entries of one input that the job reads."""

    file: InputFile
    start: int
    stop: int
    bytes_per_event: float


def batches(portion: Portion, threads: int, batch_size: int | None) -> Iterator[tuple[int, int]]:
    size = batch_size or max(1, int(min(_BATCH_BYTES, _BYTES_UNDER_WAY / (threads + 2)) / portion.bytes_per_event))
    for start in range(portion.start, portion.stop, size):
        yield start, min(start + size, portion.stop)


class Processed(NamedTuple):
    """One batch, ready to be written."""

    pages: Pages | None
    tables: dict[str, Tables]


class Job:
    def __init__(self, algorithms: list[Algorithm], files: Files) -> None:
        self.algorithms, self.files = algorithms, files
        #: The type of each collection in the output, and whether it is a subset.
        self.contents: dict[str, tuple[DataType, bool]] = {}
        self.metadata = Parameters()
        self.definitions: dict[str, str] = {}
        #: What the user should know about the inputs.
        self.notes: dict[str, None] = {}
        self._keep = KeepDrop(files.output_commands)
        self._check_files()
        #: The events that the job will read. It is an estimate until the last input has been opened.
        self.expected_events = 0
        self._waiting = deque(files.inputs)
        first = self._open_next()
        if first is None:
            raise InputError(f"{files.inputs[0]}: no events to read")
        self._first, self.first_input = first, first.path
        try:
            self._plan(first)
            self._plan_trees()
            self.bytes_per_event = self.portion(first, 0, 0).bytes_per_event
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """For a job whose `portions` are not used."""
        self._first.close()

    def _check_files(self) -> None:
        files = self.files
        if not files.inputs:
            raise InputError("IOSvc.Input names no file")
        if files.first_event < 0:
            raise InputError(f"IOSvc.FirstEventEntry must not be negative, not {files.first_event}")
        if files.max_events < -1:
            raise InputError(f"the number of events must be -1 (all) or more, not {files.max_events}")
        if files.output:
            refuse_to_replace(files.output, files.inputs)
        for name in files.inputs:
            if not is_url(name):
                open_root_file(name).close()

    def _open_next(self) -> InputFile | None:
        while self._waiting:
            file = InputFile(self._waiting.popleft())
            if file.collections or file.n_events:
                return file
            file.close()
            self.note(*self.check_input(file))
        return None

    def portion(self, file: InputFile, start: int, stop: int) -> Portion:
        size = file.size(self._from_file) / file.n_events if file.n_events else 0
        size += sum(algorithm.added_bytes_per_event for algorithm in self.algorithms)
        return Portion(file, start, min(stop, file.n_events), max(size, 256))

    def check_input(self, file: InputFile) -> list[str]:
        """Returns what the user should know about it."""
        if not (file.collections or file.n_events):
            return [f"{file.path} has no events"]
        self._compare(file, self._first)
        return list(self._losses(file)) if self.files.output else []

    def portions(self) -> Iterator[Portion]:
        """Opens the inputs one by one, since that takes as long as reading a small one. The caller closes them."""
        skip, wanted, taken = self.files.first_event, self.files.max_events, 0
        file: InputFile | None = self._first
        while file:
            start = min(skip, file.n_events)
            stop = file.n_events if wanted < 0 else min(file.n_events, start + wanted - taken)
            skip, taken = skip - start, taken + stop - start
            self.expected_events = taken + max(0, file.n_events * len(self._waiting) - skip)
            self.expected_events = self.expected_events if wanted < 0 else min(wanted, self.expected_events)
            with contextlib.ExitStack() as unless_used:
                unless_used.enter_context(file)
                self.note(*self.check_input(file))
                if start < stop:
                    unless_used.pop_all()
                    yield self.portion(file, start, stop)
            file = self._open_next() if taken != wanted else None
        if self.files.first_event and wanted and not taken:
            total = self.files.first_event - skip
            raise InputError(f"IOSvc.FirstEventEntry is {self.files.first_event}, but the input has {total} events")

    def _visible(self, file: InputFile) -> list[str]:
        return self.files.collections or list(file.collections)

    def _written(self, file: InputFile) -> list[str]:
        names = self._visible(file) if self.files.output else []
        return [name for name in names if self._keep.keeps(name, file.stored(name).type.collection_type)]

    def _plan(self, file: InputFile) -> None:
        """Follow the collections through the chain, and initialise the algorithms."""
        known = {name: file.stored(name).type for name in self._visible(file)}
        self._passed = self._written(file)
        self.contents = {name: (known[name], file.stored(name).is_subset) for name in self._passed}
        self._from_file = list(self._passed)
        made: set[str] = set()
        for algorithm in self.algorithms:
            for name in algorithm.inputs:
                if name not in known:
                    if name in file.collections:
                        raise InputError(f"{algorithm.name} reads '{name}', which IOSvc.CollectionNames leaves out")
                    why = file.unreadable.get(name) or suggest(name, known)
                    raise InputError(f"{file.path}: no collection '{name}' for {algorithm.name}; {why}")
                algorithm.check_input(name, known[name].name)
                if name not in made and name not in self._from_file:
                    self._from_file.append(name)
            for name, declaration in algorithm.outputs.items():
                if name in known:
                    owner = "an earlier algorithm makes" if name in made else f"{file.path} already has"
                    raise InputError(f"{algorithm.name} makes '{name}', which {owner}; give it another name")
                known[name] = TYPES[declaration.types[0]]
                made.add(name)
                if self.files.output and self._keep.keeps(name, known[name].collection_type):
                    self.contents[name] = known[name], declaration.subset
        self.metadata = Parameters(file.metadata.columns())
        for algorithm in self.algorithms:
            algorithm.initialize(self.metadata)
        if any(
            kind.name.partition("::")[0] not in ("podio", *TYPES.definitions)
            for kind, _ in self.contents.values()
            if "::" in kind.name
        ):
            self.definitions = file.definitions

    def _plan_trees(self) -> None:
        self.tree_files: dict[str, Any] = {}
        for algorithm in self.algorithms:
            for path, branches in algorithm.trees.items():
                refuse_to_replace(path, self.files.inputs)
                if Path(path).resolve() in [Path(other).resolve() for other in (self.files.output, *self.tree_files)]:
                    raise InputError(f"{algorithm.name} writes {path}, which is also another output of the job")
                self.tree_files[path] = branches

    def _compare(self, file: InputFile, first: InputFile) -> None:
        """An output has one set of collections and one set of encodings."""
        for name in self._from_file:
            ours, theirs = file.stored(name), first.stored(name)
            same_form = ours.is_subset == theirs.is_subset or name not in self._passed
            if ours.type.collection_type != theirs.type.collection_type or not same_form:
                raise InputError(f"{file.path}: '{name}' is not of the same type as in {first.path}")
            if not _same_encoding(*(each.metadata.get(encoding_key(name)) for each in (file, first))):
                raise InputError(f"{file.path}: '{name}' has another cellID encoding than in {first.path}")
        if extra := [name for name in self._written(file) if name not in self._passed]:
            raise InputError(f"{file.path}: {first.path} has no '{extra[0]}'; drop it in IOSvc.outputCommands")

    def note(self, *texts: str) -> None:
        self.notes.update(dict.fromkeys(texts))

    def _losses(self, file: InputFile) -> Iterator[str]:
        losses: dict[str, list[str]] = {}
        for name, reason in file.unreadable.items():
            if not self.files.collections and self._keep.keeps(name, ""):
                losses.setdefault(f"only in the input, because {reason}", []).append(name)
        for name in self._passed:
            if lost := file.collections[name].lost:
                losses.setdefault(f"upgraded without {', '.join(lost)}", []).append(name)
        if file.other_categories:
            losses["only in the input, which has them beside its events"] = file.other_categories
        for what, names in losses.items():
            yield f"{', '.join(names)}: {what}"
        if file.has_unnamed_relations:
            yield "the input has no table of collection IDs, so its relations cannot be followed"

    def process(self, file: InputFile, start: int, stop: int) -> tuple[Processed, Tally]:
        """Any thread may call this."""
        tables: dict[str, Any] = {}
        tally, clock = Tally(stop - start), time.perf_counter()

        def lap(step: str) -> None:
            nonlocal clock
            tally.add_time(step, time.perf_counter() - clock)
            clock = time.perf_counter()

        with file.naming_entries(start):
            batch = _Batch(file, start, stop, {name: file.read(name, start, stop) for name in self._from_file})
            parameters = file.parameters(start, stop) if self.files.output else None
            lap("read")
            for algorithm in self.algorithms:
                outputs = algorithm.execute(batch)
                for name in algorithm.outputs:
                    batch.add(name, outputs[name])
                tables |= {path: outputs[path] for path in algorithm.trees}
                for name in (*algorithm.inputs, *algorithm.outputs):
                    tally.objects[name] = int(batch.stored[name].offsets[-1])
                lap(algorithm.name)
        if not self.files.output:
            return Processed(None, tables), tally
        packed = pack(stop - start, {name: batch.stored[name] for name in self.contents}, parameters)
        lap("write")
        return Processed(packed, tables), tally


def _same_encoding(one: list[str] | None, other: list[str] | None) -> bool:
    return one == other or bool(one and other and parse_encoding(one[0]) == parse_encoding(other[0]))


class _Batch(Mapping[str, Collection]):
    """What algorithms see: subsets come as the records that they point at."""

    def __init__(self, file: InputFile, start: int, stop: int, stored: dict[str, Collection | Subset]) -> None:
        self._file, self._entries, self.stored = file, (start, stop), stored

    def add(self, name: str, collection: Collection | Subset) -> None:
        if isinstance(collection, Collection):
            collection.id = collection_id(name)
        self.stored[name] = collection

    def _find(self, id_: int) -> Collection | None:
        name = next((name for name in self.stored if collection_id(name) == id_), None) or self._file.name_of(id_)
        parent = name and (self.stored.get(name) or self._file.read(name, *self._entries))
        return parent if isinstance(parent, Collection) else None

    def __getitem__(self, name: str) -> Collection:
        collection = self.stored[name]
        return resolve(name, collection, self._find) if isinstance(collection, Subset) else collection

    def __iter__(self) -> Iterator[str]:
        return iter(self.stored)

    def __len__(self) -> int:
        return len(self.stored)
