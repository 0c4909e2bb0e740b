"""Two Durham jets in each event, with the y ladder."""

from Configurables import JetClustering
from k4FWCore import ApplicationMgr, IOSvc

from k4jetclus import sample

io = IOSvc()
io.Input = sample("zqq_91GeV")
io.Output = "jets_durham.root"

jets = JetClustering(
    "Jets",
    recParticleIn="Hadrons",
    algorithm=["ee_kt_algorithm"],
    clusteringMode=["ExclusiveNJets", "2"],
)

ApplicationMgr(TopAlg=[jets], EvtSel="NONE", EvtMax=-1)
