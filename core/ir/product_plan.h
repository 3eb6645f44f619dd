#pragma once

#include <string>

#include "core/base/dim.h"
#include "core/target/micro_kernels.h"

namespace oj {

/// Quantising leaves a segment of a row and of a column with at most these Euclidean norms, and
/// rounding adds at most 8 to each. By Cauchy and Schwarz, no int32 sum of their products can then
/// overflow. No element exceeds the first.
inline constexpr double kInt16RowNorm = 32700;
inline constexpr double kInt16ColumnNorm = 65000;
inline constexpr int64_t kInt16Segment = 128;
static_assert((kInt16RowNorm + 9) * (kInt16ColumnNorm + 9) < INT32_MAX && kInt16Segment <= 256);

/// How the work items of a device's group share a product. They form warps of 32. Each warp
/// computes one register tile over a part of the depth.
struct WorkGroup {
  static constexpr int kWarp = 32;

  int items = 0;             ///< 0 in a plan for a CPU.
  int down = 1;              ///< Register tiles along the rows,
  int across = 1;            ///< and along the columns.
  bool is_staged = false;    ///< Whether the operands pass through local memory.
  bool is_emulated = false;  ///< Whether tensor cores are replaced by their portable form.

  /// Split-K: how many warps share the depth of one tile.
  int deep() const { return items / kWarp / down / across; }

  bool operator==(const WorkGroup&) const = default;
};

/// How a matrix product or a convolution is computed. It sits on the product's reduction, where
/// core/lower puts it. The packing of the operands and the generated code both follow it.
struct ProductPlan {
  enum class Algorithm : uint8_t {
    Gemv,      ///< A sum for each result, which reads both operands where they lie.
    Window,    ///< The same over the taps of a window, as in a depthwise convolution.
    Gemm,      ///< Register tiles over packed panels of the right operand.
    Direct,    ///< The same with taps: a direct convolution.
    Winograd,  ///< A batch of GEMMs between an input transform and an output transform.

    /// Low-bit weights, dequantised as they are read. It becomes a Gemv for runs with few rows and
    /// a Gemm for the others, which share one packing.
    WeightOnly,

    /// Low-bit weights times int8 rows, summed in integers within each block of the depth.
    BlockwiseInteger,
  };

  Algorithm algorithm = Algorithm::Gemv;
  const MicroKernel* micro_kernel = nullptr;
  DType left = DType::Undefined;  ///< These two as they are stored.
  DType right = DType::Undefined;
  DType sum = DType::Undefined;

  // Of low-bit weights.
  int weight_bits = 0;
  int64_t weight_block = 0;  ///< How many of them share a scale.

  /// If not 0, the operands are floats that are rounded to int16. Each segment of this many terms
  /// has a scale for each row and for each column, and its integer sum is added to an f32.
  int64_t scaled_depth = 0;

  // Of Winograd's F(m×m, 3×3).
  int winograd_size = 0;  ///< m.
  int64_t winograd_block =
      0;  ///< The tiles that a task transforms; 0 if each stage takes them all.

  // Of packed operands. Vectors run along the columns, and a task is a block of rows times a panel.
  RegisterTile tile;
  int64_t panel_width = 0;  ///< In columns.
  int64_t block_tiles = 0;  ///< The most register tiles in a block of rows.
  int64_t depth_step = 0;   ///< The depth is cut into parts of this size; 0 leaves it whole.
  int64_t passes = 1;       ///< Over a block of rows. Each takes an equal share of taps and parts.

  /// Whether a tile leaves out the taps at which all its rows are padding.
  bool skips_padding = false;

  WorkGroup group;

  /// Whether a block of rows is copied, or quantised, before it is multiplied.
  bool packs_rows() const { return scaled_depth > 0 || micro_kernel->is_amx(); }

  /// Panels and packed rows are padded with zeros to a multiple of this depth.
  int64_t depth_unit() const {
    return int64_t{micro_kernel->group} * (micro_kernel->is_amx() ? kAmxSide : 1);
  }

  /// How many scales a row or a column of `depth` terms has.
  Dim segments(const Dim& depth) const { return max(ceil_div(depth, scaled_depth), 1); }

  bool operator==(const ProductPlan&) const = default;
  uint64_t hash() const;
};

/// "GEMM, micro-kernel fma (float32 x float32 -> float32), tile 6x64, blocking 48 rows x all
/// depth". Different plans give different texts.
std::string to_string(const ProductPlan& plan);

}  // namespace oj
