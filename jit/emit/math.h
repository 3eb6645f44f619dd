#pragma once

#include <vector>

#include "jit/emit/operations.h"

namespace oj::emit {

/// Any of the IR's operations from Add on. The elementary functions are inline vector code. They
/// are within 5e-7 of the true value in f32, relatively, and within 1e-15 in f64. Only extreme
/// arguments of the periodic functions and of Rem go to the C library, and so do Pow and Rem in f64
/// on a CPU without fused multiply-add.
Val apply(Op op, const std::vector<Val>& operands);

/// e^x, but zero where `x <= cutoff`. That costs nothing more.
Val exp_above(const Val& x, double cutoff);

}  // namespace oj::emit
