#pragma once

#include <optional>
#include <vector>

#include "core/ir/compute.h"

namespace oj {

/// With up to this many rows, a product reads a right operand that is fed where it lies.
inline constexpr int64_t kThinRows = 8;

/// A Compute's Dot, with each loop in its role. A convolution is a matrix product with taps:
///
///     sum[batch, rows, column] = Σ left[batch, rows, taps, depth] * right[batch, taps, depth,
///     column]
struct Product {
  Expr sum;
  Expr left;
  Expr right;
  std::vector<Dim> batch;
  std::vector<Dim> rows;
  Dim column;  ///< The last axis.
  std::vector<Dim> taps;
  Dim depth;  ///< The last range.

  /// Whether the left operand is a run of memory for each row and tap, or else a run of padding.
  bool left_is_direct() const;

  /// The same, and its elements are stored in the type of the sum.
  bool left_is_in_place() const { return left_is_direct() && left_storage() == sum.dtype(); }

  /// The load behind a direct left operand, and what stands in where that is masked off.
  Expr left_load() const;
  Expr left_padding() const;
  DType left_storage() const { return left_load()->source.dtype(); }

  /// Whether the right operand is fed, and is read for too few rows to repay packing it.
  bool is_thin() const;

  /// The load behind a right operand that has been packed.
  Expr right_load() const;

  /// The load of its scale, if it has been packed as int16.
  std::optional<Expr> right_scale() const;
};

/// Absent if there is no Dot, or if its last axis is not the right operand's alone.
std::optional<Product> find_product(const Compute& compute);

/// `compute` with `replacement` in place of its Dot.
Compute replace_dot(const Compute& compute, const Expr& replacement);

}  // namespace oj
