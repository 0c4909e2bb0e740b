"""CLUE as one CUDA kernel: a block of threads for each event, a thread for each hit.

The physics is that of clue_rules and tiles, compiled again for the GPU. All of an event's surfaces share one
ring of tiles, each turned by its own amount.
"""

import math
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba import cuda

from k4jetclus.calo import clue_rules, tiles
from k4jetclus.jit import Array, copy_function, fingerprint

MOST_THREADS = 1024
#: An event of n hits has 2 n + SPARE_SLOTS elements of `starts`.
SPARE_SLOTS = 16
#: A hit, in tile order. "slot" and "place" belong to the hit with this index in the input.
SCRATCH = np.dtype(
    [("surface", "i8"), ("steps", "i8"), ("phi", "i4")]
    + [(name, "f4") for name in ("a", "b", "c", "d", "rho")]
    + [(name, "i4") for name in ("hit", "link", "slot", "place")],
    align=True,
)
device = cuda.jit(device=True)


@device
def _where(condition: Any, a: Any, b: Any) -> Any:
    return a if condition else b


@device
def _product(a: Any, b: Any) -> Any:
    return cuda.fma(a, b, type(a)(0))  # already fused, so it cannot be fused with anything else


@device
def _sqrt(value: Any) -> Any:
    return type(value)(math.sqrt(value))


_PORTED: dict[str, Any] = {"where": _where, "product": _product, "sqrt": _sqrt}
_PORTED |= {"f32": np.float32, "f64": np.float64, "i32": np.int32, "i64": np.int64}


def _port(module: ModuleType) -> Any:
    """A copy of the module whose compiled functions run on the GPU, with plain numbers in place of lanes."""
    copy = ModuleType(f"{module.__name__}_on_gpu")
    for name, value in vars(module).items():
        if name not in _PORTED and hasattr(value, "py_func"):
            _PORTED[name] = device(copy_function(value.py_func, copy, "on_gpu"))
        setattr(copy, name, _PORTED.get(name, value))
    return copy


rules, grids = _port(clue_rules), _port(tiles)


@device
def _point(hit: Any) -> Any:
    return hit["phi"], hit["a"], hit["b"], hit["c"], hit["d"]


@device
def _place(i: int, space: int, hits: Any, settings: Any) -> Any:
    return rules.place(space, hits[1][i], hits[2][i], hits[3][i], hits[4][i], settings["angle_scale"])


@device
def _locate(surface: int, point: Any, n: int, least: float, settings: Any) -> Any:
    space = rules.space_of(surface)
    grid = grids.make_grid(space, grids.ring_bits(n), max(settings["dc"], rules.reach(settings)), least)
    rotation = ((surface & 0xFFFF) + 977 * ((surface >> 32) & 0xFFFF)) * 2654435761 >> max(0, 32 - grid[0])
    return space, grid, grids.slot_of(space, point, grid, rotation)


@device
def _outranks(one: Any, other: Any, hits: Any) -> bool:
    if one["rho"] != other["rho"]:
        return one["rho"] > other["rho"]
    return rules.wins_tie(one["hit"], other["hit"], hits[0], hits[1], hits[2], hits[3], hits[4])


@device
def _accumulate(starts: Array, n_slots: int, sums: Array) -> None:
    """Counts to starting positions."""
    share = (n_slots + cuda.blockDim.x - 1) // cuda.blockDim.x
    begin = min(cuda.threadIdx.x * share, n_slots)
    end = min(begin + share, n_slots)
    total = 0
    for slot in range(begin, end):
        total += starts[slot]
    sums[cuda.threadIdx.x] = total
    cuda.syncthreads()
    position = 0
    for thread in range(cuda.threadIdx.x):
        position += sums[thread]
    for slot in range(begin, end):
        count = starts[slot]
        starts[slot] = position
        position += count


