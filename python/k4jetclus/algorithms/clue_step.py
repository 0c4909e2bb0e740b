"""The step of the CLUE algorithms: from hits to clusters, the clusters as hits, and each hit's results."""

import numpy as np

from k4jetclus.algorithms.cluster_records import fill_clusters
from k4jetclus.algorithms.fused import FAULT, ID, NOT_READY, Piece, add_piece, give_up, new_pieces, place
from k4jetclus.algorithms.hit_input import CLUSTER, HIT
from k4jetclus.calo import clue_rules as rules
from k4jetclus.calo.clue import call_clue, finish_crowded
from k4jetclus.calo.hits import MOST_HITS
from k4jetclus.edm import cellid
from k4jetclus.edm.schema import TYPES
from k4jetclus.jit import Array, helper, inline, kernel
from k4jetclus.kinematics import longest
from k4jetclus.native import viewed

CLUE_HIT = TYPES["k4jetclus::CLUECalorimeterHit"]
UNKNOWN = -1
#: One for each input collection. What is common to all is read from the first.
SETTINGS = np.dtype(
    [
        ("clue", rules.SETTINGS),
        *((name, "i8") for name in ("with_tiles", "with_tree")),  # addresses; the second is 0 until it is needed
        *((name, "?") for name in ("timed", "save_as_hits")),
        *((name, "i4") for name in ("part", "region")),
        *((name, "i8") for name in ("layer_offset", "layer_width")),  # a width of 0 is unknown
    ],
    align=True,
)
_CLUSTERS, _MEMBERS = place(0), place(0, CLUSTER, "hits")
_AS_HITS, _CLUE_HITS, _THEIR_HITS = place(1), place(2), place(2, CLUE_HIT, "hit")
_HIT, _CLUSTER, _CLUE_HIT = HIT.dtype, CLUSTER.dtype, CLUE_HIT.dtype
_RHO, _DELTA, _STATUS, _LABEL = map(np.dtype, rules.RESULT_TYPES)
_decode = inline(cellid.decode)


@helper
def _describe_hits(hits: Array, source: Array, settings: Array, time: Array, part: Array, clue_hits: Array) -> bool:
    """Fill the last three arrays. Returns whether the members that CLUE does not check are usable."""
    usable = True
    for i in range(len(hits)):
        hit, own = hits[i], settings[source[i]]
        time[i], part[i], clue_hits[i]["region"] = hit["time"] if own["timed"] else 0, own["part"], own["region"]
        offset, width = own["layer_offset"], own["layer_width"]
        clue_hits[i]["layer"] = _decode(np.int64(hit["cellID"]), offset, width) if width else UNKNOWN
        usable &= (abs(hit["time"]) < rules.LARGEST) & (abs(hit["energyError"]) < rules.LARGEST)
    return usable


@kernel
def clue_step(
    raw: Array, _outputs: Array, _kind: int, offsets: Array, records: Array, source: Array, ids: Array
) -> list[Piece]:
    settings, hits, n = viewed(raw, SETTINGS), viewed(records, _HIT), len(ids)
    if longest(offsets) > MOST_HITS:
        return give_up(FAULT)
    own, time, part, clue_hits = settings[0], np.empty(n, np.float32), np.empty(n, np.int32), np.empty(n, _CLUE_HIT)
    if not _describe_hits(hits, source, settings, time, part, clue_hits):
        return give_up(FAULT)
    points = hits["position.x"], hits["position.y"], hits["position.z"], time, hits["energy"], clue_hits["layer"], part
    events, counts = (*points, offsets, viewed(raw, rules.SETTINGS)[:1]), np.empty(len(offsets) - 1, np.int32)
    columns = np.empty(n, _RHO), np.empty(n, _DELTA), np.empty(n, _STATUS), np.empty(n, _LABEL)
    results = (*columns, np.empty((0, 2), np.int32))
    if call_clue(own["with_tiles"], (*events, *results, counts)):
        if not own["with_tree"]:
            return give_up(NOT_READY)
        finish_crowded(*events, results, counts, own["with_tree"])

    per_event, starts = np.zeros(len(offsets), np.int64), np.empty(len(offsets), np.int64)
    for event in range(len(counts)):
        if counts[event] < 0:
            return give_up(FAULT)
        per_event[event + 1] = per_event[event] + counts[event]
    clusters, as_hits, members = np.zeros(per_event[-1], _CLUSTER), np.zeros(per_event[-1], _HIT), np.empty(n, ID)
    fill_clusters(hits, ids, offsets, *columns, per_event, clue_hits, clusters, as_hits, starts, members)
    pieces = new_pieces()
    add_piece(pieces, _CLUSTERS, per_event, clusters)
    add_piece(pieces, _MEMBERS, starts, members[: starts[-1]])
    if own["save_as_hits"]:
        add_piece(pieces, _AS_HITS, per_event, as_hits)
    add_piece(pieces, _CLUE_HITS, offsets, clue_hits)
    add_piece(pieces, _THEIR_HITS, offsets, ids)
    return pieces
