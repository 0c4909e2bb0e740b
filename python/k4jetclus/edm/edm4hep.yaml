# The memory layout of EDM4hep's schema 6 (release 1.1), in podio's notation.
schema_version: 6
components:
  edm4hep::Vector2f: {Members: [float a, float b]}
  edm4hep::Vector3f: {Members: [float x, float y, float z]}
  edm4hep::Vector3d: {Members: [double x, double y, double z]}
  edm4hep::Vector4f: {Members: [float x, float y, float z, float t]}
  edm4hep::CovMatrix2f: {Members: ["std::array<float, 3> values"]}
  edm4hep::CovMatrix3f: {Members: ["std::array<float, 6> values"]}
  edm4hep::CovMatrix4f: {Members: ["std::array<float, 10> values"]}
  edm4hep::CovMatrix6f: {Members: ["std::array<float, 21> values"]}
  edm4hep::Quantity: {Members: [int32_t type, float value, float error]}
  edm4hep::TrackState:
    Members: [int32_t location, float D0, float phi, float omega, float Z0, float tanLambda, float time,
              "edm4hep::Vector3f referencePoint", "edm4hep::CovMatrix6f covMatrix"]
datatypes:
  edm4hep::EventHeader:
    Members: [uint64_t eventNumber, uint32_t runNumber, uint64_t timeStamp, double weight]
    VectorMembers: [double weights]
  edm4hep::GeneratorEventParameters:
    Members: [double sqrts, "std::array<double, 2> beamsPz", "std::array<int, 2> partonIds",
              "std::array<float, 2> beamPolarizations"]
    VectorMembers: [double crossSections, double crossSectionErrors, double weights]
    OneToManyRelations: ["edm4hep::MCParticle signalVertexParticles"]
  edm4hep::MCParticle:
    Members: [int32_t PDG, int32_t generatorStatus, int32_t simulatorStatus, float charge, float time, double mass,
              "edm4hep::Vector3d vertex", "edm4hep::Vector3d endpoint", "edm4hep::Vector3d momentum",
              "edm4hep::Vector3d momentumAtEndpoint", "int32_t helicity{9}"]
    OneToManyRelations: ["edm4hep::MCParticle parents", "edm4hep::MCParticle daughters"]
  edm4hep::SimTrackerHit:
    Members: [uint64_t cellID, float eDep, float time, float pathLength, int32_t quality,
              "edm4hep::Vector3d position", "edm4hep::Vector3f momentum"]
    OneToOneRelations: ["edm4hep::MCParticle particle"]
  edm4hep::CaloHitContribution:
    Members: [int32_t PDG, float energy, float time, "edm4hep::Vector3f stepPosition", float stepLength]
    OneToOneRelations: ["edm4hep::MCParticle particle"]
  edm4hep::SimCalorimeterHit:
    Members: [uint64_t cellID, float energy, "edm4hep::Vector3f position"]
    OneToManyRelations: ["edm4hep::CaloHitContribution contributions"]
  edm4hep::RawCalorimeterHit:
    Members: [uint64_t cellID, int32_t amplitude, int32_t timeStamp]
  edm4hep::CalorimeterHit:
    Members: [uint64_t cellID, float energy, float energyError, float time, "edm4hep::Vector3f position",
              int32_t type]
  edm4hep::Cluster:
    Members: [int32_t type, float energy, float energyError, "edm4hep::Vector3f position",
              "edm4hep::CovMatrix3f positionError", float iTheta, float iPhi, "edm4hep::Vector3f directionError"]
    VectorMembers: [float shapeParameters, float subdetectorEnergies]
    OneToManyRelations: ["edm4hep::Cluster clusters", "edm4hep::CalorimeterHit hits"]
  edm4hep::RawTimeSeries:
    Members: [uint64_t cellID, int32_t quality, float time, float charge, float interval]
    VectorMembers: [int32_t adcCounts]
  edm4hep::TimeSeries:
    Members: [uint64_t cellID, float time, float interval]
    VectorMembers: [float amplitude]
  edm4hep::TrackerHit3D:
    Members: [uint64_t cellID, int32_t type, int32_t quality, float time, float eDep, float eDepError,
              "edm4hep::Vector3d position", "edm4hep::CovMatrix3f covMatrix"]
  edm4hep::TrackerHitPlane:
    Members: [uint64_t cellID, int32_t type, int32_t quality, float time, float eDep, float eDepError,
              "edm4hep::Vector2f u", "edm4hep::Vector2f v", float du, float dv, "edm4hep::Vector3d position",
              "edm4hep::CovMatrix3f covMatrix"]
  edm4hep::SenseWireHit:
    Members: [uint64_t cellID, int32_t type, int32_t quality, float time, float eDep, float eDepError,
              float wireStereoAngle, float wireAzimuthalAngle, "edm4hep::Vector3d position",
              double positionAlongWireError, float distanceToWire, float distanceToWireError]
    VectorMembers: [uint16_t nElectrons]
  edm4hep::Track:
    Members: [int32_t type, float chi2, int32_t ndf, int32_t Nholes]
    VectorMembers: [int32_t subdetectorHitNumbers, int32_t subdetectorHoleNumbers, "edm4hep::TrackState trackStates"]
    OneToManyRelations: ["edm4hep::TrackerHit trackerHits", "edm4hep::Track tracks"]
  edm4hep::RecDqdx:
    Members: ["edm4hep::Quantity dQdx"]
    OneToOneRelations: ["edm4hep::Track track"]
  edm4hep::Vertex:
    Members: [uint32_t type, float chi2, int32_t ndf, "edm4hep::Vector3f position", "edm4hep::CovMatrix3f covMatrix",
              int32_t algorithmType]
    VectorMembers: [float parameters]
    OneToManyRelations: ["edm4hep::ReconstructedParticle particles"]
  edm4hep::ReconstructedParticle:
    Members: [int32_t PDG, float energy, "edm4hep::Vector3f momentum", "edm4hep::Vector3f referencePoint",
              float charge, float mass, float goodnessOfPID, "edm4hep::CovMatrix4f covMatrix"]
    OneToManyRelations: ["edm4hep::Cluster clusters", "edm4hep::Track tracks",
                         "edm4hep::ReconstructedParticle particles"]
    OneToOneRelations: ["edm4hep::Vertex decayVertex"]
  edm4hep::ParticleID:
    Members: [int32_t type, int32_t PDG, int32_t algorithmType, float likelihood]
    VectorMembers: [float parameters]
    OneToOneRelations: ["edm4hep::ReconstructedParticle particle"]
