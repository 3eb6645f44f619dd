#pragma once

#include "core/ir/graph.h"
#include "core/ir/product.h"

// What rules out the faster ways to compute a product, which round differently.

namespace oj {

/// Whether the constant filters of a convolution look hand-designed rather than trained: whole
/// numbers, or a few values repeated. Their sums are often exact, and their author relies on that.
bool has_designed_filters(const Product& product);

/// For each input channel of constant filters, the square of its largest weight, relative to that
/// of all channels. A weight that is not finite makes one of them NaN.
Value channel_energies(const Product& product);

/// The values that reach a test for equality, or a comparison whose truth is a result, without
/// passing through a product. Their last bit can change that result by much.
ValueSet find_compared(const Graph& graph);

/// Whether constant weights keep their precision in f16: no row or column of them overflows, or
/// lies wholly among its subnormal numbers.
bool fits_f16(const Product& product);

/// Whether `number` is an element of a constant that loses nothing by being stored as f16.
bool is_exact_in_f16(const Expr& number);

/// Whether the right operand is a constant without infinities or NaN, so that zero times it is
/// zero.
bool has_finite_weights(const Product& product);

}  // namespace oj
