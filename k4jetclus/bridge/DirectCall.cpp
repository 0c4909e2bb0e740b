#include "DirectCall.h"

#include <algorithm>
#include <exception>

namespace k4jetclus {
namespace {

  struct Stored {
    const std::byte* address;
    int64_t size, id, kind, isSubset;
    const std::byte* related;
    size_t relatedSize;
  };

  struct Receiver {
    const std::vector<int>& outputs;
    std::deque<NewCollection>& made;
    std::exception_ptr problem; // it cannot pass through the compiled code
  };

  void receive(Receiver* receiver, int64_t slot, size_t buffer, const std::byte* address, size_t size) noexcept {
    try {
      if (const int output = receiver->outputs.at(slot); output >= 0)
        receiver->made.at(output).fill(buffer, {address, size});
    } catch (...) {
      receiver->problem = std::current_exception();
    }
  }

} // namespace

bool DirectCall::run(const std::vector<Input>& inputs, std::deque<NewCollection>& made) const {
  std::vector<Stored> stored;
  for (const auto& [collection, buffers] : inputs) {
    const auto type = std::find(m_types.begin(), m_types.end(), collection->getValueTypeName());
    const auto bytes = buffers.empty() ? Bytes() : buffers.front();
    const auto related = m_relation < buffers.size() ? buffers[m_relation] : Bytes();
    stored.push_back({bytes.data(), static_cast<int64_t>(bytes.size()), collection->getID(),
                      type == m_types.end() ? -1 : type - m_types.begin(), collection->isSubsetCollection(),
                      related.data(), related.size()});
  }
  Receiver receiver{m_outputs, made, {}};
  using Function = int64_t (*)(intptr_t, const Stored*, size_t, decltype(&receive), Receiver*);
  const bool done = reinterpret_cast<Function>(m_function)(m_call, stored.data(), stored.size(), receive, &receiver);
  if (receiver.problem)
    std::rethrow_exception(receiver.problem);
  return done;
}

} // namespace k4jetclus
