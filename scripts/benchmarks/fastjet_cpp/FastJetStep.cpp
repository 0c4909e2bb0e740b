// FastJet as a lean Gaudi algorithm: from ReconstructedParticles to jets that point at them. It checks nothing.
#include "definitions.h"

#include <edm4hep/ReconstructedParticleCollection.h>
#include <k4FWCore/Transformer.h>

using Particles = edm4hep::ReconstructedParticleCollection;

struct FastJetStep final : k4FWCore::Transformer<Particles(const Particles&)> {
  FastJetStep(const std::string& name, ISvcLocator* services)
      : Transformer(name, services, KeyValue("Input", "Input"), KeyValue("Output", "Jets")) {}

  StatusCode initialize() override {
    m_johnsHopkins = m_job == "johns_hopkins";
    m_tags = m_johnsHopkins || m_job == "nsubjettiness";
    m_definition = m_tags ? fastjet::JetDefinition(fastjet::cambridge_algorithm, 1.0) : define(m_job);
    return Transformer::initialize();
  }

  Particles operator()(const Particles& particles) const override {
    std::vector<fastjet::PseudoJet> momenta;
    momenta.reserve(particles.size());
    for (const auto particle : particles) {
      const auto& p = particle.getMomentum();
      momenta.emplace_back(p.x, p.y, p.z, particle.getEnergy()).set_user_index(momenta.size() - 1);
    }
    const fastjet::ClusterSequence sequence(momenta, m_definition);
    Particles jets;
    for (const auto& found :
         sorted_by_E(m_nJets > 0 ? sequence.exclusive_jets(m_nJets.value()) : sequence.inclusive_jets(m_tags ? 500 : 0))) {
      auto jet = jets.create();
      jet.setMomentum({float(found.px()), float(found.py()), float(found.pz())});
      jet.setEnergy(found.E());
      jet.setMass(found.m());
      for (const auto& constituent : found.constituents())
        jet.addToParticles(particles[constituent.user_index()]);
      if (m_tags)
        jet.setGoodnessOfPID(m_johnsHopkins ? m_tagger(found) != 0 : m_tau32(found));
    }
    return jets;
  }

  Gaudi::Property<std::string> m_job{this, "Job"};
  Gaudi::Property<int> m_nJets{this, "NJets", 0};
  fastjet::JetDefinition m_definition;
  fastjet::JHTopTagger m_tagger;
  fastjet::contrib::NsubjettinessRatio m_tau32 = defineTau32();
  bool m_tags = false, m_johnsHopkins = false;
};
DECLARE_COMPONENT(FastJetStep)
