"""Making small EDM4hep files, and running jobs on them."""

import sys
from pathlib import Path
from unittest import mock

import numpy as np

from k4jetclus import cli
from k4jetclus.edm.collection import Collection, Subset
from k4jetclus.edm.columns import to_python
from k4jetclus.edm.parameters import Parameters, encoding_key
from k4jetclus.edm.reading import InputFile
from k4jetclus.edm.schema import TYPES, collection_id
from k4jetclus.edm.writing import OutputFile, pack
from k4jetclus.ragged import offsets_from

DATA = Path(__file__).parent / "data"
HIT = TYPES["edm4hep::CalorimeterHit"]
ENCODING = "system:5,layer:-12,cell:32:32"


def make_collection(type_name, events):
    """From one list of {member: value} an event."""
    kind = TYPES[type_name]
    data = kind.blank(sum(map(len, events)))
    for record, members in zip(data, (members for event in events for members in event), strict=True):
        for member, value in members.items():
            record[member] = value
    return Collection(kind, offsets_from([len(event) for event in events]), data)


def hit(x, y, z, energy, layer=0, cell=0, **others):
    position = {"position.x": x, "position.y": y, "position.z": z}
    return {**position, "energy": energy, "cellID": (layer & 0xFFF) << 5 | cell << 32, **others}


def make_hits(*events):
    return make_collection(HIT.name, events)


def metadata_for(encodings):
    metadata = Parameters()
    for name, encoding in encodings.items():
        metadata.put(encoding_key(name), [encoding])
    return metadata


def write_file(path, collections, encodings=None):
    if encodings is None:
        encodings = {name: ENCODING for name, collection in collections.items() if collection.type is HIT}
    contents = {name: (c.type, isinstance(c, Subset)) for name, c in collections.items()}
    with OutputFile(path, contents) as output:
        output.write(pack(len(next(iter(collections.values())).offsets) - 1, collections))
        output.finish({"metadata": metadata_for(encodings)}, {})
    return str(path)


def execute(algorithm, collections, metadata=None):
    for name, collection in collections.items():
        collection.id = collection_id(name)
    algorithm.initialize(metadata or metadata_for(dict.fromkeys(collections, ENCODING)))
    outputs = algorithm.execute(collections)
    for name, collection in outputs.items():
        collection.id = collection_id(name)
    return outputs


def load(path):
    """Every collection of a file, and its metadata."""
    with InputFile(path) as file:
        return {name: file.read(name, 0, file.n_events) for name in file.collections}, file.metadata


def contents(path):
    """Everything in a file's events, in a form that compares exactly."""
    everything = {}
    with InputFile(path) as file:
        for name in file.collections:
            c = file.read(name, 0, file.n_events)
            vectors = {"": (c.offsets, c.ids if isinstance(c, Subset) else c.data)}
            vectors |= {} if isinstance(c, Subset) else {member: c.get_list(member) for member in c.type.lists}
            everything[name] = c.type.collection_type
            for member, (offsets, values) in vectors.items():
                everything[name, member] = offsets.tolist()
                for leaf in values.dtype.names or [...]:
                    everything[name, member, leaf] = np.ascontiguousarray(values[leaf]).tobytes()
        return everything | {name: to_python(c) for name, c in file.parameters(0, file.n_events).items()}


def command(*arguments):
    with mock.patch.object(sys, "argv", ["k4jetclus", *map(str, arguments)]):
        cli.main()


def run(*arguments):
    command("run", *arguments)


def copy_file(source, target, *flags):
    Path("merge_job.py").write_text("from k4FWCore import IOSvc\nIOSvc()\n")
    run("merge_job.py", "--IOSvc.Input", source, "--IOSvc.Output", target, *flags)
    return target
