#pragma once

#include <vector>

#include "core/config/options.h"
#include "core/ir/product.h"
#include "core/ir/product_plan.h"

// The ways in which a device's work groups can share a product.

namespace oj {

/// What plans need to know of a device.
struct DeviceTraits {
  int compute_units = 1;
  int largest_group = 64;
  int64_t local_bytes = 32 << 10;
  MatrixUnit tensor_cores = MatrixUnit::Off;  ///< Auto if it has real ones that work.

  /// A kernel with fewer groups leaves much of the device idle.
  int64_t least_groups() const { return std::max(128, compute_units * 7 / 5); }
};

// A warp's register tile consists of blocks of this size, as a tensor core's instruction makes
// them.
inline constexpr int kBlockRows = 16;
inline constexpr int kBlockColumns = 8;

/// A warp walks along the depth in steps of this many pieces. A piece is what one item loads at
/// once.
inline constexpr int kStepPieces = 4;

/// How many steps of both operands a staged plan has in local memory at once.
inline constexpr int kStagedSteps = 2;

/// The sizes that follow from a plan for a device.
struct GroupTile {
  explicit GroupTile(const ProductPlan& plan);

  bool uses_tensor_cores;
  int piece;  ///< In elements.
  int step;   ///< Likewise.
  int rows;
  int columns;

  // Rows in local memory are padded, so that a warp's items reach different banks.
  int staged_pitch;  ///< In pieces.
  int sums_pitch;    ///< In elements.

  int64_t staged_bytes;
  int64_t local_bytes;

  Dim groups_for(const Product& product) const;
};

/// A plan with the micro-kernel that suits a sum of `dtype` at this precision, and no tiling yet.
ProductPlan arithmetic_for(DType dtype, Precision precision, const DeviceTraits& device);

/// `plan` with each tiling that is worth trying on `product`, from the largest to the smallest.
std::vector<ProductPlan> list_group_tilings(const ProductPlan& plan, const Product& product,
                                            const DeviceTraits& device);

/// A plan, and the sizes at which it runs.
struct PlanForSizes {
  ProductPlan plan;
  Dim condition;
};

/// The few tilings that give any run the largest tiles that still fill the device.
std::vector<PlanForSizes> tilings_by_size(const ProductPlan& plan, const Product& product,
                                          const DeviceTraits& device);

/// For few rows: a group takes a few columns of one row, and its items share the depth.
ProductPlan gemv_tiling(ProductPlan plan, const Product& product, const DeviceTraits& device);

}  // namespace oj
