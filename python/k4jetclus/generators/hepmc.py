"""Events from HepMC files, through pyhepmc."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from k4jetclus.edm.collection import Collection, local_indices
from k4jetclus.edm.columns import Jagged
from k4jetclus.errors import InputError, require
from k4jetclus.generators.records import Record, to_collections
from k4jetclus.ragged import offsets_from

_BATCH = 500


def _unpack(event: Any, pyhepmc: Any) -> tuple[np.ndarray, ...]:
    event.set_units(pyhepmc.Units.GEV, pyhepmc.Units.MM)
    data, particles = pyhepmc.GenEventData(), event.numpy.particles
    event.write_data(data)
    # A link joins a particle, numbered from 1, and a vertex, numbered from -1.
    one, two = np.array(data.links1), np.array(data.links2)
    entering, end = one[one > 0] - 1, -two[one > 0]
    made, start = two[one < 0] - 1, -one[one < 0]
    order = np.argsort(end, kind="stable")
    low, high = (np.searchsorted(end[order], start, side) for side in ("left", "right"))
    parents = entering[order][np.repeat(low, high - low) + local_indices(offsets_from(high - low))]
    vertex = np.zeros((4, len(particles.pid)))
    vertex[:, made] = np.array([getattr(event.numpy.vertices, axis) for axis in "xyzt"])[:, start - 1]
    p4 = np.array([particles.px, particles.py, particles.pz, particles.e])
    return particles.pid, particles.status, p4, particles.generated_mass, vertex, parents, np.repeat(made, high - low)


def _record(events: list[Any], pyhepmc: Any) -> Record:
    *columns, parents, children = zip(*(_unpack(event, pyhepmc) for event in events), strict=True)
    offsets, weights = (
        offsets_from([len(pdg) for pdg in columns[0]]),
        [np.array(event.weights, float) for event in events],
    )
    pairs = (
        np.concatenate([rows + first for rows, first in zip(ends, offsets, strict=False)])
        for ends in (parents, children)
    )
    return Record(
        offsets,
        np.array([event.event_number for event in events]),
        Jagged(offsets_from([len(each) for each in weights]), np.concatenate(weights)),
        *(np.concatenate(column, axis=-1) for column in columns),
        *pairs,
    )


def read_events(path: str, stop: int | None = None, batch: int | None = _BATCH) -> Iterator[dict[str, Collection]]:
    pyhepmc = require("pyhepmc", "generate")
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file")
    count = 0
    try:
        with pyhepmc.open(path) as file:
            events = itertools.islice(file, stop)
            while some := list(itertools.islice(events, batch)):
                count += len(some)
                yield to_collections(_record(some, pyhepmc))
    except InputError:
        raise
    except Exception as error:  # the decompressors have exceptions of their own
        raise InputError(f"{path}: cannot be read as HepMC after {count} events ({error})") from error
    if not count:
        raise InputError(f"{path}: no HepMC events")
