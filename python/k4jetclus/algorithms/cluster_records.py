"""From labelled hits or clusters to EDM4hep's Cluster records, in compiled code."""

import math
from typing import Any

import numpy as np

from k4jetclus.algorithms.hit_input import CLUSTER, POSITION, first_unusable
from k4jetclus.calo.clue_rules import usable
from k4jetclus.calo.clusters import LINEAR, LOGARITHMIC, centroid, direction, group_members
from k4jetclus.calo.groups import Groups
from k4jetclus.calo.sorting import sort_members, sorting_space
from k4jetclus.edm.collection import Collection
from k4jetclus.edm.columns import Jagged
from k4jetclus.edm.schema import OBJECT_ID
from k4jetclus.jit import Array, Input, allocating, inline, kernel
from k4jetclus.kinematics import longest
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


@inline
def _point_along(cluster: Any, theta: float, phi: float) -> None:
    """Turn the position to this direction, at the same distance."""
    x, y, z = f64(cluster["position.x"]), f64(cluster["position.y"]), f64(cluster["position.z"])
    distance = math.sqrt(x * x + y * y + z * z)
    radius, cluster["position.z"] = distance * math.sin(theta), distance * math.cos(theta)
    cluster["position.x"], cluster["position.y"] = radius * math.cos(phi), radius * math.sin(phi)
    cluster["iTheta"], cluster["iPhi"] = theta, phi


@allocating
def fill_clusters(
    hits: Array,
    hit_ids: Array,
    hit_offsets: Array,
    rho: Array,
    delta: Array,
    status: Array,
    labels: Array,
    cluster_offsets: Array,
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
    member_offsets[0], scratch = 0, sorting_space(longest(hit_offsets))
    for event in range(len(hit_offsets) - 1):
        rows = slice(hit_offsets[event], hit_offsets[event + 1])
        own, own_ids = hits[rows], hit_ids[rows]
        points = own["energy"], own["position.x"], own["position.y"], own["position.z"], own["time"]
        first, n_clusters = cluster_offsets[event], cluster_offsets[event + 1] - cluster_offsets[event]
        group_members(labels[rows], n_clusters, points, edges, members, scratch)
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


@allocating
def fill_showers(
    clusters: Array,
    cluster_ids: Array,
    cluster_offsets: Array,
    hit_ids: Array,
    first_hits: Array,
    labels: Array,
    shower_offsets: Array,
    showers: Array,
    member_ids: Array,
    shower_hit_offsets: Array,
    shower_hit_ids: Array,
) -> None:
    """Fill the last four arrays. Every cluster is in a shower; its hits start in `hit_ids` at its `first_hits`."""
    edges, members = np.empty(len(showers) + 2, np.int32), np.empty(len(clusters), np.int32)
    shower_hit_offsets[0], scratch = 0, sorting_space(longest(cluster_offsets))
    for event in range(len(cluster_offsets) - 1):
        rows = slice(cluster_offsets[event], cluster_offsets[event + 1])
        own, own_ids = clusters[rows], cluster_ids[rows]
        points = own["energy"], own["position.x"], own["position.y"], own["position.z"], own["energyError"]
        first, n_showers = shower_offsets[event], shower_offsets[event + 1] - shower_offsets[event]
        group_members(labels[rows], n_showers, points, edges, members, scratch)
        n_hits = 0
        for s in range(n_showers):
            shower = showers[first + s]
            # Logarithmic weights would ignore most layers, which each hold a few percent.
            _describe(shower, members[edges[s] : edges[s + 1]], own, points, LINEAR)
            shower["clusters_begin"], shower["clusters_end"], shower["hits_begin"] = (edges[s], edges[s + 1], n_hits)
            for k in range(edges[s], edges[s + 1]):
                member_ids[cluster_offsets[event] + k] = own_ids[members[k]]
                first_hit = first_hits[cluster_offsets[event] + members[k]]
                for h in range(np.int64(own[members[k]]["hits_end"] - own[members[k]]["hits_begin"])):
                    shower_hit_ids[shower_hit_offsets[event] + n_hits] = hit_ids[first_hit + h]
                    n_hits += 1
            shower["hits_end"] = n_hits
        shower_hit_offsets[event + 1] = shower_hit_offsets[event] + n_hits


@kernel
def _fill_groups(
    hits: Array,
    hit_ids: Array,
    hit_offsets: Input,
    found: Array,
    members: Array,
    cluster_offsets: Input,
    directed: bool,
    clusters: Array,
    member_offsets: Array,
    member_ids: Array,
) -> bool:
    """Fill the last three arrays. Returns whether all members are usable."""
    all_usable, at, scratch = True, 0, sorting_space(longest(hit_offsets))
    member_offsets[0] = 0
    for event in range(len(hit_offsets) - 1):
        rows = slice(hit_offsets[event], hit_offsets[event + 1])
        own, own_ids = hits[rows], hit_ids[rows]
        points = own["energy"], own["position.x"], own["position.y"], own["position.z"], own["time"]
        for c in range(cluster_offsets[event], cluster_offsets[event + 1]):
            cluster, end = clusters[c], at + found[c]["n_hits"]
            sort_members(members, at, end, points, scratch)
            _describe(cluster, members[at:end], own, points, LINEAR)
            cluster["hits_begin"], cluster["hits_end"] = at - member_offsets[event], end - member_offsets[event]
            for k in range(at, end):
                member_ids[k], hit = own_ids[members[k]], own[members[k]]
                all_usable &= usable(hit["position.x"], hit["position.y"], hit["position.z"], 0.0, hit["energyError"])
            cluster["energy"], at = found[c]["energy"], end
            if directed:
                _point_along(cluster, found[c]["theta"], found[c]["phi"])
        member_offsets[event + 1] = at
    return all_usable


def describe_groups(inputs: dict[str, Collection], hits: Collection, groups: Groups, directed: bool) -> Collection:
    """The clusters of `hits`, which are the inputs joined. If `directed`, they keep the angles that they have."""
    offsets, clusters = groups.offsets, CLUSTER.blank(len(groups.clusters))
    members = Jagged(np.empty_like(offsets), np.empty(len(groups.members), OBJECT_ID.dtype))
    given = hits.data, hits.object_ids(), hits.offsets, groups.clusters, groups.members
    if not _fill_groups(*given, offsets, directed, clusters, *members):
        raise first_unusable(inputs, (*POSITION, "energyError"))
    return Collection(CLUSTER, offsets, clusters, {"hits": members})
