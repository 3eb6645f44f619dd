#include "bindings/python/native/feed.h"

#include <utility>

#include "bindings/python/native/records.h"
#include "bindings/python/native/values.h"

namespace onnxjit::python {

Feeder::Feeder(Ports inputs, Ports overridable)
    : input_count_(inputs.size()),
      prepare_(package_attribute("_inputs", "prepare")),
      mapping_class_(py::module_::import("collections.abc").attr("Mapping")) {
  const py::object intern = py::module_::import("sys").attr("intern");
  for (const Ports ports : {inputs, overridable}) {
    for (const oj_port* port : ports) {
      positions_[names_.emplace_back(intern(decode(port->name)))] = ports_.size();
      ports_.push_back(port);
      records_.append(to_record(*port));
    }
  }
}

void Feeder::add(py::handle input, size_t position, Feed& feed) const {
  const oj_port& port = *ports_[position];
  auto object = py::reinterpret_borrow<py::object>(input);
  if (port.kind != OJ_TENSOR || !is_ready(object, port.dtype)) {
    object = prepare_(records_[position], object);
  }
  feed.values.add(to_value(object, port), object);
}

/// The usual dict has just the inputs, and then the C interface need not look at any name.
bool Feeder::collect_in_order(py::handle inputs, Feed& feed) const {
  const auto find = [&](size_t i) { return PyDict_GetItem(inputs.ptr(), names_[i].ptr()); };
  if (std::cmp_not_equal(PyDict_GET_SIZE(inputs.ptr()), input_count_)) return false;
  for (size_t position = 0; position < input_count_; ++position) {
    if (find(position) == nullptr || find(position) == Py_None) return false;
  }
  for (size_t position = 0; position < input_count_; ++position) {
    PyObject* const input = find(position);  // Converting an earlier one may have removed it.
    add(input != nullptr ? input : Py_None, position, feed);
  }
  return true;
}

// An unknown name or a surplus input is passed on as none, for the C interface to refuse.
void Feeder::collect_by_name(const py::dict& inputs, Feed& feed) const {
  Names& names = feed.names.emplace();
  for (const auto& [name, input] : inputs) {
    if (PyObject* found = PyDict_GetItem(positions_.ptr(), name.ptr())) {
      const size_t position = PyLong_AsSize_t(found);
      names.add(ports_[position]->name);
      add(input, position, feed);
    } else {
      names.add(name);
      feed.values.add({}, name);
    }
  }
}

void Feeder::collect_by_position(Span<PyObject* const> inputs, Feed& feed) const {
  for (size_t position = 0; position < inputs.size(); ++position) {
    if (inputs.size() == input_count_) {
      add(inputs[position], position, feed);
    } else {
      feed.values.add({}, inputs[position]);
    }
  }
}

void Feeder::collect(py::handle inputs, Feed& feed) const {
  const auto object = py::reinterpret_borrow<py::object>(inputs);
  if (PyDict_Check(inputs.ptr())) {
    if (!collect_in_order(inputs, feed)) collect_by_name(object, feed);
  } else if (PyList_Check(inputs.ptr()) || PyTuple_Check(inputs.ptr())) {
    const py::tuple items(object);  // Unlike a list, it cannot change meanwhile.
    collect_by_position({PySequence_Fast_ITEMS(items.ptr()), items.size()}, feed);
  } else if (!py::isinstance<py::array>(inputs) && py::isinstance(inputs, mapping_class_)) {
    collect_by_name(object, feed);
  } else {
    collect_by_position({&inputs.ptr(), 1}, feed);
  }
}

}  // namespace onnxjit::python
