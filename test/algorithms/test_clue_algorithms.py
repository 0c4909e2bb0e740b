"""The CLUE algorithms, with a test for each fault that k4Clue is known to have had."""

from concurrent.futures import ThreadPoolExecutor

import awkward as ak
import numpy as np
import pytest

import k4jetclus
from hit_samples import CLD
from jobs import ENCODING, execute, hit, load, make_hits, metadata_for
from k4jetclus import InputError
from k4jetclus.algorithms.clue import CLUEClustering, CLUEClustering3D, CLUEClustering4D
from k4jetclus.edm.arrays import to_awkward
from k4jetclus.edm.collection import take
from k4jetclus.edm.columns import event_of_each
from k4jetclus.edm.schema import collection_id
from plain_clue import plain_clue

VARIANTS = [
    (CLUEClustering, {}),
    (CLUEClustering3D, {"FollowerDistance": 120, "SaveClustersAsHits": True}),
    (CLUEClustering3D, {"strategy": "PerCollection", "coordinate": "Polar", "SaveClustersAsHits": True}),
    (CLUEClustering4D, {"strategy": "PerDetectorRegion", "SaveClustersAsHits": True}),
]


def cluster(barrel=(), endcap=(), kind=CLUEClustering, **properties):
    inputs = {"ECALBarrel": make_hits(barrel), "ECALEndcap": make_hits(endcap)}
    return {name: to_awkward(c)[0] for name, c in execute(kind("CLUE", **properties), inputs).items()}


@pytest.fixture(scope="module")
def jets():
    return load(k4jetclus.sample("cld_zqq_91GeV"))


def test_position_favours_the_hard_hit_and_has_a_covariance():
    found = cluster(endcap=[hit(0, 100, 2500, 0.9), hit(10, 100, 2500, 0.1)])["CLUEClusters"][0]
    assert found.position.tolist() == pytest.approx({"x": 1.7611, "y": 100, "z": 2500}, abs=1e-3)
    weights = 2.9 + np.log([0.9, 0.1])
    shares = weights / weights.sum()
    variance = 100 * shares[0] * shares[1] * (shares**2).sum()
    assert found.positionError["values"].tolist() == pytest.approx([variance, 0, 0, 0, 0, 0], rel=1e-5)
    assert found.iTheta == pytest.approx(np.arctan2(np.hypot(1.7611, 100), 2500), rel=1e-5)
    assert found.iPhi == pytest.approx(np.arctan2(100, 1.7611), rel=1e-5)
    assert found.directionError.z == pytest.approx(variance / 100**2, rel=1e-3)


def test_energy_weights_when_every_hit_is_soft():
    hits = [hit(100 + 2 * i, 200 + 2 * j, 2500, 0.01) for i in range(-2, 3) for j in range(-2, 3)]
    (found,) = cluster(endcap=hits)["CLUEClusters"]
    assert (found.energy, found.position.x, found.position.y) == pytest.approx((0.25, 100, 200))


def test_errors_add_in_gev_and_the_hottest_hit_labels_the_cluster():
    hits = [
        hit(5, 0, 2500, 1, cell=1, energyError=0.3, time=1, type=7),
        hit(0, 0, 2500, 2, cell=2, energyError=0.4, time=3, type=8),
    ]
    found = cluster(endcap=hits)
    assert (found["CLUEClusters"][0].energyError, found["CLUEClusters"][0]["type"]) == (0.5, 8)
    as_hit = found["CLUEClustersAsHits"][0]
    assert (as_hit.cellID >> 32, as_hit.energy, as_hit.energyError, as_hit.time, as_hit["type"]) == (2, 3, 0.5, 2, 8)


def test_hits_without_positive_energy_have_no_weight():
    (found,) = cluster(endcap=[hit(0, 0, 9, 1), hit(5, 0, 9, -0.2), hit(0, 5, 9, 0)])["CLUEClusters"]
    assert (found.energy, found.position.x, found.position.y) == pytest.approx((0.8, 0, 0))
    assert len(found.hits) == 3
    (negative,) = cluster(endcap=[hit(0, 0, 9, 0.1), hit(20, 0, 9, -0.3)])["CLUEClusters"]
    assert (negative.energy, negative.position.x) == pytest.approx((-0.2, 0))
    (zero,) = cluster(endcap=[hit(0, 0, 9, 0), hit(4, 0, 9, 0)], MinLocalDensity=0)["CLUEClusters"]
    assert zero.position.x == 2


@pytest.mark.parametrize("member", ["energy", "energyError", "time", "position.y"])
def test_nan_names_the_hit(member):
    inputs = {"ECALBarrel": make_hits([], [hit(1, 1, 1, 1)]), "ECALEndcap": make_hits([], [hit(1, 1, 1, 1)] * 2)}
    inputs["ECALEndcap"].data[member][1] = np.nan
    with pytest.raises(InputError, match=rf"event 1: ECALEndcap\[1\] has {member} = nan"):
        execute(CLUEClustering("CLUE"), inputs)


