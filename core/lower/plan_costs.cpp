#include "core/lower/plan_costs.h"

#include <array>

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

// What an image of unknown size is taken to be.
constexpr int64_t kTypicalImageSide = 256;

double real(const Dim& size) { return static_cast<double>(estimate(size)); }

int64_t largest_divisor(int64_t number, int64_t limit) {
  int64_t divisor = std::clamp<int64_t>(limit, 1, std::max<int64_t>(number, 1));
  while (number % divisor != 0) --divisor;
  return divisor;
}

/// Arranges for a pass over a block to use at most `budget` bytes of a panel, where sizes allow: a
/// long depth is cut into parts, and taps and parts are taken a few at a time.
void block_depth(ProductPlan& plan, const MatrixSizes& sizes, int64_t budget) {
  plan.depth_step = 0;
  plan.passes = 1;
  const int64_t depth = sizes.depth.constant().value_or(0);
  if (depth == 0 || sizes.taps.constant().value_or(0) == 0) return;
  const int64_t most_steps = budget / (plan.panel_width * byte_size(plan.right));
  const int64_t group = plan.micro_kernel->group;
  const int64_t part = largest_divisor(depth / group, most_steps / group) * group;
  if (part < depth && part >= kLeastDepth) plan.depth_step = part;
  const int64_t step = plan.depth_step > 0 ? plan.depth_step : depth;
  const int64_t parts = sizes.taps.value() * (depth / step);
  plan.passes = parts / largest_divisor(parts, most_steps / step);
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

ProductPlan unpacked_plan(const Expr& sum, const Target& target) {
  using enum ProductPlan::Algorithm;
  const DType dtype = sum.dtype();
  return {sum->ranges.size() > 1 ? Window : Gemv, &plain_micro_kernel(target, dtype), dtype, dtype,
          dtype};
}

ProductPlan with_tile(ProductPlan plan, int vectors, const MatrixSizes& sizes,
                      const Target& target) {
  plan.tile = register_tile(target, vectors);
  plan.panel_width = int64_t{vectors} * target.lanes(plan.sum);
  const Dim packed_bytes = sizes.matrices * sizes.taps * sizes.depth * byte_size(plan.right) *
                           ceil_div(sizes.columns, plan.panel_width) * plan.panel_width;
  const bool panels_stay = estimate(packed_bytes) <= target.l2_bytes / 2;
  plan.block_tiles = (panels_stay ? kShortBlock : kTallBlock) / plan.tile.rows;
  block_depth(plan, sizes, target.l2_bytes / 4);
  return plan;
}

std::vector<ProductPlan> list_tilings(const ProductPlan& plan, const MatrixSizes& sizes,
                                      const Target& target) {
  // Two vectors waste little however many columns a run has.
  if (!sizes.columns.is_constant()) return {with_tile(plan, 2, sizes, target)};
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
  const double depth = real(product.depth.extent()) * (size > 1 ? taps / kTapsOfPlane : 1);
  const double columns = real(product.column.extent());

  // An f32 weight arrives from memory in about the time that a vector of multiply-adds takes.
  const double fetch = real(target.lanes(DType::F32) * byte_size(plan.right)) / sizeof(float);
  const double multiply = rows / plan.micro_kernel->rate(target);
  const double for_weight = std::max(fetch, multiply) + kExposedShare * std::min(fetch, multiply);
  const double transforms = size > 1 ? rows * points * (depth + columns) * kTransformCost : 0;
  return (points * depth * columns * for_weight + transforms) *
         (plan.tile.vectors > 0 ? tile_overhead(plan, product.column.extent()) : 1);
}

}  // namespace oj
