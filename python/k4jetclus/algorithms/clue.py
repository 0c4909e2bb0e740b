"""CLUE on calorimeter hits. The property names are k4Clue's."""

import numpy as np

from k4jetclus import cellid
from k4jetclus.algorithms.base import Metadata
from k4jetclus.algorithms.clue_step import CLUE_HIT, SETTINGS, UNKNOWN, _RunsCLUE, clue_step
from k4jetclus.algorithms.hit_input import (
    CLUSTER,
    HIT,
    REAL_MEMBERS,
    encoding_of,
    layer_field,
)
from k4jetclus.algorithms.properties import Property, Reads, Writes
from k4jetclus.calo import clue_rules as rules
from k4jetclus.calo.clue import ANGLE_SCALE, check_length, check_weight, make_settings
from k4jetclus.edm.parameters import encoding_key

BARREL, ENDCAP = 0, 1


def _check_length_or_unset(name: str, value: float) -> None:
    if not value < 0:
        check_length(name, value)


class _CLUE(_RunsCLUE):
    CLUEHitCollName = Writes("CLUECalorimeterHits", CLUE_HIT.name, "Each hit's density, separation and status")
    SeedCriticalDistance = Property(
        -1.0, "A seed has no higher hit within this distance, mm; negative: CriticalDistance", _check_length_or_unset
    )
    NeighbourWeight = Property(0.5, "The weight of a neighbour's energy in the density", check_weight)
    LayerField = Property("layer", "The cellID field that holds the layer")
    CellIDEncoding = Property("", "The encoding of all the inputs; empty: each one's own, from the metadata")
    step, _checked = clue_step, REAL_MEMBERS

    def _set_up(
        self,
        metadata: Metadata,
        parts: dict[str, tuple[int, int]],
        dc: float,
        rhoc: float,
        outlier_distance: float,
        angle_scale: float = ANGLE_SCALE,
    ) -> None:
        """`parts` has each input's part (see clue_rules) and region."""
        seed_distance = dc if self.SeedCriticalDistance < 0 else self.SeedCriticalDistance
        self._settings = settings = np.zeros(len(parts), SETTINGS)
        settings["clue"] = make_settings(dc, rhoc, seed_distance, outlier_distance, self.NeighbourWeight, angle_scale)
        settings["timed"] = any(part % rules.SPACES == rules.SPACETIME for part, _ in parts.values())
        settings["save_as_hits"] = True
        encodings = []
        for number, name in enumerate(self.inputs):
            part, region = parts[name]
            encodings.append(self.CellIDEncoding or encoding_of(metadata, name))
            field = layer_field(
                self.name, name, encodings[-1], self.LayerField, needed=part % rules.SPACES <= rules.ENDCAP
            )
            settings[["part", "region", "layer_offset", "layer_width"]][number] = (part, region, *field)
        if all(encodings) and (common := cellid.common_encoding(encodings)):
            for name in filter(None, (getattr(self, key) for key in self.slots[:2])):
                metadata.put(encoding_key(name), [common])
        self.log.debug("dc = %g mm, rhoc = %g GeV, outlier distance = %g mm", dc, rhoc, outlier_distance)


class CLUEClustering(_CLUE):
    """CLUE in each layer alone, as in the k4Clue paper."""

    BarrelCaloHitsCollection = Reads(["ECALBarrel"], HIT.name, "Hits in layers around the beam; one name or several")
    EndcapCaloHitsCollection = Reads(["ECALEndcap"], HIT.name, "Hits in layers across the beam; one name or several")
    OutClusters = Writes("CLUEClusters", CLUSTER.name, "The clusters")
    OutCaloHits = Writes("CLUEClustersAsHits", HIT.name, "The clusters, as hits")
    CriticalDistance = Property(15.0, "Hits within this distance add to the density, mm", check_length)
    MinLocalDensity = Property(0.02, "The least density of a seed, GeV", check_weight)
    OutlierDeltaFactor = Property(
        3.0, "A hit follows a higher one within this many times CriticalDistance", check_length
    )
    slots = ("OutClusters", "OutCaloHits", "CLUEHitCollName")

    def initialize(self, metadata: Metadata) -> None:
        parts = {}
        for number, name in enumerate(self.inputs):
            space, region = (rules.BARREL, BARREL) if name in self.BarrelCaloHitsCollection else (rules.ENDCAP, ENDCAP)
            parts[name] = number * rules.SPACES + space, region
        dc = self.CriticalDistance
        self._set_up(metadata, parts, dc, self.MinLocalDensity, self.OutlierDeltaFactor * dc)


class _CLUEInDepth(_CLUE):
    CaloHitsCollections = Reads(["ECALBarrel", "ECALEndcap"], HIT.name, "The hits")
    OutputClusters = Writes("CLUEClusters", CLUSTER.name, "The clusters")
    OutputClustersAsHits = Writes("CLUEClustersAsHits", HIT.name, "The clusters, as hits")
    SaveClustersAsHits = Property(False, "Whether to fill OutputClustersAsHits")
    CriticalDistance = Property(30.0, "Hits within this distance add to the density, mm", check_length)
    MinLocalDensity = Property(0.1, "The least density of a seed, GeV", check_weight)
    FollowerDistance = Property(
        -1.0, "A hit follows a higher one within this distance, mm; negative: CriticalDistance", _check_length_or_unset
    )
    strategy = Property(
        "MergeCollections",
        "Whether hits of different collections share clusters (only with the first)",
        choices=("MergeCollections", "PerCollection", "PerDetectorRegion"),
    )
    BarrelCollections = Property(["ECALBarrel", "HCALBarrel"], "The inputs whose hits are labelled as barrel")
    EndcapCollections = Property(["ECALEndcap", "HCALEndcap"], "The inputs whose hits are labelled as endcap")
    PointsPerBin = Property(10, "No effect: tiles follow from the distances. For steering written for k4Clue")
    slots = ("OutputClusters", "OutputClustersAsHits", "CLUEHitCollName")

    def _set_up_in(self, metadata: Metadata, space: int, angle_scale: float = ANGLE_SCALE) -> None:
        regions = dict.fromkeys(self.BarrelCollections, BARREL) | dict.fromkeys(self.EndcapCollections, ENDCAP)
        step = 0 if self.strategy == "MergeCollections" else rules.SPACES
        parts = {name: (n * step + space, regions.get(name, UNKNOWN)) for n, name in enumerate(self.inputs)}
        dc = self.CriticalDistance
        follower_distance = dc if self.FollowerDistance < 0 else self.FollowerDistance
        self._set_up(metadata, parts, dc, self.MinLocalDensity, follower_distance, angle_scale)
        self._settings["save_as_hits"] = self.SaveClustersAsHits


class CLUEClustering3D(_CLUEInDepth):
    """CLUE in space, across layers."""

    coordinate = Property("Cartesian", "(x, y, z) or (theta, phi, z)", choices=("Cartesian", "Polar"))
    AngleScale = Property(ANGLE_SCALE, "The length of one radian in Polar coordinates, mm", check_length)

    def initialize(self, metadata: Metadata) -> None:
        self._set_up_in(metadata, rules.POLAR if self.coordinate == "Polar" else rules.CARTESIAN, self.AngleScale)


class CLUEClustering4D(_CLUEInDepth):
    """CLUE in space and time, (x, y, z, ct)."""

    coordinate = Property("Cartesian", "The axes", choices=("Cartesian",))

    def initialize(self, metadata: Metadata) -> None:
        self._set_up_in(metadata, rules.SPACETIME)
