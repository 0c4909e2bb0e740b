// FastJet's side of the benchmarks' jobs.
#pragma once

#include <fastjet/ClusterSequence.hh>
#include <fastjet/EECambridgePlugin.hh>
#include <fastjet/JadePlugin.hh>
#include <fastjet/contrib/Nsubjettiness.hh>
#include <fastjet/contrib/ValenciaPlugin.hh>
#include <fastjet/tools/JHTopTagger.hh>

#include <string>

inline fastjet::JetDefinition define(const std::string& name) {
  using namespace fastjet;
  static JadePlugin jade;
  static EECambridgePlugin cambridge(0.005);
  static contrib::ValenciaPlugin valencia(1.2, 1.0, 0.7);
  if (name == "durham")
    return JetDefinition(ee_kt_algorithm);
  if (name == "ee_genkt")
    return JetDefinition(ee_genkt_algorithm, 0.5, -1.0);
  if (name == "jade")
    return JetDefinition(&jade);
  if (name == "cambridge")
    return JetDefinition(&cambridge);
  if (name == "valencia")
    return JetDefinition(&valencia);
  return JetDefinition(name == "kt" ? kt_algorithm : name == "ca" ? cambridge_algorithm : antikt_algorithm, 0.4);
}

inline fastjet::contrib::NsubjettinessRatio defineTau32() {
  using namespace fastjet::contrib;
  return NsubjettinessRatio(3, 2, OnePass_KT_Axes(), NormalizedMeasure(1, 1));
}
