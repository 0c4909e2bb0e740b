#include <edm4hep/CalorimeterHitCollection.h>
#include <edm4hep/ClusterCollection.h>
#include <edm4hep/ReconstructedParticleCollection.h>
#include <k4FWCore/DataHandle.h>
#include <k4FWCore/Transformer.h>
#include <k4jetclus/CLUECalorimeterHitCollection.h>

using Hits = edm4hep::CalorimeterHitCollection;
using Clusters = edm4hep::ClusterCollection;
using Particles = edm4hep::ReconstructedParticleCollection;

/// A copy of the hits, a subset with all of the copy in reverse, and a cluster for each hit of the copy.
struct HitMaker final : k4FWCore::MultiTransformer<std::tuple<Hits, Hits, Clusters>(const Hits&)> {
  HitMaker(const std::string& name, ISvcLocator* services)
      : MultiTransformer(name, services, KeyValue("Input", "ECALBarrel"),
                         {KeyValue("Copy", "Copied"), KeyValue("Subset", "Reversed"), KeyValue("Clusters", "Single")}) {}

  std::tuple<Hits, Hits, Clusters> operator()(const Hits& hits) const override {
    std::tuple<Hits, Hits, Clusters> made;
    auto& [copy, subset, clusters] = made;
    for (const auto hit : hits)
      copy.push_back(hit.clone());
    subset.setSubsetCollection();
    for (size_t i = copy.size(); i--;)
      subset.push_back(copy[i]);
    for (const auto hit : copy) {
      auto cluster = clusters.create();
      cluster.setEnergy(hit.getEnergy());
      cluster.setPosition(hit.getPosition());
      cluster.addToHits(hit);
    }
    return made;
  }
};
DECLARE_COMPONENT(HitMaker)

/// The older way of putting a collection in the store.
struct HandleHitMaker final : Gaudi::Algorithm {
  using Algorithm::Algorithm;
  mutable k4FWCore::DataHandle<Hits> m_input{"ECALEndcap", Gaudi::DataHandle::Reader, this};
  mutable k4FWCore::DataHandle<Hits> m_output{"FromHandle", Gaudi::DataHandle::Writer, this};

  StatusCode execute(const EventContext&) const override {
    auto* copy = m_output.createAndPut();
    for (const auto hit : *m_input.get())
      copy->push_back(hit.clone());
    return StatusCode::SUCCESS;
  }
};
DECLARE_COMPONENT(HandleHitMaker)

/// One particle a shower. Its energy comes through the shower's hits, and its mass through the statuses' hits.
struct ShowerUser final : k4FWCore::Transformer<Particles(const Clusters&, const k4jetclus::CLUECalorimeterHitCollection&)> {
  ShowerUser(const std::string& name, ISvcLocator* services)
      : Transformer(name, services, {KeyValue("Showers", "CLUEShowers"), KeyValue("Statuses", "CLUECalorimeterHits")},
                    KeyValue("Output", "Used")) {}

  Particles operator()(const Clusters& showers, const k4jetclus::CLUECalorimeterHitCollection& statuses) const override {
    Particles particles;
    for (const auto shower : showers) {
      double throughHits = 0, throughStatuses = 0;
      for (const auto& hit : shower.getHits())
        throughHits += hit.getEnergy();
      for (const auto& cluster : shower.getClusters())
        for (const auto status : statuses)
          if (status.getClusterIndex() == cluster.id().index)
            throughStatuses += status.getHit().getEnergy();
      auto particle = particles.create();
      particle.setEnergy(throughHits);
      particle.setMass(throughStatuses);
      particle.addToClusters(shower);
    }
    return particles;
  }
};
DECLARE_COMPONENT(ShowerUser)
