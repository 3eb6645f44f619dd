#pragma once

#include <vector>

#include "core/onnx/build/builder.h"

namespace oj {

/// The inputs of a Concat, with those that are empty along its axis made to fit the others.
/// Programs start a growing tensor from a shape of [0, 0] or [0], which PyTorch and ONNX Runtime
/// skip in a Concat. The axis may count from the end.
std::vector<Array> fit_empty_parts(std::vector<Array> parts, int64_t signed_axis);

}  // namespace oj
