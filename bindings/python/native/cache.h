#pragma once

#include "bindings/python/native/support.h"

namespace onnxjit::python {

/// Adds the functions behind `onnxjit.cache`.
void define_cache(py::module_& module);

}  // namespace onnxjit::python
