"""Sorting hits without allocating."""

from k4jetclus.calo.clue_rules import wins_tie
from k4jetclus.jit import Array, helper
from k4jetclus.lanes import item

RADIX = 256


@helper
def sort_by_key(keys: Array, n: int, order: Array, spare: Array, counts: Array) -> None:
    """Fill order[:n] with the indices of the non-negative keys[:n], rising. `counts` has RADIX elements."""
    varying = 0
    for i in range(n):
        order[i] = i
        varying |= keys[i] ^ keys[0]
    shift = 0
    while varying >> shift:
        if not (varying >> shift) & 1:
            shift += 1
            continue
        digits = min(RADIX, (varying >> shift) + 1)
        mask = 1
        while mask < digits - 1:
            mask = 2 * mask + 1
        for digit in range(mask + 1):
            counts[digit] = 0
        for i in range(n):
            counts[(keys[i] >> shift) & mask] += 1
            spare[i] = order[i]
        position = 0
        for digit in range(mask + 1):
            counts[digit], position = position, position + counts[digit]
        for i in range(n):
            digit = (item(keys, spare[i]) >> shift) & mask
            order[counts[digit]] = spare[i]
            counts[digit] += 1
        varying &= ~(mask << shift)


@helper
def sort_by_energy(
    hits: Array, begin: int, end: int, energy: Array, x: Array, y: Array, z: Array, time: Array
) -> None:
    """Order hits[begin:end] by falling energy, then position. Shell's method, since most lists are short."""
    gap = 1
    while gap < (end - begin) // 9:
        gap = 3 * gap + 1
    while gap:
        for i in range(begin + gap, end):
            hit, j = hits[i], i
            while j >= begin + gap and wins_tie(hit, hits[j - gap], energy, x, y, z, time):
                hits[j] = hits[j - gap]
                j -= gap
            hits[j] = hit
        gap //= 3
