"""The CLUE array call."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from k4jetclus import jit
from k4jetclus.calo import clue_cpu
from k4jetclus.calo import clue_rules as rules
from k4jetclus.calo.hits import HITS_WORTH_A_THREAD, as_type, check_size, unusable_hit
from k4jetclus.errors import InputError, suggest
from k4jetclus.jit import Array, Input, allocating, specialise
from k4jetclus.native import FLAG, caller, read, whole
from k4jetclus.parallel import map_events
from k4jetclus.ragged import Rows, flatten

GEOMETRIES = {
    "barrel": rules.BARREL,
    "endcap": rules.ENDCAP,
    "3d": rules.CARTESIAN,
    "4d": rules.SPACETIME,
    "polar": rules.POLAR,
}
#: About the radius of a calorimeter at a Higgs factory, in mm.
ANGLE_SCALE = 2000.0
_RHO, _DELTA, _STATUS, _LABEL = map(np.dtype, rules.RESULT_TYPES)
_NO_LINKS = np.empty((0, 2), np.int32)


@dataclass(frozen=True)
class ClueResult:
    """One value a hit, in the order and form of the input."""

    rho: Any  #: local energy density, GeV
    delta: Any  #: distance to the nearest higher hit, mm; inf if none is in reach
    status: Any  #: 0 outlier, 1 follower, 2 seed
    cluster: Any  #: index within the event, by layer and then by falling density of the seed; -1 for none


class Hits(NamedTuple):
    """Flat columns: five of float32 and two of int32. See clue_rules for `part`."""

    x: Any
    y: Any
    z: Any
    time: Any
    energy: Any
    layer: Any
    part: Any


@functools.lru_cache(64)
def _endless(value: float, dtype: type) -> np.ndarray:
    return np.broadcast_to(np.array(value, dtype), 2**48)


def constant(value: float, dtype: type, length: int) -> np.ndarray:
    """A column that takes no memory."""
    return _endless(value, dtype)[:length]


def check_length(name: str, value: float) -> None:
    # The bounds keep squares within single precision.
    if not 1e-15 < value < 1e15:
        raise InputError(f"{name} must be positive and finite, not {value}")


def check_weight(name: str, value: float) -> None:
    if not 0 <= value < 1e15:
        raise InputError(f"{name} must be finite and not negative, not {value}")


def make_settings(
    dc: float,
    rhoc: float,
    seed_distance: float,
    outlier_distance: float,
    kernel: float,
    angle_scale: float = ANGLE_SCALE,
    keep_isolated: bool = False,
) -> np.ndarray:
    """With `keep_isolated`, a hit that would be an outlier is a seed."""
    isolated_rhoc = -np.inf if keep_isolated else rhoc
    return np.array([(dc, rhoc, seed_distance, outlier_distance, isolated_rhoc, angle_scale, kernel)], rules.SETTINGS)


#: For clue_cpu.cluster_events.
call_clue = caller(
    FLAG,
    *(read(kind) for kind in ("f4", "f4", "f4", "f4", "f4", "i4", "i4", "i8", rules.SETTINGS)),
    *map(whole, rules.RESULT_TYPES),
    *(whole("i4", 2), whole("i4")),
)


@functools.cache
def _with_tree() -> Any:
    return specialise(clue_cpu, "tree", WITH_TREE=True)


def address_of_clue(with_tree: bool) -> int:
    return call_clue.address_of((_with_tree() if with_tree else clue_cpu).cluster_events)


@jit.kernel
def finish_crowded(
    x: Input,
    y: Input,
    z: Input,
    time: Input,
    energy: Input,
    layer: Input,
    part: Input,
    offsets: Input,
    settings: Input,
    results: tuple[Array, ...],
    counts: Array,
    with_tree: int,
) -> None:
    """Cluster the events that were too crowded for tiles. `results` are the four columns and the links."""
    for i in range(len(counts)):
        if counts[i] == clue_cpu.CROWDED:
            own, count = offsets[i : i + 2], counts[i : i + 1]
            call_clue(with_tree, (x, y, z, time, energy, layer, part, own, settings, *results, count))


@allocating
def cluster_in_step(
    points: tuple[Array, ...], offsets: Array, settings: Array, with_tiles: int, with_tree: int
) -> tuple[tuple[Array, ...], Array]:
    """As run_clue, given addresses. If `with_tree` is 0, the count of a crowded event stays CROWDED."""
    n, counts = len(points[0]), np.empty(len(offsets) - 1, np.int32)
    columns = np.empty(n, _RHO), np.empty(n, _DELTA), np.empty(n, _STATUS), np.empty(n, _LABEL)
    events, results = (*points, offsets, settings), (*columns, np.empty((0, 2), np.int32))
    if call_clue(with_tiles, (*events, *results, counts)) and with_tree:
        finish_crowded(*events, results, counts, with_tree)
    return columns, counts


def run_clue(
    hits: Hits, offsets: np.ndarray, settings: np.ndarray, threads: int | None = 1, links: np.ndarray = _NO_LINKS
) -> tuple[ClueResult, np.ndarray]:
    """Flat results, and each event's number of clusters: -1 if it has an unusable hit.

    `links`, if given, gets each event's hits in an order in which followers come after their nearest higher. A row
    holds the hit's index, and the row of its nearest higher or, if it follows none, its own.
    """
    columns = [np.empty(len(hits.x), kind) for kind in rules.RESULT_TYPES]
    counts = np.empty(len(offsets) - 1, np.int32)

    def work(first: int, stop: int) -> None:
        events, results = (*hits, offsets[first : stop + 1], settings), (*columns, links)
        if clue_cpu.cluster_events(*events, *results, counts[first:stop]):
            finish_crowded(*events, results, counts[first:stop], address_of_clue(True))

    map_events(work, offsets, threads, HITS_WORTH_A_THREAD)
    return ClueResult(*columns), counts


def any_unusable(counts: np.ndarray) -> bool:
    return len(counts) > 0 and counts[counts.argmin()] < 0


def _whole_layers(layer: Any) -> Any:
    converted = as_type(layer, np.int32)
    if converted is not layer and (converted != layer).any():
        raise InputError("layer must hold whole numbers that fit in 32 bits")
    return converted


def gather_hits(
    x: Any, y: Any, z: Any, energy: Any, layer: Any, time: Any, geometry: str
) -> tuple[Hits, dict[str, Any], Rows]:
    """The hits of an array call, also as the flat columns that were given, and their events."""
    if geometry not in GEOMETRIES:
        raise InputError(f"unknown geometry '{geometry}'; {suggest(str(geometry), GEOMETRIES)}")
    space = GEOMETRIES[geometry]
    if (time is None) == (space == rules.SPACETIME):
        raise InputError("geometry '4d' needs time, and no other geometry takes it")
    if layer is None and space <= rules.ENDCAP:
        raise InputError(f"geometry '{geometry}' needs each hit's layer")
    given = {"x": x, "y": y, "z": z, "energy": energy, "time": time, "layer": layer if space <= rules.ENDCAP else None}
    columns, rows = flatten({name: column for name, column in given.items() if column is not None})
    check_size(rows.offsets, rows.fault)
    n = len(columns["x"])
    layers = _whole_layers(columns.pop("layer")) if "layer" in columns else constant(0, np.int32, n)
    single = {name: as_type(column, np.float32) for name, column in columns.items()}
    if time is None:
        single["time"] = constant(0, np.float32, n)
    return Hits(**single, layer=layers, part=constant(space, np.int32, n)), columns, rows


def clue(
    x: Any,
    y: Any,
    z: Any,
    energy: Any,
    layer: Any = None,
    *,
    geometry: str,
    dc: float,
    rhoc: float,
    outlier_factor: float,
    kernel: float = 0.5,
    seed_distance: float | None = None,
    time: Any = None,
    angle_scale: float = ANGLE_SCALE,
    threads: int | None = None,
) -> ClueResult:
    """Cluster calorimeter hits with CLUE: one event as numpy arrays, or many as awkward arrays.

    Parameters
    ----------
    x, y, z, energy
        In mm and GeV. They are rounded to single precision, as EDM4hep stores them.
    layer
        Any integers. Needed for "barrel" and "endcap", and ignored otherwise.
    geometry
        "barrel" (r phi, z) and "endcap" (x, y) cluster each layer alone; the endcaps are told apart by the
        sign of z. "3d" (x, y, z), "4d" (x, y, z, ct) and "polar" (theta, phi, z) cluster all hits together.
    dc
        Hits within this distance add to the density, mm.
    rhoc
        The least density of a seed, GeV.
    outlier_factor
        A hit below rhoc with no higher hit within outlier_factor * dc is an outlier.
    kernel
        The weight of a neighbour's energy in the density.
    seed_distance
        A seed has no higher hit within this distance, mm. The default is dc.
    time
        In ns, for "4d".
    angle_scale
        The length of one radian, mm, for "polar".
    threads
        The default is all cores, for inputs large enough to gain. The result does not depend on it.
    """
    seed_distance = dc if seed_distance is None else seed_distance
    check_length("dc", dc)
    check_length("outlier_factor", outlier_factor)
    check_length("seed_distance", seed_distance)
    check_length("angle_scale", angle_scale)
    check_weight("rhoc", rhoc)
    check_weight("kernel", kernel)
    hits, columns, rows = gather_hits(x, y, z, energy, layer, time, geometry)
    settings = make_settings(dc, rhoc, seed_distance, outlier_factor * dc, kernel, angle_scale)

    flat, counts = run_clue(hits, rows.offsets, settings, threads)
    if any_unusable(counts):
        raise unusable_hit(columns, rows.offsets, rows.fault)
    return ClueResult(*rows.wrap(*vars(flat).values()))
