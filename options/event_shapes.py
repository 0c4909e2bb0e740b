"""Thrust and the other event shapes, and the two hemispheres as jets."""

from Configurables import EventShapeCalculator
from k4FWCore import ApplicationMgr, IOSvc

from k4jetclus import sample

io = IOSvc()
io.Input = sample("zqq_91GeV")
io.Output = "event_shapes.root"

shapes = EventShapeCalculator("Shapes", recParticleIn="Hadrons", hemispheresOut="Hemispheres")

ApplicationMgr(TopAlg=[shapes], EvtSel="NONE", EvtMax=-1)
