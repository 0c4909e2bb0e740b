// The little that the bridge needs of Python's C interface.
#pragma once

#include <Python.h>

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace k4jetclus::python {

struct Release {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Object = std::unique_ptr<PyObject, Release>;

class Lock {
public:
  Lock() : m_state(PyGILState_Ensure()) {}
  Lock(const Lock&) = delete;
  ~Lock() { PyGILState_Release(m_state); }

private:
  PyGILState_STATE m_state;
};

/// Throws the pending Python exception, if there is one, with its message.
inline void check() {
  if (!PyErr_Occurred())
    return;
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  const Object owned[] = {Object(type), Object(value), Object(traceback)};
  const Object text(PyObject_Str(value));
  const char* message = text ? PyUnicode_AsUTF8(text.get()) : nullptr;
  PyErr_Clear();
  throw std::runtime_error(message ? message : "a Python exception whose message cannot be shown");
}

inline Object own(PyObject* result) {
  if (!result)
    check();
  return Object(result);
}

inline Object none() { return Object(Py_NewRef(Py_None)); }

template <typename T>
Object from(const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return own(PyBool_FromLong(value));
  } else if constexpr (std::is_integral_v<T>) {
    return own(PyLong_FromLongLong(value));
  } else if constexpr (std::is_floating_point_v<T>) {
    return own(PyFloat_FromDouble(value));
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    const std::string_view text = value;
    return own(PyUnicode_DecodeUTF8(text.data(), text.size(), "surrogateescape"));
  } else {
    auto list = own(PyList_New(0));
    for (const auto& item : value)
      PyList_Append(list.get(), from(item).get());
    return list;
  }
}

/// The items of a list or tuple, borrowed.
inline std::vector<PyObject*> items(PyObject* sequence) {
  if (!PyList_Check(sequence) && !PyTuple_Check(sequence))
    throw std::runtime_error("expected a list from Python");
  PyObject** first = PySequence_Fast_ITEMS(sequence);
  return {first, first + PySequence_Fast_GET_SIZE(sequence)};
}

template <typename T>
T to(PyObject* object) {
  T value{};
  if constexpr (std::is_integral_v<T>) {
    value = static_cast<T>(PyLong_AsLongLong(object));
  } else if constexpr (std::is_floating_point_v<T>) {
    value = static_cast<T>(PyFloat_AsDouble(object));
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = PyBytes_AsString(own(PyUnicode_AsEncodedString(object, "utf-8", "surrogateescape")).get());
  } else {
    for (auto* item : items(object))
      value.push_back(to<typename T::value_type>(item));
  }
  check();
  return value;
}

template <typename... Objects>
Object tuple(const Objects&... objects) {
  return own(PyTuple_Pack(sizeof...(objects), objects.get()...));
}

using Callback = std::function<Object(const std::vector<PyObject*>& arguments)>;

/// A Python function that calls back into C++.
inline Object function(Callback callback) {
  static constexpr auto unwrap = [](PyObject* capsule) {
    return static_cast<Callback*>(PyCapsule_GetPointer(capsule, nullptr));
  };
  static PyMethodDef definition{"callback",
                                [](PyObject* capsule, PyObject* arguments) -> PyObject* {
                                  try {
                                    return (*unwrap(capsule))(items(arguments)).release();
                                  } catch (const std::exception& error) {
                                    PyErr_SetString(PyExc_RuntimeError, error.what());
                                    return nullptr;
                                  }
                                },
                                METH_VARARGS, nullptr};
  const auto capsule =
      own(PyCapsule_New(new Callback(std::move(callback)), nullptr, [](PyObject* self) { delete unwrap(self); }));
  return own(PyCFunction_New(&definition, capsule.get()));
}

} // namespace k4jetclus::python
