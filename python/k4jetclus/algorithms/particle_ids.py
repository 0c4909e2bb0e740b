"""Named numbers attached to jets, as EDM4hep's ParticleIDs."""

from collections.abc import Sequence

import mmh3
import numpy as np

from k4jetclus.algorithms.base import Metadata
from k4jetclus.edm.collection import Collection
from k4jetclus.edm.columns import Jagged
from k4jetclus.edm.schema import TYPES
from k4jetclus.jit import Array, Input, brief_kernel

PARTICLE_ID = TYPES["edm4hep::ParticleID"]
_PARTICLE_ID = PARTICLE_ID.dtype


def algorithm_type(algorithm: str) -> int:
    return mmh3.hash(algorithm)


def declare_particle_ids(metadata: Metadata, collection: str, algorithm: str, parameters: Sequence[str]) -> None:
    """What EDM4hep's PIDHandler looks for."""
    if collection:
        metadata.put(f"{collection}__AlgoName", [algorithm])
        metadata.put(f"{collection}__AlgoType", [algorithm_type(algorithm)], "Int")
        metadata.put(f"{collection}__ParameterNames", list(parameters))


@brief_kernel
def id_records(offsets: Input, algorithm: int, width: int) -> tuple[Array, Array]:
    """Records with `width` parameters each, and the parameters' offsets."""
    records, starts = np.zeros(offsets[-1], _PARTICLE_ID), np.zeros(len(offsets), np.int64)
    for event in range(len(offsets) - 1):
        starts[event + 1] = width * offsets[event + 1]
        for i in range(offsets[event + 1] - offsets[event]):
            record = records[offsets[event] + i]
            record["algorithmType"] = algorithm
            record["parameters_begin"], record["parameters_end"] = width * i, width * (i + 1)
    return records, starts


def particle_ids(algorithm: str, jets: Jagged, parameters: np.ndarray) -> Collection:
    """One for each ObjectID in `jets`, with one row of `parameters`."""
    records, starts = id_records(jets.offsets, algorithm_type(algorithm), parameters.shape[1])
    values = Jagged(starts, parameters.astype(np.float32, order="C").ravel())
    return Collection(PARTICLE_ID, jets.offsets, records, {"particle": jets, "parameters": values})
