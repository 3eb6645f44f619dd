#pragma once

#include "core/ir/graph.h"
#include "core/ir/product.h"

// What rules out the faster ways to compute a product, which round differently.

namespace oj {

/// Whether the constant filters of a convolution look built rather than learnt: whole numbers, or a
/// few values repeated. Their sums are often exact, and whoever built them relies on that.
bool has_built_filters(const Product& product);

/// For each input channel of constant filters, the square of its largest weight, relative to that
/// of all channels. There is none if a weight is not finite.
std::optional<Value> channel_energies(const Product& product);

/// Whether `compute` tests floats for equality or gives the truth of a comparison, so that the last
/// bit of a number can change its result by much.
bool compares_exactly(const Compute& compute);

/// The values that reach such a comparison without passing through a product.
ValueSet find_compared(const Graph& graph);

/// Whether constant weights keep their precision in f16: no row or column of them overflows, or
/// lies wholly among its subnormal numbers.
bool fits_f16(const Product& product);

}  // namespace oj
