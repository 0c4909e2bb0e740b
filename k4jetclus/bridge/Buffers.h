// podio's buffers as plain bytes: the records, then each relation, then each vector member.
#pragma once

#include <podio/CollectionBase.h>
#include <podio/CollectionBuffers.h>

#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace k4jetclus {

using Bytes = std::span<const std::byte>;

/// Access to a std::vector whose type podio has erased.
struct VectorAccess {
  size_t width;
  Bytes (*view)(const void* vector);
  void (*assign)(void* vector, Bytes bytes);

  template <typename T>
  static VectorAccess of() {
    return {sizeof(T),
            [](const void* vector) { return std::as_bytes(std::span(*static_cast<const std::vector<T>*>(vector))); },
            [](void* vector, Bytes bytes) {
              if (bytes.size() % sizeof(T))
                throw std::runtime_error("an output does not have the layout of its type");
              const auto* first = reinterpret_cast<const T*>(bytes.data());
              static_cast<std::vector<T>*>(vector)->assign(first, first + bytes.size() / sizeof(T));
            }};
  }
};

struct Layout {
  std::string collectionType;
  podio::SchemaVersionT version;
  bool hasRelations;
  /// The last relations are to one object.
  size_t relationsToOne;
  VectorAccess records;
  std::vector<VectorAccess> vectorMembers;
};

/// Null for a type that no algorithm uses. Generated from the Python declarations.
const Layout* findLayout(std::string_view valueType);

/// Whether its buffers are filled, as they are after reading.
bool isPrepared(podio::CollectionBase& collection, const Layout& layout);

/// A subset has only its ObjectIDs. This fixes the collection's relations, so their targets need their IDs.
std::vector<Bytes> viewBuffers(podio::CollectionBase& collection, const Layout& layout);

struct Input {
  podio::CollectionBase* collection;
  std::vector<Bytes> buffers;
};

/// Buffers on their way to becoming a collection.
class NewCollection {
public:
  NewCollection(const Layout& layout, bool subset);
  NewCollection(const NewCollection&) = delete;
  ~NewCollection();

  void fill(size_t buffer, Bytes bytes);
  /// Its relations are not yet followed. One to a single object that was not filled is unset.
  std::unique_ptr<podio::CollectionBase> create(uint32_t id);

private:
  const Layout& m_layout;
  podio::CollectionReadBuffers m_buffers;
  bool m_subset;
  bool m_created = false;
};

} // namespace k4jetclus
