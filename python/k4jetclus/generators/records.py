"""A generator's event record as EDM4hep collections."""

import functools
from typing import NamedTuple

import numpy as np

from k4jetclus.constants import LIGHT_SPEED, NEUTRINOS
from k4jetclus.edm.collection import Collection, make_ids
from k4jetclus.edm.columns import Jagged, event_of_each
from k4jetclus.edm.schema import TYPES, collection_id
from k4jetclus.errors import require
from k4jetclus.ragged import offsets_from

HEADER, MC_PARTICLE = TYPES["edm4hep::EventHeader"], TYPES["edm4hep::MCParticle"]
PARTICLE = TYPES["edm4hep::ReconstructedParticle"]


class Record(NamedTuple):
    """Some events, as flat arrays. Units are GeV and mm."""

    offsets: np.ndarray
    numbers: np.ndarray
    weights: Jagged
    pdg: np.ndarray
    status: np.ndarray  #: as in HepMC
    p4: np.ndarray  #: four rows
    mass: np.ndarray
    vertex: np.ndarray  #: four rows: x, y, z and ct
    #: One entry for each pair of parent and child, as flat indices.
    parents: np.ndarray
    children: np.ndarray


@functools.cache
def _charge(pdg: int) -> float:
    return require("particle", "generate").pdgid.charge(pdg) or 0


def charges(pdg: np.ndarray) -> np.ndarray:
    codes, which = np.unique(pdg, return_inverse=True)
    return np.array([_charge(code) for code in codes.tolist()], float)[which]


def _relation(collection: Collection, name: str, owners: np.ndarray, targets: np.ndarray) -> None:
    order, first = np.lexsort((targets, owners)), collection.offsets[event_of_each(collection.offsets)]
    edges = offsets_from(np.bincount(owners, minlength=len(first)))
    collection.data[f"{name}_begin"], collection.data[f"{name}_end"] = (
        edges[:-1] - edges[first],
        edges[1:] - edges[first],
    )
    ids = make_ids((targets - first[targets])[order], collection_id("MCParticles"))
    collection.lists[name] = Jagged(edges[collection.offsets], ids)


def _mc_particles(record: Record) -> Collection:
    data = MC_PARTICLE.blank(len(record.pdg))
    data["PDG"], data["generatorStatus"], data["charge"] = record.pdg, record.status, charges(record.pdg)
    data["mass"], data["time"] = record.mass, record.vertex[3] / LIGHT_SPEED
    for k, axis in enumerate("xyz"):
        data[f"momentum.{axis}"], data[f"vertex.{axis}"] = record.p4[k], record.vertex[k]
        data[f"endpoint.{axis}"][record.parents] = record.vertex[k][record.children]
    collection = Collection(MC_PARTICLE, record.offsets, data)
    _relation(collection, "parents", record.children, record.parents)
    _relation(collection, "daughters", record.parents, record.children)
    return collection


def visible(record: Record, level: np.ndarray) -> Collection:
    """The particles of one level, without neutrinos, as ReconstructedParticles."""
    chosen = np.flatnonzero(level & ~np.isin(abs(record.pdg), NEUTRINOS))
    data = PARTICLE.blank(len(chosen))
    data["PDG"], data["charge"], data["mass"] = record.pdg[chosen], charges(record.pdg[chosen]), record.mass[chosen]
    data["momentum.x"], data["momentum.y"], data["momentum.z"], data["energy"] = record.p4[:, chosen]
    return Collection(PARTICLE, np.searchsorted(chosen, record.offsets), data)


def to_collections(record: Record) -> dict[str, Collection]:
    headers, (edges, weights) = HEADER.blank(len(record.numbers)), record.weights
    headers["eventNumber"], headers["weights_end"] = record.numbers, np.diff(edges)
    headers["weight"] = np.where(np.diff(edges) > 0, np.append(weights, 1)[edges[:-1]], 1)
    return {
        "EventHeader": Collection(HEADER, np.arange(len(headers) + 1), headers, {"weights": record.weights}),
        "MCParticles": _mc_particles(record),
        "Hadrons": visible(record, record.status == 1),
    }
