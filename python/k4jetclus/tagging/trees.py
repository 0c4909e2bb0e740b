"""The trees that the jet engine makes of events or jets, for the taggers to take apart."""

import math
from typing import NamedTuple

import numpy as np

from k4jetclus.jets.definitions import Definition, define
from k4jetclus.jets.engine import NONE, STEP
from k4jetclus.jit import Array, Input, brief_kernel, helper, inline
from k4jetclus.kinematics import P4, add, azimuth, get_row, particle, pt2, rapidity, set_row
from k4jetclus.lanes import i64, item, put
from k4jetclus.momenta import Momenta
from k4jetclus.parallel import map_events

PARTICLES_WORTH_A_THREAD = 8000
#: So large that everything merges. As a power of two, it changes no rounding.
RADIUS_OF_ALL = 8192.0
WHOLE_CA, WHOLE_KT = define("ca", {"R": RADIUS_OF_ALL}), define("kt", {"R": RADIUS_OF_ALL})
#: Entries with less, such as padding, have no direction.
_LEAST_PT2 = 1e-200
#: For any number of events, in place of what only the orderings in angle need.
_ONES = np.broadcast_to(1.0, 1 << 40)


class Forest(NamedTuple):
    """The clustering of some rows, which are events or jets. There is one step for each leaf."""

    leaves: Array  # four rows: px, py, pz, E
    offsets: Array
    steps: Array
    #: Each leaf's flat index among the particles that were given.
    origins: Array


@brief_kernel
def _choose_leaves(
    px: Input, py: Input, pz: Input, energy: Input, offsets: Input, max_rapidity: float
) -> tuple[Array, Array, Array]:
    most, count = offsets[-1] - offsets[0], 0
    leaves, starts, origins = np.empty((4, most)), np.empty(len(offsets), np.int64), np.empty(most, np.int64)
    starts[0] = 0
    for row in range(1, len(offsets)):
        for i in range(offsets[row - 1], offsets[row]):
            p = particle((px, py, pz, energy), i)
            if pt2(p) > _LEAST_PT2 and (max_rapidity == math.inf or abs(rapidity(p)) < max_rapidity):
                leaves[0, count], leaves[1, count], leaves[2, count], leaves[3, count] = p
                origins[count], count = i, count + 1
        starts[row] = count
    return leaves, starts, origins


def grow(momenta: Momenta, definition: Definition, threads: int | None = 1, max_rapidity: float = math.inf) -> Forest:
    """Cluster the particles that have a direction, within `max_rapidity`."""
    leaves, offsets, origins = _choose_leaves(*momenta.columns, momenta.rows.offsets, max_rapidity)
    steps, columns = np.empty(len(origins), STEP), (leaves[0], leaves[1], leaves[2], leaves[3])

    def work(first: int, stop: int) -> None:
        definition.engine.cluster_events(*columns, offsets[first : stop + 1], definition.settings, _ONES, _ONES, steps)

    map_events(work, offsets, threads, PARTICLES_WORTH_A_THREAD)
    return Forest(leaves, offsets, steps, origins)


class Tree(NamedTuple):
    """Of one row. Nodes are numbered: the n leaves, then one for each step."""

    n: int
    steps: Array
    p4: Array  # flat, with four numbers a node


@helper
def sum_nodes(leaves: Array, first: int, tree: Tree) -> None:
    """Fill in the momenta of a tree whose leaves start at `first`."""
    for i in range(first, first + tree.n):
        set_row(tree.p4, i - first, (leaves[0, i], leaves[1, i], leaves[2, i], leaves[3, i]))
    for node in range(tree.n, 2 * tree.n):
        one, two = parents(tree, node)
        if two != NONE:
            set_row(tree.p4, node, add(p4(tree, one), p4(tree, two)))


@inline
def p4(tree: Tree, node: int) -> P4:
    return get_row(tree.p4, node)


@inline
def direction(p: P4) -> tuple[float, float]:
    return rapidity(p), azimuth(p)


@inline
def parents(tree: Tree, node: int) -> tuple[int, int]:
    step = tree.steps[np.uint64(node - tree.n)]
    return i64(step["first"]), i64(step["second"])


@helper
def subjets(tree: Tree, done: int, nodes: Array, count: int) -> int:
    """Replace `count` nodes by their parts as they were after `done` steps, and return the number of those."""
    i = 0
    while i < count:
        if item(nodes, i) < tree.n + done:
            i += 1
        else:
            one, two = parents(tree, item(nodes, i))
            put(nodes, i, one)
            put(nodes, count, two)
            count += 1
    return count


@helper
def keep_hardest(table: Array, rows: Array, count: int, wanted: int) -> int:
    """Of `count` listed rows of momenta, bring the `wanted` of highest transverse momentum to the front, in order."""
    for i in range(min(count, wanted)):
        best, highest = i, pt2(get_row(table, item(rows, i)))
        for j in range(i + 1, count):
            own = pt2(get_row(table, item(rows, j)))
            if own > highest:
                best, highest = j, own
        rows[i], rows[best] = rows[best], rows[i]
    return min(count, wanted)
