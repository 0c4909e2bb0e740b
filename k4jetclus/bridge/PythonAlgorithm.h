// A Gaudi algorithm that runs one of python/k4jetclus/algorithms. Its other end is hosts/gaudi.py.
#pragma once

#include "PythonCalls.h"

#include "Buffers.h"
#include "DirectCall.h"

#include <Gaudi/Algorithm.h>
#include <GaudiKernel/DataObjectHandle.h>

#include <atomic>
#include <deque>
#include <optional>

namespace k4jetclus {

class PythonAlgorithm : public Gaudi::Algorithm {
public:
  using Gaudi::Algorithm::Algorithm;
  ~PythonAlgorithm() override;

  StatusCode initialize() override;
  StatusCode execute(const EventContext& context) const override;
  StatusCode finalize() override;

protected:
  /// Called by the generated classes, once for each property.
  template <typename T>
  void addProperty(const char* key, T value, const char* help) {
    auto property = std::make_shared<Gaudi::Property<T>>(this, key, std::move(value), help);
    m_properties.emplace_back(key, [property] { return python::from(property->value()); });
  }

private:
  using Owned = std::unique_ptr<podio::CollectionBase>;
  struct Output {
    DataObjectWriteHandle<Owned> handle;
    const Layout* layout;
    bool subset;
    uint32_t id;

    Output(const std::string& key, const Layout* type, bool isSubset, PythonAlgorithm* owner);
  };

  void connect();
  void process() const;
  python::Object logFunction() const;
  python::Object metadataFunction() const;

  std::vector<std::pair<const char*, std::function<python::Object()>>> m_properties;
  std::vector<std::string> m_inputNames;
  std::deque<DataObjectReadHandle<Owned>> m_inputHandles; // only to tell the scheduler
  std::deque<Output> m_outputs;
  python::Object m_execute, m_finish, m_directMemory;
  std::optional<DirectCall> m_direct;
  mutable std::atomic<bool> m_failed{false};
};

} // namespace k4jetclus
