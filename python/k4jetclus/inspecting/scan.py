"""`k4jetclus scan`."""

import argparse
import csv
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import awkward as ak
import numpy as np
from tqdm import tqdm

from k4jetclus import cellid
from k4jetclus.algorithms.hit_input import HIT, encoding_of, fault_in, layer_field
from k4jetclus.calo.clue import check_length, check_weight
from k4jetclus.calo.scan import scan_clue
from k4jetclus.checks import check_count
from k4jetclus.edm.arrays import read
from k4jetclus.edm.reading import InputFile
from k4jetclus.errors import EventError, InputError, require
from k4jetclus.output import replacing
from k4jetclus.plots.scan import draw_scan
from k4jetclus.plots.style import save_figure

_REGIONS = ("barrel", "endcap")
_QUANTITIES = ("seeds", "followers", "outliers", "response", "resolution")
_NEUTRINOS = (12, 14, 16)
#: Of hits, and of results, in memory at a time.
_BATCH_BYTES = 50e6


class _Source(NamedTuple):
    name: str
    geometry: str
    layer: cellid.Field


class _Moments:
    """Of several quantities over the events, batch by batch."""

    def __init__(self) -> None:
        self.n, self._sum, self._squares = 0, np.zeros(()), np.zeros(())

    def add(self, values: np.ndarray) -> None:
        self.n, self._sum = self.n + len(values), self._sum + values.sum(axis=0)
        self._squares = self._squares + np.square(values, dtype=float).sum(axis=0)

    @property
    def mean(self) -> np.ndarray:
        return self._sum / self.n

    @property
    def spread(self) -> np.ndarray:
        return np.sqrt(np.maximum(self._squares / self.n - self.mean**2, 0))


