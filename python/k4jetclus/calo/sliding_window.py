"""The sliding-window array call."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from k4jetclus.calo.clue import any_unusable, check_weight
from k4jetclus.calo.groups import Groups, collect
from k4jetclus.calo.hits import as_type, check_size, unusable_hit
from k4jetclus.calo.sliding_window_cpu import SETTINGS, cluster_events
from k4jetclus.checks import check_count
from k4jetclus.errors import InputError
from k4jetclus.ragged import flatten

#: Numbers of towers in theta and phi, as FCC-config has them for ALLEGRO.
SIZES = {"towers": (320, 768), "window": (9, 17), "position": (5, 11), "duplicates": (7, 13), "final": (9, 17)}
THRESHOLD = 0.04
MOST_TOWERS = 4096


@dataclass(frozen=True)
class WindowClusters:
    """In the form of the input. Clusters are numbered within their event, by falling transverse energy."""

    cluster: Any  #: one a hit: the first cluster whose final window holds it; -1 for none
    energy: Any  #: one a cluster, GeV
    theta: Any
    phi: Any


def make_window_settings(sizes: dict[str, tuple[Any, Any]], threshold: float, ellipse: bool) -> np.ndarray:
    """`sizes` has the entries of SIZES, in their order, under the names that the user knows."""
    pairs: list[list[int]] = []
    for kind, (name, size) in zip(SIZES, sizes.items(), strict=True):
        if not isinstance(size, tuple | list) or len(size) != 2:
            raise InputError(f"{name} must be two numbers of towers, in theta and phi, not {size!r}")
        pairs.append([check_count(name, each, 1) for each in size])
        most = [MOST_TOWERS] * 2 if kind == "towers" else pairs[0]
        if size[0] > most[0] or size[1] > most[1]:
            raise InputError(f"{name} must be at most {most[0]} by {most[1]} towers, not {size[0]} by {size[1]}")
        if kind not in ("towers", "duplicates") and not size[0] & size[1] & 1:
            raise InputError(f"{name} must be odd, to have a centre, not {size[0]} by {size[1]}")
    return np.array([(*pairs, threshold, ellipse)], SETTINGS)


def run_sliding_window(
    hits: list[np.ndarray], offsets: np.ndarray, settings: np.ndarray, threads: int | None = 1, members: bool = True
) -> Groups:
    """`hits` are x, y, z and energy, in single precision. Without `members`, their list stays empty."""
    return collect(lambda *events: cluster_events(*hits, settings, members, *events), offsets, threads)


def sliding_window(
    x: Any,
    y: Any,
    z: Any,
    energy: Any,
    *,
    threshold: float = THRESHOLD,
    towers: tuple[int, int] = SIZES["towers"],
    window: tuple[int, int] = SIZES["window"],
    position: tuple[int, int] = SIZES["position"],
    duplicates: tuple[int, int] = SIZES["duplicates"],
    final: tuple[int, int] = SIZES["final"],
    ellipse: bool = False,
    threads: int | None = None,
) -> WindowClusters:
    """Cluster hits in windows of fixed size: one event as numpy arrays, or many as awkward arrays.

    Parameters
    ----------
    x, y, z, energy
        In mm and GeV. They are rounded to single precision, as EDM4hep stores them.
    threshold
        A cluster has more transverse energy than this, GeV.
    towers
        Their numbers over all theta and all phi. The next four are likewise (theta, phi), in towers.
    window
        Clusters start where this window has a local maximum.
    position
        The window that gives a cluster's direction.
    duplicates
        A cluster that is nearer than this to a harder one, in both angles, is dropped.
    final, ellipse
        The window that gives a cluster's energy and hits, and whether it is the ellipse inside that rectangle.
    threads
        The default is all cores, for inputs large enough to gain. The result does not depend on it.
    """
    check_weight("threshold", threshold)
    sizes = dict(zip(SIZES, (towers, window, position, duplicates, final), strict=True))
    settings = make_window_settings(sizes, threshold, bool(ellipse))
    columns, rows = flatten({"x": x, "y": y, "z": z, "energy": energy})
    check_size(rows.offsets, rows.fault)
    hits = [as_type(column, np.float32) for column in columns.values()]
    groups = run_sliding_window(hits, rows.offsets, settings, threads, members=False)
    if any_unusable(groups.counts):
        raise unusable_hit(columns, rows.offsets, rows.fault)
    per_cluster = (groups.clusters[name].copy() for name in ("energy", "theta", "phi"))
    return WindowClusters(*rows.wrap(groups.labels), *rows.with_offsets(groups.offsets).wrap(*per_cluster))
