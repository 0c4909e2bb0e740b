"""The cells of a barrel that is read out in layers, modules and theta bins.

Cells are numbered by layer, then phi, then theta.
"""

import functools
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from k4jetclus.calo.clue_rules import LARGEST
from k4jetclus.calo.hits import MOST_HITS, Fault, as_type, check_size, locate_hit, unusable_hit
from k4jetclus.cellid import parse_encoding
from k4jetclus.checks import check_count, check_number, check_positive
from k4jetclus.errors import InputError, naming, suggest
from k4jetclus.jit import Array, Input, brief_kernel, inline
from k4jetclus.lanes import i64
from k4jetclus.ragged import Rows, flatten

ALLEGRO = "ALLEGRO_o1_v03"
#: GeV, in the first and the last layer: the range that the k4Clue paper gives.
SIGMA = (0.0005, 0.002)
_SHIPPED = Path(__file__).with_name("readouts")

LAYER = np.dtype(
    [
        *((name, "i8") for name in ("first_cell", "end_cell", "n_phi", "n_theta")),
        *((name, "i8") for name in ("merged_modules", "merged_theta", "first_theta")),
        ("twist", "i8"),  # how many modules further in phi the layer starts than the first one
        ("first_id", "i8"),  # the cellID of its first cell
    ]
)
#: Where the three fields are in a cellID.
FIELDS = np.dtype([(f"{name}_{part}", "i8") for name in ("layer", "module", "theta") for part in ("shift", "mask")])


@dataclass(frozen=True, eq=False)
class Readout:
    name: str
    encoding: str
    fields: np.ndarray
    layers: np.ndarray
    #: x and y by layer and phi, and z by layer and theta.
    positions: np.ndarray

    @property
    def n_cells(self) -> int:
        return int(self.layers["end_cell"][-1])

    def per_layer(self, name: str, sigma: Any) -> np.ndarray:
        """From one value for all layers, one for each, or the first and the last of a linear rise."""
        listed = sigma if isinstance(sigma, tuple | list) else np.ravel(sigma).tolist()
        values, n = [check_positive(name, each) for each in listed], len(self.layers)
        if len(values) not in (1, 2, n):
            raise InputError(f"{name} needs 1, 2 or {n} values for {self.name}, not {len(values)}")
        if not 1e-15 < min(values) <= max(values) < 1e15:
            raise InputError(f"{name} must be between 1e-15 and 1e15 GeV")
        rise = (values[-1] - values[0]) / max(1, n - 1)
        return np.array(values if len(values) == n else [values[0] + rise * k for k in range(n)])

    def find_cells(self, cell_id: np.ndarray, energy: np.ndarray, offsets: np.ndarray, fault: Fault) -> np.ndarray:
        """The number of each hit's cell. A foreign cellID or an unusable energy is an error."""
        cells = np.empty(len(cell_id), np.int32)
        row = _find_cells(cell_id.view(np.int64), energy, self.fields, self.layers, cells)
        if row < 0:
            return cells
        if not abs(energy[row]) < LARGEST:
            raise unusable_hit({"energy": energy}, offsets, fault)
        event, index = locate_hit(offsets, row)
        raise fault(event, f"hit {index} has the cellID {int(cell_id[row]):#x}, which is no cell of {self.name}")


