#pragma once

#include <onnxjit.hpp>

#include "bindings/python/native/support.h"

namespace onnxjit::python {

/// Adds an `onnxjit.Operator`, whose methods `_infer` and `_kernel` do the work.
void add_python_operator(Options& options, const py::object& definition);

}  // namespace onnxjit::python