@device
def _density(k: int, work: Array, starts: Array, energy: Array, least: float, step: float, settings: Any) -> float:
    n, surface, point = len(work), work[k]["surface"], _point(work[k])
    space, grid, slot = _locate(surface, point, n, least, settings)
    dc, steps = settings["dc"], -work[k]["steps"]
    for run in range(grids.count_runs(grid)):
        begin, end = grids.neighbour_run(run, slot, slot, dc, grid, starts, n)
        for position in range(begin, end):
            other = work[np.uint32(position if position < n else position - n)]
            if other["surface"] == surface:
                steps = rules.add_neighbour(steps, rules.distance2(space, point, _point(other)), other["steps"], dc)
    return rules.density(energy[work[k]["hit"]], steps, step, settings["kernel"])


@device
def _nearest_higher(k: int, work: Array, starts: Array, hits: Any, least: float, settings: Any) -> Any:
    n, surface, point, rho = len(work), work[k]["surface"], _point(work[k]), work[k]["rho"]
    space, grid, slot = _locate(surface, point, n, least, settings)
    nearest_d2, nearest = np.float32(math.inf), np.uint32(k)
    for run in range(grids.count_runs(grid)):
        begin, end = grids.neighbour_run(run, slot, slot, rules.reach(settings), grid, starts, n)
        for position in range(begin, end):
            j = np.uint32(position if position < n else position - n)
            other = work[j]
            if other["surface"] == surface and other["rho"] >= rho and j != k:
                d2 = rules.distance2(space, point, _point(other))
                above_hit = other["rho"] > rho or _outranks(other, work[k], hits)
                above_nearest = d2 == nearest_d2 and _outranks(other, work[nearest], hits)
                nearest_d2, nearest = rules.keep_nearer(nearest_d2, nearest, d2, j, above_hit, above_nearest)
    return rules.separation(nearest_d2, settings), nearest


@device
def _number_seeds(n_seeds: int, work: Array, lists: Array, hits: Any, cluster: Array) -> None:
    """A merge sort of the seeds in lists[:n_seeds], by surface and then from the highest down."""
    old, new, width = 0, n_seeds, 1
    while width < n_seeds:
        for s in range(cuda.threadIdx.x, n_seeds, cuda.blockDim.x):
            seed, own = work[lists[old + s]], s & ~(width - 1)
            partner = min(own ^ width, n_seeds)
            low, high = partner, min(partner + width, n_seeds)
            while low < high:
                middle = (low + high) >> 1
                other = work[lists[old + middle]]
                same = other["surface"] == seed["surface"]
                if _outranks(other, seed, hits) if same else other["surface"] < seed["surface"]:
                    low = middle + 1
                else:
                    high = middle
            lists[new + (own & ~width) + (s - own) + (low - partner)] = lists[old + s]
        old, new, width = new, old, 2 * width
        cuda.syncthreads()
    for s in range(cuda.threadIdx.x, n_seeds, cuda.blockDim.x):
        cluster[work[lists[old + s]]["hit"]] = s


@device
def _root(k: int, work: Array) -> int:
    """Shortens the chain as it goes. Threads may race, since any hit further up is a valid link."""
    above = work[k]["link"]
    while work[above]["link"] != above:
        further = work[above]["link"]
        work[k]["link"] = further
        k, above = above, further
    return above


