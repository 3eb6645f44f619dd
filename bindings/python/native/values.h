#pragma once

#include <pybind11/numpy.h>
#include <onnxjit.hpp>

#include <span>

#include "bindings/python/native/support.h"

namespace onnxjit::python {

/// Whether `object` is an array of `dtype` that a run can read where it lies.
bool is_ready(py::handle object, oj_dtype dtype);

/// The value for `port` of an object in the form that `_inputs.prepare` gives. It borrows the
/// memory of the object's arrays.
Value to_value(py::handle prepared, const oj_port& port);

/// An array, a list, a dict or None, which takes over the value's memory.
py::object to_python(Value value);
py::list to_list(std::span<Value> values);

}  // namespace onnxjit::python