@inline
def divide(value: int, divisor: int) -> tuple[int, int]:
    """divmod for numbers from 0 to 2^32, at a third of the cost."""
    quotient = i64(np.uint32(np.uint32(value) // np.uint32(divisor)))
    return quotient, value - quotient * divisor


@inline
def cell_id_of(fields: Any, layer: Any, phi: int, theta: int) -> int:
    module, theta_bin = phi * layer["merged_modules"], theta * layer["merged_theta"]
    return layer["first_id"] + (module << fields["module_shift"]) + (theta_bin << fields["theta_shift"])


@inline
def layer_of(cell: int, layers: Array) -> int:
    number = 0
    for each in range(len(layers) - 1):
        number += cell >= layers[each]["end_cell"]
    return number


@brief_kernel
def _find_cells(cell_id: Input, energy: Input, all_fields: Input, layers: Input, cells: Array) -> int:
    fields = all_fields[0]
    for i in range(len(cells)):
        number = (cell_id[i] >> fields["layer_shift"]) & fields["layer_mask"]
        if number >= len(layers) or not abs(energy[i]) < LARGEST:
            return i
        layer = layers[number]
        phi = divide((cell_id[i] >> fields["module_shift"]) & fields["module_mask"], layer["merged_modules"])[0]
        theta_bin = ((cell_id[i] >> fields["theta_shift"]) & fields["theta_mask"]) - layer["first_theta"]
        theta = divide(max(theta_bin, 0), layer["merged_theta"])[0]
        if phi >= layer["n_phi"] or theta >= layer["n_theta"] or cell_id[i] != cell_id_of(fields, layer, phi, theta):
            return i
        cells[i] = layer["first_cell"] + phi * layer["n_theta"] + theta
    return -1


def _build(name: str, grid: dict[str, Any]) -> Readout:
    def whole(entries: dict[str, Any], key: str, least: int = 1) -> int:
        return check_count(key, entries[key], least)

    def real(entries: dict[str, Any], key: str) -> float:
        return check_number(key, float(entries[key]))  # YAML takes 1e-3 for a string

    encoding, n_modules = parse_encoding(grid["encoding"]), whole(grid, "n_modules")

    def encode(**values: int) -> int:
        for field, value in values.items():
            if not 0 <= value < 2 ** min(31, abs(encoding[field].width)):
                raise InputError(f"{field} = {value} does not fit its field of the encoding")
        return sum(value << encoding[field].offset for field, value in values.items())

    rows, coordinates, first = [], [], 0
    for number, layer in enumerate(grid["layers"]):
        merged_modules, merged_theta = whole(layer, "merged_modules"), whole(layer, "merged_theta")
        first_theta = whole(layer, "theta_id_min", 0)
        modules = range(0, n_modules, merged_modules)
        bins = range(first_theta, whole(layer, "theta_id_max", first_theta) + 1, merged_theta)
        encode(module=modules[-1], theta=bins[-1])
        end = first + len(modules) * len(bins)
        if n_modules % merged_modules or end > MOST_HITS:
            raise InputError(f"merged_modules must divide n_modules, and give at most {MOST_HITS:,} cells")
        radius, offset, pitch = real(layer, "radius_mm"), real(layer, "phi_offset_rad"), 2 * math.pi / n_modules
        twist = round((offset - real(grid["layers"][0], "phi_offset_rad")) / pitch)
        first_id = encode(**grid["fixed_fields"], layer=number, theta=first_theta)
        rows.append((first, end, len(modules), len(bins), merged_modules, merged_theta, first_theta, twist, first_id))
        phi, centres = offset + np.array(modules) * pitch, np.array(bins) + (merged_theta - 1) / 2
        theta = real(grid, "theta_offset_rad") + centres * real(grid, "theta_bin_size_rad")
        coordinates.append((radius * np.cos(phi), radius * np.sin(phi), radius / np.tan(theta)))
        first = end
    positions = np.zeros((len(rows), 3, max(max(row[2:4]) for row in rows)), np.float32)
    for table, axes in zip(positions, coordinates, strict=True):
        for row, values in zip(table, axes, strict=True):
            row[: len(values)] = values
    placing = [encoding[field] for field in ("layer", "module", "theta")]
    fields = tuple(part for offset, width in placing for part in (offset, 2 ** min(31, abs(width)) - 1))
    return Readout(name, grid["encoding"], np.array([fields], FIELDS), np.array(rows, LAYER), positions)


@functools.lru_cache(8)
def _parse(name: str, text: str) -> Readout:
    try:
        return _build(name, yaml.safe_load(text))
    except InputError:
        raise
    except KeyError as missing:
        raise InputError(f"the readout has no {missing}") from None
    except (yaml.YAMLError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"not a readout ({str(error).splitlines()[0]})") from None


@functools.cache
def _shipped() -> dict[str, str]:
    return {path.stem: path.read_text(encoding="utf-8") for path in _SHIPPED.glob("*.yaml")}


def load_readout(name: str | os.PathLike[str]) -> Readout:
    """A shipped readout, or one in a YAML or JSON file."""
    name = os.fspath(name)
    if name in _shipped():
        return _parse(name, _shipped()[name])
    with naming(name):
        try:
            return _parse(name, Path(name).read_text(encoding="utf-8-sig"))
        except (OSError, UnicodeError):
            raise InputError(f"neither a readout's file nor a shipped one; {suggest(name, _shipped())}") from None


def gather_cells(cell_id: Any, energy: Any, readout: Readout) -> tuple[np.ndarray, np.ndarray, Rows]:
    """The cells and energies of an array call, and their events."""
    columns, rows = flatten({"cell_id": cell_id, "energy": energy})
    check_size(rows.offsets, rows.fault)
    ids, energies = columns["cell_id"], as_type(columns["energy"], np.float32)
    if len(ids) and ids.dtype.kind == "f":
        raise InputError(f"cell_id must hold integers, not {ids.dtype}")
    return readout.find_cells(as_type(ids, np.uint64), energies, rows.offsets, rows.fault), energies, rows
