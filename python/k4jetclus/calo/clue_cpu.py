"""CLUE on the CPU: one surface at a time, eight hits against each candidate."""

from typing import Any, NamedTuple

import numpy as np

from k4jetclus.calo import clue_rules as rules
from k4jetclus.calo import tiles, tree
from k4jetclus.calo.clue_rules import Placed, point_at, points_from
from k4jetclus.calo.scratch import large_empty
from k4jetclus.calo.sorting import RADIX, falling, sort_by_energy, sort_by_key
from k4jetclus.jit import Array, Input, helper, inline, kernel
from k4jetclus.kinematics import longest
from k4jetclus.lanes import (
    WIDTH,
    Value,
    consecutive,
    f32,
    fill,
    gather,
    i32,
    i64,
    item,
    load,
    padded,
    put,
    store,
    where,
)

#: Up to this many hits a surface is one tile: comparing all pairs is quicker than sorting.
MOST_UNTILED = 128
#: Up to this many hits, ranks are found by counting the denser ones.
MOST_COUNTED = 256
#: With more candidates a hit than this, on average, the tree is quicker than tiles.
MOST_CANDIDATES = 3000
#: In place of an event's number of clusters.
UNUSABLE, CROWDED = -1, -2
#: Crowded events go to a copy of this module in which this is set, so that other jobs never compile the tree.
WITH_TREE = False


class Work(NamedTuple):
    steps: Array
    rho: Array
    rank: Array  # 0 for the highest hit
    by_rank: Array
    delta: Array
    link: Array  # the rank of the hit whose cluster this one takes: see _find_nearest_higher
    slot: Array
    starts: Array
    keys: Array
    spare: Array
    counts: Array
    nodes: Any  # the tree, if there is one


@inline
def _place(space: int, n: int, hits: tuple[Array, ...], angle_scale: float, placed: Placed) -> None:
    _, x, y, z, time = hits
    store(placed.hit, n, fill(item(placed.hit, 0)))
    for i in range(0, n, WIDTH):
        hit = load(placed.hit, i)
        point = rules.place(space, gather(x, hit), gather(y, hit), gather(z, hit), gather(time, hit), angle_scale)
        store(placed.phi, i, point[0])
        store(placed.a, i, point[1])
        store(placed.b, i, point[2])
        store(placed.c, i, point[3])
        store(placed.d, i, point[4])


@helper
def _reorder(space: int, n: int, order: Array, old: Placed, new: Placed) -> None:
    store(order, n, fill(i32(0)))
    for i in range(0, n, WIDTH):
        source = load(order, i)
        store(new.hit, i, gather(old.hit, source))
        store(new.a, i, gather(old.a, source))
        if space != rules.BARREL:
            store(new.c, i, gather(old.c, source))
        if space != rules.ENDCAP:
            store(new.phi, i, gather(old.phi, source))
            store(new.d, i, gather(old.d, source))
        if space > rules.ENDCAP:
            store(new.b, i, gather(old.b, source))


@helper
def _sort_into_tiles(space: int, n: int, radius: float, placed: Placed, work: Work) -> tiles.Grid:
    """Leaves the tile order in work.spare."""
    least = placed.d[0]
    for i in range(n):
        least = min(least, item(placed.d, i))
    grid = tiles.make_grid(space, tiles.ring_bits(n), radius, least)
    for slot in range(1 << grid[0]):
        put(work.starts, slot, 0)
    for i in range(n):
        slot = tiles.slot_of(space, point_at(placed, i), grid, 0)
        put(work.keys, i, slot)
        put(work.starts, slot, item(work.starts, slot) + 1)
    position = 0
    for slot in range(1 << grid[0]):
        position += item(work.starts, slot)
        put(work.starts, slot, position)
    for i in range(n):
        slot = item(work.keys, i)
        position = item(work.starts, slot) - 1
        put(work.starts, slot, position)
        put(work.spare, position, i)
        put(work.slot, position, slot)
    return grid


@inline
def _candidates(run: int, i: int, n: int, radius: float, grid: tiles.Grid, work: Work) -> tuple[int, int]:
    first, last = item(work.slot, i), item(work.slot, min(i + WIDTH, n) - 1)
    return tiles.neighbour_run(run, first, last, radius, grid, work.starts, n)


