"""What the calorimeter algorithms ask of their input collections."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from k4jetclus import cellid
from k4jetclus.algorithms.base import Algorithm, Metadata
from k4jetclus.algorithms.properties import Property
from k4jetclus.calo.clue_rules import LARGEST
from k4jetclus.calo.hits import MOST_HITS, Fault, check_size, locate_hit
from k4jetclus.calo.readout import ALLEGRO, SIGMA, load_readout
from k4jetclus.checks import check_positive
from k4jetclus.edm.collection import Collection
from k4jetclus.edm.parameters import encoding_key
from k4jetclus.edm.schema import TYPES
from k4jetclus.errors import EventError, InputError, naming, suggest

HIT, CLUSTER = TYPES["edm4hep::CalorimeterHit"], TYPES["edm4hep::Cluster"]
POSITION = ("position.x", "position.y", "position.z")
REAL_MEMBERS = ("energy", *POSITION, "time", "energyError")
ALLEGRO_HITS = "ECalBarrelModuleThetaMergedPositioned"


def within_limit(batch: Mapping[str, Collection], names: Iterable[str], what: str = "hits") -> dict[str, Collection]:
    """These collections, unless an event has too much in all of them together."""
    inputs, total = {}, 0
    for name in names:
        inputs[name] = collection = batch[name]
        total += len(collection.data)
    if total > MOST_HITS:
        check_size(np.sum([c.offsets for c in inputs.values()], axis=0), what=f"{what} in {', '.join(inputs)}")
    return inputs


def fault_in(name: str) -> Fault:
    return lambda event, problem: EventError(event, f"{name}: {problem}")


def first_unusable(collections: dict[str, Collection], members: Sequence[str]) -> EventError:
    """The error for the first record in which one of these members is NaN or huge. There must be one."""
    faults = []
    for name, collection in collections.items():
        for member in members:
            for row in np.flatnonzero(~(abs(collection.data[member]) < LARGEST))[:1]:
                event, index = locate_hit(collection.offsets, row)
                faults.append((event, f"{name}[{index}] has {member} = {collection.data[member][row]}"))
    return EventError(*min(faults))


def encoding_of(metadata: Metadata, name: str) -> str:
    """Empty if it is unknown."""
    return (metadata.get(encoding_key(name)) or [""])[0]


def layer_field(
    owner: str, name: str, encoding: str, field: str, needed: bool = True, options: tuple[str, str] | None = None
) -> cellid.Field:
    """Where the cellIDs of a collection have their layer: a width of 0 if that is unknown and not needed.

    `options` are the user's ways to set the encoding and the field, if they are not the owner's usual properties.
    """
    encoding_option, field_option = options or (f"{owner}.CellIDEncoding", f"{owner}.LayerField")
    with naming(f"{owner}: '{name}'"):
        fields = cellid.parse_encoding(encoding)
    if field in fields or not needed:
        return fields.get(field, cellid.Field(0, 0))
    if not fields:
        raise InputError(f"{owner}: the metadata has no cellID encoding for '{name}'; give one as {encoding_option}")
    raise InputError(f"{field_option}: the cellID of '{name}' has no '{field}'; {suggest(field, fields)}")


class _OnReadout(Algorithm):
    """For algorithms that need to know all the cells of a calorimeter, and their noise."""

    Readout = Property(ALLEGRO, "The name of a shipped readout, or a YAML or JSON file")
    NoiseSigma = Property(
        list(SIGMA), "In GeV: one for all layers, one for each, or the ends of a linear rise", check_positive
    )

    def _set_up(self, metadata: Metadata, hits: str, *outputs: str) -> None:
        if not hits:
            raise InputError(f"{self.name} needs the name of a collection of hits")
        with naming(f"{self.name}.Readout"):
            self._readout = readout = load_readout(self.Readout)
        self._sigma = readout.per_layer(f"{self.name}.NoiseSigma", self.NoiseSigma)
        with naming(f"{self.name}: '{hits}'"):
            fields = cellid.parse_encoding(encoding_of(metadata, hits))
        if fields and fields != cellid.parse_encoding(readout.encoding):
            raise InputError(f"{self.name}.Readout: '{hits}' has another cellID encoding than {readout.name}")
        for name in filter(None, outputs):
            metadata.put(encoding_key(name), [readout.encoding])

    def _cells(self, batch: Mapping[str, Collection], name: str) -> tuple[Collection, np.ndarray]:
        """A collection, and the cell of each of its hits."""
        hits = within_limit(batch, [name])[name]
        return hits, self._readout.find_cells(hits.data["cellID"], hits.data["energy"], hits.offsets, fault_in(name))
