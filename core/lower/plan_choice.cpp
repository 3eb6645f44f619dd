#include "core/lower/plan_choice.h"

#include "core/interpreter/constants.h"

namespace oj {
namespace {

// The cost model is never so wrong that a plan which it rates this much dearer would win.
constexpr double kMostCostRatio = 1.6;

}  // namespace

Decision decision_about(const Node& node, std::string_view kind, const Shape& sizes) {
  const auto text = [](const Dim& size) { return size.is_constant() ? to_string(size) : "n"; };
  Decision decision{format("{} for {}", kind, join(sizes, " x ", text))};
  for (const Origin& origin : node.origins) decision.nodes.insert(to_string(origin));
  return decision;
}

ProductPlan PlanChoice::decide(std::string_view kind, const std::vector<ProductPlan>& plans) const {
  const Shape sizes =
      extents_of(concatenated(concatenated(product_.batch, product_.rows),
                              concatenated(product_.taps, {product_.depth, product_.column})));
  const char* const right = is_constant(product_.right) ? "weights" : "an input";
  Decision decision = decision_about(node_, format("{} of a product with {}", kind, right), sizes);
  std::vector<const ProductPlan*> distinct;
  for (const ProductPlan& plan : plans) {
    if (contains(decision.alternatives, to_string(plan))) continue;
    decision.alternatives.push_back(to_string(plan));
    distinct.push_back(&plan);
  }
  return *distinct[tuning_.choose(std::move(decision))];
}

ProductPlan PlanChoice::among(const std::vector<ProductPlan>& plans) const {
  const auto cost = [&](const ProductPlan& plan) { return cost_of(plan, product_, target_); };
  if (!tuning_.is_active()) return std::ranges::min(plans, {}, cost);
  std::multimap<double, ProductPlan> by_cost;
  for (const ProductPlan& plan : plans) by_cost.emplace(cost(plan), plan);
  // With a size that is not known, the estimate may be far off.
  const Shape sizes = extents_of(concatenated(product_.rows, {product_.depth, product_.column}));
  const double most = by_cost.begin()->first * kMostCostRatio * (constant_extents(sizes) ? 1 : 2);
  by_cost.erase(by_cost.upper_bound(most), by_cost.end());
  return decide("plan", map_to_vector(by_cost, [](const auto& each) { return each.second; }));
}

ProductPlan PlanChoice::blocked(ProductPlan plan, const MatrixSizes& sizes) const {
  if (!tuning_.is_active() || plan.block_tiles == 0 || plan.weight_bits > 0) return plan;
  std::vector<ProductPlan> plans{plan};
  if (plan.algorithm == ProductPlan::Algorithm::Winograd) {
    for (const int64_t tiles : {0, 2, 4, 8})
      plans.emplace_back(plan).winograd_block = tiles * plan.tile.rows;
    return decide("blocks of tiles", plans);
  }
  const int64_t all_rows = product(extents_of(product_.rows)).range().high;
  const int64_t all_tiles = all_rows / plan.tile.rows + 1;
  for (const int64_t rows : {96, 256, 48, 24, 1024}) {
    const int64_t tiles = std::max<int64_t>(rows / plan.tile.rows, 1);
    const auto covers_all = [&](const ProductPlan& each) { return each.block_tiles >= all_tiles; };
    if (tiles < all_tiles || std::ranges::none_of(plans, covers_all))
      plans.emplace_back(plan).block_tiles = tiles;
  }
  plans = {plan = decide("blocks of rows", plans)};
  for (const int64_t share : {32, 8, 1})
    block_depth(plans.emplace_back(plan), sizes, target_.l2_bytes / share);
  return decide("blocks of depth", plans);
}

}  // namespace oj
