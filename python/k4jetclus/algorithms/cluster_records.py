"""From labelled hits or clusters to EDM4hep's Cluster records, in compiled code."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from k4jetclus.calo.clue_rules import LARGEST
from k4jetclus.calo.clusters import LINEAR, LOGARITHMIC, centroid, direction, group_members
from k4jetclus.edm.collection import Collection
from k4jetclus.errors import EventError
from k4jetclus.jit import Array, Input, inline, kernel
from k4jetclus.lanes import f64


@inline
def _describe(cluster: Any, members: Array, records: Array, points: tuple[Array, ...], weighting: int) -> None:
    energy = variance = 0.0
    for i in members:
        energy += records[i]["energy"]
        variance += f64(records[i]["energyError"]) ** 2
    position, covariance = centroid(members, points, energy, weighting)
    cluster["type"], cluster["energy"], cluster["energyError"] = (
        records[members[0]]["type"],
        energy,
        math.sqrt(variance),
    )
    cluster["position.x"], cluster["position.y"], cluster["position.z"] = position
    for k in range(6):
        cluster["positionError.values"][k] = covariance[k]
    cluster["iTheta"], cluster["iPhi"], error = direction(position, covariance)
    cluster["directionError.x"], cluster["directionError.y"], cluster["directionError.z"] = error


@kernel
def fill_clusters(
    hits: Array,
    hit_ids: Array,
    hit_offsets: Input,
    rho: Array,
    delta: Array,
    status: Array,
    labels: Array,
    cluster_offsets: Input,
    clue_hits: Array,
    clusters: Array,
    as_hits: Array,
    member_offsets: Array,
    member_ids: Array,
) -> None:
    """Fill the last five arrays. `member_ids` has room for every hit."""
    for i in range(len(hits)):
        clue_hits[i]["rho"], clue_hits[i]["delta"] = rho[i], delta[i]
        clue_hits[i]["status"], clue_hits[i]["clusterIndex"] = status[i], labels[i]
    edges, members = np.empty(len(clusters) + 2, np.int32), np.empty(len(hits), np.int32)
    member_offsets[0] = 0
    for event in range(len(hit_offsets) - 1):
        rows = slice(hit_offsets[event], hit_offsets[event + 1])
        own, own_ids = hits[rows], hit_ids[rows]
        points = own["energy"], own["position.x"], own["position.y"], own["position.z"], own["time"]
        first, n_clusters = cluster_offsets[event], cluster_offsets[event + 1] - cluster_offsets[event]
        group_members(labels[rows], n_clusters, points, edges, members)
        for k in range(edges[n_clusters]):
            member_ids[member_offsets[event] + k] = own_ids[members[k]]
        member_offsets[event + 1] = member_offsets[event] + edges[n_clusters]
        for c in range(n_clusters):
            cluster, as_hit, inside = (clusters[first + c], as_hits[first + c], members[edges[c] : edges[c + 1]])
            _describe(cluster, inside, own, points, LOGARITHMIC)
            cluster["hits_begin"], cluster["hits_end"] = edges[c], edges[c + 1]
            time = 0.0
            for i in inside:
                time += own[i]["time"]
            as_hit["cellID"], as_hit["type"], as_hit["time"] = (
                own[inside[0]]["cellID"],
                cluster["type"],
                time / len(inside),
            )
            as_hit["energy"], as_hit["energyError"] = cluster["energy"], cluster["energyError"]
            as_hit["position.x"], as_hit["position.y"] = cluster["position.x"], cluster["position.y"]
            as_hit["position.z"] = cluster["position.z"]


@kernel
def fill_showers(
    clusters: Array,
    cluster_ids: Array,
    cluster_offsets: Input,
    hit_ids: Input,
    hit_offsets: Input,
    labels: Array,
    shower_offsets: Input,
    showers: Array,
    member_ids: Array,
    shower_hit_offsets: Array,
    shower_hit_ids: Array,
) -> None:
    """Fill the last four arrays. Every cluster is in a shower."""
    edges, members = np.empty(len(showers) + 2, np.int32), np.empty(len(clusters), np.int32)
    shower_hit_offsets[0] = 0
    for event in range(len(cluster_offsets) - 1):
        rows = slice(cluster_offsets[event], cluster_offsets[event + 1])
        own, own_ids = clusters[rows], cluster_ids[rows]
        points = own["energy"], own["position.x"], own["position.y"], own["position.z"], own["energyError"]
        first, n_showers = shower_offsets[event], shower_offsets[event + 1] - shower_offsets[event]
        group_members(labels[rows], n_showers, points, edges, members)
        n_hits = 0
        for s in range(n_showers):
            shower = showers[first + s]
            # Logarithmic weights would ignore most layers, which each hold a few percent.
            _describe(shower, members[edges[s] : edges[s + 1]], own, points, LINEAR)
            shower["clusters_begin"], shower["clusters_end"], shower["hits_begin"] = (edges[s], edges[s + 1], n_hits)
            for k in range(edges[s], edges[s + 1]):
                member_ids[cluster_offsets[event] + k] = own_ids[members[k]]
                for h in range(own[members[k]]["hits_begin"], own[members[k]]["hits_end"]):
                    shower_hit_ids[shower_hit_offsets[event] + n_hits] = hit_ids[hit_offsets[event] + h]
                    n_hits += 1
            shower["hits_end"] = n_hits
        shower_hit_offsets[event + 1] = shower_hit_offsets[event] + n_hits


def first_unusable(collections: dict[str, Collection], members: Sequence[str]) -> EventError:
    """The error for the first record in which one of these members is NaN or huge. There must be one."""
    faults = []
    for name, collection in collections.items():
        for member in members:
            for row in np.flatnonzero(~(abs(collection.data[member]) < LARGEST))[:1]:
                event = int(np.searchsorted(collection.offsets, row, side="right")) - 1
                index, value = row - collection.offsets[event], collection.data[member][row]
                faults.append((event, f"{name}[{index}] has {member} = {value}"))
    return EventError(*min(faults))