@pytest.mark.parametrize(("kind", "properties"), VARIANTS)
def test_clusters_hits_and_statuses_agree(jets, kind, properties):
    outputs = {name: to_awkward(c) for name, c in execute(kind("CLUE", **properties), *jets).items()}
    for event in range(3):
        hits = {collection_id(name): to_awkward(jets[0][name])[event].tolist() for name in ("ECALBarrel", "ECALEndcap")}
        statuses = {
            (s["hit"]["collectionID"], s["hit"]["index"]): s for s in outputs["CLUECalorimeterHits"][event].tolist()
        }
        assert len(statuses) == sum(map(len, hits.values()))
        for (id_, index), status in statuses.items():
            assert status["layer"] == hits[id_][index]["cellID"] >> 19 & 511
            assert status["region"] == (id_ == collection_id("ECALEndcap"))
            assert status["rho"] >= hits[id_][index]["energy"] and status["delta"] > 0
        for number, found in enumerate(outputs["CLUEClusters"][event].tolist()):
            keys = [(ref["collectionID"], ref["index"]) for ref in found["hits"]]
            members = [statuses.pop(key) for key in keys]
            assert {member["clusterIndex"] for member in members} == {number}
            assert sorted(member["status"] for member in members) == [1] * (len(keys) - 1) + [2]
            energy = np.array([hits[id_][i]["energy"] for id_, i in keys])
            position = np.array([list(hits[id_][i]["position"].values()) for id_, i in keys])
            weights = np.maximum(0, 2.9 + np.log(energy / energy.sum()))
            weights = weights if weights.any() else energy
            assert found["energy"] == pytest.approx(energy.sum(), rel=1e-6)
            assert list(found["position"].values()) == pytest.approx(np.average(position, 0, weights), abs=1e-3)
            spread = np.cov(position.T, aweights=weights, ddof=0) * (weights**2).sum() / weights.sum() ** 2
            assert found["positionError"]["values"] == pytest.approx(spread[np.tril_indices(3)], rel=1e-4, abs=1e-6)
        assert {(s["status"], s["clusterIndex"]) for s in statuses.values()} == {(0, -1)}
    assert ak.array_equal(outputs["CLUEClustersAsHits"].energy, outputs["CLUEClusters"].energy)


@pytest.mark.parametrize(("kind", "properties"), VARIANTS)
def test_shuffled_hits_give_the_same_bits(jets, kind, properties):
    collections, metadata = load(k4jetclus.sample("cld_zqq_91GeV"))
    for name in ("ECALBarrel", "ECALEndcap"):
        events = event_of_each(collections[name].offsets)
        order = np.lexsort((np.random.default_rng(0).random(len(events)), events))
        collections[name].data = take(collections[name].data, order)
    shuffled, straight = (execute(kind("CLUE", **properties), *given) for given in ((collections, metadata), jets))
    for name in ("CLUEClusters", "CLUEClustersAsHits"):
        assert shuffled[name].data.tobytes() == straight[name].data.tobytes()


@pytest.mark.parametrize(
    ("kind", "properties", "geometry"),
    [(CLUEClustering3D, {}, "3d"), (CLUEClustering3D, {"coordinate": "Polar"}, "polar"), (CLUEClustering4D, {}, "4d")],
)
def test_in_depth_equals_plain_version(kind, properties, geometry):
    rng = np.random.default_rng(5)
    x, y, z, time = rng.normal([[2000], [0], [2000], [0]], [[50], [50], [50], [0.1]], (4, 400)).astype(np.float32)
    energy = rng.exponential(0.02, 400).astype(np.float32)
    hits = [hit(*row[:4], time=row[4]) for row in zip(x, y, z, energy, time, strict=True)]
    settings = {"FollowerDistance": 60, "SeedCriticalDistance": 40, "NeighbourWeight": 0.7}
    found = cluster(hits[:150], hits[150:], kind, **properties, **settings)
    options = {"dc": 30, "rhoc": 0.1, "outlier_factor": 2, "seed_distance": 40, "kernel": 0.7}
    plain = plain_clue(x, y, z, energy, None, geometry=geometry, time=time if geometry == "4d" else None, **options)
    assert found["CLUECalorimeterHits"].clusterIndex.tolist() == plain.cluster.tolist()
    assert plain.cluster.max() > 0 and len(found["CLUEClustersAsHits"]) == 0


