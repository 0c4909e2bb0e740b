"""Sorting hits without allocating."""

from k4jetclus.calo.clue_rules import wins_tie
from k4jetclus.jit import Array, helper
from k4jetclus.lanes import item, put

RADIX = 2048


@helper
def sort_by_key(keys: Array, n: int, order: Array, spare: Array, counts: Array) -> None:
    """Fill order[:n] with the indices of the non-negative keys[:n], rising. `counts` has RADIX elements."""
    varying = 0
    for i in range(n):
        put(order, i, i)
        varying |= item(keys, i) ^ item(keys, 0)
    shift, old, new, in_spare = 0, order, spare, False
    while varying >> shift:
        while not (varying >> shift) & 1:
            shift += 1
        digit_bits, mask = (varying >> shift) & (RADIX - 1 if n > RADIX // 2 else 255), 1
        while mask < digit_bits:
            mask = 2 * mask + 1
        for digit in range(mask + 1):
            put(counts, digit, 0)
        for i in range(n):
            digit = (item(keys, i) >> shift) & mask
            put(counts, digit, item(counts, digit) + 1)
        position = 0
        for digit in range(mask + 1):
            count = item(counts, digit)
            put(counts, digit, position)
            position += count
        for i in range(n):
            digit = (item(keys, item(old, i)) >> shift) & mask
            position = item(counts, digit)
            put(counts, digit, position + 1)
            put(new, position, item(old, i))
        varying &= ~(mask << shift)
        old, new, in_spare = new, old, not in_spare
    for i in range(n if in_spare else 0):
        put(order, i, item(spare, i))


@helper
def sort_by_energy(hits: Array, begin: int, end: int, energy: Array, x: Array, y: Array, z: Array, time: Array) -> None:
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
