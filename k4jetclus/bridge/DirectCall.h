// The compiled code of a fused algorithm, which needs no Python. Its other end is hosts/direct.py.
#pragma once

#include "Buffers.h"

#include <deque>

namespace k4jetclus {

class DirectCall {
public:
  /// `outputs` has the number of each slot's output, or -1. `relation` is the inputs' buffer that is passed too.
  DirectCall(intptr_t function, intptr_t call, std::vector<std::string> types, std::vector<int> outputs,
             size_t relation)
      : m_function(function), m_call(call), m_types(std::move(types)), m_outputs(std::move(outputs)),
        m_relation(relation) {}

  /// False, with nothing filled, if the event needs Python.
  bool run(const std::vector<Input>& inputs, std::deque<NewCollection>& made) const;

private:
  intptr_t m_function, m_call;
  std::vector<std::string> m_types;
  std::vector<int> m_outputs;
  size_t m_relation;
};

} // namespace k4jetclus
