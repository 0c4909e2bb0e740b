"""Where a stored collection's members are, and what they are called in today's schema."""

from dataclasses import dataclass, field

from k4jetclus.edm.schema import DataType, Element, Schema, Struct, UnknownType
from k4jetclus.edm.table import Table, Vector

#: Algorithms read these, so they are upgraded even where a member has no successor.
_CONSUMED = {
    f"edm4hep::{name}"
    for name in ("CalorimeterHit", "SimCalorimeterHit", "Cluster", "ReconstructedParticle", "MCParticle")
}
_RENAMED_MEMBERS = {
    "edm4hep::Cluster": {"phi": "iPhi"},
    "edm4hep::ReconstructedParticle": {"type": "PDG"},
    "edm4hep::SimTrackerHit": {"EDep": "eDep", "MCParticle": "particle"},
}
#: Link types: their two ends, then the names they had as data types of their own.
_LINKS = {
    ("ReconstructedParticle", "MCParticle"): ("RecoMCParticleLink", "MCRecoParticleAssociation"),
    ("CalorimeterHit", "MCParticle"): ("CaloHitMCParticleLink", "MCRecoCaloParticleAssociation"),
    ("Cluster", "MCParticle"): ("ClusterMCParticleLink", "MCRecoClusterParticleAssociation"),
    ("Track", "MCParticle"): ("TrackMCParticleLink", "MCRecoTrackParticleAssociation"),
    ("CalorimeterHit", "SimCalorimeterHit"): ("CaloHitSimCaloHitLink", "MCRecoCaloAssociation"),
    ("TrackerHit", "SimTrackerHit"): (
        "TrackerHitSimTrackerHitLink",
        "MCRecoTrackerAssociation",
        "MCRecoTrackerHitPlaneAssociation",
    ),
    ("Vertex", "ReconstructedParticle"): ("VertexRecoParticleLink", "RecoParticleVertexAssociation"),
}
_RENAMED_TYPES = {"edm4hep::TrackerHit": "edm4hep::TrackerHit3D"} | {
    f"edm4hep::{old}": f"podio::Link<edm4hep::{source},edm4hep::{target}>"
    for (source, target), names in _LINKS.items()
    for old in names
}
#: The relations to one object, in the order in which old files numbered them, where they are not today's.
_OLD_SINGLE = {
    "edm4hep::ReconstructedParticle": ("startVertex", "particleIDUsed"),
    "edm4hep::Vertex": ("associatedParticle",),
    "edm4hep::RecoParticleVertexAssociation": ("to", "from"),
}


class CannotUpgrade(Exception):
    """The message says why."""


@dataclass
class Source:
    """A stored vector, and which of its members fills each of today's."""

    field: str
    members: dict[str, str]


@dataclass
class Stored:
    type: DataType
    data: Source
    is_subset: bool = False
    lists: dict[str, Source] = field(default_factory=dict)
    #: Stored members that today's type does not have.
    lost: list[str] = field(default_factory=list)


def current_type(stored_type: str, schema: Schema) -> DataType:
    try:
        return schema[_RENAMED_TYPES.get(stored_type, stored_type)]
    except UnknownType:
        raise CannotUpgrade(f"the type {stored_type} is not in EDM4hep 1.1 or defined in the file") from None


def _match(name: str, vector: Vector, element: Element, renamed: dict[str, str]) -> tuple[Source, list[str]]:
    shapes = {m: element.dtype[m].shape for m in element.dtype.names or ()} if isinstance(element, Struct) else {"": ()}
    members, lost = {}, []
    for old, shape in vector.members.items():
        new = renamed.get(old, old)
        new = new if new in shapes else f"{new}.values"  # covariances became structs
        if shapes.get(new) == shape:
            members[new] = old
        else:
            lost.append(old.partition(".")[0].removesuffix("_begin").removesuffix("_end"))
    return Source(name, members), lost


def _list_fields(table: Table, name: str, vector: Vector, stored_type: str, kind: DataType) -> dict[str, str]:
    """The field of each stored relation and vector member, by its old name."""
    ranged = [member.removesuffix("_begin") for member in vector.members if member.endswith("_begin")]
    single = _OLD_SINGLE.get(stored_type, [n for n in kind.relations if n in kind.single])
    vectors = [f"{name}_{i}" for i in range(len(ranged)) if table.vector(f"{name}_{i}")]
    relations = [f"{name}#{i}" for i in range(len(ranged) + len(single)) if table.vector(f"{name}#{i}")]
    if relations or (vectors and not table.vector(f"_{name}_{ranged[0]}")):
        return dict(zip([*ranged, *single], vectors + relations, strict=False))
    known = [*ranged, *single, *kind.lists, *_RENAMED_MEMBERS.get(kind.name, ()), "rec", "sim", "vertex"]
    return {member: f"_{name}_{member}" for member in known if table.vector(f"_{name}_{member}")}


def locate(table: Table, name: str, stored_type: str, schema: Schema) -> Stored:
    """How to read a collection that holds its own records."""
    kind, vector = current_type(stored_type, schema), table.vector(name)
    assert vector is not None
    renamed = _RENAMED_MEMBERS.get(kind.name, {})
    if kind.name.startswith("podio::Link<"):
        from_vertex = kind.name.startswith("podio::Link<edm4hep::Vertex,")
        renamed = {"vertex": "from", "rec": "to"} if from_vertex else {"rec": "from", "sim": "to"}
    data, lost = _match(name, vector, kind.element, renamed)
    stored = Stored(kind, data)
    for old, list_field in _list_fields(table, name, vector, stored_type, kind).items():
        new, items = renamed.get(old, old), table.vector(list_field)
        assert items is not None
        if new in kind.lists:
            stored.lists[new], lost_inside = _match(list_field, items, kind.lists[new], {})
            lost += [f"{old}.{member}" for member in lost_inside]
        else:
            lost.append(old)
    stored.lost = list(dict.fromkeys(lost))
    if lost and kind.name not in _CONSUMED:
        raise CannotUpgrade(f"today's {kind.name} has no {', '.join(stored.lost)}")
    if missing := [n for n in kind.lists if f"{n}_begin" in data.members and n not in stored.lists]:
        stored.data.members = {new: old for new, old in data.members.items() if new.rpartition("_")[0] not in missing}
    return stored
