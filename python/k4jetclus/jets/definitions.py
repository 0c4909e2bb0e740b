"""The jet algorithms by name, with the parameters that each takes."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from k4jetclus.checks import check_choice, check_number
from k4jetclus.errors import InputError, suggest
from k4jetclus.jets import engine, measures
from k4jetclus.jit import specialise

_E = {"scheme": "E"}
#: Each algorithm's parameters, with their defaults.
ALGORITHMS: dict[str, dict[str, Any]] = {
    "durham": _E | {"measure": "durham"},
    "jade": {"scheme": "standard"},
    "geneva": _E,
    "luclus": {"precluster": True, "reassign": True, "d_init": None},
    "angular_durham": _E | {"measure": "durham"},
    "cambridge": _E | {"measure": "durham"},
    "diclus": {"mode": 1, "recluster": False},
    "valencia": _E | {"R": 1.0, "beta": 1.0, "gamma": None},
    "ee_genkt": _E | {"R": 1.0, "p": 1.0},
    "kt": _E | {"R": 1.0},
    "ca": _E | {"R": 1.0},
    "antikt": _E | {"R": 1.0},
}
_SCHEMES = {"E": measures.E_SCHEME, "E0": measures.E0_SCHEME, "p": measures.P_SCHEME}
_ORDERINGS = {"angular_durham": measures.ANGULAR, "cambridge": measures.CAMBRIDGE}
#: Their R is an opening angle.
_ON_A_SPHERE = ("ee_genkt",)
_POWERS = {"kt": 1.0, "ca": 0.0, "antikt": -1.0}


@dataclass(frozen=True, eq=False)
class Definition:
    name: str
    parameters: dict[str, Any]
    #: For the binary algorithms: the engine, specialised, and its settings.
    engine: Any = None
    settings: Any = None
    scheme: int = measures.E_SCHEME

    @property
    def has_radius(self) -> bool:
        return "R" in self.parameters

    @property
    def is_on_a_sphere(self) -> bool:
        return self.name in _ON_A_SPHERE

    @property
    def is_ordered_in_angle(self) -> bool:
        return self.name in _ORDERINGS


@functools.cache
def _engine(measure: str, ordering: int) -> Any:
    describe, distance = measures.MEASURES[measure]
    return specialise(
        engine,
        f"{measure}_{ordering}",
        describe=describe,
        distance=distance,
        ORDERING=ordering,
        TILED=measure == "hadronic",
    )


def radius_settings(radius: float, on_a_sphere: bool) -> tuple[float, float]:
    """The scale and tile width for a radius."""
    if not on_a_sphere:
        return 1 / (radius * radius), radius * 1.000001
    return 0.5 / (2 * math.sin(radius / 2) ** 2 if radius <= math.pi else 3 + math.cos(radius)), 0.0


def _measure(name: str, given: dict[str, Any], settings: Any) -> str:
    """Fills the settings, and returns the name of the measure."""
    if "R" in given:
        radius = check_number("R", given["R"], positive=True)
        settings["scale"], settings["tile_width"] = radius_settings(radius, name in _ON_A_SPHERE)
    if name in _POWERS:
        settings["power"] = _POWERS[name]
        return "hadronic"
    if name == "valencia":
        settings["power"] = beta = check_number("beta", given["beta"])
        settings["gamma"] = beta if given["gamma"] is None else check_number("gamma", given["gamma"])
        settings["beam"] = measures.VALENCIA_BEAM
    elif name == "ee_genkt":
        settings["power"], settings["beam"] = check_number("p", given["p"]), measures.BEAM
    elif name in ("jade", "geneva", "luclus"):
        return "mass" if given.get("scheme") == "E" and name == "jade" else name
    else:
        check_choice("measure", given["measure"], ("durham", "luclus"))
    return "luclus" if given.get("measure") == "luclus" else "kt"


def _check_special(name: str, given: dict[str, Any]) -> None:
    for key in ("precluster", "reassign", "recluster"):
        check_choice(key, given.get(key, True), (True, False))
    check_choice("mode", given.get("mode", 1), (0, 1, 2))
    if given.get("d_init") is not None:
        check_number("d_init", given["d_init"], positive=True)
    check_choice("scheme", given.get("scheme", "E"), [*_SCHEMES, *(["standard"] if name == "jade" else [])])


@functools.lru_cache(256)
def _define(algorithm: str | Callable[..., float], changes: tuple[tuple[str, Any], ...]) -> Definition:
    name = algorithm if isinstance(algorithm, str) else "a distance function"
    if not callable(algorithm) and name not in ALGORITHMS:
        raise InputError(f"unknown jet algorithm {algorithm!r}; {suggest(str(algorithm), ALGORITHMS)}")
    given = dict(ALGORITHMS.get(name, _E))
    for key, value in changes:
        if key not in given:
            raise InputError(f"{name} has no parameter '{key}'; {suggest(key, given)}")
        given[key] = value
    _check_special(name, given)
    if name == "diclus" or given.get("precluster") or given.get("reassign"):
        return Definition(name, given)
    scheme = _SCHEMES.get(given.get("scheme", "E"), measures.E_SCHEME)
    settings = np.array([(1, 1, 1, 0, measures.NO_BEAM, scheme)], measures.SETTINGS)
    if callable(algorithm):
        from k4jetclus.jets.own_distance import engine_for

        return Definition(name, given, engine_for(algorithm), settings, scheme)
    specialised = _engine(_measure(name, given, settings), _ORDERINGS.get(name, measures.BY_DISTANCE))
    return Definition(name, given, specialised, settings, scheme)


def define(algorithm: str | Callable[..., float], parameters: dict[str, Any]) -> Definition:
    for key, value in {"algorithm": algorithm, **parameters}.items():
        if value.__hash__ is None:
            raise InputError(f"{key} cannot be {value!r}")
    return _define(algorithm, tuple(parameters.items()))
