"""The hooks into uproot's RNTuple header, for two things that it has no public way to set.

podio reads a record only if its field carries the C++ type name; and our columns are split, as ROOT's are. Importing
this module makes uproot take both from a record's parameters. Records without them are unaffected.
"""

from typing import Any

import uproot
from uproot.writing import _cascadentuple

from k4jetclus.edm.layouts import CPP_TYPE, SPLIT_COLUMNS
from k4jetclus.edm.splitting import SPLIT

_uproots_name = _cascadentuple._cpp_typename
_uproots_columns = _cascadentuple.NTuple_Header.generate_field_col_records
_NUMBERS = uproot.const.rntuple_col_type_to_num_dict
_AS_SPLIT = {
    _NUMBERS[name]: _NUMBERS[f"split{name}"] for name in (kind.name.replace("float", "real") for kind in SPLIT)
}


def _cpp_typename(form: Any, subcall: bool = False) -> str | None:
    return form.parameters.get(CPP_TYPE) or _uproots_name(form, subcall)


def _describe_columns(header: Any) -> None:
    _uproots_columns(header)
    for column in header._column_records if header._akform.parameters.get(SPLIT_COLUMNS) else ():
        column.type_num = _AS_SPLIT.get(column.type_num, column.type_num)


_cascadentuple._cpp_typename = _cpp_typename
_cascadentuple.NTuple_Header.generate_field_col_records = _describe_columns
