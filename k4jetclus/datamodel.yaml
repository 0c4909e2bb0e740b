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
