"""From simulated deposits to calorimeter hits."""

from collections.abc import Mapping

import numpy as np

from k4jetclus import cellid
from k4jetclus.algorithms.base import Algorithm, Metadata
from k4jetclus.algorithms.hit_input import (
    HIT,
    POSITION,
    encoding_of,
    fault_in,
    first_unusable,
    layer_field,
    within_limit,
)
from k4jetclus.algorithms.properties import Property, Reads, Writes
from k4jetclus.calo.clue import check_length, check_weight
from k4jetclus.calo.clue_rules import LARGEST
from k4jetclus.calo.hits import locate_hit
from k4jetclus.edm.collection import Collection, take
from k4jetclus.edm.parameters import encoding_key
from k4jetclus.errors import InputError


class ThresholdDigitiser(Algorithm):
    """Makes a hit of each simulated deposit above a threshold, times a calibration constant."""

    InputHits = Reads("ECalBarrelCollection", "edm4hep::SimCalorimeterHit", "The deposits, as ddsim writes them")
    OutputHits = Writes("ECalBarrelDigis", HIT.name, "The hits")
    Calibration = Property([1.0], "A hit's energy over the deposit: one for all layers, or one for each", check_length)
    Threshold = Property(0.0, "A hit needs a larger deposit than this, GeV", check_weight)
    LayerField = Property("layer", "The cellID field that holds the layer, if there are several constants")
    CellIDEncoding = Property("", "The encoding of the input; empty: that in the metadata")

    def initialize(self, metadata: Metadata) -> None:
        if not self.Calibration:
            raise InputError(f"{self.name}.Calibration needs at least one value")
        self._constants = np.array(self.Calibration)
        encoding = self.CellIDEncoding or encoding_of(metadata, self.InputHits)
        self._layer = layer_field(self.name, self.InputHits, encoding, self.LayerField, len(self._constants) > 1)
        if encoding and self.OutputHits:
            metadata.put(encoding_key(self.OutputHits), [encoding])

    def _calibration(self, deposits: Collection) -> np.ndarray:
        if len(self._constants) == 1:
            return self._constants
        layer = cellid.decode(deposits.data["cellID"].view(np.int64), *self._layer)
        for row in np.flatnonzero((layer < 0) | (layer >= len(self._constants))):
            event, index = locate_hit(deposits.offsets, row)
            problem = f"hit {index} is in layer {layer[row]}, for which {self.name}.Calibration has no value"
            raise fault_in(self.InputHits)(event, problem)
        return self._constants[layer]

    def execute(self, batch: Mapping[str, Collection]) -> dict[str, Collection]:
        inputs = within_limit(batch, [self.InputHits])
        deposits = inputs[self.InputHits]
        energy = deposits.data["energy"].astype(float)
        if not abs(energy).max(initial=0) < LARGEST:  # the threshold would drop a NaN unseen
            raise first_unusable(inputs, ["energy"])
        rows = np.flatnonzero(deposits.data["energy"] > np.float32(self.Threshold))
        kept, hits = take(deposits.data, rows), HIT.blank(len(rows))
        for member in ("cellID", *POSITION):
            hits[member] = kept[member]
        hits["energy"] = (energy * self._calibration(deposits))[rows]
        return {self.OutputHits: Collection(HIT, np.searchsorted(rows, deposits.offsets), hits)}
