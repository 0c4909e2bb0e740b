"""The tile grid.

Space is cut into tiles as large as the search radius, and the endless grid is wound onto a ring with about as
many slots as there are hits: a step along each axis is a fixed stride on the ring. Hits sorted by slot have
their neighbours in a few runs. Distant tiles that share a slot only add candidates, which the distance
rejects, so neither the detector's size nor a stray hit matters. Phi goes round the ring a whole number of
times, which closes the barrel.
"""

import math

from k4jetclus.calo.clue_rules import ENDCAP, Point, is_curved
from k4jetclus.jit import Array, inline
from k4jetclus.lanes import f64, i64

#: Tiles are this much finer along the first axis, where that costs no extra runs.
FINE = 2
#: Covers the rounding of distances.
MARGIN = 1.0001

#: (log2 of the slots, stride of the second axis or 0, stride of the last axis, shift of phi, 1 / tile size)
Grid = tuple[int, int, int, int, float]


@inline
def ring_bits(n_hits: int) -> int:
    return max(4, i64(math.frexp(f64(n_hits))[1]))


@inline
def make_grid(space: int, bits: int, radius: float, least_half_step: float) -> Grid:
    """`least_half_step` is the smallest last coordinate of the points, in a curved space."""
    size = f64(radius) * MARGIN
    layered = space <= ENDCAP
    last_bits = bits // 2 if layered else bits // 3
    phi_shift = 32
    if is_curved(space):
        phi_bits = i64(math.frexp(f64(least_half_step) * 2.0**33 / size)[1]) - 1
        phi_bits = max(0, min(phi_bits, 32))
        phi_shift = 32 - phi_bits
        last_stride = 1 << (bits - min(last_bits, phi_bits))
    else:
        last_stride = (1 << (bits - last_bits)) + 1  # odd, so that a line of hits spreads over the whole ring
    second_stride = 0 if layered else (1 << max(1, (bits - last_bits) // 2)) + 1
    return bits, second_stride, last_stride, phi_shift, 1.0 / size


@inline
def tile_number(coordinate: float, per_length: float) -> int:
    return i64(math.floor(max(-(2.0**32), min(f64(coordinate) * per_length, 2.0**32))))


@inline
def slot_of(space: int, point: Point, grid: Grid, rotation: int) -> int:
    bits, second_stride, last_stride, phi_shift, per_length = grid
    last = i64(point[0]) >> phi_shift if is_curved(space) else tile_number(point[3], per_length)
    slot = rotation + tile_number(point[1], FINE * per_length) + last * last_stride
    if second_stride:
        slot += tile_number(point[2], per_length) * second_stride
    return slot & ((1 << bits) - 1)


@inline
def count_runs(grid: Grid) -> int:
    return 9 if grid[1] else 3


@inline
def run_offset(run: int, grid: Grid) -> int:
    if grid[1]:
        return (run // 3 - 1) * grid[2] + (run % 3 - 1) * grid[1]
    return (run - 1) * grid[2]


@inline
def neighbour_run(
    run: int, first_slot: int, last_slot: int, radius: float, grid: Grid, starts: Array, n_hits: int
) -> tuple[int, int]:
    """One run of candidates for the hits in first_slot to last_slot, as positions modulo n_hits.

    `starts` holds the position of each slot's first hit. No two runs overlap.
    """
    bits = grid[0]
    spread = min(FINE, i64(f64(radius) * MARGIN * FINE * grid[4]) + 1)
    low, high = first_slot - spread, last_slot + spread + 1
    begin = low + run_offset(run, grid)
    if run > 0:
        begin = max(begin, high + run_offset(run - 1, grid))
    end = max(begin, min(high + run_offset(run, grid), low + run_offset(0, grid) + (1 << bits)))
    mask = (1 << bits) - 1
    return i64(starts[begin & mask]), i64(starts[end & mask]) + ((end >> bits) - (begin >> bits)) * n_hits
