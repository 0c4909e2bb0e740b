"""The trees that the jet engine makes of events or jets, for the taggers to take apart."""

import math
from typing import NamedTuple

import numpy as np

from k4jetclus.checks import check_count, check_number
from k4jetclus.jets.definitions import define
from k4jetclus.jets.engine import NONE, STEP
from k4jetclus.jets.measures import SETTINGS
from k4jetclus.jets.plan import call_engine
from k4jetclus.jit import Array, Input, helper, inline, kernel
from k4jetclus.kinematics import P4, add, azimuth, get_row, particle, pt2, rapidity, set_row
from k4jetclus.lanes import i64, item, put
from k4jetclus.native import viewed

PARTICLES_WORTH_A_THREAD = 8000
#: So large that everything merges. As a power of two, it changes no rounding.
RADIUS_OF_ALL = 8192.0
#: Entries with less, such as padding, have no direction.
_LEAST_PT2 = 1e-200
CLUSTERING = np.dtype(
    [
        ("settings", SETTINGS),  # first, so that the record can be viewed as the engine's settings
        ("engine", "i8"),  # the address of its kernel
        ("max_rapidity", "f8"),  # of the particles
        ("least_pt", "f8"),  # of the jets, of which the `most` hardest are wanted
        ("most", "i8"),
    ]
)
#: The clustering of some rows, which are events or jets: the leaves' flat px, py, pz, E, their offsets, and a step
#: for each. The last array has each leaf's index among the particles that were given.
Forest = tuple[Array, Array, Array, Array]


def make_clustering(
    algorithm: str,
    radius: float = RADIUS_OF_ALL,
    ptmin: float = 0.0,
    most: int | None = None,
    max_rapidity: float = math.inf,
) -> np.ndarray:
    """Loads or compiles the engine."""
    definition, made = define(algorithm, {"R": radius}), np.zeros(1, CLUSTERING)
    made["most"] = 2**62 if most is None else check_count("most", most, 1)
    made["least_pt"], made["max_rapidity"] = max(0.0, check_number("ptmin", ptmin)), max_rapidity
    made["settings"], made["engine"] = definition.settings, call_engine.address_of(definition.engine.cluster_events)
    return made


@kernel
def grow(px: Input, py: Input, pz: Input, energy: Input, offsets: Input, clustering: Array) -> Forest:
    """Cluster the particles that have a direction."""
    most, count, limit = offsets[-1] - offsets[0], 0, clustering[0]["max_rapidity"]
    leaves, starts, origins = np.empty(4 * most), np.empty(len(offsets), np.int64), np.empty(most, np.int64)
    unused, starts[0] = np.empty(len(offsets)), 0  # for what only the orderings in angle need
    for row in range(1, len(offsets)):
        for i in range(offsets[row - 1], offsets[row]):
            p = particle((px, py, pz, energy), i)
            if pt2(p) > _LEAST_PT2 and (limit == math.inf or abs(rapidity(p)) < limit):
                set_row(leaves, count, p)
                origins[count], count = i, count + 1
        starts[row], unused[row - 1] = count, 1.0
    steps, events = np.empty(count, STEP), (leaves[0::4], leaves[1::4], leaves[2::4], leaves[3::4], starts)
    call_engine(clustering[0]["engine"], (*events, viewed(clustering, SETTINGS), unused, unused, steps))
    return leaves, starts, steps, origins


class Tree(NamedTuple):
    """Of one row. Nodes are numbered: the n leaves, then one for each step."""

    n: int
    steps: Array
    p4: Array  # flat, with four numbers a node


@helper
def sum_nodes(leaves: Array, first: int, tree: Tree) -> None:
    """Fill in the momenta of a tree whose leaves start at `first`."""
    for i in range(tree.n):
        set_row(tree.p4, i, get_row(leaves, first + i))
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
