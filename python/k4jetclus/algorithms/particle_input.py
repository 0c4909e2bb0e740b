"""The input of the algorithms on particles."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from k4jetclus.algorithms.base import Algorithm
from k4jetclus.algorithms.fused import ID, _Fused, join_inputs
from k4jetclus.algorithms.properties import Property, Reads, Writes
from k4jetclus.constants import NEUTRINOS
from k4jetclus.edm.collection import Collection
from k4jetclus.edm.schema import TYPES, DataType
from k4jetclus.errors import EventError
from k4jetclus.jit import Array, allocating, brief_kernel, inline
from k4jetclus.kinematics import P4, find_unusable, from_origin, longest, with_mass
from k4jetclus.lanes import f64
from k4jetclus.momenta import Columns, Momenta, check_size, first_unusable
from k4jetclus.native import viewed
from k4jetclus.ragged import Rows

KINDS = PARTICLE, MC_PARTICLE, CLUSTER, HIT = [
    TYPES[f"edm4hep::{name}"] for name in ("ReconstructedParticle", "MCParticle", "Cluster", "CalorimeterHit")
]
#: Their numbers.
ARE_PARTICLES, ARE_MC_PARTICLES, ARE_CLUSTERS, ARE_HITS = range(4)
_PARTICLE, _MC_PARTICLE, _CLUSTER, _HIT = (kind.dtype for kind in KINDS)
LINK = TYPES["podio::Link<edm4hep::ReconstructedParticle,edm4hep::MCParticle>"]


class Particles(NamedTuple):
    type: DataType
    momenta: Momenta
    ids: np.ndarray
    charge: np.ndarray


@inline
def _momentum(record: Array) -> P4:
    return f64(record["momentum.x"]), f64(record["momentum.y"]), f64(record["momentum.z"]), f64(record["mass"])


@inline
def _deposit(record: Array) -> P4:
    return from_origin(
        f64(record["position.x"]), f64(record["position.y"]), f64(record["position.z"]), f64(record["energy"])
    )


@brief_kernel
def read_particles(
    kind: int, offsets: Array, records: Array, ids: Array, keep_neutrinos: bool
) -> tuple[Columns, Array, Array, Array]:
    """The momenta, offsets, ObjectIDs and charges of those that are used."""
    n, used = len(ids), 0
    table, charges = np.empty(4 * n), np.zeros(n, np.float32)
    own_offsets, own_ids = np.zeros(len(offsets), np.int64), np.empty(n, ID)
    particles, generated = viewed(records, _PARTICLE), viewed(records, _MC_PARTICLE)
    clusters, hits = viewed(records, _CLUSTER), viewed(records, _HIT)
    for event in range(len(offsets) - 1):
        for i in range(offsets[event], offsets[event + 1]):
            if kind == ARE_PARTICLES:
                p, charges[used] = (
                    with_mass(*_momentum(particles[i]), f64(particles[i]["energy"])),
                    particles[i]["charge"],
                )
            elif kind == ARE_MC_PARTICLES:
                pdg = abs(generated[i]["PDG"])
                if generated[i]["generatorStatus"] != 1 or (pdg in NEUTRINOS and not keep_neutrinos):
                    continue
                p, charges[used] = with_mass(*_momentum(generated[i]), None), generated[i]["charge"]
            else:
                p = _deposit(clusters[i]) if kind == ARE_CLUSTERS else _deposit(hits[i])
            table[used], table[n + used], table[2 * n + used], table[3 * n + used] = p
            own_ids[used] = ids[i]
            used += 1
        own_offsets[event + 1] = used
    columns = table[:used], table[n : n + used], table[2 * n : 2 * n + used], table[3 * n : 3 * n + used]
    return columns, own_offsets, own_ids[:used], charges[:used]


@allocating
def are_usable(columns: Columns, offsets: Array, most: int) -> bool:
    return longest(offsets) <= most and find_unusable(*columns) < 0


class _OnParticles(Algorithm):
    recParticleIn = Reads(
        ["PandoraPFOs"],
        [kind.name for kind in KINDS],
        "ReconstructedParticles, MCParticles, Clusters or CalorimeterHits; one collection, or several of one type",
    )
    keepNeutrinos = Property(False, "Of MCParticles, those with generatorStatus 1 are used; with neutrinos or not")
    jetLinksOut = Writes("", LINK.name, "For MCParticles: a link from each jet to each of its particles")
    jetCellsOut = Writes("", CLUSTER.name, "For CalorimeterHits: one cluster a jet, which holds its hits")

    def _particles(self, batch: Mapping[str, Collection]) -> Particles:
        inputs = {name: batch[name] for name in self.recParticleIn}
        kind, offsets, records, _, ids = join_inputs(f"{self.name}.recParticleIn", inputs)
        columns, offsets, ids, charges = read_particles(KINDS.index(kind), offsets, records, ids, self.keepNeutrinos)
        momenta = Momenta(columns, Rows(offsets, True))
        if fault := first_unusable(momenta):
            index, id_ = ids[offsets[fault[0]] + fault[1]].tolist()
            name = next((name for name, each in inputs.items() if each.id == id_), "its parent collection")
            raise EventError(fault[0], f"{name}[{index}] has {fault[2]}")
        return Particles(kind, momenta, ids, charges)


class _FusedOnParticles(_OnParticles, _Fused):
    #: The most particles in an event, and whose limit that is.
    _size_limit: tuple[int, str]

    def explain(self, batch: Mapping[str, Collection]) -> None:
        check_size(self._particles(batch).momenta, *self._size_limit)
