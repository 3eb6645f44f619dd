#pragma once

#include <optional>

#include "core/ir/product.h"
#include "core/target/target.h"

namespace oj {

/// The right operand of a product as `(code - zero) * scale`, where a code is an integer of a few
/// bits, and the other two are the same for a block of the depth.
struct CodedWeights {
  Expr code;  ///< A u32 below 2 to the power `bits`.
  Expr zero;  ///< A whole f32.
  Expr scale;
  int bits;
  int64_t block;
};

/// Absent unless the product is an f32 matrix product with constant weights of that form.
std::optional<CodedWeights> find_coded_weights(const Product& product);

/// `stage` with its weights kept as codes. A task is a panel of columns: few rows multiply by the
/// codes as they decode them, and for more the panel is decoded once. The left operand is direct.
Strip multiply_coded(const Compute& stage, const Product& product, const CodedWeights& weights,
                     const Target& target);

}  // namespace oj
