#pragma once

#include <optional>

#include "core/ir/product.h"

namespace oj {

/// Codes are packed into words of this size, and a block fills at least one.
inline constexpr int kWordBits = 32;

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

/// The left operand of such a product as `code * scale`, with one scale for a block of the depth.
struct CodedRows {
  Expr code;  ///< An int8.
  Expr scale;
  int64_t block;  ///< Divides the weights' own.
};

/// Absent unless the left operand has that form, and the two suit `dot_codes`.
std::optional<CodedRows> find_coded_rows(const Product& product, const CodedWeights& weights);

}  // namespace oj
