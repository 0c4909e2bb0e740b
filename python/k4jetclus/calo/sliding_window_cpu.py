"""Sliding-window clustering on the CPU. Only rows of towers with enough energy near them are scanned."""

import math
from typing import Any, NamedTuple

import numpy as np

from k4jetclus.calo.groups import SUMMARY, with_room
from k4jetclus.calo.sorting import RADIX, falling, sort_by_key
from k4jetclus.calo.towers import (
    Towers,
    allocate_towers,
    choose_step,
    count_before,
    fill_towers,
    has_bit,
    order_hits,
    tower_at,
)
from k4jetclus.jit import Array, Input, allocating, helper, inline, kernel
from k4jetclus.kinematics import longest
from k4jetclus.lanes import WIDTH, any_of, f64, i32, i64, item, lane, load, padded, put, where

#: The position window counts if it holds more than this share of the threshold.
POSITION_SHARE = 0.25

SETTINGS = np.dtype(
    [
        *((name, "i8", 2) for name in ("towers", "window", "position", "duplicates", "final")),
        ("threshold", "f8"),
        ("ellipse", "i8"),
    ]
)
_CANDIDATE = np.dtype([("row", "f8"), ("column", "f8"), ("steps", "i8"), ("key", "i8")])


class Shapes(NamedTuple):
    """For each row of a window, how many columns it reaches to either side."""

    window: Array
    position: Array
    duplicates: Array
    final: Array


class Work(NamedTuple):
    shapes: Shapes
    runs: Array  # the latest window, as rows of (first key, end key)
    row_starts: Array  # each row's first tower
    before_row: Array  # the positive steps in all earlier rows
    changes: Array  # in the current row, each window's steps less those of the window before it
    windows: Array  # the steps of three rows of windows, each with its ends repeated on the other side
    taken: Array  # a bit a key: whether a cluster there would be a duplicate
    labels: Array  # each tower's first cluster


