"""Particles in any of the forms that users hold them in, as columns of px, py, pz and E."""

import functools
import operator
import sys
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

import numpy as np

from k4jetclus.errors import InputError
from k4jetclus.jit import Array, Input, brief_kernel
from k4jetclus.kinematics import LARGEST, find_unusable, from_origin, with_mass
from k4jetclus.ragged import Rows, flatten

FIELDS = ("px", "py", "pz", "E")
DOUBLE = np.dtype(np.float64)
RECORD = np.dtype((np.record, [(name, "f8") for name in FIELDS]))
_NONE = np.empty(0)

Columns = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class RecordArray(np.recarray):
    """A new one is of RECORD, and skips the slow check that numpy makes of its type."""

    def __array_finalize__(self, source: Any) -> None:
        if source is not None:
            super().__array_finalize__(source)


class Momenta(NamedTuple):
    columns: Columns
    rows: Rows

    def take(self, particles: np.ndarray, rows: Rows) -> "Momenta":
        px, py, pz, energy = self.columns
        return Momenta((px[particles], py[particles], pz[particles], energy[particles]), rows)


@brief_kernel
def _complete(x: Input, y: Input, z: Input, mass: Input, energy: Input, table: Array) -> None:
    """Without masses, x, y and z are positions. `energy` may be empty instead."""
    for i in range(len(x)):
        if not len(mass):
            p = from_origin(x[i], y[i], z[i], energy[i])
        elif not len(energy):
            p = with_mass(x[i], y[i], z[i], mass[i], None)
        else:
            p = with_mass(x[i], y[i], z[i], mass[i], energy[i])
        table[0, i], table[1, i], table[2, i], table[3, i] = p


def _completed(vectors: Iterable[np.ndarray], mass: np.ndarray = _NONE, energy: np.ndarray = _NONE) -> Columns:
    x, y, z = vectors
    table = np.empty((4, len(x)))
    _complete(x, y, z, mass, energy, table)
    return table[0], table[1], table[2], table[3]


def from_members(names: Collection[str], get: Callable[[str], np.ndarray]) -> Columns | None:
    """The momenta of EDM4hep objects, whose members `get` gives in double precision. None for other objects."""
    if "momentum.x" in names and "mass" in names:
        momenta = (get(f"momentum.{axis}") for axis in "xyz")
        return _completed(momenta, get("mass"), get("energy") if "energy" in names else _NONE)
    if "position.x" in names and "energy" in names:
        return _completed((get(f"position.{axis}") for axis in "xyz"), energy=get("energy"))
    return None


def _first(names: Collection[str], *choices: str) -> str | None:
    return next((name for name in choices if name in names), None)


def _from_fields(names: Collection[str], get: Callable[[str], np.ndarray]) -> Columns:
    """EDM4hep's members, or the coordinates that the vector package knows."""
    if (columns := from_members(names, get)) is not None:
        return columns
    x, y, z, pt = (_first(names, *pair) for pair in (("px", "x"), ("py", "y"), ("pz", "z"), ("pt", "rho")))
    energy, mass = _first(names, "E", "e", "energy", "t"), _first(names, "mass", "m", "M", "tau")
    if not (((x and y) or (pt and "phi" in names)) and (z or _first(names, "eta", "theta")) and (energy or mass)):
        raise InputError(f"particles need fields such as px, py, pz, E or pt, eta, phi, mass, not {', '.join(names)}")
    px, py = (get(x), get(y)) if x and y else get(str(pt)) * np.array([np.cos(get("phi")), np.sin(get("phi"))])
    pz = get(z) if z else np.hypot(px, py) * (np.sinh(get("eta")) if "eta" in names else 1 / np.tan(get("theta")))
    return (px, py, pz, get(energy)) if energy else _completed((px, py, pz), get(str(mass)))


def _from_awkward(particles: Any) -> Momenta:
    ak = sys.modules["awkward"]
    names = [f"{name}.{inner}" for name in ("momentum", "position") if name in particles.fields for inner in "xyz"]
    found: dict[str, Rows] = {}

    def flat(column: Any, name: str = "particles") -> np.ndarray:
        columns, found[name] = flatten({"particles": column})
        first, rows = next(iter(found.items()))
        if not rows.equals(found[name]):
            raise InputError(f"the particles' {name} and {first} differ in length")
        return columns["particles"].astype(np.float64, copy=False)

    def member(name: str) -> np.ndarray:
        # The array's own indexing takes as long as clustering ten events.
        return flat(ak.Array(functools.reduce(operator.getitem, name.split("."), particles.layout)), name)

    if particles.fields:
        return Momenta(_from_fields(names + particles.fields, member), found.popitem()[1])
    if particles.ndim == 2 and not ak.count(particles):  # events without particles have no type
        return Momenta((flat(particles),) * 4, found["particles"])
    if particles.ndim not in (2, 3) or ak.any(ak.num(particles, axis=-1) != 4):
        raise InputError(f"particles must be records or rows of px, py, pz, E, not {particles.type}")
    px, py, pz, energy = (flat(particles[..., k]) for k in range(4))
    return Momenta((px, py, pz, energy), found["particles"])


