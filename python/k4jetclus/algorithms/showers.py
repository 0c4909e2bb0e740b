"""Showers and particles from layer clusters."""

import math

import numpy as np

from k4jetclus.algorithms.base import Metadata
from k4jetclus.algorithms.clue_step import RUNS_CLUE, _RunsCLUE, add_up
from k4jetclus.algorithms.cluster_records import fill_showers
from k4jetclus.algorithms.fused import FAULT, ID, Piece, Related, add_piece, give_up, id_of, new_pieces, numbered, place
from k4jetclus.algorithms.hit_input import CLUSTER, POSITION
from k4jetclus.algorithms.properties import Property, Reads, Writes
from k4jetclus.calo import clue_rules as rules
from k4jetclus.calo.clue import check_weight
from k4jetclus.calo.hits import MOST_HITS
from k4jetclus.calo.showers import link_showers, shower_settings, unit_vector
from k4jetclus.edm.schema import TYPES
from k4jetclus.errors import InputError
from k4jetclus.jit import Array, helper, kernel
from k4jetclus.kinematics import longest
from k4jetclus.lanes import i64
from k4jetclus.native import viewed

PARTICLE = TYPES["edm4hep::ReconstructedParticle"]
_SETTINGS, _CLUSTER, _PARTICLE = np.dtype(RUNS_CLUE, align=True), CLUSTER.dtype, PARTICLE.dtype
_SHOWERS, _MEMBERS, _HITS = place(0), place(0, CLUSTER, "clusters"), place(0, CLUSTER, "hits")
_PARTICLES, _OWN_SHOWER = place(1), place(1, PARTICLE, "clusters")


@helper
def _fill_particles(showers: Array, offsets: Array, particles: Array) -> None:
    for event in range(len(offsets) - 1):
        for index in range(offsets[event + 1] - offsets[event]):
            shower, particle = showers[offsets[event] + index], particles[offsets[event] + index]
            (x, y, z), energy = (
                unit_vector(shower["position.x"], shower["position.y"], shower["position.z"]),
                shower["energy"],
            )
            particle["momentum.x"], particle["momentum.y"], particle["momentum.z"] = x * energy, y * energy, z * energy
            particle["energy"], particle["clusters_begin"], particle["clusters_end"] = energy, index, index + 1


@kernel
def _step(
    raw: Array, outputs: Array, _kind: int, offsets: Array, records: Array, source: Array, ids: Array, hits: Related
) -> list[Piece]:
    own, clusters, n_events = viewed(raw, _SETTINGS)[0], viewed(records, _CLUSTER), len(offsets) - 1
    if longest(offsets) > MOST_HITS:
        return give_up(FAULT)
    points = clusters["position.x"], clusters["position.y"], clusters["position.z"], clusters["energy"]
    labels, counts = link_showers(points, offsets, viewed(raw, rules.SETTINGS)[:1], own["with_tiles"], own["with_tree"])
    per_event, starts = np.empty(len(offsets), np.int64), np.empty(len(offsets), np.int64)
    reason = add_up(counts, per_event)
    if reason:
        return give_up(reason)

    first_hits, n_hits = np.empty(len(ids), np.int64), 0
    for event in range(n_events):
        for i in range(offsets[event], offsets[event + 1]):
            first_hits[i] = hits[0][source[i] * n_events + event] + clusters[i]["hits_begin"]
            n_hits += i64(clusters[i]["hits_end"] - clusters[i]["hits_begin"])
    showers, particles = np.zeros(per_event[-1], _CLUSTER), np.zeros(per_event[-1], _PARTICLE)
    members, their_hits = np.empty(len(ids), ID), np.empty(n_hits, ID)
    fill_showers(clusters, ids, offsets, hits[1], first_hits, labels, per_event, showers, members, starts, their_hits)
    _fill_particles(showers, per_event, particles)
    pieces = new_pieces()
    add_piece(pieces, _SHOWERS, per_event, showers)
    add_piece(pieces, _MEMBERS, offsets, members)
    add_piece(pieces, _HITS, starts, their_hits)
    add_piece(pieces, _PARTICLES, per_event, particles)
    add_piece(pieces, _OWN_SHOWER, per_event, numbered(per_event, id_of(outputs, _SHOWERS)))
    return pieces


def _check_angle(name: str, value: float) -> None:
    if not 1e-6 <= value <= math.pi:
        raise InputError(f"{name} must be between 1e-6 and pi, not {value}")


class CLUEShowerBuilder(_RunsCLUE):
    """Links layer clusters through the depth into showers, and makes one massless particle of each."""

    InputClusters = Reads(["CLUEClusters"], CLUSTER.name, "The layer clusters of all the calorimeters")
    OutputShowers = Writes("CLUEShowers", CLUSTER.name, "The showers")
    OutputParticles = Writes("CLUEParticles", PARTICLE.name, "One particle a shower")
    CoreAngle = Property(0.008, "A cluster's density is the energy within this angle, rad", _check_angle)
    SeparationAngle = Property(0.022, "A shower's seed has no denser cluster within this angle, rad", _check_angle)
    LinkAngle = Property(0.2, "A cluster below SeedEnergy joins a denser one within this angle, rad", _check_angle)
    SeedEnergy = Property(
        0.3, "The least density of a seed that has a denser cluster within LinkAngle, GeV", check_weight
    )
    step, slots, relation = _step, ("OutputShowers", "OutputParticles"), "hits"
    _elements, _checked = "clusters", ("energy", *POSITION)

    def initialize(self, metadata: Metadata) -> None:
        if not self.OutputShowers:
            raise InputError(f"{self.name}.OutputShowers needs a name, for the particles to point at")
        self._settings = np.zeros(1, _SETTINGS)
        self._settings["clue"] = shower_settings(self.CoreAngle, self.SeparationAngle, self.LinkAngle, self.SeedEnergy)
