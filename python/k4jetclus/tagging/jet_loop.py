"""The kernel of the cut-based taggers. `specialise` replaces `tag`, so that a job compiles only those it uses."""

import math

import numpy as np

from k4jetclus.jit import Array, kernel
from k4jetclus.kinematics import longest
from k4jetclus.lanes import padded
from k4jetclus.tagging.declustering import decluster
from k4jetclus.tagging.hep import hep_top_tagger
from k4jetclus.tagging.nsubjettiness import nsubjettiness
from k4jetclus.tagging.trees import Tree, sum_nodes

#: Each takes a tree, a jet's node, the settings, two tables of scratch and a row for its variables.
TAGS = {"decluster": decluster, "hep": hep_top_tagger, "nsubjettiness": nsubjettiness}
tag = decluster


@kernel
def tag_jets(leaves: Array, offsets: Array, steps: Array, roots: Array, settings: Array, table: Array) -> None:
    """Each jet's row of `table` gets `tagged` and the variables.

    `roots` has each jet's row in the forest and its node, in turn. If it is empty, each row is one jet.
    """
    most, given, summed = longest(offsets), settings[0], -1
    p4, lists, numbers = np.empty(8 * most), np.empty((4, 2 * most + 4), np.int64), np.empty((5, padded(8 * most)))
    for i in range(len(table)):
        row = roots[2 * i] if len(roots) else i
        tree = Tree(offsets[row + 1] - offsets[row], steps[offsets[row] :], p4)
        root, found = roots[2 * i + 1] if len(roots) else 2 * tree.n - 2, table[i, 1:]
        if row != summed:
            sum_nodes(leaves, offsets[row], tree)
            summed = row
        for k in range(len(found)):
            found[k] = math.nan
        passes = tree.n > 0 and tag(tree, root, given, lists, numbers, found)
        table[i, 0] = passes and given["top_low"] <= found[0] <= given["top_high"]
