"""CLUE clusters, showers and particles in the noble-liquid ECAL barrel of ALLEGRO."""

from Configurables import CLUEClustering, CLUEShowerBuilder
from k4FWCore import ApplicationMgr, IOSvc

from k4jetclus import sample

io = IOSvc()
io.Input = sample("allegro_gamma_10GeV")
io.Output = "clue_noble_liquid.root"

clue = CLUEClustering(
    "CLUE",
    BarrelCaloHitsCollection="ECalBarrelModuleThetaMergedPositioned",
    EndcapCaloHitsCollection=[],
    CriticalDistance=40.0,
    MinLocalDensity=0.02,
    OutlierDeltaFactor=3.0,
)
showers = CLUEShowerBuilder("Showers")

ApplicationMgr(TopAlg=[clue, showers], EvtSel="NONE", EvtMax=-1)
