#pragma once

#include <vector>

#include "jit/emit/operations.h"

namespace oj::emit {

/// Any of the IR's operations from Add on. On f32, exp, log, tanh, erf, expm1, log1p, sin, cos and
/// pow are inline and within 5e-7 of the true value, relatively; the other functions call the C
/// library.
Val apply(Op op, const std::vector<Val>& operands);

}  // namespace oj::emit
