#pragma once

// Between our tensors and onnx-mlir's.

#include <memory>
#include <span>

#include "core/base/datum.h"
#include "onnx-mlir/Runtime/OMTensorLayout.h"

namespace oj {

using TensorList = std::unique_ptr<OMTensorList, decltype(&omTensorListDestroy)>;

/// A tensor over the same elements, unless they are strings or are not aligned.
Tensor borrow(const OMTensor& tensor);

/// The same, but it takes the elements over.
Tensor take_over(OMTensor& tensor);

/// A list that refers to the elements of `tensors`.
TensorList lend(std::span<const Datum> tensors);

/// A list that owns the elements of `tensors`.
TensorList hand_over(std::vector<Datum> tensors);

}  // namespace oj
