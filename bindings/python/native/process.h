#pragma once

#include "bindings/python/native/support.h"

namespace onnxjit::python {

/// The functions about the whole process: back ends, devices and the log.
void define_process(py::module_& module);

}  // namespace onnxjit::python
