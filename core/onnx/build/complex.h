#pragma once

#include <vector>

#include "core/onnx/build/node.h"

// Kernels have no complex numbers. The operators that take them only move or interpolate elements,
// so they run once on the real parts and once on the imaginary ones.

namespace oj {

/// `move(x)`, whether or not `x` is complex. `move` only rearranges elements, or adds zeros.
Array move_elements(const Array& x, FunctionRef<Array(const Array&)> move);

/// Lowers a node by its row of the operator table, whether or not its inputs are complex.
std::vector<Array> lower_operator(const Operator& row, Builder& builder,
                                  OnnxNode::Description description);

}  // namespace oj
