#pragma once

#include "core/passes/coded_weights.h"
#include "core/target/target.h"

// Products whose weights are kept as codes. A task is a panel of columns.

namespace oj {

/// `stage` in f32: few rows multiply by the codes as they decode them, and for more the panel is
/// decoded once. The left operand is direct.
Strip multiply_coded(const Compute& stage, const Product& product, const CodedWeights& weights,
                     const Target& target);

struct ProductOfCodes {
  std::vector<Compute> preparations;
  Strip strip;
};

/// `stage` in integers within each block, where both operands are codes.
ProductOfCodes multiply_codes(const Compute& stage, const Product& product,
                              const CodedWeights& weights, const CodedRows& rows,
                              const Target& target);

}  // namespace oj