@allocating
def _make_shape(height: int, width: int, ellipse: int) -> Array:
    shape = np.empty(height, np.int64)
    for row in range(height):
        shape[row] = width // 2
        while ellipse and ((row - height // 2) / height) ** 2 + (shape[row] / width) ** 2 >= 0.25:
            shape[row] -= 1
    return shape


@inline
def _list_runs(row: int, column: int, shape: Array, towers: Towers, runs: Array) -> int:
    """The keys of a window: one run a row, or two across the seam. Returns their number."""
    top, columns, count = row - len(shape) // 2, towers.columns, 0
    for each_row in range(max(0, top), min(towers.rows, top + len(shape))):
        reach, first = item(shape, each_row - top), each_row * columns
        left = column - reach + where(column < reach, columns, 0)
        right = left + min(2 * reach + 1, columns)
        runs[count, 0], runs[count, 1], count = first + left, first + min(right, columns), count + 1
        if right > columns:
            runs[count, 0], runs[count, 1], count = first, first + right - columns, count + 1
    return count


@inline
def _towers_of(run: int, towers: Towers, work: Work) -> tuple[int, int]:
    return count_before(work.runs[run, 0], towers), count_before(work.runs[run, 1], towers)


@inline
def _sum_final(candidate: Any, towers: Towers, work: Work) -> tuple[int, int, int]:
    """The final window's steps and hits, and the number of its runs."""
    count = _list_runs(i64(candidate["row"]), i64(candidate["column"]), work.shapes.final, towers, work.runs)
    steps = n_hits = 0
    for run in range(count):
        begin, end = _towers_of(run, towers, work)
        steps += item(towers.steps_before, end) - item(towers.steps_before, begin)
        n_hits += item(towers.hits_before, end) - item(towers.hits_before, begin)
    return steps, n_hits, count


@inline
def _turned(offset: int, columns: int) -> int:
    """A difference of columns, the short way round."""
    return offset + where(2 * offset < -columns, columns, where(2 * offset > columns, -columns, 0))


@inline
def _centre(row: int, column: int, shape: Array, towers: Towers, work: Work) -> tuple[int, float, float]:
    """A rectangle's steps, and their mean position in towers."""
    steps, down, across, columns = 0, 0.0, 0.0, towers.columns
    for run in range(_list_runs(row, column, shape, towers, work.runs)):
        begin, end = _towers_of(run, towers, work)
        for t in range(begin, end):
            tower = tower_at(t, towers)
            steps += tower["steps"]
            down += f64(tower["steps"]) * (tower["row"] - row) + tower["row_moment"]
            across += f64(tower["steps"]) * _turned(tower["column"] - column, columns) + tower["column_moment"]
    # Negative energies can put a mean outside its window, and at the poles E = ET / sin(theta) has no limit.
    down = min(max(down / max(steps, 1), -(len(shape) // 2)), len(shape) // 2 + 1)
    mean_column = column + min(max(across / max(steps, 1), -shape[0]), shape[0] + 1)
    mean_column += where(mean_column < 0, columns, where(mean_column < columns, 0, -columns))
    return steps, min(max(row + down, 0.5), towers.rows - 0.5), where(mean_column < columns, mean_column, 0.0)


@helper
def _sum_rows(towers: Towers, work: Work) -> None:
    begin = positive = 0
    for row in range(towers.rows + 1):
        end = count_before(row * towers.columns, towers)
        for t in range(begin, end):
            positive += max(0, tower_at(t, towers)["steps"])
        work.row_starts[row], work.before_row[row], begin = end, positive, end


@helper
def _slide(begin: int, end: int, sign: int, towers: Towers, work: Work) -> None:
    """Add the towers of some rows to the windows that hold their columns, or take them out."""
    reach, columns = work.shapes.window[0], towers.columns
    for t in range(item(work.row_starts, begin), item(work.row_starts, end)):
        steps, first = sign * tower_at(t, towers)["steps"], tower_at(t, towers)["column"] - reach
        first += where(first < 0, columns, 0)
        work.changes[first] += steps
        if first + 2 * reach >= columns:
            work.changes[0] += steps
            first -= columns
        work.changes[first + 2 * reach + 1] -= steps


@inline
def _sum_changes(columns: int, changes: Array, windows: Array) -> None:
    steps = 0
    for column in range(columns):
        steps += item(changes, column)
        put(windows, column + 1, steps)
    windows[0], windows[columns + 1] = steps, changes[0]


@inline
def _try_window(row: int, column: int, least: int, towers: Towers, work: Work, candidate: Any) -> bool:
    central = 0
    for whole in range(2):
        shape = work.shapes.window if whole else work.shapes.position
        steps, candidate["row"], candidate["column"] = _centre(row, column, shape, towers, work)
        central = central if whole else steps
        if central > POSITION_SHARE * least:
            break
    steps = _sum_final(candidate, towers, work)[0]
    # Of the many windows that hold a whole shower, the one that is best centred on it comes first.
    candidate["steps"], candidate["key"] = steps, falling(f64(steps)) << 32 | falling(f64(central))
    return steps > least


@helper
def _find_candidates(row: int, least: int, towers: Towers, work: Work, found: Array) -> int:
    above, own, below, count = work.windows[(row + 2) % 3], work.windows[row % 3], work.windows[(row + 1) % 3], 0
    for first in range(0, towers.columns, WIDTH):
        steps = load(own, first + 1)
        peak = (steps > least) & (load(own, first) <= steps) & (load(own, first + 2) <= steps)
        peak = peak & (load(above, first + 1) <= steps) & (load(below, first + 1) <= steps)
        for k in range(min(WIDTH, towers.columns - first) if any_of(peak) else 0):
            if lane(peak, k):
                count += _try_window(row, first + k, least, towers, work, found[count])
    return count


@allocating
def _scan_rows(least: int, towers: Towers, work: Work, candidates: Array) -> tuple[Array, int]:
    """A row whose windows cannot pass the threshold counts as zeros, which no candidate loses against either."""
    rows, reach = towers.rows, len(work.shapes.window) // 2
    count = top = bottom = i64(0)  # work.changes holds the rows from top to bottom
    recent = 0  # a bit for each of the last rows that could pass
    work.changes[:], work.windows[:] = 0, 0
    _sum_rows(towers, work)
    for row in range(rows + 1):
        first, end = max(0, row - reach), min(rows, row + reach + 1)
        recent = (recent << 1 & 15) | (row < rows and work.before_row[end] - work.before_row[first] > least)
        if recent & 1:
            _slide(top, min(first, bottom), i64(-1), towers, work)
            _slide(max(first, bottom), end, i64(1), towers, work)
            _sum_changes(towers.columns, work.changes, work.windows[row % 3])
            top, bottom = first, end
        elif recent & 8:
            work.windows[row % 3] = 0
        if recent & 2:
            candidates = with_room(candidates, count, towers.columns)
            count += _find_candidates(row - 1, least, towers, work, candidates[count:])
    return candidates, count


@inline
def _take_place(candidate: Any, towers: Towers, work: Work) -> bool:
    """Whether it is no duplicate. If so, later candidates near it are."""
    row, column = i64(candidate["row"]), i64(candidate["column"])
    if has_bit(work.taken, row * towers.columns + column):
        return False
    for run in range(_list_runs(row, column, work.shapes.duplicates, towers, work.runs)):
        key, end = work.runs[run, 0], work.runs[run, 1]
        while key < end:
            n = min(end - key, 32 - (key & 31))
            work.taken[key >> 6] |= ((1 << n) - 1) << (key & 63)
            key += n
    return True


@helper
def _describe(candidate: Any, number: int, step: float, towers: Towers, work: Work, cluster: Any) -> int:
    """Leaves the cluster's runs in work.runs, and returns their number."""
    steps, cluster["n_hits"], count = _sum_final(candidate, towers, work)
    cluster["theta"] = candidate["row"] * (math.pi / towers.rows)
    cluster["phi"] = candidate["column"] * (2 * math.pi / towers.columns) - math.pi
    cluster["energy"] = steps * step / math.sin(cluster["theta"])
    for run in range(count):
        begin, end = _towers_of(run, towers, work)
        for t in range(begin, end):
            tower = item(towers.by_key, t)
            put(work.labels, tower, where(item(work.labels, tower) < 0, i32(number), item(work.labels, tower)))
    return count


@helper
def _list_members(n_runs: int, towers: Towers, work: Work, by_tower: Array, members: Array) -> None:
    count = 0
    for run in range(n_runs):
        begin, end = _towers_of(run, towers, work)
        for k in range(item(towers.hits_before, begin), item(towers.hits_before, end)):
            put(members, count, item(by_tower, k))
            count += 1


@kernel
def cluster_events(
    x: Input,
    y: Input,
    z: Input,
    energy: Input,
    all_settings: Input,
    with_members: bool,
    offsets: Input,
    labels: Array,
    counts: Array,
) -> tuple[Array, Array]:
    """Fill the last two arrays, and return the clusters and their members: see Groups."""
    settings, most_hits = all_settings[0], longest(offsets)
    rows, columns = settings["towers"][0], settings["towers"][1]
    towers = allocate_towers(rows, columns, most_hits)
    shapes = Shapes(
        _make_shape(settings["window"][0], settings["window"][1], i64(0)),
        _make_shape(settings["position"][0], settings["position"][1], i64(0)),
        _make_shape(2 * settings["duplicates"][0] - 1, 2 * settings["duplicates"][1] - 1, i64(0)),
        _make_shape(settings["final"][0], settings["final"][1], settings["ellipse"]),
    )
    work = Work(
        shapes=shapes,
        runs=np.empty((2 * rows, 2), np.int64),
        row_starts=np.empty(rows + 1, np.int32),
        before_row=np.empty(rows + 1, np.int64),
        changes=np.empty(columns + 1, np.int64),
        windows=np.empty((3, padded(columns + 2)), np.int64),
        taken=np.empty(len(towers.occupied), np.int64),
        labels=np.empty(len(towers.filled), np.int32),
    )
    by_tower, digits = np.empty(most_hits * with_members, np.int32), np.empty(RADIX, np.int32)
    candidates, clusters, members = np.empty(0, _CANDIDATE), np.empty(0, SUMMARY), np.empty(0, np.int32)
    n_clusters, n_members = i64(0), i64(0)
    for event in range(len(counts)):
        own = slice(offsets[event], offsets[event + 1])
        hits, own_labels = (x[own], y[own], z[own], energy[own]), labels[own]
        step = choose_step(hits)
        counts[event] = 0 if step else -1
        if not step or not len(own_labels):
            continue
        n_towers = fill_towers(hits, step, towers, own_labels)  # until the end, a hit's label is its tower
        if with_members:
            order_hits(n_towers, towers, own_labels, work.labels, by_tower)
        least = i64(min(settings["threshold"] / step, 2.0**62))
        candidates, n_candidates = _scan_rows(least, towers, work, candidates)

        keys, order = np.empty(n_candidates, np.int64), np.empty((2, n_candidates), np.int32)
        for number in range(n_candidates):
            keys[number] = candidates[number]["key"]
        sort_by_key(keys, n_candidates, order[0], order[1], digits)
        work.taken[:], work.labels[:n_towers] = 0, -1
        for number in order[0]:
            if _take_place(candidates[number], towers, work):
                clusters = with_room(clusters, n_clusters, i64(1))
                cluster = clusters[n_clusters]
                n_runs = _describe(candidates[number], counts[event], step, towers, work, cluster)
                n_clusters, counts[event] = n_clusters + 1, counts[event] + 1
                if with_members:
                    members = with_room(members, n_members, cluster["n_hits"])
                    _list_members(n_runs, towers, work, by_tower, members[n_members:])
                    n_members += cluster["n_hits"]
        for i in range(len(own_labels)):
            put(own_labels, i, item(work.labels, item(own_labels, i)))
    return clusters[:n_clusters], members[:n_members]
