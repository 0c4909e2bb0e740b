"""Columns and records as awkward layouts."""

from typing import Any

import awkward as ak
import numpy as np

from k4jetclus.edm.columns import Column, Jagged, Text
from k4jetclus.edm.schema import Element, Struct

#: The parameter in which a record carries its C++ type.
CPP_TYPE = "__cpp_type__"
#: Set on the outermost record of an RNTuple whose numbers are stored split.
SPLIT_COLUMNS = "__split_columns__"


def as_lists(offsets: np.ndarray, content: Any, **parameters: str) -> Any:
    return ak.contents.ListOffsetArray(ak.index.Index64(offsets), content, parameters=parameters or None)


def column_layout(column: Column) -> Any:
    if isinstance(column, Text):
        chars = ak.contents.NumpyArray(column.values, parameters={"__array__": "char"})
        return as_lists(column.offsets, chars, __array__="string")
    if isinstance(column, Jagged):
        return as_lists(column.offsets, column_layout(column.values))
    return ak.contents.NumpyArray(np.ascontiguousarray(column)).to_RegularArray()


def record_layout(records: np.ndarray, element: Element, cpp_types: bool, prefix: str = "") -> Any:
    """Flat records as nested ones: "position.x" becomes the member x of the member position."""
    if not isinstance(element, Struct):
        return column_layout(records[prefix[:-1]] if prefix else records)
    contents = [
        record_layout(records, member, cpp_types, f"{prefix}{name}.") for name, member in element.members.items()
    ]
    parameters = {CPP_TYPE: element.name} if cpp_types else None
    return ak.contents.RecordArray(contents, list(element.members), len(records), parameters=parameters)