def _cluster_events(
    x: Array,
    y: Array,
    z: Array,
    time: Array,
    energy: Array,
    layer: Array,
    part: Array,
    offsets: Array,
    all_settings: Array,
    scratch: Array,
    all_starts: Array,
    rho: Array,
    delta: Array,
    status: Array,
    cluster: Array,
    n_clusters: Array,
) -> None:
    event, thread, stride = cuda.blockIdx.x, cuda.threadIdx.x, cuda.blockDim.x
    first, stop, settings = offsets[event], offsets[event + 1], all_settings[0]
    n, work, labels = stop - first, scratch[first:stop], cluster[first:stop]
    starts = all_starts[2 * first + SPARE_SLOTS * event : 2 * stop + SPARE_SLOTS * (event + 1)]
    hits = energy[first:stop], x[first:stop], y[first:stop], z[first:stop], time[first:stop]
    n_slots = 1 << grids.ring_bits(n)
    extremes = cuda.shared.array(2, np.float32)  # the largest energy and the least half step in phi
    counters = cuda.shared.array(2, np.int32)  # whether a hit is unusable, and the seeds
    sums = cuda.shared.array(MOST_THREADS, np.int32)
    if thread == 0:
        extremes[0], extremes[1], counters[0], counters[1] = 0, math.inf, 0, 0
    for slot in range(thread, n_slots, stride):
        starts[slot] = 0
    cuda.syncthreads()

    largest, least = np.float32(0), np.float32(math.inf)
    for i in range(thread, n, stride):
        space = part[first + i] % rules.SPACES
        largest = max(largest, abs(hits[0][i]))
        if not rules.usable(hits[1][i], hits[2][i], hits[3][i], hits[4][i], hits[0][i]):
            counters[0] = 1
        elif rules.is_curved(space):
            least = min(least, _place(i, space, hits, settings)[4])
    if largest > extremes[0]:
        cuda.atomic.max(extremes, 0, largest)
    if least < extremes[1]:
        cuda.atomic.min(extremes, 1, least)
    cuda.syncthreads()
    if counters[0]:
        n_clusters[event] = -1
        return
    step, least = rules.energy_step(extremes[0], n), extremes[1]

    for i in range(thread, n, stride):
        surface = rules.surface_of(part[first + i], layer[first + i], hits[3][i])
        slot = _locate(surface, _place(i, rules.space_of(surface), hits, settings), n, least, settings)[2]
        work[i]["slot"], work[i]["place"] = slot, cuda.atomic.add(starts, slot, 1)
    cuda.syncthreads()
    _accumulate(starts, n_slots, sums)
    cuda.syncthreads()
    for i in range(thread, n, stride):
        surface = rules.surface_of(part[first + i], layer[first + i], hits[3][i])
        hit = work[starts[work[i]["slot"]] + work[i]["place"]]
        hit["phi"], hit["a"], hit["b"], hit["c"], hit["d"] = _place(i, rules.space_of(surface), hits, settings)
        hit["surface"], hit["steps"], hit["hit"] = surface, rules.in_steps(hits[0][i], step), i
    cuda.syncthreads()

    for k in range(thread, n, stride):
        work[k]["rho"] = _density(k, work, starts, hits[0], least, step, settings)
    cuda.syncthreads()
    for k in range(thread, n, stride):
        separation, nearest = _nearest_higher(k, work, starts, hits, least, settings)
        role, i = rules.classify(work[k]["rho"], separation, settings), work[k]["hit"]
        work[k]["link"] = nearest if role == rules.FOLLOWER else k
        rho[first + i], delta[first + i], status[first + i], labels[i] = work[k]["rho"], separation, role, -1
    cuda.syncthreads()

    for k in range(thread, n, stride):  # the tiles are no longer needed, so their array holds the seeds
        if status[first + work[k]["hit"]] == rules.SEED:
            starts[cuda.atomic.add(counters, 1, 1)] = k
    cuda.syncthreads()
    _number_seeds(counters[1], work, starts, hits, labels)
    cuda.syncthreads()
    for k in range(thread, n, stride):
        i = work[k]["hit"]
        if status[first + i] == rules.FOLLOWER:
            labels[i] = labels[work[_root(k, work)]["hit"]]
            if labels[i] < 0:
                status[first + i] = rules.OUTLIER
    if thread == 0:
        n_clusters[event] = counters[1]


def _compile() -> Any:
    inputs = [numba.float32[:]] * 5 + [numba.int32[:]] * 2
    others: list[Any] = [
        np.int64,
        clue_rules.SETTINGS,
        SCRATCH,
        np.int32,
        np.float32,
        np.float32,
        np.int8,
        np.int32,
        np.int32,
    ]
    signature = numba.void(*inputs, *(numba.from_dtype(np.dtype(kind))[::1] for kind in others))
    # The name is part of the cache's key, which would otherwise miss changes to the rules.
    _cluster_events.__qualname__ += f"_{fingerprint()[:16]}"
    registers = {} if numba.config.ENABLE_CUDASIM else {"max_registers": 65536 // MOST_THREADS}
    return cuda.jit(signature, cache=True, **registers)(_cluster_events)


cluster_events = _compile()
