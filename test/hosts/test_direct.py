"""The compiled entry that the Gaudi bridge calls, driven as the bridge drives it."""

import ctypes
import dataclasses

import numpy as np
import pytest

from jobs import ENCODING, hit, make_hits, metadata_for
from k4jetclus.algorithms.clue import CLUEClustering3D
from k4jetclus.algorithms.showers import CLUEShowerBuilder
from k4jetclus.edm.collection import Subset, make_ids
from k4jetclus.edm.joining import resolve
from k4jetclus.hosts.direct import DirectCall

INTEGERS = [ctypes.c_int64] * 5


def some_hits(n, id_, energy=1.0):
    hits = make_hits([hit(20.0 * i * id_, 5.0, 2500.0, energy + i, layer=i) for i in range(n)])
    hits.id = id_
    return hits


def subset_of(*pairs):
    ids = np.concatenate([make_ids([index], id_) for index, id_ in pairs])
    return Subset(some_hits(0, 0).type, np.array([0, len(ids)]), ids)


def clustering(names):
    algorithm = CLUEClustering3D("A", CaloHitsCollections=names, OutputClustersAsHits="")
    algorithm.initialize(metadata_for(dict.fromkeys(names, ENCODING)))
    return algorithm


def call_directly(algorithm, collections, kinds=None):
    """Each output's buffers, or None if the event is declined."""
    direct, rows, pieces = DirectCall(algorithm), [], {}
    function, call, _, outputs, _ = direct.description
    for each, kind in zip(collections, kinds or [0] * len(collections), strict=True):
        values, id_ = (each.ids, 99) if isinstance(each, Subset) else (each.data, each.id)
        related = each.lists["hits"].values if algorithm.relation and id_ != 99 else values
        subset = isinstance(each, Subset)
        rows.append((values.ctypes.data, values.nbytes, id_, kind, subset, related.ctypes.data, related.nbytes))

    @ctypes.CFUNCTYPE(None, *INTEGERS)
    def receive(_, slot, buffer, address, size):
        if outputs[slot] >= 0:
            pieces[list(algorithm.outputs)[outputs[slot]], buffer] = ctypes.string_at(address, size)

    stored, run = np.array(rows, np.int64), ctypes.CFUNCTYPE(ctypes.c_int64, *INTEGERS)(function)
    done = run(call, stored.ctypes.data, len(stored), ctypes.cast(receive, ctypes.c_void_p).value, 0)
    assert done or not pieces
    return pieces if done else None


def assert_same(pieces, collections):
    for name, made in collections.items():
        assert repr(np.frombuffer(pieces.pop((name, 0)), made.type.dtype)) == repr(made.data)
        for member, (_, values) in made.lists.items():
            assert pieces.pop((name, 1 + list(made.type.lists).index(member))) == values.tobytes()
    assert not pieces


A, B, NONE = some_hits(5, 1), some_hits(4, 2), some_hits(0, 3)
CHOSEN = subset_of((3, 2), (0, 1), (1, 2))


@pytest.mark.parametrize("inputs", [[A], [NONE], [A, NONE, B], [CHOSEN], [CHOSEN, A]])
def test_it_equals_execute(inputs):
    named = {f"In{number}": each for number, each in enumerate(inputs)}
    algorithm, parents = clustering(list(named)), {1: A, 2: B}
    batch = {name: resolve(name, c, parents.get) if isinstance(c, Subset) else c for name, c in named.items()}
    assert_same(call_directly(algorithm, [*inputs, A, B]), algorithm.execute(batch))


def test_it_passes_on_a_relation():
    clusters = {
        name: dataclasses.replace(clustering([name]).execute({name: hits})["CLUEClusters"], id=10 + hits.id)
        for name, hits in {"One": A, "Two": B}.items()
    }
    builder = CLUEShowerBuilder("B", InputClusters=list(clusters))
    builder.initialize(None)
    made = builder.execute(clusters)
    assert sorted(made["CLUEShowers"].lists["hits"].values.tolist()) == sorted(
        [*A.object_ids().tolist(), *B.object_ids().tolist()]
    )
    assert_same(call_directly(builder, list(clusters.values())), made)
    assert call_directly(builder, [clusters["One"], subset_of((0, 12)), clusters["Two"]]) is None


@pytest.mark.parametrize(
    ("stored", "kinds"),
    [
        ([A, some_hits(2, 2, np.nan)], None),
        ([A, B], [-1, -1]),
        ([A, B], [0, -1]),
        ([A, subset_of((0, 7)), B], None),
        ([A, subset_of((4, 2)), B], None),
        ([A, subset_of((-2, 2)), B], None),
        ([A, subset_of((0, 2)), B], [0, 0, -1]),
    ],
)
def test_it_leaves_faults_to_python(stored, kinds):
    assert call_directly(clustering(["One", "Two"]), stored, kinds) is None
