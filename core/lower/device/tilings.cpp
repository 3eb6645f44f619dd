#include "core/lower/device/tilings.h"

#include <array>
#include <bit>

namespace oj {
namespace {

struct Rung {
  int blocks_down;  ///< Of a warp's register tile.
  int blocks_across;
  int down;
  int across;
  int deep;
  bool is_staged = false;
};

// On an H200, each of these was the best for some layers. The fewer the tiles, the deeper the
// split.
constexpr auto kLadder = std::to_array<Rung>(
    {{2, 4, 2, 2, 1}, {2, 4, 1, 1, 4}, {1, 4, 1, 1, 4}, {1, 2, 1, 1, 8}, {1, 1, 1, 1, 16}});
constexpr size_t kMiddleRung = 2;

constexpr Rung kStaged{2, 4, 2, 2, 1, true};
constexpr Rung kLargeStaged{2, 4, 4, 2, 1, true};

constexpr int kMostGemvItems = 256;

Dim rows_of(const Product& product) { return oj::product(extents_of(product.rows)); }

ProductPlan with_rung(ProductPlan plan, const Rung& rung) {
  plan.tile = {rung.blocks_down * kBlockRows, rung.blocks_across};
  plan.panel_width = int64_t{rung.blocks_across} * kBlockColumns;
  plan.group = {rung.down * rung.across * rung.deep * WorkGroup::kWarp, rung.down, rung.across,
                rung.is_staged, plan.group.is_emulated};
  return plan;
}

/// `rung` cut down to the product's sizes and to the device's limits.
ProductPlan fitted(const ProductPlan& plan, Rung rung, const Product& product,
                   const DeviceTraits& device) {
  const auto tile = [&] { return GroupTile(with_rung(plan, rung)); };
  const auto halve = [](int& count, FunctionRef<bool()> is_too_large) {
    while (count > 1 && is_too_large()) count /= 2;
  };
  const auto has_spare_rows = [&] { return rows_of(product).range().high <= tile().rows / 2; };
  const auto has_spare_columns = [&] {
    return product.column.extent().range().high <= tile().columns / 2;
  };
  const auto overflows = [&] {
    return with_rung(plan, rung).group.items > device.largest_group ||
           tile().local_bytes > device.local_bytes;
  };
  for (int* count : {&rung.down, &rung.blocks_down}) halve(*count, has_spare_rows);
  for (int* count : {&rung.across, &rung.blocks_across}) halve(*count, has_spare_columns);
  halve(rung.deep, [&] {
    return product.depth.extent().range().high <= int64_t{rung.deep} / 2 * tile().step;
  });
  for (int* count : {&rung.deep, &rung.down, &rung.across}) halve(*count, overflows);
  return with_rung(plan, rung);
}

/// The value of `size` if each of its symbols is 1.
int64_t at_smallest(const Dim& size) {
  return evaluate(size, [](const Atom& symbol) {
    return std::clamp<int64_t>(1, symbol.range.low, symbol.range.high);
  });
}

}  // namespace

GroupTile::GroupTile(const ProductPlan& plan)
    : uses_tensor_cores(plan.micro_kernel->group > 1),
      piece(std::max(plan.micro_kernel->group, 4)),
      step(piece * kStepPieces),
      rows(plan.tile.rows * plan.group.down),
      columns(static_cast<int>(plan.panel_width) * plan.group.across),
      staged_pitch(uses_tensor_cores ? kStepPieces : kStepPieces + 1),
      sums_pitch(columns < WorkGroup::kWarp ? columns : columns + kBlockColumns) {
  const int64_t piece_bytes = 4 * byte_size(plan.sum);
  const int64_t exchanged = plan.group.is_emulated ? piece_bytes * 3 * plan.group.items : 0;
  staged_bytes =
      plan.group.is_staged ? piece_bytes * kStagedSteps * (rows + columns) * staged_pitch : 0;
  local_bytes = std::max(staged_bytes + exchanged,
                         byte_size(plan.sum) * plan.group.deep() * rows * sums_pitch);
}

Dim GroupTile::groups_for(const Product& product) const {
  return oj::product(extents_of(product.batch)) * ceil_div(rows_of(product), rows) *
         ceil_div(product.column.extent(), columns);
}

ProductPlan arithmetic_for(DType dtype, Precision precision, const DeviceTraits& device) {
  ProductPlan plan{ProductPlan::Algorithm::Gemm,
                   &micro_kernel_named(is_float(dtype) ? "fma" : "mul_add"), dtype, dtype, dtype};
  if (dtype != DType::F32 || device.tensor_cores == MatrixUnit::Off) return plan;
  plan.micro_kernel = &micro_kernel_named(precision == Precision::F16    ? "mma_f16"
                                          : precision == Precision::TF32 ? "mma_tf32"
                                                                         : "mma_3xtf32");
  plan.left = plan.right = plan.micro_kernel->left;
  plan.group.is_emulated = device.tensor_cores == MatrixUnit::Portable;
  return plan;
}

std::vector<ProductPlan> list_group_tilings(const ProductPlan& plan, const Product& product,
                                            const DeviceTraits& device) {
  std::vector<Rung> rungs{kLargeStaged, kStaged};
  append(rungs, kLadder);
  std::vector<ProductPlan> plans;
  for (const Rung& rung : rungs) {
    const ProductPlan tiled = fitted(plan, rung, product, device);
    if (!contains(plans, tiled)) plans.push_back(tiled);
  }
  return plans;
}

std::vector<PlanForSizes> tilings_by_size(const ProductPlan& plan, const Product& product,
                                          const DeviceTraits& device) {
  // Three products for each load leave time enough to fetch the operands from the L1 cache.
  const bool stages = std::string_view(plan.micro_kernel->name) != "mma_3xtf32";
  std::vector<PlanForSizes> plans;
  Dim is_open = 1;
  for (size_t rung = 0; rung < kLadder.size(); ++rung) {
    const ProductPlan tiled =
        fitted(plan, rung == 0 && stages ? kStaged : kLadder[rung], product, device);
    const Dim groups = GroupTile(tiled).groups_for(product);
    if (rung + 1 == kLadder.size() || at_smallest(groups) >= device.least_groups()) {
      plans.push_back({tiled, is_open});
      break;
    }
    // Each plan is a kernel to compile, so dynamic sizes get only some of the rungs.
    const Dim fills = is_less_equal(device.least_groups(), groups);
    if (fills == 0 || (!plans.empty() && rung != kMiddleRung)) continue;
    plans.push_back({tiled, min(is_open, fills)});
    is_open = min(is_open, 1 - fills);
  }
  return plans;
}

ProductPlan gemv_tiling(ProductPlan plan, const Product& product, const DeviceTraits& device) {
  plan.algorithm = ProductPlan::Algorithm::Gemv;
  plan.micro_kernel = &micro_kernel_named(is_float(plan.sum) ? "fma" : "mul_add");
  plan.left = plan.sum;
  plan.tile = {1, 1};
  plan.panel_width = kBlockColumns;
  plan.group = {};
  while (plan.panel_width > 1 &&
         at_smallest(GroupTile(plan).groups_for(product)) < device.least_groups())
    plan.panel_width /= 2;
  // An item takes 16 low-bit weights at once, or else 4.
  const int64_t runs = product.depth.extent().range().high / (plan.weight_bits > 0 ? 16 : 4);
  const int64_t useful =
      std::clamp<int64_t>(saturating_mul(runs, plan.panel_width), WorkGroup::kWarp,
                          std::min(kMostGemvItems, device.largest_group));
  plan.group.items = static_cast<int>(std::bit_floor(static_cast<uint64_t>(useful)));
  return plan;
}

}  // namespace oj
