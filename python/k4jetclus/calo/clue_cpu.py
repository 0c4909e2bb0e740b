"""CLUE on the CPU: one surface at a time, eight hits against each candidate."""

from typing import Any, NamedTuple

import numpy as np

from k4jetclus.calo import clue_rules as rules
from k4jetclus.calo import tiles
from k4jetclus.calo.sorting import RADIX, sort_by_energy, sort_by_key
from k4jetclus.jit import Array, Input, helper, inline, kernel
from k4jetclus.lanes import WIDTH, f32, fill, gather, i32, i64, item, load, store, where

#: Up to this many hits a surface is one tile: comparing all pairs is quicker than sorting.
MOST_UNTILED = 96
#: Up to this many hits, ranks are found by counting the denser ones.
MOST_COUNTED = 256


class Work(NamedTuple):
    """The hits of one surface, in tile order."""

    hit: Array
    phi: Array
    a: Array
    b: Array
    c: Array
    d: Array
    steps: Array
    rho: Array
    delta: Array
    rank: Array  # 0 for the highest hit
    by_rank: Array
    nearest: Array  # the rank of the nearest higher
    slot: Array
    starts: Array
    keys: Array
    spare: Array
    counts: Array


@inline
def _point(work: Work, i: int) -> rules.Point:
    return item(work.phi, i), item(work.a, i), item(work.b, i), item(work.c, i), item(work.d, i)


@inline
def _points(work: Work, i: int) -> rules.Point:
    return load(work.phi, i), load(work.a, i), load(work.b, i), load(work.c, i), load(work.d, i)


@helper
def _place(space: int, n: int, hits: tuple[Array, ...], step: float, angle_scale: float, work: Work) -> None:
    energy, x, y, z, time = hits
    store(work.hit, n, fill(work.hit[0]))
    for i in range(0, n, WIDTH):
        hit = load(work.hit, i)
        phi, a, b, c, d = rules.place(
            space, gather(x, hit), gather(y, hit), gather(z, hit), gather(time, hit), angle_scale
        )
        store(work.phi, i, phi)
        store(work.a, i, a)
        store(work.b, i, b)
        store(work.c, i, c)
        store(work.d, i, d)
        store(work.steps, i, rules.in_steps(gather(energy, hit), step))


@helper
def _sort_into_tiles(space: int, n: int, radius: float, work: Work) -> tiles.Grid:
    least = work.d[0]
    for i in range(n):
        least = min(least, work.d[i])
    grid = tiles.make_grid(space, tiles.ring_bits(n), radius, least)
    for slot in range(1 << grid[0]):
        work.starts[slot] = 0
    for i in range(n):
        slot = tiles.slot_of(space, _point(work, i), grid, 0)
        work.keys[i], work.spare[i] = slot, work.hit[i]
        work.starts[slot] += 1
    position = 0
    for slot in range(1 << grid[0]):
        position += work.starts[slot]
        work.starts[slot] = position
    for i in range(n):
        slot = work.keys[i]
        work.starts[slot] -= 1
        work.hit[work.starts[slot]], work.slot[work.starts[slot]] = work.spare[i], slot
    return grid


@inline
def _candidates(run: int, i: int, n: int, radius: float, grid: tiles.Grid, work: Work) -> tuple[int, int]:
    if n <= MOST_UNTILED:
        return 0, n
    first, last = item(work.slot, i), item(work.slot, min(i + WIDTH, n) - 1)
    return tiles.neighbour_run(run, first, last, radius, grid, work.starts, n)


@inline
def _find_densities(
    space: int, n: int, energy: Array, step: float, grid: tiles.Grid, settings: Any, work: Work
) -> None:
    dc = settings["dc"]
    for i in range(0, n, WIDTH):
        points = _points(work, i)
        steps = fill(i64(0))
        for run in range(tiles.count_runs(grid) if n > MOST_UNTILED else 1):
            begin, end = _candidates(run, i, n, dc, grid, work)
            while end > begin:
                for j in range(begin, min(end, n)):
                    d2 = rules.distance2(space, points, _point(work, j))
                    steps = rules.add_neighbour(steps, d2, item(work.steps, j), dc)
                begin, end = 0, end - n
        store(work.rho, i, rules.density(gather(energy, load(work.hit, i)), steps, step, settings["kernel"]))


@inline
def _find_nearest_higher(space: int, n: int, grid: tiles.Grid, settings: Any, work: Work) -> None:
    for i in range(0, n, WIDTH):
        points, ranks = _points(work, i), load(work.rank, i)
        nearest_d2, nearest = fill(f32(np.inf)), fill(i32(0))
        for run in range(tiles.count_runs(grid) if n > MOST_UNTILED else 1):
            begin, end = _candidates(run, i, n, rules.reach(settings), grid, work)
            while end > begin:
                for j in range(begin, min(end, n)):
                    d2, rank = rules.distance2(space, points, _point(work, j)), item(work.rank, j)
                    better = rules.is_nearer_higher(d2, nearest_d2, rank < ranks, rank < nearest)
                    nearest_d2, nearest = where(better, d2, nearest_d2), where(better, rank, nearest)
                begin, end = 0, end - n
        store(work.delta, i, rules.separation(nearest_d2, settings))
        store(work.nearest, i, nearest)


