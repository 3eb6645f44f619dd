#pragma once

#include <vector>

#include "jit/emit/operations.h"

namespace oj::emit {

/// Any of the IR's operations from Add on. On f32, exp, log, tanh, erf, expm1 and log1p are inline
/// and within 5e-7 of the true value, relatively; the other functions call the C library.
Val apply(Op op, const std::vector<Val>& operands);

/// Converts between an element as it is in memory and its arithmetic type.
Val from_storage(const Val& element, DType stored);
Val to_storage(const Val& value, DType stored);

}  // namespace oj::emit
