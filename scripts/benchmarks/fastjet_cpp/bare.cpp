// Calls FastJet from C++, for fastjet_peer.py, which compiles this against the fastjet package's libraries.
#include "definitions.h"

namespace {
std::vector<std::vector<fastjet::PseudoJet>> events;

long tagJohnsHopkins() {
  const fastjet::JetDefinition definition(fastjet::cambridge_algorithm, 1000);
  const fastjet::JHTopTagger tagger;
  long count = 0;
  for (const auto& particles : events) {
    const fastjet::ClusterSequence sequence(particles, definition);
    count += tagger(sequence.inclusive_jets()[0]) != 0;
  }
  return count;
}

long tagNsubjettiness() {
  const auto tau32 = defineTau32();
  long count = 0;
  for (const auto& particles : events)
    count += tau32(fastjet::join(particles)) < 0.6;
  return count;
}
} // namespace

extern "C" void load(long nEvents, const long* offsets, const double* p4) {
  events.assign(nEvents, {});
  for (long event = 0; event < nEvents; ++event)
    for (const double* p = p4 + 4 * offsets[event]; p < p4 + 4 * offsets[event + 1]; p += 4)
      events[event].emplace_back(p[0], p[1], p[2], p[3]);
}

/// Inclusive jets if nJets is 0. Returns their number, or for a tagger that of the tagged jets.
extern "C" long cluster(const char* name, int nJets) {
  fastjet::ClusterSequence::set_fastjet_banner_stream(nullptr);
  if (name == std::string("johns_hopkins"))
    return tagJohnsHopkins();
  if (name == std::string("nsubjettiness"))
    return tagNsubjettiness();
  const auto definition = define(name);
  long count = 0;
  for (const auto& particles : events) {
    const fastjet::ClusterSequence sequence(particles, definition);
    count += (nJets ? sequence.exclusive_jets(nJets) : sequence.inclusive_jets()).size();
  }
  return count;
}
