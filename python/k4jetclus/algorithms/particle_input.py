"""The input of the algorithms on particles."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from k4jetclus.algorithms.base import Algorithm
from k4jetclus.algorithms.fused import ID, _Fused, join_inputs, numbered
from k4jetclus.algorithms.properties import Property, Reads, Writes
from k4jetclus.constants import NEUTRINOS
from k4jetclus.edm.collection import Collection, local_indices, make_ids, take
from k4jetclus.edm.columns import Jagged
from k4jetclus.edm.schema import TYPES, DataType, collection_id
from k4jetclus.errors import EventError
from k4jetclus.jets.results import Jets
from k4jetclus.jit import Array, Input, allocating, brief_kernel, inline
from k4jetclus.kinematics import P4, find_unusable, from_origin, longest, mass, with_mass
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

    def _jet_collections(self, name: str, found: Jets, particles: Particles) -> tuple[dict[str, Collection], Jagged]:
        """The jets with what they need to reach their constituents, and the constituents' ObjectIDs."""
        kind, per_event, n = particles.type, found.offsets, len(found.p4)
        jets, ranges, (rows, by_jet) = PARTICLE.blank(n), np.empty((2, n), np.uint32), found.members()
        _fill_jets(found.p4, per_event, rows, by_jet, particles.charge, jets, ranges)
        members = Jagged(starts := by_jet[per_event], take(particles.ids, rows))
        made = {name: Collection(PARTICLE, per_event, jets)}
        for output, empty in ((self.jetLinksOut, LINK), (self.jetCellsOut, CLUSTER)):
            if output:
                made[output] = Collection(empty, 0 * per_event, empty.blank(0))
        if kind in (PARTICLE, CLUSTER):
            relation = "particles" if kind is PARTICLE else "clusters"
            jets[f"{relation}_begin"], jets[f"{relation}_end"] = ranges
            made[name].lists[relation] = members
        elif kind is MC_PARTICLE and self.jetLinksOut:
            owners = make_ids(np.repeat(local_indices(per_event), ranges[1] - ranges[0]), collection_id(name))
            ends = {"from": Jagged(starts, owners), "to": members}
            made[self.jetLinksOut] = Collection(LINK, starts, LINK.blank(len(members.values)), ends)
        elif kind is HIT and self.jetCellsOut:
            cells, index = CLUSTER.blank(n), local_indices(per_event)
            cells["energy"], (cells["hits_begin"], cells["hits_end"]) = jets["energy"], ranges
            cells["iTheta"] = np.arctan2(np.hypot(found.p4[:, 0], found.p4[:, 1]), found.p4[:, 2])
            cells["iPhi"] = np.arctan2(found.p4[:, 1], found.p4[:, 0])
            made[self.jetCellsOut] = Collection(CLUSTER, per_event, cells, {"hits": members})
            jets["clusters_begin"], jets["clusters_end"] = index, index + 1
            made[name].lists["clusters"] = own_ids(per_event, self.jetCellsOut)
        return made, members


class _FusedOnParticles(_OnParticles, _Fused):
    #: The most particles in an event, and whose limit that is.
    _size_limit: tuple[int, str]

    def explain(self, batch: Mapping[str, Collection]) -> None:
        check_size(self._particles(batch).momenta, *self._size_limit)


def own_ids(offsets: np.ndarray, collection: str) -> Jagged:
    return Jagged(offsets, numbered(offsets, collection_id(collection)))


@brief_kernel
def _fill_jets(
    p4: Array, offsets: Input, members: Array, starts: Array, charge: Input, jets: Array, ranges: Array
) -> None:
    """`ranges` gets the place of each jet's members among those of its event."""
    for event in range(len(offsets) - 1):
        first = starts[offsets[event]]
        for j in range(offsets[event], offsets[event + 1]):
            p, jet = (p4[j, 0], p4[j, 1], p4[j, 2], p4[j, 3]), jets[j]
            jet["momentum.x"], jet["momentum.y"], jet["momentum.z"], jet["energy"] = p
            jet["mass"], ranges[0, j], ranges[1, j] = mass(p), starts[j] - first, starts[j + 1] - first
            for i in members[starts[j] : starts[j + 1]]:
                jet["charge"] += charge[i]