@helper
def _is_crowded(n: int, radius: float, grid: tiles.Grid, work: Work) -> bool:
    excess = 0
    for i in range(0, n, 8 * WIDTH):
        excess -= MOST_CANDIDATES
        for run in range(tiles.count_runs(grid)):
            begin, end = _candidates(run, i, n, radius, grid, work)
            excess += end - begin
    return excess > 0


@inline
def _steps_within(space: int, i: int, n: int, dc: float, grid: tiles.Grid, placed: Placed, work: Work) -> Value:
    points, tiled = points_from(placed, i), n > MOST_UNTILED
    if WITH_TREE:
        return tree.steps_within(space, i, n, dc, placed, work.steps, work.nodes)
    steps = fill(i64(0))
    for run in range(tiles.count_runs(grid) if tiled else 1):
        begin, end = _candidates(run, i, n, dc, grid, work) if tiled else (0, n)
        while end > begin:
            for j in range(begin, min(end, n)):
                d2 = rules.distance2(space, points, point_at(placed, j))
                steps = rules.add_neighbour(steps, d2, item(work.steps, j), dc)
            begin, end = 0, end - n
    return steps


@inline
def _find_densities(
    space: int, n: int, energy: Array, step: float, grid: tiles.Grid, settings: Any, placed: Placed, work: Work
) -> None:
    for i in range(0, n, WIDTH):
        store(work.rho, i, gather(energy, load(placed.hit, i)))
        store(work.steps, i, rules.in_steps(load(work.rho, i), step))
    if WITH_TREE:
        tree.sum_steps(n, work.steps, work.nodes)
    for i in range(0, n, WIDTH):
        steps = _steps_within(space, i, n, settings["dc"], grid, placed, work)
        store(work.rho, i, rules.density(load(work.rho, i), steps - load(work.steps, i), step, settings["kernel"]))


@inline
def _nearest_higher(
    space: int, i: int, n: int, grid: tiles.Grid, settings: Any, placed: Placed, work: Work
) -> tuple[Value, Value]:
    """With neither tiles nor tree, the hits are in the order of their ranks."""
    points, ranks, tiled = points_from(placed, i), load(work.rank, i), n > MOST_UNTILED
    if WITH_TREE:
        return tree.nearest_higher(space, n, points, ranks, settings, placed, work.rank, work.nodes)
    nearest_d2: Value = fill(f32(np.inf))
    nearest: Value = fill(i32(0))
    for run in range(tiles.count_runs(grid) if tiled else 1):
        begin, end = _candidates(run, i, n, rules.reach(settings), grid, work) if tiled else (0, min(i + WIDTH, n))
        while end > begin:
            for j in range(begin, min(end, n)):
                d2, rank = rules.distance2(space, points, point_at(placed, j)), item(work.rank, j)
                nearest_d2, nearest = rules.keep_nearer(nearest_d2, nearest, d2, rank, rank < ranks, rank < nearest)
            begin, end = 0, end - n
    return nearest_d2, nearest


@inline
def _find_nearest_higher(space: int, n: int, grid: tiles.Grid, settings: Any, placed: Placed, work: Work) -> None:
    """A follower is linked to its nearest higher, a seed to itself, and an outlier to rank n."""
    if WITH_TREE:
        tree.find_highest(n, work.rank, work.nodes)
    for i in range(0, n, WIDTH):
        ranks = load(work.rank, i)
        nearest_d2, nearest = _nearest_higher(space, i, n, grid, settings, placed, work)
        delta = rules.separation(nearest_d2, settings)
        role = rules.classify(load(work.rho, i), delta, settings)
        store(work.delta, i, delta)
        store(work.link, i, where(role == rules.FOLLOWER, nearest, where(role == rules.SEED, ranks, n)))


