#include "core/lower/plan_costs.h"

#include <array>
#include <cmath>

#include "core/interpreter/constants.h"

namespace oj {
namespace {

// Rows in a block: many if the panels stream from memory; few if they all fit in L2, so that the
// rows stay in L1.
constexpr int64_t kTallBlock = 256;
constexpr int64_t kShortBlock = 48;

// Cutting the depth finer than this costs more in stored sums than it saves.
constexpr int64_t kLeastDepth = 64;

// The share of the peak that a tile of 1 to 4 vectors reaches, relative to the widest.
constexpr std::array kTileEfficiency{0.6, 0.92, 0.97, 1.0};

// A last panel that is narrower has no more rows in its tiles than the others.
constexpr double kLastPanelEfficiency = 0.9;

// Multiplying overlaps with fetching weights, except for this share of the shorter of the two.
constexpr double kExposedShare = 0.3;

// What Winograd's transforms take for each element.
constexpr double kTransformCost = 12;

// What scaling takes: for each element of a row, for each sum of a segment, and for each element of
// a right operand that is fed. Finding the scale of a segment of a row takes so many vectors'
// worth.
constexpr double kQuantizeCost = 6;
constexpr double kRescaleCost = 4;
constexpr double kFedQuantizeCost = 100;
constexpr double kRowScaleVectors = 50;

// A matrix with fewer elements is packed in no time.
constexpr int64_t kLeastMatrix = 1024;

// What an image of unknown size is taken to be.
constexpr int64_t kTypicalImageSide = 256;

double real(const Dim& size) { return static_cast<double>(estimate(size)); }

int64_t largest_divisor(int64_t number, int64_t limit) {
  int64_t divisor = std::clamp<int64_t>(limit, 1, std::max<int64_t>(number, 1));
  while (number % divisor != 0) --divisor;
  return divisor;
}

/// The time that a plan's tiles take for `columns`, relative to the widest tile's.
double tile_overhead(const ProductPlan& plan, const Dim& columns) {
  const int vectors = plan.tile.vectors;
  const int64_t all = ceil_div(estimate(columns), plan.panel_width / vectors);
  const int64_t rest = all % vectors;
  const double last =
      rest == 0 ? 0
                : static_cast<double>(rest) / (kTileEfficiency[rest - 1] * kLastPanelEfficiency);
  return (static_cast<double>(all - rest) / kTileEfficiency[vectors - 1] + last) /
         static_cast<double>(std::max<int64_t>(all, 1));
}

}  // namespace

MatrixSizes MatrixSizes::of(const Product& product) {
  MatrixSizes sizes{oj::product(extents_of(product.taps)), product.depth.extent(),
                    product.column.extent()};
  for (const Dim& axis : product.batch) {
    if (!product.left.depends_on(axis)) sizes.matrices *= axis.extent();
  }
  return sizes;
}

DimMap<Dim> one_query(const Dim& rows) {
  DimMap<Dim> smallest;
  any_leaf(rows, [&](const Atom& leaf) {
    smallest.emplace(Dim(std::make_shared<const Atom>(leaf)), 1);
    return false;
  });
  return smallest;
}

bool stays_large(const Product& product, const Dim& rows) {
  const Dim matrix = product.depth.extent() * product.column.extent();
  return estimate(substitute(matrix, one_query(rows))) >= kLeastMatrix;
}

void block_depth(ProductPlan& plan, const MatrixSizes& sizes, int64_t budget) {
  plan.depth_step = 0;
  plan.passes = 1;
  const int64_t depth = sizes.depth.constant().value_or(0);
  if (depth == 0 || sizes.taps.constant().value_or(0) == 0) return;
  const int64_t most_steps = budget / (plan.panel_width * byte_size(plan.right));
  const int64_t unit = std::max(plan.depth_unit(), plan.scaled_depth);
  const int64_t part =
      depth % unit != 0 ? depth : largest_divisor(depth / unit, most_steps / unit) * unit;
  if (part < depth && part >= kLeastDepth) plan.depth_step = part;
  const int64_t step = plan.depth_step > 0 ? plan.depth_step : depth;
  const int64_t parts = sizes.taps.value() * (depth / step);
  plan.passes = parts / largest_divisor(parts, most_steps / step);
}

std::vector<ProductPlan> list_int16_plans(ProductPlan plan, const Target& target) {
  plan.left = plan.right = DType::I16;
  plan.sum = DType::I32;
  plan.scaled_depth = kInt16Segment;
  plan.skips_padding = false;
  std::vector<ProductPlan> plans;
  for (const MicroKernel& kernel : micro_kernels()) {
    if (kernel.left == DType::I16 && kernel.rate(target) > 0)
      plans.emplace_back(plan).micro_kernel = &kernel;
  }
  return plans;
}

ProductPlan unpacked_plan(const Expr& sum, const Target& target) {
  using enum ProductPlan::Algorithm;
  const DType dtype = sum.dtype();
  return {sum->ranges.size() > 1 ? Window : Gemv, &plain_micro_kernel(target, dtype), dtype, dtype,
          dtype};
}

ProductPlan with_tile(ProductPlan plan, int vectors, const MatrixSizes& sizes,
                      const Target& target) {
  const MicroKernel& kernel = *plan.micro_kernel;
  // Of AMX's eight registers, four hold sums, and two each operand.
  plan.tile = kernel.is_amx() ? RegisterTile{2 * kAmxSide, 2}
                              : register_tile(target, vectors, kernel.right_registers);
  plan.panel_width =
      int64_t{plan.tile.vectors} * (kernel.is_amx() ? kAmxSide : target.lanes(plan.sum));
  const Dim packed_bytes = sizes.matrices * sizes.taps * sizes.depth * byte_size(plan.right) *
                           ceil_div(sizes.columns, plan.panel_width) * plan.panel_width;
  const bool panels_stay = estimate(packed_bytes) <= target.l2_bytes / 2;
  int64_t rows = panels_stay ? kShortBlock : kTallBlock;
  if (plan.packs_rows()) {
    const int64_t row_bytes = estimate(sizes.taps * sizes.depth * byte_size(plan.left));
    rows = std::clamp(target.l2_bytes / 2 / std::max<int64_t>(row_bytes, 1), kShortBlock, rows);
  }
  plan.block_tiles = rows / plan.tile.rows;
  block_depth(plan, sizes, target.l2_bytes / 4);
  return plan;
}

std::vector<ProductPlan> list_tilings(const ProductPlan& plan, const MatrixSizes& sizes,
                                      const Target& target) {
  // Two vectors waste little however many columns a run has.
  if (!sizes.columns.is_constant() || plan.micro_kernel->is_amx())
    return {with_tile(plan, 2, sizes, target)};
  std::vector<ProductPlan> plans;
  for (int vectors = widest_tile(target); vectors >= 1; --vectors)
    plans.push_back(with_tile(plan, vectors, sizes, target));
  return plans;
}

ProductPlan best_tiling(const ProductPlan& plan, const MatrixSizes& sizes, const Target& target) {
  return std::ranges::min(list_tilings(plan, sizes, target), {}, [&](const ProductPlan& each) {
    return tile_overhead(each, sizes.columns);
  });
}

int64_t tiles_in_image(const Product& product, int64_t size) {
  const auto tiles_along = [&](const Dim& axis) {
    const int64_t side = evaluate(axis.extent(), [](const Atom&) { return kTypicalImageSide; });
    return ceil_div(std::clamp<int64_t>(side, 1, INT32_MAX), size);
  };
  const int64_t frames = product.taps.size() > 2 ? estimate(product.rows.rbegin()[2].extent()) : 1;
  return saturating_mul(frames,
                        tiles_along(product.rows.rbegin()[1]) * tiles_along(product.rows.back()));
}

double cost_of(const ProductPlan& plan, const Product& product, const Target& target) {
  const int64_t size = std::max(plan.winograd_size, 1);
  const bool is_image = product.taps.size() >= 2 && product.rows.size() >= product.taps.size();
  const double rows =
      real(is_image ? tiles_in_image(product, size) : oj::product(extents_of(product.rows)));
  // Winograd turns the nine taps of a plane into points, and the planes into more depth.
  constexpr double kTapsOfPlane = 9;
  const double taps = real(oj::product(extents_of(product.taps)));
  const double points = size > 1 ? real((size + 2) * (size + 2)) : taps;
  const double unit = real(plan.depth_unit());
  const double depth =
      std::ceil(real(product.depth.extent()) * (size > 1 ? taps / kTapsOfPlane : 1) / unit) * unit;
  const double columns = real(product.column.extent());

  // An f32 weight arrives from memory in about the time that a vector of multiply-adds takes.
  const double lanes = target.lanes(DType::F32);
  const double fetch = lanes * real(byte_size(plan.right)) / sizeof(float);
  const double multiply =
      (plan.micro_kernel->is_amx() ? std::ceil(rows / kAmxSide) * kAmxSide : rows) /
      plan.micro_kernel->rate(target);
  const double for_weight = std::max(fetch, multiply) + kExposedShare * std::min(fetch, multiply);
  const double transforms = size > 1 ? rows * points * (depth + columns) * kTransformCost : 0;
  double scaling = 0;
  if (plan.scaled_depth > 0) {
    const double segments = std::ceil(depth / real(plan.scaled_depth));
    scaling = rows * (depth * kQuantizeCost +
                      segments * (lanes * kRowScaleVectors + columns * kRescaleCost));
    if (!is_constant(product.right)) scaling += depth * columns * kFedQuantizeCost;
  }
  return (points * (depth * columns * for_weight + scaling) + transforms) *
         (plan.tile.vectors > 0 ? tile_overhead(plan, product.column.extent()) : 1);
}

}  // namespace oj
