"""The one hook into uproot's RNTuple writer.

podio reads a record only if its field carries the C++ type name, and uproot has no public way to set one.
Importing this module makes uproot take the name from the record's parameters. Other records are unaffected.
"""

from typing import Any

from uproot.writing import _cascadentuple

from k4jetclus.edm.layouts import CPP_TYPE

_uproots_name = _cascadentuple._cpp_typename


def _cpp_typename(form: Any, subcall: bool = False) -> str | None:
    return form.parameters.get(CPP_TYPE) or _uproots_name(form, subcall)


_cascadentuple._cpp_typename = _cpp_typename
