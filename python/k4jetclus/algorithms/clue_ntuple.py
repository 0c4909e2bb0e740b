"""Flat trees of CLUE's hits and clusters. Their names, branches and properties are those of k4Clue's CLUENtuplizer."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from k4jetclus.algorithms.base import Algorithm, Metadata
from k4jetclus.algorithms.properties import Property, Reads
from k4jetclus.edm.collection import Collection, local_indices, take
from k4jetclus.edm.columns import Jagged, event_of_each
from k4jetclus.edm.joining import join, locate, related
from k4jetclus.errors import EventError, InputError
from k4jetclus.ragged import offsets_from

_HIT = "edm4hep::CalorimeterHit"
_POINT = {"x": "position.x", "y": "position.y", "z": "position.z", "energy": "energy"}


def _branches(whole: str, real: str) -> dict[str, Any]:
    return {"event": np.int64} | dict.fromkeys(whole.split(), np.int32) | dict.fromkeys(real.split(), np.float32)


_HITS = _branches("region layer status clusterId", "x y z eta phi rho delta energy time MCEnergy")
_CLUSTERS = _branches("clusters maxLayer size totSize", "x y z energy time totEnergy totEnergyHits MCEnergy")
_CLUSTER_HITS = _branches("layer clusterId", "x y z energy time")


def _columns(offsets: np.ndarray, records: np.ndarray, **others: np.ndarray) -> dict[str, Jagged]:
    values = {branch: records[member] for branch, member in _POINT.items()} | others
    return {branch: Jagged(offsets, column) for branch, column in values.items()}


def _sums(offsets: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(event_of_each(offsets), values, len(offsets) - 1)


class CLUENtupleWriter(Algorithm):
    """Writes CLUE's hits, clusters and clusters' hits as flat trees, with one entry an event."""

    ClusterCollection = Reads("CLUEClusters", "edm4hep::Cluster", "Any clusters of these hits; it names two trees")
    BarrelCaloHitsCollection = Reads(["ECALBarrel"], _HIT, "CLUE's barrel input")
    EndcapCaloHitsCollection = Reads(["ECALEndcap"], _HIT, "CLUE's endcap input")
    CLUEHitCollName = Reads("CLUECalorimeterHits", "k4jetclus::CLUECalorimeterHit", "What CLUE found for each hit")
    EventHeader = Reads("EventHeader", "edm4hep::EventHeader", "For the branch `event`; empty: it is -1")
    MCParticles = Reads("MCParticles", "edm4hep::MCParticle", "For MCEnergy, the primaries' energy; empty: it is 0")
    SingleMCParticle = Property(False, "Whether to leave out events with more than one primary")
    OutputFile = Property("clue_trees.root", "The ROOT file for the trees")

    def initialize(self, metadata: Metadata) -> None:
        self._hit_names = [*self.BarrelCaloHitsCollection, *self.EndcapCaloHitsCollection]
        if not (self.ClusterCollection and self.CLUEHitCollName and self._hit_names and self.OutputFile):
            raise InputError(f"{self.name} needs ClusterCollection, CLUEHitCollName, OutputFile and some hits")
        if self.SingleMCParticle and not self.MCParticles:
            raise InputError(f"{self.name}.SingleMCParticle needs MCParticles")
        self._names = "CLUEHits", self.ClusterCollection, f"{self.ClusterCollection}Hits"
        if len(set(self._names)) < len(self._names):
            raise InputError(f"{self.name}.ClusterCollection: its trees would clash with the tree CLUEHits")
        self.trees = {self.OutputFile: dict(zip(self._names, (_HITS, _CLUSTERS, _CLUSTER_HITS), strict=True))}

    def _rows(self, owner: str, wanted: Jagged, hits: Collection) -> np.ndarray:
        rows = locate(wanted, Jagged(hits.offsets, hits.object_ids()))
        if (rows < 0).any():
            event = int(event_of_each(wanted.offsets)[rows.argmin()])
            raise EventError(event, f"'{owner}' has hits that are not in {', '.join(self._hit_names)}")
        return rows

    def _events(self, batch: Mapping[str, Collection], n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each event's number, and its primaries' count and energy."""
        numbers, primaries, energy = np.full(n, -1), np.zeros(n), np.zeros(n)
        if self.EventHeader:
            header = batch[self.EventHeader]
            numbers[event_of_each(header.offsets)] = header.data["eventNumber"]
        if self.MCParticles:
            offsets, data = batch[self.MCParticles].offsets, batch[self.MCParticles].data
            is_primary = data["generatorStatus"] == 1
            each = np.sqrt(sum(data[member] ** 2 for member in ("momentum.x", "momentum.y", "momentum.z", "mass")))
            primaries, energy = _sums(offsets, is_primary), _sums(offsets, np.where(is_primary, each, 0))
        return numbers, primaries, energy

    def execute(self, batch: Mapping[str, Collection]) -> dict[str, Any]:
        hits, found = join([batch[name] for name in self._hit_names]).collection, batch[self.CLUEHitCollName]
        clusters, n = batch[self.ClusterCollection], len(hits.offsets) - 1
        numbers, primaries, true_energy = self._events(batch, n)

        rows, events = self._rows(self.CLUEHitCollName, found.get_list("hit"), hits), event_of_each(found.offsets)
        own, layers = take(hits.data, rows), np.full(len(hits.data), -1)
        x, y, z, layers[rows] = own["position.x"], own["position.y"], own["position.z"], found.data["layer"]
        with np.errstate(divide="ignore", invalid="ignore"):
            angles = {"eta": np.arcsinh(z / np.hypot(x, y)), "phi": np.arctan2(y, x)}
        results = {name: found.data[name] for name in ("region", "layer", "status", "rho", "delta")}
        results |= {"clusterId": found.data["clusterIndex"], "event": numbers[events], "MCEnergy": true_energy[events]}
        of_hits = _columns(found.offsets, own, time=own["time"], **angles, **results)

        starts, ids = related(clusters, "hits")
        offsets, owner, sizes = starts[clusters.offsets], event_of_each(starts), np.diff(starts)
        rows, events = self._rows(self.ClusterCollection, Jagged(offsets, ids), hits), event_of_each(clusters.offsets)
        own, deepest = take(hits.data, rows), np.zeros(len(sizes), np.int64)
        np.maximum.at(deepest, owner, layers[rows])
        index, time = local_indices(clusters.offsets)[owner], _sums(starts, own["time"]) / np.maximum(sizes, 1)
        of_members = _columns(
            offsets, own, time=own["time"], layer=layers[rows], clusterId=index, event=numbers[events][owner]
        )
        of_clusters = _columns(
            clusters.offsets, clusters.data, time=time, size=sizes, maxLayer=deepest, event=numbers[events]
        )
        totals = {"clusters": np.diff(clusters.offsets), "totSize": np.diff(offsets), "MCEnergy": true_energy}
        totals |= {
            "totEnergy": _sums(clusters.offsets, clusters.data["energy"]),
            "totEnergyHits": _sums(offsets, own["energy"]),
        }
        of_clusters |= {name: Jagged(np.arange(n + 1), values) for name, values in totals.items()}

        kept = primaries <= 1 if self.SingleMCParticle else np.ones(n, bool)

        def select(column: Jagged, kind: Any) -> Jagged:
            counts = np.diff(column.offsets)
            return Jagged(offsets_from(counts[kept]), column.values[np.repeat(kept, counts)].astype(kind))

        trees = zip(self.trees[self.OutputFile].items(), (of_hits, of_clusters, of_members), strict=True)
        return {
            self.OutputFile: {name: {k: select(tree[k], t) for k, t in kinds.items()} for (name, kinds), tree in trees}
        }
