#include "PythonAlgorithm.h"

#include "Store.h"

#include <GaudiKernel/AppReturnCode.h>
#include <k4FWCore/IMetadataSvc.h>

#include <algorithm>
#include <set>

namespace k4jetclus {
namespace {

  Input readInput(podio::CollectionBase& collection, const Store& store) {
    const auto* layout = findLayout(collection.getValueTypeName());
    if (!layout)
      return {&collection, {}}; // Python names the wrong type
    if ((collection.isSubsetCollection() || layout->hasRelations) && !isPrepared(collection, *layout))
      store.identifyAll();
    return {&collection, viewBuffers(collection, *layout)};
  }

  /// The named collections, then those that the subsets among them point into.
  std::vector<Input> readInputs(const std::vector<std::string>& names, Store& store) {
    std::vector<Input> inputs;
    std::set<uint32_t> parents;
    for (const auto& name : names) {
      const auto& input = inputs.emplace_back(readInput(store.find(name), store));
      if (input.collection->isSubsetCollection() && !input.buffers.empty())
        for (const auto& id : *input.collection->getBuffers().references->front())
          parents.insert(id.collectionID);
    }
    for (const auto id : parents)
      if (podio::CollectionBase* parent = nullptr; store.get(id, parent))
        inputs.push_back(readInput(*parent, store));
    return inputs;
  }

  python::Object describe(const std::vector<Input>& inputs) {
    auto all = python::own(PyList_New(0));
    for (const auto& [collection, buffers] : inputs) {
      auto views = python::own(PyList_New(0));
      for (const auto bytes : buffers) {
        // Writable only because numba would compile again for read-only arrays.
        static char nothing alignas(8);
        auto* start = bytes.empty() ? &nothing : const_cast<char*>(reinterpret_cast<const char*>(bytes.data()));
        PyList_Append(views.get(), python::own(PyMemoryView_FromMemory(start, bytes.size(), PyBUF_WRITE)).get());
      }
      const auto entry = python::tuple(python::from(collection->getValueTypeName()), python::from(collection->getID()),
                                       python::from(collection->isSubsetCollection()), views);
      PyList_Append(all.get(), entry.get());
    }
    return all;
  }

  void copyBuffers(PyObject* arrays, NewCollection& target) {
    size_t number = 0;
    for (auto* array : python::items(arrays)) {
      if (array != Py_None) {
        Py_buffer view;
        if (PyObject_GetBuffer(array, &view, PyBUF_SIMPLE))
          python::check();
        const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&view, PyBuffer_Release);
        target.fill(number, {static_cast<const std::byte*>(view.buf), static_cast<size_t>(view.len)});
      }
      ++number;
    }
  }

  /// The arguments are (kind, key) to get, or (kind, key, values) to put.
  template <typename T>
  python::Object accessMetadata(IMetadataSvc& service, const std::vector<PyObject*>& arguments) {
    const auto key = python::to<std::string>(arguments.at(1));
    if (arguments.size() > 2) {
      service.put(key, python::to<std::vector<T>>(arguments[2]));
      return python::none();
    }
    const auto values = service.get<std::vector<T>>(key);
    return values ? python::from(*values) : python::none();
  }

} // namespace

PythonAlgorithm::Output::Output(const std::string& key, const Layout* type, bool isSubset, PythonAlgorithm* owner)
    : handle(key, owner), layout(type), subset(isSubset), id(collectionID(key)) {}

// After a failed start there is no finalize(), and Python may be gone by now.
PythonAlgorithm::~PythonAlgorithm() {
  static_cast<void>(m_execute.release());
  static_cast<void>(m_finish.release());
  static_cast<void>(m_directMemory.release());
}

python::Object PythonAlgorithm::logFunction() const {
  return python::function([this](const auto& arguments) {
    msgStream(static_cast<MSG::Level>(python::to<int>(arguments.at(0))))
        << python::to<std::string>(arguments.at(1)) << endmsg;
    return python::none();
  });
}

python::Object PythonAlgorithm::metadataFunction() const {
  return python::function([metadata = service<IMetadataSvc>("MetadataSvc")](const auto& arguments) {
    if (!metadata)
      throw std::runtime_error("there is no MetadataSvc");
    const auto kind = python::to<std::string>(arguments.at(0));
    return (kind == "Int"      ? accessMetadata<int>
            : kind == "Float"  ? accessMetadata<float>
            : kind == "Double" ? accessMetadata<double>
                               : accessMetadata<std::string>)(*metadata, arguments);
  });
}

