"""DD4hep's cellID encodings, such as "system:5,side:-2,layer:9,x:32:-16"."""

import re
from typing import Any, NamedTuple

from k4jetclus.errors import InputError

_FIELD = re.compile(r"\s*([^:\s]+)\s*:(?:\s*(\d+)\s*:)?\s*(-?\d+)\s*", re.ASCII)


class Field(NamedTuple):
    offset: int
    width: int  #: negative for a signed field


def parse_encoding(encoding: str) -> dict[str, Field]:
    fields: dict[str, Field] = {}
    position = used = 0
    for text in filter(str.strip, encoding.split(",")):
        match = _FIELD.fullmatch(text)
        if not match:
            raise InputError(f"cellID encoding '{encoding}': '{text}' is neither name:width nor name:offset:width")
        name, offset, width = match[1], int(match[2] or position), int(match[3])
        position = offset + abs(width)
        if not width or position > 64:
            raise InputError(f"cellID encoding '{encoding}': '{name}' is empty or reaches beyond 64 bits")
        bits = (1 << position) - (1 << offset)
        if bits & used or name in fields:
            raise InputError(f"cellID encoding '{encoding}': '{name}' repeats or overlaps another field")
        used |= bits
        fields[name] = Field(offset, width)
    return fields


def decode(cell_id: Any, offset: int, width: int) -> Any:
    """One field of cellIDs that are given as signed 64-bit integers. Compiled code uses this too."""
    value = (cell_id << (64 - offset - abs(width))) >> (64 - abs(width))
    return value & ~(-1 << width) if 0 < width < 64 else value


def common_encoding(encodings: list[str]) -> str:
    """The encoding that is right for cells of all of these: the fields on which they agree."""
    first, *others = map(parse_encoding, encodings)
    if all(other == first for other in others):
        return encodings[0]
    shared = [name for name, field in first.items() if all(other.get(name) == field for other in others)]
    return ",".join(f"{name}:{first[name].offset}:{first[name].width}" for name in shared)
