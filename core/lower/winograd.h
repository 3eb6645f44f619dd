#pragma once

#include <vector>

#include "core/config/options.h"
#include "core/ir/graph.h"
#include "core/ir/product.h"
#include "core/ir/product_plan.h"

namespace oj {

/// The plans for F(2×2, 3×3) and F(4×4, 3×3), if `product` is a 3×3 convolution of stride 1 with
/// learnt filters.
std::vector<ProductPlan> list_winograd_plans(const Product& product, const Target& target,
                                             Precision precision);

/// The operations that carry out such a plan: an input transform, a batch of GEMMs, and an output
/// transform with the epilogue. A tile with an outlier, an infinity or a NaN is then summed again
/// directly.
std::vector<Operation> lower_winograd(const Compute& compute, const Product& product,
                                      const Target& target);

}  // namespace oj
