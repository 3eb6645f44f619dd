#pragma once

#include <optional>
#include <vector>

#include "core/ir/graph.h"
#include "core/ir/product.h"
#include "core/target/target.h"

namespace oj {

/// If `compute` is a 3×3 convolution of stride 1 that Winograd's algorithm speeds up, the
/// operations that do it that way: an input transform, a batch of products, and an output transform
/// with the epilogue. A tile with an outlier, an infinity or a NaN is then summed again directly.
std::optional<std::vector<Operation>> winograd(const Compute& compute, const Product& product,
                                               const Target& target);

}  // namespace oj