@helper
def _order_by_density(n: int, work: Work) -> bool:
    """Fill work.by_rank. Returns whether there may be ties, which are left in any order."""
    if n > MOST_COUNTED:
        for i in range(n):
            put(work.keys, i, falling(item(work.rho, i)))
        sort_by_key(work.keys, n, work.by_rank, work.spare, work.counts)
        return True
    for i in range(0, n, WIDTH):
        rho, denser = load(work.rho, i), fill(i32(0))
        for j in range(n):
            denser = denser + where(item(work.rho, j) > rho, i32(1), i32(0))
        store(work.rank, i, denser)
        store(work.spare, i, fill(i32(0)))
    tied = 0
    for i in range(n):
        rank = item(work.rank, i)
        earlier = item(work.spare, rank)
        put(work.by_rank, rank + earlier, i)
        put(work.spare, rank, earlier + 1)
        tied |= earlier
    return tied != 0


@helper
def _list_ties(n: int, energy: Array, hit: Array, tied: Array, work: Work) -> int:
    """The ranks that share their density with another, and in work.keys their order by density and energy."""
    count, ordered = 0, work.delta
    for rank in range(n):
        put(ordered, rank + 1, item(work.rho, item(work.by_rank, rank)))
    ordered[0] = ordered[n + 1] = np.nan
    for rank in range(n):
        put(tied, count, rank)
        rho = item(ordered, rank + 1)
        count += (rho == item(ordered, rank)) | (rho == item(ordered, rank + 2))
    group = 0
    for k in range(count):
        rank = item(tied, k)
        group += item(ordered, rank + 1) != item(ordered, rank)
        put(work.keys, k, group << 32 | falling(item(energy, item(hit, item(work.by_rank, rank)))))
    return count


@helper
def _break_ties(n: int, hits: tuple[Array, ...], hit: Array, position_of: Array, work: Work) -> None:
    """In short loops, whose reads from memory overlap."""
    tied, order, members, begin = work.link, work.rank, work.spare, i64(0)
    count = _list_ties(n, hits[0], hit, tied, work)
    sort_by_key(work.keys, count, order, work.spare, work.counts)
    for k in range(count):
        i = item(work.by_rank, item(tied, item(order, k)))
        put(members, k, item(hit, i))
        put(position_of, item(hit, i), i)
    for end in range(1, count + 1):
        if end == count or item(work.keys, item(order, end)) != item(work.keys, item(order, begin)):
            if end - begin > 1:
                sort_by_energy(members, begin, end, *hits)
            begin = end
    for k in range(count):
        put(work.by_rank, item(tied, k), item(position_of, item(members, k)))


@inline
def _assign(n: int, n_clusters: int, hit: Array, work: Work, results: tuple[Array, ...]) -> int:
    """From the highest hit down, so that a follower's nearest higher already has its cluster."""
    rho, delta, status, cluster = results
    labels = work.spare
    put(labels, n, -1)
    for rank in range(n):
        link = item(work.link, item(work.by_rank, rank))
        put(labels, rank, n_clusters)
        put(labels, rank, item(labels, link))
        n_clusters += link == rank
    for i in range(n):
        own, label = item(hit, i), item(labels, item(work.rank, i))
        put(rho, own, item(work.rho, i))
        put(delta, own, item(work.delta, i))
        put(status, own, (label >= 0) + (item(work.link, i) == item(work.rank, i)))
        put(cluster, own, label)
    return n_clusters


@inline
def _report_links(n: int, first: int, hit: Array, work: Work, links: Array) -> None:
    for rank in range(n if len(links) else 0):
        i = item(work.by_rank, rank)
        links[first + rank, 0], links[first + rank, 1] = item(hit, i), first + min(item(work.link, i), rank)


