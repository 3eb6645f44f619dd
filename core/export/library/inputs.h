#pragma once

#include <stdexcept>
#include <vector>

#include "core/runtime/program.h"
#include "onnx-mlir/Runtime/OMTensorLayout.h"

namespace oj {

/// Inputs that do not fit the signature, in onnx-mlir's words.
struct WrongInputs : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Checks a caller's tensors, and borrows their elements.
std::vector<Datum> borrow_inputs(const OMTensorList* list, const Program& program);

}  // namespace oj
