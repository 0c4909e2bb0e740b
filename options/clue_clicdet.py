"""CLUE clusters, showers and particles in the ECAL of CLICdet."""

from Configurables import CLUEClustering, CLUEShowerBuilder
from k4FWCore import ApplicationMgr, IOSvc

from k4jetclus import sample

io = IOSvc()
io.Input = sample("clicdet_gamma_10GeV")
io.Output = "clue_clicdet.root"

clue = CLUEClustering(
    "CLUE",
    BarrelCaloHitsCollection="ECALBarrel",
    EndcapCaloHitsCollection="ECALEndcap",
    CriticalDistance=15.0,
    MinLocalDensity=0.02,
    OutlierDeltaFactor=3.0,
)
showers = CLUEShowerBuilder("Showers")

ApplicationMgr(TopAlg=[clue, showers], EvtSel="NONE", EvtMax=-1)
