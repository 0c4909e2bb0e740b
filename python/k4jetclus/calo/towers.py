"""Towers in theta (rows) and phi (columns).

A tower's key is its row times the number of columns, plus its column. Only towers with hits are stored. A bitmap of
their keys tells at once how many of them come before any key, so a window's row needs no search.
Transverse energies are summed in whole steps, as CLUE's densities are, so equal windows are exactly equal and the
order of hits is immaterial.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from k4jetclus.calo.clue_rules import angle, energy_step, in_steps, usable
from k4jetclus.calo.scratch import large_empty
from k4jetclus.jit import Array, allocating, helper, inline
from k4jetclus.lanes import WIDTH, f32, f64, i32, item, load, maximum, minimum, put, sqrt, store, where

_BLOCK = 256

#: The moments are the steps times the hits' mean offset from the tower's corner, in towers.
_TOWER = np.dtype(
    [("steps", "i8"), ("row_moment", "i8"), ("column_moment", "i8"), ("n_hits", "i4"), ("row", "i2"), ("column", "i2")]
)


class Towers(NamedTuple):
    rows: int
    columns: int
    filled: Array  # the towers with hits, numbered in the order in which they were met
    number_at: Array  # by key; unset for towers without hits
    occupied: Array  # a bit a key
    before_word: Array  # the towers with hits in all earlier words of the bitmap
    by_key: Array  # the towers' numbers
    steps_before: Array  # of each place in by_key, and of its end
    hits_before: Array
    reals: Array  # rows for a block of hits
    places: Array


@allocating
def allocate_towers(rows: int, columns: int, most_hits: int) -> Towers:
    size, words = min(most_hits, rows * columns), rows * columns // 64 + 1
    return Towers(
        rows=rows,
        columns=columns,
        filled=large_empty(size, _TOWER),
        number_at=np.empty(rows * columns, np.int32),
        occupied=np.empty(words, np.int64),
        before_word=np.empty(words, np.int32),
        by_key=np.empty(size, np.int32),
        steps_before=np.empty(size + 1, np.int64),
        hits_before=np.empty(size + 1, np.int32),
        reals=np.zeros((4, _BLOCK), np.float64),
        places=np.empty((2, _BLOCK), np.int32),
    )


@inline
def has_bit(bitmap: Array, key: int) -> bool:
    return (item(bitmap, key >> 6) >> (key & 63)) & 1 != 0


@inline
def _count_bits(word: int) -> int:
    """LLVM makes this one instruction."""
    bits, ones = np.uint64(word), np.uint64(0x0101010101010101)
    bits -= (bits >> np.uint64(1)) & (ones * np.uint64(0x55))
    bits = (bits & (ones * np.uint64(0x33))) + ((bits >> np.uint64(2)) & (ones * np.uint64(0x33)))
    return np.int64((((bits + (bits >> np.uint64(4))) & (ones * np.uint64(0x0F))) * ones) >> np.uint64(56))  # type: ignore[return-value]


@inline
def count_before(key: int, towers: Towers) -> int:
    """The towers with hits that have a smaller key."""
    return item(towers.before_word, key >> 6) + _count_bits(item(towers.occupied, key >> 6) & ~(-1 << (key & 63)))


@inline
def tower_at(place: int, towers: Towers) -> Any:
    """By its place in the order of the keys."""
    return towers.filled[np.uint32(item(towers.by_key, place))]


@helper
def choose_step(hits: tuple[Array, ...]) -> float:
    """The step of the sums, or 0 if a hit is unusable."""
    (x, y, z, energy), largest, all_usable = hits, f32(0.0), True
    for i in range(len(x)):
        all_usable &= usable(item(x, i), item(y, i), item(z, i), f32(0.0), item(energy, i))
        largest = maximum(abs(item(energy, i)), largest)
    return energy_step(largest, 2 * len(x)) if all_usable else 0.0


@inline
def _place_block(hits: tuple[Array, ...], first: int, n: int, towers: Towers) -> None:
    """Leaves the hits' rows and columns in towers.places, and their offsets from these and ET in towers.reals."""
    down, across, along, transverse = towers.reals[0], towers.reals[1], towers.reals[2], towers.reals[3]
    for i in range(n):
        put(down, i, item(hits[0], first + i))
        put(across, i, item(hits[1], first + i))
        put(along, i, item(hits[2], first + i))
        put(transverse, i, item(hits[3], first + i))
    # In short loops, the processor overlaps the long chains of several rounds.
    for i in range(0, n, WIDTH):
        x, y, z = load(down, i), load(across, i), load(along, i)
        radius2, column = x * x + y * y, (angle(y, x) + math.pi) * (towers.columns / (2 * math.pi))
        store(down, i, sqrt(radius2))
        store(across, i, column)
    for i in range(0, n, WIDTH):
        radius, z = load(down, i), load(along, i)
        store(transverse, i, radius / sqrt(where(radius > 0.0, radius * radius + z * z, 1.0)) * load(transverse, i))
        store(down, i, angle(radius, z) * (towers.rows / math.pi))
    for i in range(0, n, WIDTH):
        row, column = load(down, i), where(load(across, i) < towers.columns, load(across, i), 0.0)
        whole_row, whole_column = i32(minimum(row, towers.rows - 1.0)), i32(column)
        store(towers.places[0], i, whole_row)
        store(towers.places[1], i, whole_column)
        store(down, i, row - f64(whole_row))
        store(across, i, column - f64(whole_column))


