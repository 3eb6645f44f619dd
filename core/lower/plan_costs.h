#pragma once

#include <vector>

#include "core/ir/product.h"
#include "core/ir/product_plan.h"

// The tiles and blocking that a product can have, and the model of what a plan costs.

namespace oj {

/// With up to this many rows, a GEMV is faster than packing or dequantising the right operand.
inline constexpr int64_t kGemvRows = 2;

/// A strip's task has this many rows of a matrix, which is a common register tile.
inline constexpr int64_t kTaskRows = 6;

/// Attention takes about this many keys at a time.
inline constexpr int64_t kKeyBlock = 512;

/// With up to this many columns, a product is faster without register tiles.
inline constexpr int64_t kFewColumns = 4;

/// Conditions on a product's number of rows. Each is 1 where the other is 0.
inline Dim suits_gemv(const Dim& rows) { return is_less_equal(rows, kGemvRows); }
inline Dim suits_gemm(const Dim& rows) { return 1 - suits_gemv(rows); }

/// The sizes of a product's right operand.
struct MatrixSizes {
  Dim taps = 1;
  Dim depth;
  Dim columns;
  Dim matrices = 1;  ///< How many of a batch have the same left operand.

  static MatrixSizes of(const Product& product);
};

/// Sets all that `rows` depends on to 1, as in a decoder's step.
DimMap<Dim> one_query(const Dim& rows);

/// Whether the right operand is large even when there are few `rows`. In self-attention without a
/// KV cache it is not, since few queries mean few keys.
bool stays_large(const Product& product, const Dim& rows);

/// A plan that reads both operands where they lie, in the type of `sum`.
ProductPlan unpacked_plan(const Expr& sum, const Target& target);

/// `plan` with a register tile that is `vectors` wide, and the cache blocking that suits it.
ProductPlan with_tile(ProductPlan plan, int vectors, const MatrixSizes& sizes,
                      const Target& target);

/// Arranges for a pass over a block to use at most `budget` bytes of a panel, where sizes allow: a
/// long depth is cut into parts, and taps and parts are taken a few at a time.
void block_depth(ProductPlan& plan, const MatrixSizes& sizes, int64_t budget);

/// `plan` on each micro-kernel of this CPU that multiplies int16, with scaled operands.
std::vector<ProductPlan> list_int16_plans(ProductPlan plan, const Target& target);

/// `with_tile` for each tile that is worth trying, the widest first.
std::vector<ProductPlan> list_tilings(const ProductPlan& plan, const MatrixSizes& sizes,
                                      const Target& target);

/// The one of those that wastes least.
ProductPlan best_tiling(const ProductPlan& plan, const MatrixSizes& sizes, const Target& target);

/// How many tiles of `size`×`size` results one image of a 2-D convolution has. An unknown side
/// counts as a typical one.
int64_t tiles_in_image(const Product& product, int64_t size);

/// About how long `plan` takes, in units of an f32 multiply-add.
double cost_of(const ProductPlan& plan, const Product& product, const Target& target);

}  // namespace oj
