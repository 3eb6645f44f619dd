#pragma once

#include "core/ir/product_plan.h"
#include "core/lower/quantized_operand.h"

// f32 matrix products whose constant weights stay in 2, 4 or 8 bits, with a scale and a zero point
// for each block of the depth. A task is a panel of columns.

namespace oj {

/// The WeightOnly or the BlockwiseInteger plans for `product`; none if its weights are not such.
std::vector<ProductPlan> list_low_bit_plans(const Product& product, const Target& target);

/// `stage` by its WeightOnly plan. Its left operand is direct. A run with few rows multiplies by
/// the weights as it dequantises them, and one with more dequantises each panel once.
Strip lower_weight_only(const Compute& stage, const Product& product, const Target& target);

struct BlockwiseProduct {
  std::vector<Compute> row_packing;  ///< Comes before the strip.
  Strip strip;
};

/// `stage` by its BlockwiseInteger plan.
BlockwiseProduct lower_blockwise_integer(const Compute& stage, const Product& product,
                                         const Target& target);

}  // namespace oj
