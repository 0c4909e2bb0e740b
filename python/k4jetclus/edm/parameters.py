"""podio's generic parameters: named lists of numbers or strings, attached to a frame."""

from typing import Any

import numpy as np

from k4jetclus.edm.columns import Column, from_python, to_python

KINDS: dict[str, Any] = {"Int": np.int32, "Float": np.float32, "Double": np.float64, "String": str}
#: podio's field names, with the type and list depth of each.
FIELDS = {
    f"GP{name}{role}": form
    for name, kind in KINDS.items()
    for role, form in [("Keys", (str, 1)), ("Values", (kind, 2))]
}


class Parameters:
    """Those of one frame. As in podio, each of the four kinds has its own keys."""

    def __init__(self, columns: dict[str, Column] | None = None) -> None:
        self.by_kind: dict[str, dict[str, list[Any]]] = {kind: {} for kind in KINDS}
        for kind in KINDS if columns else ():
            assert columns is not None
            keys, values = (to_python(columns[f"GP{kind}{role}"])[0] for role in ("Keys", "Values"))
            self.by_kind[kind] = dict(zip(keys, values, strict=True))

    def get(self, key: str, kind: str = "String") -> list[Any] | None:
        return self.by_kind[kind].get(key)

    def put(self, key: str, values: list[Any], kind: str = "String") -> None:
        self.by_kind[kind][key] = values

    def columns(self) -> dict[str, Column]:
        rows: dict[str, list[Any]] = {}
        for kind, entries in self.by_kind.items():
            rows[f"GP{kind}Keys"] = [sorted(entries)]
            rows[f"GP{kind}Values"] = [[entries[key] for key in sorted(entries)]]
        return {name: from_python(rows[name], *form) for name, form in FIELDS.items()}


def no_parameters(field: str, n_frames: int) -> Column:
    nothing = from_python([], *FIELDS[field])
    return nothing._replace(offsets=np.zeros(n_frames + 1, np.int64))  # type: ignore[union-attr]


def encoding_key(collection: str) -> str:
    return f"{collection}__CellIDEncoding"
