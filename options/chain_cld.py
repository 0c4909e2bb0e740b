"""From CLD's ECAL and HCAL hits to clusters, showers, jets and event shapes."""

from Configurables import CLUEClustering, CLUEShowerBuilder, EventShapeCalculator, JetClustering
from k4FWCore import ApplicationMgr, IOSvc

from k4jetclus import sample

io = IOSvc()
io.Input = sample("cld_zqq_91GeV")
io.Output = "chain_cld.root"

# In both calorimeters the critical distance is three cells.
ecal = CLUEClustering(
    "CLUE",
    BarrelCaloHitsCollection="ECALBarrel",
    EndcapCaloHitsCollection="ECALEndcap",
    CriticalDistance=15.0,
    MinLocalDensity=0.02,
    OutlierDeltaFactor=3.0,
)
hcal = CLUEClustering(
    "HCALCLUE",
    BarrelCaloHitsCollection="HCALBarrel",
    EndcapCaloHitsCollection=["HCALEndcap", "HCALOther"],
    CriticalDistance=90.0,
    MinLocalDensity=0.02,
    OutlierDeltaFactor=3.0,
    OutClusters="HCALCLUEClusters",
    OutCaloHits="HCALCLUEClustersAsHits",
    CLUEHitCollName="HCALCLUECalorimeterHits",
)
showers = CLUEShowerBuilder("Showers", InputClusters=["CLUEClusters", "HCALCLUEClusters"])
jets = JetClustering(
    "Jets",
    recParticleIn="CLUEParticles",
    algorithm=["ee_kt_algorithm"],
    clusteringMode=["ExclusiveNJets", "2"],
)
shapes = EventShapeCalculator("Shapes", recParticleIn="CLUEParticles")

ApplicationMgr(TopAlg=[ecal, hcal, showers, jets, shapes], EvtSel="NONE", EvtMax=-1)
