#include "Store.h"

#include <GaudiKernel/AnyDataWrapper.h>
#include <GaudiKernel/IDataManagerSvc.h>
#include <GaudiKernel/IRegistry.h>
#include <GaudiKernel/SmartIF.h>
#include <k4FWCore/DataWrapper.h>
#include <podio/CollectionIDTable.h>

#include <mutex>
#include <stdexcept>

namespace k4jetclus {

uint32_t collectionID(const std::string& name) { return podio::CollectionIDTable().add(name); }

podio::CollectionBase* Store::adopt(DataObject* object, const std::string& name) const {
  podio::CollectionBase* collection = nullptr;
  if (auto* wrapper = dynamic_cast<AnyDataWrapper<std::unique_ptr<podio::CollectionBase>>*>(object))
    collection = wrapper->getData().get();
  else if (auto* fromDataHandle = dynamic_cast<DataWrapperBase*>(object))
    collection = const_cast<podio::CollectionBase*>(fromDataHandle->collectionBase());
  if (!collection)
    return nullptr;
  static std::mutex identifying;
  const std::lock_guard lock(identifying);
  if (!collection->hasID())
    collection->setID(collectionID(name));
  add(*collection);
  return collection;
}

podio::CollectionBase& Store::find(const std::string& name) {
  DataObject* object = nullptr;
  if (m_service.retrieveObject("/Event/" + name, object).isSuccess())
    if (auto* collection = adopt(object, name))
      return *collection;
  throw std::runtime_error("no collection '" + name + "'");
}

void Store::identifyAll() const {
  if (std::exchange(m_complete, true))
    return;
  DataObject* root = nullptr;
  std::vector<IRegistry*> leaves;
  if (m_service.retrieveObject("/Event", root).isFailure() ||
      SmartIF<IDataManagerSvc>(&m_service)->objectLeaves(root, leaves).isFailure())
    throw std::runtime_error("the event store cannot be listed");
  for (const auto* leaf : leaves)
    adopt(leaf->object(), leaf->name().substr(1));
}

bool Store::get(uint32_t id, podio::CollectionBase*& collection) const {
  for (const auto& [knownID, known] : m_known) {
    if (knownID == id) {
      collection = known;
      return true;
    }
  }
  if (m_complete)
    return false;
  identifyAll();
  return get(id, collection);
}

} // namespace k4jetclus