def _from_numpy(particles: Any) -> Momenta:
    if type(particles) is RecordArray and particles.dtype is RECORD and particles.strides == (RECORD.itemsize,):
        particles = np.ndarray((len(particles), 4), DOUBLE, particles)  # our own jets; field by field is slow
    if type(particles) is np.ndarray and particles.dtype is DOUBLE and particles.shape[1:] == (4,):
        return Momenta(tuple(particles.T), Rows(np.array((0, len(particles))), False))
    if type(particles) is not np.ndarray and np.ma.is_masked(particles):
        raise InputError("particles has masked values; drop them first")
    try:
        if isinstance(particles, list | tuple) and particles and hasattr(particles[0], "px"):
            particles = [[getattr(particle, name) for name in FIELDS] for particle in particles]
        array: Any = np.asarray(particles)
        if array.dtype.names and array.ndim == 1:
            columns = _from_fields(array.dtype.names, lambda name: array[name].astype(np.float64))
        else:
            array = array.astype(np.float64, copy=False).reshape((0, 4) if array.shape == (0,) else array.shape)
            if array.ndim != 2 or array.shape[1] != 4:
                raise TypeError(f"its shape is {array.shape}")
            columns = array[:, 0], array[:, 1], array[:, 2], array[:, 3]
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(
            f"particles must be (n, 4) numbers for one event, or an awkward array for many: {error}"
        ) from None
    return Momenta(columns, Rows(np.array((0, len(array))), False))


def first_unusable(momenta: Momenta) -> tuple[int, int, str] | None:
    """The event and index of the first particle with a NaN or huge component, and which that is."""
    row = find_unusable(*momenta.columns)
    if row < 0:
        return None
    event = int(np.searchsorted(momenta.rows.offsets, row, side="right")) - 1
    name, value = next((n, c[row]) for n, c in zip(FIELDS, momenta.columns, strict=True) if not abs(c[row]) < LARGEST)
    return event, row - int(momenta.rows.offsets[event]), f"{name} = {value}"


def _from_jets(jets: Any) -> Momenta:
    ak, events = sys.modules["awkward"], None
    if jets.ndim == (3 if jets.fields else 4):
        events, jets = np.append(0, np.cumsum(ak.to_numpy(ak.fill_none(ak.num(jets), 0)))), ak.flatten(jets)
    columns, rows = _from_awkward(jets)
    return Momenta(columns, Rows(rows.offsets, rows.many, True, events))


def as_momenta(particles: Any, of_jets: bool = False) -> Momenta:
    """With `of_jets` a row is a jet, and an awkward array may have an outer axis of events."""
    if isinstance(particles, Momenta):
        return particles
    if "awkward" in sys.modules and isinstance(particles, sys.modules["awkward"].Array):
        momenta = _from_jets(particles) if of_jets else _from_awkward(particles)
    else:
        momenta = _from_numpy(particles)
    if fault := first_unusable(momenta):
        raise momenta.rows.fault(fault[0], f"particle {fault[1]} has {fault[2]}")
    return momenta


def check_size(momenta: Momenta, limit: int, what: str, unit: str = "particles") -> None:
    if len(momenta.columns[0]) > limit and (sizes := np.diff(momenta.rows.offsets)).max() > limit:
        raise momenta.rows.fault(int(sizes.argmax()), f"{what} takes at most {limit:,} {unit}, not {sizes.max():,}")


def as_records(p4: np.ndarray, rows: Rows) -> Any:
    """Rows of px, py, pz, E as records: a numpy record array for one event, an awkward array for many."""
    if not rows.many:
        return np.ndarray.__new__(RecordArray, len(p4), RECORD, p4)
    import awkward as ak

    contents = [ak.contents.NumpyArray(column) for column in p4.T.copy()]
    records = ak.contents.RecordArray(contents, list(FIELDS), parameters={"__record__": "Momentum4D"})
    return rows.as_lists(records)
