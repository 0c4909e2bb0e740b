---
# The extension of EDM4hep. podio generates the C++ from this file, and the Python package reads it too.
schema_version: 1
options:
  getSyntax: true
  exposePODMembers: false
  includeSubfolder: true

datatypes:
  k4jetclus::CLUECalorimeterHit:
    Description: "What CLUE found for one calorimeter hit"
    Author: "k4jetclus"
    Members:
      - float rho [GeV]       // local energy density
      - float delta [mm]      // distance to the nearest higher hit, infinite if none is in reach
      - int32_t status        // 0 outlier, 1 follower, 2 seed
      - int32_t layer         // the layer field of the cellID, -1 if unknown
      - int32_t region        // 0 barrel, 1 endcap, -1 if unknown
      - int32_t clusterIndex  // index in the cluster collection, -1 for an outlier
    OneToOneRelations:
      - edm4hep::CalorimeterHit hit  // the hit itself

  k4jetclus::EventShapes:
    Description: "The shape of one event. Axes are unit vectors with z >= 0"
    Author: "k4jetclus"
    Members:
      - double thrust  // the largest summed projection, over the summed momentum
      - double major  // the same across the thrust axis
      - double minor  // the same across both axes
      - double oblateness  // major - minor
      - double sphericity  // from the quadratic momentum tensor
      - double aplanarity  // from the quadratic momentum tensor
      - double c  // from the linear momentum tensor
      - double d  // from the linear momentum tensor
      - double heavyMass  // the larger squared mass of a hemisphere, over the squared energy of the event
      - double lightMass  // the smaller
      - double totalBroadening  // the sum over both hemispheres
      - double wideBroadening  // the larger
      - double narrowBroadening  // the smaller
      - edm4hep::Vector3d thrustAxis  // of the thrust
      - edm4hep::Vector3d majorAxis  // of the major
      - edm4hep::Vector3d minorAxis  // of the minor
      - edm4hep::Vector3d sphericityAxis  // of the largest eigenvalue
