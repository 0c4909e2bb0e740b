#include "Buffers.h"

#include <podio/CollectionBufferFactory.h>

namespace k4jetclus {

bool isPrepared(podio::CollectionBase& collection, const Layout& layout) {
  const auto buffers = collection.getBuffers();
  return collection.size() == (collection.isSubsetCollection()
                                   ? buffers.references->front()->size()
                                   : layout.records.view(buffers.vecPtr).size() / layout.records.width);
}

std::vector<Bytes> viewBuffers(podio::CollectionBase& collection, const Layout& layout) {
  collection.prepareForWrite();
  const auto buffers = collection.getBuffers();
  const bool ownsRecords = !collection.isSubsetCollection();
  std::vector<Bytes> views;
  if (ownsRecords)
    views.push_back(layout.records.view(buffers.vecPtr));
  for (const auto& relation : *buffers.references)
    views.push_back(std::as_bytes(std::span(*relation)));
  for (size_t i = 0; ownsRecords && i < layout.vectorMembers.size(); ++i)
    views.push_back(layout.vectorMembers[i].view(*static_cast<void**>(buffers.vectorMembers->at(i).second)));
  return views;
}

NewCollection::NewCollection(const Layout& layout, bool subset)
    : m_layout(layout),
      m_buffers(podio::CollectionBufferFactory::instance()
                    .createBuffers(layout.collectionType, layout.version, subset)
                    .value()),
      m_subset(subset) {}

NewCollection::~NewCollection() {
  if (!m_created)
    m_buffers.deleteBuffers(m_buffers);
}

void NewCollection::fill(size_t buffer, Bytes bytes) {
  const size_t relations = m_buffers.references->size();
  if (buffer == 0) {
    m_layout.records.assign(m_buffers.data, bytes);
  } else if (buffer <= relations) {
    VectorAccess::of<podio::ObjectID>().assign((*m_buffers.references)[buffer - 1].get(), bytes);
  } else {
    const size_t member = buffer - 1 - relations;
    m_layout.vectorMembers.at(member).assign(m_buffers.vectorMembers->at(member).second, bytes);
  }
}

std::unique_ptr<podio::CollectionBase> NewCollection::create(uint32_t id) {
  m_created = true;
  auto& relations = *m_buffers.references;
  for (size_t i = 1; !m_subset && i <= m_layout.relationsToOne; ++i)
    relations[relations.size() - i]->resize(m_layout.records.view(m_buffers.data).size() / m_layout.records.width,
                                            {podio::ObjectID::invalid, 0});
  auto collection = m_buffers.createCollection(m_buffers, m_subset);
  collection->setID(id);
  collection->prepareAfterRead();
  return collection;
}

} // namespace k4jetclus