def _parse(program: str, arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(program, description="Run CLUE over a grid of parameters, layer by layer")
    parser.add_argument("file")
    parser.add_argument("-o", "--output", type=Path, default=Path("scan"), help="the folder for the table and plots")
    parser.add_argument("-n", "--num-events", type=int, default=-1, help="-1: all")
    for region in _REGIONS:
        parser.add_argument(f"--{region}", nargs="+", metavar="HITS", help=f"default: the file's ECAL {region}")
    for flag, values, unit in [
        ("--dc", [10, 15, 20, 30, 40, 60], "in mm; "),
        ("--rhoc", [0.005, 0.01, 0.02, 0.05, 0.1], "in GeV; "),
        ("--outlier-factor", [1, 2, 3, 4], ""),
    ]:
        parser.add_argument(flag, nargs="+", type=float, default=values, help=f"{unit}default: %(default)s")
    parser.add_argument(
        "--reference",
        metavar="MCPARTICLES",
        help="the response is over the visible energy of these, or with 'hits' over that of the hits; "
        "default: MCParticles if the file has them",
    )
    parser.add_argument("--layer-field", default="layer", help="the cellID field that holds the layer")
    parser.add_argument("--encoding", default="", help="of the cellIDs; default: each collection's, from the metadata")
    flags = parser.parse_args(arguments)
    if flags.num_events != -1:
        check_count("--num-events", flags.num_events, 1)
    for key, check in [("dc", check_length), ("rhoc", check_weight), ("outlier_factor", check_length)]:
        for value in getattr(flags, key):
            check(f"--{key.replace('_', '-')}", value)
        setattr(flags, key, sorted(set(getattr(flags, key))))
    return flags


def _check_type(file: InputFile, name: str, wanted: str) -> None:
    if (found := file.stored(name).type.name) != wanted:
        raise InputError(f"{file.path}: '{name}' must hold {wanted}, but it holds {found}")


def _find_sources(file: InputFile, flags: argparse.Namespace) -> list[_Source]:
    chosen = {region: getattr(flags, region) or [] for region in _REGIONS}
    if not any(chosen.values()):
        hits = sorted(name for name, stored in file.collections.items() if stored.type.name == HIT.name)
        if not hits:
            raise InputError(f"{file.path} has no {HIT.name}s; ThresholdDigitiser makes them from simulated deposits")
        chosen = {region: [name for name in hits if f"ecal{region}" in name.lower()] for region in _REGIONS}
        if max(map(len, chosen.values())) != 1:
            raise InputError(f"{file.path}: choose the hits with --barrel and --endcap; there are: {', '.join(hits)}")
    sources: list[_Source] = []
    for region in _REGIONS:
        for name in chosen[region]:
            _check_type(file, name, HIT.name)
            if any(name == source.name for source in sources):
                raise InputError(f"the collection '{name}' is named twice")
            encoding, options = flags.encoding or encoding_of(file.metadata, name), ("--encoding", "--layer-field")
            layer = layer_field(file.path, name, encoding, flags.layer_field, options=options)
            sources.append(_Source(name, region, layer))
    return sources


def _visible_energy(path: str, name: str, start: int, stop: int) -> np.ndarray:
    particles = read(path, name, start, stop)
    p, visible = particles.momentum, particles.generatorStatus == 1
    for neutrino in _NEUTRINOS:
        visible = visible & (abs(particles.PDG) != neutrino)
    return ak.to_numpy(ak.sum(np.sqrt(p.x**2 + p.y**2 + p.z**2 + particles.mass**2)[visible], axis=1))


def _scan_batch(
    path: str, sources: list[_Source], flags: argparse.Namespace, start: int, stop: int
) -> tuple[np.ndarray, np.ndarray]:
    """Seeds, followers, outliers and clustered energy by event and grid point, and each event's energy in hits."""
    grid = {key: getattr(flags, key) for key in ("dc", "rhoc", "outlier_factor")}
    results, energies = [], []
    for name, geometry, field in sources:
        hits = read(path, name, start, stop)
        layer = ak.unflatten(cellid.decode(ak.to_numpy(ak.flatten(hits.cellID)).view(np.int64), *field), ak.num(hits))
        p = hits.position
        try:
            found = scan_clue(p.x, p.y, p.z, hits.energy, layer, geometry=geometry, **grid)
        except EventError as error:
            raise fault_in(name)(error.event, error.problem) from None
        results.append(np.stack([found.seeds, found.followers, found.outliers, found.energy], axis=1))
        energies.append(ak.to_numpy(ak.sum(ak.values_astype(hits.energy, float), axis=1)))
    return np.sum(results, axis=0), np.sum(energies, axis=0)


def _measure(file: InputFile, sources: list[_Source], flags: argparse.Namespace) -> tuple[_Moments, _Moments]:
    """The moments of the three counts, and of the response in the events that have a reference energy."""
    n_events = file.n_events if flags.num_events < 0 else min(file.n_events, flags.num_events)
    points = len(flags.dc) * len(flags.rhoc) * len(flags.outlier_factor)
    size = max(1, int(_BATCH_BYTES / (file.size(source.name for source in sources) / file.n_events + 100 * points)))
    counts, response = _Moments(), _Moments()
    for start in tqdm(range(0, n_events, size), unit=" batches", leave=False, disable=None):
        stop = min(start + size, n_events)
        with file.naming_entries(start):
            found, reference = _scan_batch(file.path, sources, flags, start, stop)
        if flags.reference != "hits":
            reference = _visible_energy(file.path, flags.reference, start, stop)
        counts.add(found[:, :3])
        response.add(found[reference > 0, 3] / reference[reference > 0, None, None, None])
    if not response.n:
        remedy = "" if flags.reference == "hits" else "; try --reference hits"
        raise InputError(f"{file.path}: no event has energy in its {flags.reference}{remedy}")
    return counts, response


def _summarise(counts: _Moments, response: _Moments) -> tuple[np.ndarray, np.ndarray]:
    """The values and statistical errors of _QUANTITIES."""
    with np.errstate(invalid="ignore", divide="ignore"):  # without clusters there is no resolution
        resolution = response.spread / response.mean
    errors = [*counts.spread / counts.n**0.5, response.spread / response.n**0.5, resolution / (2 * response.n) ** 0.5]
    return np.array([*counts.mean, response.mean, resolution]), np.array(errors)


def _rows(grid: tuple[list[float], ...], columns: np.ndarray) -> Iterator[list[float]]:
    for point, values in zip(itertools.product(*grid), columns.reshape(len(columns), -1).T, strict=True):
        yield [*point, *values.tolist()]


def scan(program: str, arguments: list[str]) -> None:
    flags = _parse(program, arguments)
    require("mplhep", "plot")
    with InputFile(flags.file) as file:
        if not file.n_events:
            raise InputError(f"{file.path}: no events to read")
        sources = _find_sources(file, flags)
        flags.reference = flags.reference or ("MCParticles" if "MCParticles" in file.collections else "hits")
        if flags.reference != "hits":
            _check_type(file, flags.reference, "edm4hep::MCParticle")
        # Opened first, so that a folder that cannot be written is found before the work.
        with replacing(flags.output / "scan.csv") as partial, partial.open("w", newline="", encoding="utf-8") as table:
            counts, response = _measure(file, sources, flags)
            grid, (values, errors) = (flags.dc, flags.rhoc, flags.outlier_factor), _summarise(counts, response)
            header = ["dc", "rhoc", "outlier_factor", *_QUANTITIES]
            rows = _rows(grid, np.concatenate([values, errors]))
            csv.writer(table).writerows([[*header, *(f"{name}_error" for name in _QUANTITIES)], *rows])

    over = "energy of the hits" if flags.reference == "hits" else "true energy"
    labels = (
        *(f"{name.title()} an event" for name in _QUANTITIES[:3]),
        f"Clustered / {over}",
        "RMS / mean of the response",
    )
    for name, label, value, error in zip(_QUANTITIES, labels, values, errors, strict=True):
        save_figure(draw_scan(grid, value, error, label), flags.output / f"{name}.png")
    for row in [header, *([f"{value:.4g}" for value in row] for row in _rows(grid, values))]:
        print("".join(cell.rjust(max(len(name), 7) + 2) for name, cell in zip(header, row, strict=True)))
    print(f"{counts.n:,} events of {', '.join(f'{source.name} ({source.geometry})' for source in sources)}")
    print(f"the response is over the energy of the {flags.reference}, in the {response.n:,} events that have any")
    print(f"scan.csv and five plots are in {flags.output}")
