"""Events from Pythia 8."""

import threading
from collections.abc import Iterator, Sequence
from typing import Any

import awkward as ak
import numpy as np

from k4jetclus.checks import check_count
from k4jetclus.constants import NEUTRINOS
from k4jetclus.edm.collection import Collection, local_indices
from k4jetclus.edm.columns import Jagged, event_of_each
from k4jetclus.errors import InputError, require, suggest
from k4jetclus.generators.records import Record, charges, to_collections, visible
from k4jetclus.momenta import FIELDS
from k4jetclus.ragged import offsets_from

_LEPTONS = ("Beams:idA = 11", "Beams:idB = -11", "PDF:lepton = off")
_PROTONS = ("Beams:eCM = 14000", "PhaseSpace:pTHatMin = 450")
_HADRONIC_W = ("24:onMode = off", "24:onIfAny = 1 2 3 4 5")
PROCESSES = {
    "zqq": (
        *_LEPTONS,
        "Beams:eCM = 91.1876",
        "WeakSingleBoson:ffbar2gmZ = on",
        "23:onMode = off",
        "23:onIfAny = 1 2 3 4 5",
    ),
    "ww": (*_LEPTONS, "Beams:eCM = 180", "WeakDoubleBoson:ffbar2WW = on", *_HADRONIC_W),
    "ttbar": (*_LEPTONS, "Beams:eCM = 365", "Top:ffbar2ttbar(s:gmZ) = on", *_HADRONIC_W),
    "pp_top": (*_PROTONS, "Top:gg2ttbar = on", "Top:qqbar2ttbar = on", "6:m0 = 172.3", *_HADRONIC_W),
    "pp_qcd": (*_PROTONS, "HardQCD:all = on"),
    "custom": (),
}
_BATCH = 200
#: Pythia's Python interface deadlocks when two threads are in it.
_ONE_THREAD = threading.Lock()


def all_settings(process: str, seed: int, settings: Sequence[str]) -> list[str]:
    if process not in PROCESSES:
        raise InputError(f"unknown process '{process}'; {suggest(process, PROCESSES)}")
    if not 1 <= seed <= 900_000_000:
        raise InputError(f"the seed must be from 1 to 900000000, not {seed}")
    return ["Print:quiet = on", "Random:setSeed = on", f"Random:seed = {seed}", *PROCESSES[process], *settings]


