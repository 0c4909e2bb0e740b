"""Jets as EDM4hep collections, in compiled code. These are the first three slots of a step on particles."""

import math

import numpy as np

from k4jetclus.algorithms.fused import BUFFERS, ID, Piece, add_piece, id_of, numbered, place
from k4jetclus.algorithms.particle_ids import PARTICLE_ID, id_records
from k4jetclus.algorithms.particle_input import (
    ARE_CLUSTERS,
    ARE_HITS,
    ARE_MC_PARTICLES,
    ARE_PARTICLES,
    CLUSTER,
    LINK,
    PARTICLE,
)
from k4jetclus.jets.history import group_by_jet
from k4jetclus.jit import Array, allocating
from k4jetclus.kinematics import get_row, mass, pt2
from k4jetclus.native import viewed

JETS, _JET_PARTICLES, _JET_CLUSTERS = place(0), place(0, PARTICLE, "particles"), place(0, PARTICLE, "clusters")
LINKS, _LINKS_FROM, _LINKS_TO = place(1), place(1, LINK, "from"), place(1, LINK, "to")
CELLS, _CELL_HITS = place(2), place(2, CLUSTER, "hits")
_PARAMETERS, _ID_PARTICLE = place(0, PARTICLE_ID, "parameters"), place(0, PARTICLE_ID, "particle")
_PARTICLE, _CLUSTER, _LINK = PARTICLE.dtype, CLUSTER.dtype, LINK.dtype


@allocating
def add_jets(
    pieces: list[Piece], outputs: Array, kind: int, particles: tuple[Array, Array, Array], found: tuple[Array, ...]
) -> tuple[Array, Array]:
    """Adds the jets, with what they need to reach their constituents. Returns those ObjectIDs and their offsets.

    `particles` is their offsets, ObjectIDs and charges; `found` the jets' offsets, their momenta and the labels.
    """
    (offsets, ids, charges), (per_event, p4, labels) = particles, found
    rows, by_jet = group_by_jet(per_event, offsets, labels)
    linked, with_cells = (
        kind == ARE_MC_PARTICLES and id_of(outputs, LINKS) != 0,
        kind == ARE_HITS and id_of(outputs, CELLS) != 0,
    )
    jets, cells = np.zeros(per_event[-1], _PARTICLE), np.zeros(per_event[-1] * with_cells, _CLUSTER)
    links, owners = np.empty(len(rows) * linked, _LINK), np.empty(len(rows) * linked, ID)
    starts, members = np.zeros(len(per_event), np.int64), np.empty(len(rows), ID)
    for event in range(len(per_event) - 1):
        starts[event + 1] = by_jet[per_event[event + 1]]
        for j in range(per_event[event], per_event[event + 1]):
            p, jet, index = get_row(p4, j), jets[j], j - per_event[event]
            begin, end, charge = by_jet[j] - starts[event], by_jet[j + 1] - starts[event], np.float32(0)
            for k in range(by_jet[j], by_jet[j + 1]):
                members[k], charge = ids[rows[k]], charge + charges[rows[k]]
                if linked:
                    links[k]["weight"], owners[k]["index"], owners[k]["collectionID"] = 1, index, id_of(outputs, JETS)
            jet["momentum.x"], jet["momentum.y"], jet["momentum.z"], jet["energy"] = p
            jet["mass"], jet["charge"] = mass(p), charge
            if kind == ARE_PARTICLES:
                jet["particles_begin"], jet["particles_end"] = begin, end
            elif kind == ARE_CLUSTERS:
                jet["clusters_begin"], jet["clusters_end"] = begin, end
            elif with_cells:
                cell, jet["clusters_begin"], jet["clusters_end"] = cells[j], index, index + 1
                cell["energy"], cell["hits_begin"], cell["hits_end"] = p[3], begin, end
                cell["iTheta"], cell["iPhi"] = math.atan2(math.sqrt(pt2(p)), p[2]), math.atan2(p[1], p[0])

    add_piece(pieces, JETS, per_event, jets)
    if kind in (ARE_PARTICLES, ARE_CLUSTERS):
        add_piece(pieces, _JET_PARTICLES if kind == ARE_PARTICLES else _JET_CLUSTERS, starts, members)
    elif linked:
        add_piece(pieces, LINKS, starts, links)
        add_piece(pieces, _LINKS_FROM, starts, owners)
        add_piece(pieces, _LINKS_TO, starts, members)
    elif with_cells:
        add_piece(pieces, CELLS, per_event, cells)
        add_piece(pieces, _CELL_HITS, starts, members)
        add_piece(pieces, _JET_CLUSTERS, per_event, numbered(per_event, id_of(outputs, CELLS)))
    return starts, members


@allocating
def add_particle_ids(
    pieces: list[Piece], outputs: Array, slot: int, algorithm: int, per_event: Array, parameters: Array
) -> None:
    """One on each jet, with a row of `parameters`, which are float32."""
    records, starts = id_records(per_event, algorithm, parameters.shape[1])
    add_piece(pieces, slot * BUFFERS, per_event, records)
    add_piece(pieces, slot * BUFFERS + _PARAMETERS, starts, viewed(parameters, np.float32))
    add_piece(pieces, slot * BUFFERS + _ID_PARTICLE, per_event, numbered(per_event, id_of(outputs, JETS)))
