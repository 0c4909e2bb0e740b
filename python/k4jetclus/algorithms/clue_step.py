"""The step of the CLUE algorithms: from hits to clusters, the clusters as hits, and each hit's results."""

from collections.abc import Mapping

import numpy as np

from k4jetclus import cellid
from k4jetclus.algorithms.cluster_records import fill_clusters
from k4jetclus.algorithms.fused import (
    FAULT,
    ID,
    NOT_READY,
    Piece,
    Related,
    _Fused,
    add_piece,
    give_up,
    new_pieces,
    place,
)
from k4jetclus.algorithms.hit_input import CLUSTER, HIT, first_unusable, within_limit
from k4jetclus.calo import clue_rules as rules
from k4jetclus.calo.clue import address_of_clue, cluster_in_step
from k4jetclus.calo.clue_cpu import CROWDED
from k4jetclus.calo.hits import MOST_HITS
from k4jetclus.edm.collection import Collection, Subset
from k4jetclus.edm.schema import TYPES
from k4jetclus.jit import Array, helper, inline, kernel
from k4jetclus.kinematics import longest
from k4jetclus.native import viewed

CLUE_HIT = TYPES["k4jetclus::CLUECalorimeterHit"]
UNKNOWN = -1
#: The settings of CLUE itself, and the addresses of its kernels. The second is 0 until it is needed.
RUNS_CLUE = [("clue", rules.SETTINGS), ("with_tiles", "i8"), ("with_tree", "i8")]
#: One for each input collection. What is common to all is read from the first.
SETTINGS = np.dtype(
    [
        *RUNS_CLUE,
        *((name, "?") for name in ("timed", "save_as_hits")),
        *((name, "i4") for name in ("part", "region")),
        *((name, "i8") for name in ("layer_offset", "layer_width")),  # a width of 0 is unknown
    ],
    align=True,
)
_CLUSTERS, _MEMBERS = place(0), place(0, CLUSTER, "hits")
_AS_HITS, _CLUE_HITS, _THEIR_HITS = place(1), place(2), place(2, CLUE_HIT, "hit")
_HIT, _CLUSTER, _CLUE_HIT = HIT.dtype, CLUSTER.dtype, CLUE_HIT.dtype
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


@helper
def add_up(counts: Array, offsets: Array) -> int:
    """The offsets from CLUE's counts. Returns a reason to give up, or 0."""
    offsets[0] = 0
    for event in range(len(counts)):
        if counts[event] < 0:
            return int(NOT_READY if counts[event] == CROWDED else FAULT)
        offsets[event + 1] = offsets[event] + counts[event]
    return 0


@kernel
def clue_step(
    raw: Array, _outputs: Array, _kind: int, offsets: Array, records: Array, source: Array, ids: Array, _: Related
) -> list[Piece]:
    settings, hits, n = viewed(raw, SETTINGS), viewed(records, _HIT), len(ids)
    if longest(offsets) > MOST_HITS:
        return give_up(FAULT)
    own, time, part, clue_hits = settings[0], np.empty(n, np.float32), np.empty(n, np.int32), np.empty(n, _CLUE_HIT)
    if not _describe_hits(hits, source, settings, time, part, clue_hits):
        return give_up(FAULT)
    points = hits["position.x"], hits["position.y"], hits["position.z"], time, hits["energy"], clue_hits["layer"], part
    columns, counts = cluster_in_step(
        points, offsets, viewed(raw, rules.SETTINGS)[:1], own["with_tiles"], own["with_tree"]
    )
    per_event, starts = np.empty(len(offsets), np.int64), np.empty(len(offsets), np.int64)
    reason = add_up(counts, per_event)
    if reason:
        return give_up(reason)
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


class _RunsCLUE(_Fused):
    #: Records that start as RUNS_CLUE, from `initialize`.
    _settings: np.ndarray
    #: What the inputs hold, and their members that must be usable.
    _elements = "hits"
    _checked: tuple[str, ...]

    def make_settings(self) -> np.ndarray:
        self._settings["with_tiles"] = address_of_clue(False)
        return self._settings

    def get_ready(self) -> None:
        self.settings["with_tree"] = address_of_clue(True)

    def explain(self, batch: Mapping[str, Collection]) -> None:
        raise first_unusable(dict(batch), self._checked)

    def execute(self, batch: Mapping[str, Collection]) -> dict[str, Collection | Subset]:
        return super().execute(within_limit(batch, self.inputs, self._elements))