def _ancestry(flat: Any, first: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A hadron's two mothers bound a range; any other particle's are just those two."""
    one, two, status = (ak.to_numpy(flat[name]) for name in ("mother1", "mother2", "status"))
    is_range = (two > one) & (one > 0) & np.isin(abs(status), [*range(81, 90), *range(101, 107)])
    counts = np.where(is_range, two - one + 1, one > 0)
    children = np.repeat(np.arange(len(one)), counts)
    second = np.flatnonzero(~is_range & (two > 0) & (two != one))
    children, parents = (
        np.append(children, second),
        np.append(one[children] + local_indices(offsets_from(counts)), two[second]),
    )
    return parents + first[children] - 1, children


def _ends_shower(offsets: np.ndarray, status: np.ndarray, daughter: np.ndarray) -> np.ndarray:
    """Hadronisation adds to the end of the record, with statuses from 71 on."""
    events, index, late = event_of_each(offsets), local_indices(offsets) + 1, abs(status) >= 71
    hadronisation = np.full(len(offsets) - 1, np.iinfo(np.int32).max)
    np.minimum.at(hadronisation, events[late], index[late])
    return (index < hadronisation[events]) & ((status > 0) | (daughter >= hadronisation[events]))


def _collections(batch: Any, first_number: int) -> dict[str, Collection]:
    particles = batch.prt[:, 1:]  # the first entry stands for the whole event
    offsets, flat = offsets_from(ak.to_numpy(ak.num(particles))), ak.flatten(particles)
    events = event_of_each(offsets)
    pdg, status, daughter, mass = (ak.to_numpy(flat[name]) for name in ("id", "status", "daughter1", "m"))
    p4, vertex = (
        np.array([ak.to_numpy(ak.fill_none(flat[name][axis], 0)) for axis in ("px", "py", "pz", "e")])
        for name in ("p", "vProd")
    )
    child = offsets[events] + np.maximum(daughter, 1) - 1
    decayed = (abs(status[child]) // 10 == 9) & (pdg[child] != pdg)
    in_hepmc = np.select([status > 0, status == -12, decayed], [1, 4, 2], abs(status))
    weights = Jagged(offsets_from(ak.to_numpy(ak.num(batch.info.weights))), ak.to_numpy(ak.flatten(batch.info.weights)))
    numbers = first_number + np.arange(len(batch))
    record = Record(offsets, numbers, weights, pdg, in_hepmc, p4, mass, vertex, *_ancestry(flat, offsets[events]))

    return to_collections(record) | {"Partons": visible(record, _ends_shower(offsets, status, daughter))}


def _start(settings: Sequence[str]) -> Any:
    pythia = require("pythia8mc", "generate").Pythia("", False)
    for line in settings:
        if not pythia.readString(line, False):
            raise InputError(f"Pythia does not understand the setting '{line}'")
    if not pythia.init():
        raise InputError("Pythia cannot start with these settings; add 'Print:quiet = off' to see why")
    return pythia


def _batches(settings: Sequence[str], n_events: int) -> Iterator[tuple[Any, int]]:
    with _ONE_THREAD:
        pythia, done = _start(settings), 0
    while done < n_events:
        with _ONE_THREAD:
            batch = pythia.nextBatch(min(_BATCH, n_events - done))
        if not len(batch):
            raise InputError(f"Pythia gave no more events after {done}")
        yield batch, done
        done += len(batch)


def generate(settings: Sequence[str], n_events: int) -> Iterator[dict[str, Collection]]:
    return (_collections(*each) for each in _batches(settings, n_events))


def _levels(batch: Any, neutrinos: bool) -> Any:
    particles = batch.prt[:, 1:]
    offsets, flat = offsets_from(ak.to_numpy(ak.num(particles))), ak.flatten(particles)
    pdg, status, daughter = (ak.to_numpy(flat[name]) for name in ("id", "status", "daughter1"))
    columns = {own: ak.to_numpy(flat.p[name]) for own, name in zip(FIELDS, ("px", "py", "pz", "e"), strict=True)}
    seen = neutrinos | ~np.isin(abs(pdg), NEUTRINOS)
    levels = {
        "hadrons": seen & (status > 0),
        "partons": seen & _ends_shower(offsets, status, daughter),
        "hard": abs(status) == 23,
    }
    arrays = {}
    for name, level in levels.items():
        chosen = np.flatnonzero(level)
        members = {key: column[chosen] for key, column in columns.items()}
        members |= {"PDG": pdg[chosen].astype(np.int32), "charge": charges(pdg[chosen]).astype(np.float32)}
        arrays[name] = ak.unflatten(ak.zip(members, with_name="Momentum4D"), np.diff(np.searchsorted(chosen, offsets)))
    return ak.zip(arrays, depth_limit=1)


def generate_events(
    process: str, n_events: int, *, seed: int = 1, settings: Sequence[str] = (), neutrinos: bool = False
) -> Iterator[Any]:
    """Events from Pythia 8, as awkward arrays of a few hundred events at a time.

    Each event has `hadrons` (the final state), `partons` (the end of the shower), both without neutrinos unless
    `neutrinos` is set, and `hard` (what leaves the hard process and its resonances). Each has px, py, pz, E, PDG and
    charge. The processes and `settings` are those of `k4jetclus generate`.
    """
    chosen = all_settings(process, seed, [settings] if isinstance(settings, str) else settings)
    return (_levels(batch, bool(neutrinos)) for batch, _ in _batches(chosen, check_count("n_events", n_events, 0)))
