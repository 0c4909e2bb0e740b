// One event's collections, by name and by podio ID.
#pragma once

#include <GaudiKernel/IDataProviderSvc.h>
#include <podio/CollectionBase.h>
#include <podio/ICollectionProvider.h>

#include <string>
#include <utility>
#include <vector>

namespace k4jetclus {

/// The ID that podio gives a collection of this name when it is written.
uint32_t collectionID(const std::string& name);

/// A collection made earlier in the job has no ID until it is written. Those that are found here get it now,
/// because the ObjectIDs that we read or write are final.
class Store final : public podio::ICollectionProvider {
public:
  explicit Store(IDataProviderSvc& service) : m_service(service) {}

  podio::CollectionBase& find(const std::string& name);
  /// Makes a collection that is not yet in Gaudi's store a possible target of relations.
  void add(podio::CollectionBase& collection) const { m_known.emplace_back(collection.getID(), &collection); }
  void identifyAll() const;
  bool get(uint32_t id, podio::CollectionBase*& collection) const override;

private:
  podio::CollectionBase* adopt(DataObject* object, const std::string& name) const;

  IDataProviderSvc& m_service;
  mutable std::vector<std::pair<uint32_t, podio::CollectionBase*>> m_known;
  mutable bool m_complete = false;
};

} // namespace k4jetclus