@helper
def _cluster_event(
    hits: tuple[Array, ...],
    layer: Array,
    part: Array,
    settings: Any,
    surfaces: Array,
    order: Array,
    buffers: tuple[Placed, Placed],
    work: Work,
    results: tuple[Array, ...],
    links: Array,
) -> int:
    energy, x, y, z, time = hits
    n_hits = len(energy)
    largest, usable = f32(0.0), True
    for i in range(n_hits):
        usable &= rules.usable(item(x, i), item(y, i), item(z, i), item(time, i), item(energy, i))
        largest = where(abs(item(energy, i)) > largest, abs(item(energy, i)), largest)
        put(surfaces, i, rules.surface_of(item(part, i), item(layer, i), item(z, i)))
    if not usable:
        return UNUSABLE
    step = rules.energy_step(largest, n_hits)
    sort_by_key(surfaces, n_hits, order, work.spare, work.counts)

    n_clusters = done = 0
    while done < n_hits:
        placed, reordered = buffers
        surface, n = item(surfaces, item(order, done)), 0
        while done < n_hits and item(surfaces, item(order, done)) == surface:
            put(placed.hit, n, item(order, done))
            n, done = n + 1, done + 1
        space = rules.space_of(surface)
        _place(space, n, hits, settings["angle_scale"], placed)
        grid = (0, 0, 0, 0, 0.0)
        if WITH_TREE:
            tree.build(space, n, placed, reordered, work.keys, work.nodes)
        elif n > MOST_UNTILED:
            radius = max(settings["dc"], rules.reach(settings))
            grid = _sort_into_tiles(space, n, radius, placed, work)
            if n > MOST_CANDIDATES and _is_crowded(n, radius, grid, work):
                return CROWDED
            _reorder(space, n, work.spare, placed, reordered)
            placed = reordered

        # A constant space gives the barrel, which has most hits, loops of its own without branches.
        # In the tree, where densities take most of the time, so does the endcap.
        if space == rules.BARREL:
            _find_densities(i64(rules.BARREL), n, energy, step, grid, settings, placed, work)
        elif WITH_TREE and space == rules.ENDCAP:
            _find_densities(i64(rules.ENDCAP), n, energy, step, grid, settings, placed, work)
        else:
            _find_densities(space, n, energy, step, grid, settings, placed, work)

        # Ranks make "higher" one comparison of integers.
        if _order_by_density(n, work):
            _break_ties(n, hits, placed.hit, results[3], work)  # these hits' clusters are not yet written
        if n <= MOST_UNTILED and not WITH_TREE:
            _reorder(space, n, work.by_rank, placed, reordered)
            placed = reordered
            for i in range(0, n, WIDTH):
                store(work.delta, i, gather(work.rho, load(work.by_rank, i)))
            for i in range(0, n, WIDTH):
                store(work.rho, i, load(work.delta, i))
                store(work.by_rank, i, consecutive(i))
                store(work.rank, i, consecutive(i))
        else:
            for rank in range(n):
                put(work.rank, item(work.by_rank, rank), rank)

        if space == rules.BARREL:
            _find_nearest_higher(i64(rules.BARREL), n, grid, settings, placed, work)
        else:
            _find_nearest_higher(space, n, grid, settings, placed, work)
        n_clusters = _assign(n, n_clusters, placed.hit, work, results)
        _report_links(n, done - n, placed.hit, work, links)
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
    links: Array,
    n_clusters: Array,
) -> bool:
    """Fill the last six arrays; `links` may be empty. Returns whether any event is CROWDED."""
    size = padded(longest(offsets) + 1)
    # In one piece, which malloc keeps for the next call or which is worth huge pages.
    table = large_empty(28 * size, np.int32).reshape(28, size)
    ints, floats, longs = table[:10], table[10:20].view(np.float32), table[20:26].reshape(3, 2 * size).view(np.int64)
    buffers = (
        Placed(ints[0], ints[1], floats[0], floats[1], floats[2], floats[3]),
        Placed(ints[2], ints[3], floats[4], floats[5], floats[6], floats[7]),
    )
    work = Work(
        steps=longs[0],
        rho=floats[8],
        rank=ints[4],
        by_rank=ints[5],
        delta=floats[9],
        link=ints[6],
        slot=ints[7],
        starts=table[26:].reshape(2 * size),
        keys=longs[1],
        spare=ints[8],
        counts=np.empty(RADIX, np.int32),
        nodes=tree.allocate(size) if WITH_TREE else None,
    )
    any_crowded = False
    for event in range(len(n_clusters)):
        own = slice(offsets[event], offsets[event + 1])
        hits = (energy[own], x[own], y[own], z[own], time[own])
        results = (rho[own], delta[own], status[own], cluster[own])
        n_clusters[event] = _cluster_event(
            hits, layer[own], part[own], settings[0], longs[2], ints[9], buffers, work, results, links[own]
        )
        any_crowded |= n_clusters[event] == CROWDED
    return any_crowded
