"""podio's data types as numpy record types, from their definitions."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import mmh3
import numpy as np
import yaml

from k4jetclus import __version__, shipped

PRIMITIVES = {
    name: np.dtype(code)
    for name, code in {
        "float": "f4",
        "double": "f8",
        "bool": "?",
        **{f"{sign}int{8 * size}_t": f"{sign or 'i'}{size}" for sign in ("", "u") for size in (1, 2, 4, 8)},
        "short": "i2",
        "int": "i4",
        "long": "i8",
        "long long": "i8",
        "unsigned": "u4",
        "unsigned short": "u2",
        "unsigned char": "u1",
        "signed char": "i1",
        "char": "i1",
        "Long64_t": "i8",
        "ULong64_t": "u8",
        "unsigned int": "u4",
        "unsigned long": "u8",
        "unsigned long long": "u8",
    }.items()
}
_MEMBER = re.compile(r"(?:std::array<\s*(?P<item>.+?)\s*,\s*(?P<size>\d+)\s*>\s*|(?P<type>.+?)\s+)(?P<name>\w+)")


class UnknownType(LookupError):
    """A type that no definition at hand describes."""


@dataclass(frozen=True, eq=False)
class Struct:
    """A C++ struct. Its records are flat, with members named like "position.x", at the offsets C++ gives them."""

    name: str
    members: dict[str, "Struct | np.dtype"]
    defaults: dict[str, float] = field(default_factory=dict)

    @functools.cached_property
    def nested(self) -> np.dtype:
        return np.dtype([(n, m.nested if isinstance(m, Struct) else m) for n, m in self.members.items()], align=True)

    @functools.cached_property
    def dtype(self) -> np.dtype:
        names, formats, offsets = zip(*_leaves(self.nested, "", 0), strict=True)
        layout = {"names": names, "formats": formats, "offsets": offsets, "itemsize": self.nested.itemsize}
        return np.dtype(layout, align=True)  # type: ignore[call-overload]


def _leaves(dtype: np.dtype, prefix: str, base: int) -> Iterator[tuple[str, np.dtype, int]]:
    for name, (member, offset, *_) in (dtype.fields or {}).items():
        if member.names:
            yield from _leaves(member, f"{prefix}{name}.", base + offset)
        else:
            yield prefix + name, member, base + offset


#: What a vector holds: structs or numbers.
Element = Struct | np.dtype
OBJECT_ID = Struct("podio::ObjectID", {"index": np.dtype("i4"), "collectionID": np.dtype("u4")})
#: The ObjectID of a relation that is not set.
UNSET = (-2, 0)


def dtype_of(element: Element) -> np.dtype:
    return element.dtype if isinstance(element, Struct) else element


def cpp_name(element: Element) -> str:
    if isinstance(element, Struct):
        return element.name
    return next(name for name, dtype in PRIMITIVES.items() if dtype == element)


@dataclass(frozen=True, eq=False)
class DataType:
    name: str
    collection_type: str
    version: int
    element: Element
    #: Relations, to many and then to one, in the order of podio's buffers.
    relations: tuple[str, ...] = ()
    #: Those relations that have exactly one ObjectID an element, and no "_begin" and "_end" members.
    single: frozenset[str] = frozenset()
    vectors: dict[str, Element] = field(default_factory=dict)

    @functools.cached_property
    def dtype(self) -> np.dtype:
        return dtype_of(self.element)

    @functools.cached_property
    def lists(self) -> dict[str, Element]:
        """Everything that is stored beside the records."""
        return dict.fromkeys(self.relations, OBJECT_ID) | self.vectors

    @functools.cached_property
    def list_dtypes(self) -> dict[str, np.dtype]:
        return {name: dtype_of(element) for name, element in self.lists.items()}

    def blank(self, length: int) -> np.ndarray:
        """Records with podio's default values."""
        records = np.zeros(length, self.dtype)
        for member, value in self.element.defaults.items() if isinstance(self.element, Struct) else ():
            records[member] = value
        return records


def _parse_member(text: str) -> tuple[str, str, tuple[int, ...], str | None]:
    """(name, type, shape, default) from a line such as "float energy{1} [GeV] // what it is"."""
    declaration = re.split(r"//|\[", text)[0].strip()
    declaration, _, default = declaration.removesuffix("}").partition("{")
    match = _MEMBER.fullmatch(declaration.strip())
    if not match:
        raise UnknownType(text)
    kind = " ".join((match["item"] or match["type"]).removeprefix("std::").split())
    return match["name"], kind, (int(match["size"]),) if match["size"] else (), default or None


class Schema:
    """The types of one or more data models, each given as the content of its podio YAML."""

    def __init__(self, definitions: dict[str, dict[str, Any]]) -> None:
        self.definitions = definitions
        self._types: dict[str, DataType] = {}

    def _element(self, kind: str, shape: tuple[int, ...] = ()) -> Element:
        if kind in PRIMITIVES:
            return np.dtype((PRIMITIVES[kind], shape))
        for definition in self.definitions.values():
            if not shape and kind in definition.get("components", {}):
                return self._struct(kind, definition["components"][kind]["Members"])
        raise UnknownType(kind)

    def _struct(self, name: str, lines: list[str]) -> Struct:
        members = [_parse_member(line) for line in lines]
        defaults = {n: float(d) for n, _, _, d in members if d and re.fullmatch(r"-?[\d.]+", d)}
        return Struct(name, {n: self._element(kind, shape) for n, kind, shape, _ in members}, defaults)

    def _build(self, name: str) -> DataType:
        if name.startswith("podio::Link<"):
            link = Struct("podio::LinkData", {"weight": PRIMITIVES["float"]}, {"weight": 1})
            ends = ("from", "to")
            return DataType(name, name.replace("Link<", "LinkCollection<"), 1, link, ends, frozenset(ends))
        if name in PRIMITIVES:
            return DataType(name, f"podio::UserDataCollection<{cpp_name(PRIMITIVES[name])}>", 1, PRIMITIVES[name])
        for definition in self.definitions.values():
            if entry := definition.get("datatypes", {}).get(name):
                vectors, many, single = (
                    [_parse_member(line) for line in entry.get(section, [])]
                    for section in ("VectorMembers", "OneToManyRelations", "OneToOneRelations")
                )
                ranges = [f"uint32_t {member[0]}_{end}" for member in vectors + many for end in ("begin", "end")]
                return DataType(
                    name,
                    f"{name}Collection",
                    int(definition.get("schema_version", 1)),
                    self._struct(f"{name}Data", entry.get("Members", []) + ranges),
                    tuple(member[0] for member in many + single),
                    frozenset(member[0] for member in single),
                    {member[0]: self._element(member[1]) for member in vectors},
                )
        raise UnknownType(name)

    def __getitem__(self, name: str) -> DataType:
        if name not in self._types:
            self._types[name] = self._build(name)
        return self._types[name]


def value_type(collection_type: str) -> str:
    """The name of a collection type's elements, as Schema knows it."""
    if match := re.fullmatch(r"podio::UserDataCollection<(?:std::)?(.+)>", collection_type):
        return match[1]
    return collection_type.replace("LinkCollection<", "Link<").removesuffix("Collection")


def collection_id(name: str) -> int:
    """The ID that podio gives a collection of this name."""
    return mmh3.hash(name, signed=False)


#: EDM4hep and our extension of it.
TYPES = Schema({name: yaml.safe_load(path.read_text(encoding="utf-8")) for name, path in shipped.DATAMODELS.items()})
MODEL_VERSIONS = {"edm4hep": (1, 1, 0), "k4jetclus": tuple(int(part) for part in __version__.split("."))}