def test_strategy_decides_whether_collections_share_clusters():
    hits = [hit(2200, 0, 2200, 1)], [hit(2200, 0, 2210, 1)]
    assert len(cluster(*hits, CLUEClustering3D)["CLUEClusters"]) == 1
    assert len(cluster(*hits, CLUEClustering3D, strategy="PerCollection")["CLUEClusters"]) == 2


def test_polar_keeps_opposite_directions_apart():
    hits = [hit(2200, 0, 0, 1), hit(-2200, 0, 0, 1), hit(2300, 0, 0, 0.5)]
    found = cluster(hits, [], CLUEClustering3D, coordinate="Polar", FollowerDistance=120)
    assert found["CLUEClusters"].energy.tolist() == [1.5, 1]


def test_layers_sides_and_collections_never_mix():
    layers = [-3, 0, 40, 43, 80, 2000]
    endcap = [hit(500, 0, z, 1, layer) for layer in layers for z in (2500, -2500)]
    found = cluster([hit(500, 0, 2500, 1)], endcap)
    assert len(found["CLUEClusters"]) == 13
    assert found["CLUECalorimeterHits"].layer.tolist() == [0, *np.repeat(layers, 2)]


def test_any_names_and_each_collection_its_own_encoding():
    inputs = {name: make_hits([hit(2000, 0, 0, 1) | {"cellID": 0x321}]) for name in ("Endcap", "b", "Barrel")}
    metadata = metadata_for({"Endcap": "system:4,layer:4", "b": "system:4,row:4,layer:4", "Barrel": "system:4,layer:8"})
    algorithm = CLUEClustering("CLUE", BarrelCaloHitsCollection=["Endcap", "b"], EndcapCaloHitsCollection="Barrel")
    found = execute(algorithm, inputs, metadata)["CLUECalorimeterHits"].data
    assert (found["layer"].tolist(), found["region"].tolist()) == ([2, 3, 0x32], [0, 0, 1])
    assert metadata.get("CLUEClustersAsHits__CellIDEncoding") == ["system:0:4"]


def test_encoding_is_passed_on_or_missed():
    inputs = {"ECALBarrel": make_hits([]), "ECALEndcap": make_hits([])}
    metadata = metadata_for({"ECALBarrel": ENCODING})
    with pytest.raises(InputError, match="no cellID encoding for 'ECALEndcap'"):
        execute(CLUEClustering("CLUE"), inputs, metadata)
    with pytest.raises(InputError, match="has no 'layr'; did you mean 'layer'"):
        execute(CLUEClustering("CLUE", LayerField="layr"), inputs, metadata)
    execute(CLUEClustering3D("CLUE"), inputs, metadata)
    assert metadata.get("CLUEClustersAsHits__CellIDEncoding") is None
    execute(CLUEClustering("CLUE", CellIDEncoding="layer:8"), inputs, metadata)
    assert metadata.get("CLUEClustersAsHits__CellIDEncoding") == ["layer:8"]


def test_defaults_are_the_papers_and_an_empty_event_is_empty():
    algorithm = CLUEClustering("CLUE")
    assert [algorithm.CriticalDistance, algorithm.MinLocalDensity, algorithm.OutlierDeltaFactor] == list(CLD.values())
    assert [len(collection) for collection in cluster().values()] == [0, 0, 0]


@pytest.mark.parametrize(
    ("kind", "properties", "message"),
    [
        (CLUEClustering, {"CriticalDistance": 0}, "CLUE.CriticalDistance must be positive"),
        (CLUEClustering, {"MinLocalDensity": float("nan")}, "CLUE.MinLocalDensity must be finite"),
        (CLUEClustering, {"OutlierDeltaFactor": "3"}, "must be a number, not '3'"),
        (CLUEClustering, {"EndcapCaloHitsCollection": "ECALBarrel"}, "'ECALBarrel' is named twice"),
        (CLUEClustering, {"BarrelCaloHitsCollection": "", "EndcapCaloHitsCollection": []}, "has no input"),
        (CLUEClustering, {"OutClusters": "a.b"}, "cannot store 'a.b'"),
        (CLUEClustering3D, {"strategy": "PerColection"}, "did you mean 'PerCollection'"),
        (CLUEClustering4D, {"coordinate": "Polar"}, "cannot be 'Polar'"),
    ],
)
def test_bad_properties_are_refused_at_once(kind, properties, message):
    with pytest.raises(InputError, match=message):
        kind("CLUE", **properties)


def test_threads_can_share_one_algorithm(jets):
    algorithm = CLUEClustering("CLUE")
    batches = [jets[0], load(k4jetclus.sample("cld_gamma_10GeV"))[0]] * 10
    algorithm.initialize(jets[1])

    def clusters(batch):
        return algorithm.execute(batch)["CLUEClusters"].data.tobytes()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(clusters, batches)) == list(map(clusters, batches))
