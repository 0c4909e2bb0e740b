"""Fast calorimeter clustering for Key4hep, on EDM4hep files and on arrays. Units are GeV, mm and ns."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["ClueResult", "InputError", "clue", "read", "sample"]

if TYPE_CHECKING:
    from k4jetclus.calo.clue import ClueResult, clue
    from k4jetclus.edm.arrays import read
    from k4jetclus.errors import InputError
    from k4jetclus.shipped import sample

# Loaded on first use, so that a job imports only what it needs.
_HOMES = {
    "ClueResult": "calo.clue",
    "InputError": "errors",
    "clue": "calo.clue",
    "read": "edm.arrays",
    "sample": "shipped",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'k4jetclus' has no attribute '{name}'")
    globals()[name] = getattr(importlib.import_module(f"k4jetclus.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
