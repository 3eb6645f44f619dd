#pragma once

#include <optional>

#include "core/ir/product.h"

namespace oj {

/// A number of the form `(quantized - zero_point) * scale`, where the first two are integers of at
/// most a byte. Every quantised product is recognised through this, however the model spells it.
struct QuantizedOperand {
  Expr quantized;             ///< A uint8 or an int8. Under a mask, padding holds the zero point.
  Interval range;             ///< Of `quantized`.
  Expr zero_point;            ///< An int32.
  std::optional<Expr> scale;  ///< Absent if the number is an int32.

  /// Whether `quantized` is a load of whole bytes, whose type also holds the zero point.
  bool is_stored_bytes = false;

  Expr centred() const { return cast(quantized, DType::I32) - zero_point; }
};

/// Absent unless `number` has that form. A load of a constant counts as the constant's recipe.
std::optional<QuantizedOperand> match_quantized(const Expr& number);

/// The longest blocks of `depth`, which has a constant extent, within which none of `parameters`
/// changes. It is a power of two.
int64_t quantization_block(const Dim& depth, const std::vector<Expr>& parameters);

}  // namespace oj