@helper
def _rank(n: int, hits: tuple[Array, ...], position_of: Array, work: Work) -> None:
    """Order the hits by falling density, so that "higher" becomes one comparison of integers."""
    if n <= MOST_COUNTED:
        for i in range(0, n, WIDTH):
            rho, denser = load(work.rho, i), fill(i32(0))
            for j in range(n):
                denser = denser + where(item(work.rho, j) > rho, i32(1), i32(0))
            store(work.rank, i, denser)
            store(work.spare, i, fill(i32(0)))
        tied = 0
        for i in range(n):
            rank = work.rank[i]
            tied |= work.spare[rank]
            work.by_rank[rank + work.spare[rank]] = i
            work.spare[rank] += 1
        if not tied:
            return
    else:
        for i in range(n):
            bits = i64(np.float32(work.rho[i] + f32(0.0)).view(np.int32))  # adding 0 removes a negative zero
            work.keys[i] = where(bits < 0, bits + 2**32, 2**31 - 1 - bits)
        sort_by_key(work.keys, n, work.by_rank, work.spare, work.counts)
    begin = 0
    for end in range(1, n + 1):
        if end < n and work.rho[work.by_rank[end]] == work.rho[work.by_rank[begin]]:
            continue
        if end - begin > 1:
            for rank in range(begin, end):
                work.spare[rank] = work.hit[work.by_rank[rank]]
                position_of[work.spare[rank]] = work.by_rank[rank]
            sort_by_energy(work.spare, begin, end, *hits)
            for rank in range(begin, end):
                work.by_rank[rank] = position_of[work.spare[rank]]
        begin = end
    for rank in range(n):
        work.rank[work.by_rank[rank]] = rank


@inline
def _assign(n: int, n_clusters: int, settings: Any, work: Work, results: tuple[Array, ...]) -> int:
    """From the highest hit down, so that a follower's nearest higher already has its cluster."""
    rho, delta, status, cluster = results
    for rank in range(n):
        i = item(work.by_rank, rank)
        role = rules.classify(item(work.rho, i), item(work.delta, i), settings)
        followed = where(role == rules.FOLLOWER, i64(item(work.spare, item(work.nearest, i))), -1)
        label = where(role == rules.SEED, n_clusters, followed)
        n_clusters += role == rules.SEED
        work.spare[rank] = label
        hit = np.uint32(item(work.hit, i))
        rho[hit], delta[hit] = item(work.rho, i), item(work.delta, i)
        status[hit], cluster[hit] = where(label < 0, rules.OUTLIER, role), label
    return n_clusters


@helper
def _cluster_event(
    hits: tuple[Array, ...],
    layer: Array,
    part: Array,
    settings: Any,
    surfaces: Array,
    order: Array,
    work: Work,
    results: tuple[Array, ...],
) -> int:
    energy, x, y, z, time = hits
    n_hits = len(energy)
    largest, usable = f32(0.0), True
    for i in range(n_hits):
        usable &= rules.usable(x[i], y[i], z[i], time[i], energy[i])
        largest = max(largest, abs(energy[i]))
        surfaces[i] = rules.surface_of(part[i], layer[i], z[i])
    if not usable:
        return -1
    step = rules.energy_step(largest, n_hits)
    sort_by_key(surfaces, n_hits, order, work.spare, work.counts)

    n_clusters = done = 0
    while done < n_hits:
        surface, n = item(surfaces, order[done]), 0
        while done < n_hits and item(surfaces, item(order, done)) == surface:
            work.hit[n] = item(order, done)
            n, done = n + 1, done + 1
        space = rules.space_of(surface)
        _place(space, n, hits, step, settings["angle_scale"], work)
        grid = (0, 0, 0, 0, 0.0)
        if n > MOST_UNTILED:
            grid = _sort_into_tiles(space, n, max(settings["dc"], rules.reach(settings)), work)
            _place(space, n, hits, step, settings["angle_scale"], work)
        _find_densities(space, n, energy, step, grid, settings, work)
        _rank(n, hits, results[3], work)  # this surface's cluster numbers are not yet written
        _find_nearest_higher(space, n, grid, settings, work)
        n_clusters = _assign(n, n_clusters, settings, work, results)
    return n_clusters


@kernel
def cluster_events(
    x: Input,
    y: Input,
    z: Input,
    time: Input,
    energy: Input,
    layer: Input,
    part: Input,
    offsets: Input,
    settings: Input,
    rho: Array,
    delta: Array,
    status: Array,
    cluster: Array,
    n_clusters: Array,
) -> None:
    """Fill the last five arrays. An event with an unusable hit gets -1 clusters."""
    most = 0
    for event in range(len(n_clusters)):
        most = max(most, offsets[event + 1] - offsets[event])
    size = most + 2 * WIDTH
    ints, floats = np.empty((8, size), np.int32), np.empty((6, size), np.float32)
    longs, table = np.empty((3, size), np.int64), np.empty((2, 2 * size + RADIX), np.int32)
    work = Work(
        hit=ints[0],
        phi=ints[1],
        a=floats[0],
        b=floats[1],
        c=floats[2],
        d=floats[3],
        steps=longs[0],
        rho=floats[4],
        delta=floats[5],
        rank=ints[2],
        by_rank=ints[3],
        nearest=ints[4],
        slot=ints[5],
        starts=table[0],
        keys=longs[1],
        spare=ints[6],
        counts=table[1],
    )
    for event in range(len(n_clusters)):
        own = slice(offsets[event], offsets[event + 1])
        hits = (energy[own], x[own], y[own], z[own], time[own])
        results = (rho[own], delta[own], status[own], cluster[own])
        n_clusters[event] = _cluster_event(
            hits, layer[own], part[own], settings[0], longs[2], ints[7], work, results
        )