void PythonAlgorithm::connect() {
  if (!Py_IsInitialized())
    throw std::runtime_error("k4jetclus needs a job that was started from Python, with k4run or gaudirun.py");
  const python::Lock lock;
  const auto values = python::own(PyDict_New());
  for (const auto& [key, value] : m_properties)
    PyDict_SetItemString(values.get(), key, value().get());
  const auto module = python::own(PyImport_ImportModule("k4jetclus.hosts.gaudi"));
  const auto arguments = python::tuple(python::from(type()), python::from(name()), values,
                                       python::from(static_cast<int>(msgLevel())), logFunction(), metadataFunction());
  const auto start = python::own(PyObject_GetAttrString(module.get(), "start"));
  const auto answer = python::own(PyObject_CallObject(start.get(), arguments.get()));
  const auto parts = python::items(answer.get());

  m_inputNames = python::to<std::vector<std::string>>(parts.at(0));
  for (const auto& key : m_inputNames)
    m_inputHandles.emplace_back(key, this);
  for (const auto& output : python::to<std::vector<std::vector<std::string>>>(parts.at(1))) {
    const auto* layout = findLayout(output.at(1));
    if (!layout)
      throw std::runtime_error("the plugin does not know " + output[1] + ": build and install it again");
    m_outputs.emplace_back(output[0], layout, output.at(2) == "subset", this);
  }
  m_execute = python::Object(Py_NewRef(parts.at(2)));
  m_finish = python::Object(Py_NewRef(parts.at(3)));
  if (parts.size() > 4) {
    m_directMemory = python::Object(Py_NewRef(parts[4]));
    const auto call = python::items(parts.at(5));
    m_direct.emplace(python::to<intptr_t>(call.at(0)), python::to<intptr_t>(call.at(1)),
                     python::to<std::vector<std::string>>(call.at(2)), python::to<std::vector<int>>(call.at(3)),
                     python::to<size_t>(call.at(4)));
  }
}

StatusCode PythonAlgorithm::initialize() {
  try {
    connect();
  } catch (const std::exception& problem) {
    error() << problem.what() << endmsg;
    return StatusCode::FAILURE;
  }
  return Gaudi::Algorithm::initialize();
}

void PythonAlgorithm::process() const {
  Store store(*evtSvc());
  const auto inputs = readInputs(m_inputNames, store);
  std::deque<NewCollection> buffers;
  for (const auto& output : m_outputs)
    buffers.emplace_back(*output.layout, output.subset);
  if (!m_direct || !m_direct->run(inputs, buffers)) {
    const python::Lock lock;
    const auto results = python::own(PyObject_CallOneArg(m_execute.get(), describe(inputs).get()));
    size_t number = 0;
    for (auto* arrays : python::items(results.get()))
      copyBuffers(arrays, buffers.at(number++));
  }
  std::vector<Owned> made;
  for (size_t i = 0; i < m_outputs.size(); ++i)
    store.add(*made.emplace_back(buffers[i].create(m_outputs[i].id)));
  for (const auto& collection : made)
    collection->setReferences(&store);
  for (size_t i = 0; i < m_outputs.size(); ++i)
    m_outputs[i].handle.put(std::move(made[i]));
}

StatusCode PythonAlgorithm::execute(const EventContext& context) const {
  try {
    process();
  } catch (const std::exception& problem) {
    error() << "event " << context.evt() << ": " << problem.what() << endmsg;
    m_failed = true;
    return StatusCode::FAILURE;
  }
  return StatusCode::SUCCESS;
}

StatusCode PythonAlgorithm::finalize() {
  auto application = serviceLocator()->as<IProperty>();
  if (m_execute) {
    const auto code = Gaudi::getAppReturnCode(application);
    const bool succeeded =
        !m_failed && (code == Gaudi::ReturnCode::Success || code == Gaudi::ReturnCode::ScheduledStop);
    const python::Lock lock;
    try {
      python::own(PyObject_CallOneArg(m_finish.get(), python::from(succeeded).get()));
    } catch (const std::exception& problem) {
      error() << problem.what() << endmsg;
      m_failed = true;
    }
    m_execute.reset();
    m_finish.reset();
    m_directMemory.reset();
  }
  // With threads, the stop that IOSvc asks for at the last event would hide the failure from the exit code.
  if (m_failed)
    Gaudi::setAppReturnCode(application, Gaudi::ReturnCode::AlgorithmFailure, true).ignore();
  return Gaudi::Algorithm::finalize();
}

} // namespace k4jetclus
