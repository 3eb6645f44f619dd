#pragma once

#include "bindings/python/native/support.h"

namespace onnxjit::python {

void define_tune(py::module_& module);

}  // namespace onnxjit::python
