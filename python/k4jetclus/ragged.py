"""One event as numpy or many as awkward, to flat arrays with offsets, and back."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from k4jetclus.errors import EventError, InputError


def offsets_from(counts: Sequence[int] | np.ndarray) -> np.ndarray:
    if len(counts) == 1:
        return np.array((0, counts[0]), np.int64)
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


@dataclass(slots=True)
class Rows:
    """How flat arrays divide into events, or into jets."""

    offsets: np.ndarray
    many: bool
    of_jets: bool = False
    #: For jets that came in events: where each event's start.
    events: np.ndarray | None = None

    def equals(self, other: "Rows") -> bool:
        return self.many == other.many and self.offsets.tobytes() == other.offsets.tobytes()

    def with_offsets(self, offsets: np.ndarray) -> "Rows":
        return Rows(offsets, self.many, self.of_jets, self.events)

    def _in_events(self, layout: Any) -> Any:
        ak = sys.modules["awkward"]
        return ak.Array(
            layout if self.events is None else ak.contents.ListOffsetArray(ak.index.Index64(self.events), layout)
        )

    def as_lists(self, layout: Any) -> Any:
        ak = sys.modules["awkward"]
        return self._in_events(ak.contents.ListOffsetArray(ak.index.Index64(self.offsets), layout))

    def wrap(self, *flat: Any) -> list[Any]:
        """Flat results in the form that the input had."""
        if not self.many:
            return list(flat)
        import awkward as ak

        return [self.as_lists(ak.contents.NumpyArray(column)) for column in flat]

    def each(self, values: np.ndarray) -> Any:
        """One value a row, in the form that the input had."""
        if not self.many:
            return values[0]
        import awkward as ak

        return self._in_events(ak.contents.NumpyArray(values))

    def fault(self, row: int, problem: str) -> InputError:
        if self.events is not None:
            event = int(np.searchsorted(self.events, row, side="right")) - 1
            return EventError(event, f"jet {row - self.events[event]}: {problem}")
        if not self.many:
            return InputError(problem)
        return InputError(f"jet {row}: {problem}") if self.of_jets else EventError(row, problem)


def _flatten_awkward(name: str, array: Any) -> tuple[Any, np.ndarray | None]:
    ak = sys.modules["awkward"]
    layout = array.layout
    if not (isinstance(layout, ak.contents.ListOffsetArray) and layout.content.is_numpy):
        depth = layout.purelist_depth
        if depth > 2 or layout.fields:
            raise InputError(f"{name} must hold numbers, one list an event, not {array.type}")
        if "?" in str(array.type) or "option" in str(array.type):
            if any(ak.any(ak.is_none(array, axis=axis)) for axis in range(depth)):
                raise InputError(f"{name} has missing values (None); drop or fill them first")
            array = ak.drop_none(array)
        layout = ak.to_packed(array).layout
        if depth == 1:
            return layout.to_backend_array(), None
        layout = (layout.to_RegularArray() if layout.is_numpy else layout).to_ListOffsetArray64(True)
    offsets = layout.offsets.data.astype(np.int64, copy=False)
    values = layout.content.data if layout.content.is_numpy else layout.content.to_backend_array()
    return values[offsets[0] : offsets[-1]], offsets - offsets[0] if offsets[0] else offsets


def flatten(columns: dict[str, Any]) -> tuple[dict[str, Any], Rows]:
    """Columns that describe the same elements. Their data are not copied unless they are scattered."""
    flat: dict[str, Any] = {}
    rows = None
    for name, column in columns.items():
        offsets = None
        if type(column) is np.ndarray:
            values = column
        elif "awkward" in sys.modules and isinstance(column, sys.modules["awkward"].Array):
            values, offsets = _flatten_awkward(name, column)
        elif np.ma.is_masked(column):
            raise InputError(f"{name} has masked values; drop or fill them first")
        else:
            try:
                values = np.asarray(column)
            except ValueError as error:
                raise InputError(f"{name} must be a flat array for one event or an awkward array for many") from error
        if values.ndim != 1 or values.dtype.kind not in "iuf":
            raise InputError(
                f"{name} must be a flat array of numbers for one event or an awkward array for many, "
                f"not {values.dtype} of shape {values.shape}"
            )
        own = Rows(np.array([0, len(values)]) if offsets is None else offsets, offsets is not None)
        if rows is None:
            rows = own
        elif not rows.equals(own):
            raise InputError(f"{name} and {next(iter(columns))} differ in length")
        flat[name] = values
    assert rows is not None
    return flat, rows