@inline
def _sum_hits(hits: tuple[Array, ...], step: float, towers: Towers, tower_of_hit: Array) -> int:
    count = 0
    for first in range(0, len(tower_of_hit), _BLOCK):
        n = min(_BLOCK, len(tower_of_hit) - first)
        _place_block(hits, first, n, towers)
        for i in range(n):
            row, column = item(towers.places[0], i), item(towers.places[1], i)
            key = row * towers.columns + column
            if not has_bit(towers.occupied, key):
                put(towers.occupied, key >> 6, item(towers.occupied, key >> 6) | 1 << (key & 63))
                put(towers.number_at, key, count)
                tower, count = towers.filled[count], count + 1
                tower["steps"] = tower["row_moment"] = tower["column_moment"] = tower["n_hits"] = 0
                tower["row"], tower["column"] = row, column
            put(tower_of_hit, first + i, item(towers.number_at, key))
        for i in range(n):
            tower, transverse = towers.filled[np.uint32(item(tower_of_hit, first + i))], item(towers.reals[3], i)
            tower["steps"] += in_steps(transverse, step)
            tower["row_moment"] += in_steps(transverse * item(towers.reals[0], i), step)
            tower["column_moment"] += in_steps(transverse * item(towers.reals[1], i), step)
            tower["n_hits"] += 1
    return count


@helper
def fill_towers(hits: tuple[Array, ...], step: float, towers: Towers, tower_of_hit: Array) -> int:
    """Returns the number of towers with hits. `tower_of_hit` gets their numbers."""
    for word in range(len(towers.occupied)):
        put(towers.occupied, word, 0)
    count, before = _sum_hits(hits, step, towers, tower_of_hit), 0
    for word in range(len(towers.occupied)):
        put(towers.before_word, word, before)
        before += _count_bits(item(towers.occupied, word))
    for number in range(count):
        tower = towers.filled[number]
        put(towers.by_key, count_before(tower["row"] * towers.columns + tower["column"], towers), number)
    steps = n_hits = towers.steps_before[0] = towers.hits_before[0] = 0
    for place in range(count):
        steps, n_hits = steps + tower_at(place, towers)["steps"], n_hits + tower_at(place, towers)["n_hits"]
        towers.steps_before[place + 1], towers.hits_before[place + 1] = steps, n_hits
    return count


@helper
def order_hits(count: int, towers: Towers, tower_of_hit: Array, spare: Array, by_tower: Array) -> None:
    """List the hits tower by tower, each tower's from its `hits_before`."""
    for place in range(count):
        put(spare, item(towers.by_key, place), item(towers.hits_before, place))
    for i in range(len(tower_of_hit)):
        position = item(spare, item(tower_of_hit, i))
        put(by_tower, position, i)
        put(spare, item(tower_of_hit, i), position + 1)
