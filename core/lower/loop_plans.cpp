#include "core/lower/loop_plans.h"

#include "core/ir/hoisting.h"
#include "core/ir/product_plan.h"
#include "core/lower/vectorization.h"

namespace oj {
namespace {

using enum LoopPlan::Algorithm;

// A task should have at least this many elements' worth of work, to outweigh computing its indices.
constexpr int64_t kLeastTaskWork = 1024;

// A long innermost axis is cut into tasks of about this much work, in whole vectors.
constexpr int64_t kChunkWork = 4096;
constexpr int64_t kChunkStep = 64;

// Up to this length, strided elements are moved faster one by one than by a gather.
constexpr int64_t kShortAxis = 4;

/// The last axis is vectorised, unless a reduction is contiguous in memory and that axis is not.
bool suits_lanes(const Compute& stage) {
  const Dim& axis = stage.axes.back();
  const std::vector<Expr> roots = stage.expressions();
  if (!can_vectorize(roots, axis)) return false;
  if (is_contiguous(roots, axis)) return true;
  if (axis.extent().range().high <= kShortAxis) return false;
  return std::ranges::none_of(find_all(roots, Op::Reduce), [&](const Expr& reduction) {
    const Dim& along = reduction->ranges.back().variable;
    return reduction.depends_on(axis) && along.extent().range().high > 2 * kShortAxis &&
           is_contiguous({reduction[0]}, along) && !is_contiguous({reduction[0]}, axis);
  });
}

struct Reductions {
  size_t outermost;    ///< The loop depth of the outermost reduction, once reductions are hoisted.
  int64_t length = 1;  ///< Of the longest that runs for every element.
};

Reductions survey(const Compute& stage) {
  Reductions found{stage.axes.size()};
  for (const Expr& reduction : find_all(stage.expressions(), Op::Reduce)) {
    const size_t level = level_of(stage, reduction);
    found.outermost = std::min(found.outermost, level);
    const Shape lengths = map_to_vector(reduction->ranges,
                                        [](const Range& range) { return range.variable.extent(); });
    if (level == stage.axes.size())
      found.length = std::max(found.length, estimate(product(lengths)));
  }
  return found;
}

LoopPlan plan_loops(const Compute& stage, const Target& target) {
  if (stage.axes.empty()) return {};
  const Reductions reductions = survey(stage);
  const size_t last = stage.axes.size() - 1;
  const Dim& innermost = stage.axes.back();
  // The first axes are tasks. They stop short of a hoisted reduction, which would be repeated.
  LoopPlan plan{.task_axes = std::min(last, reductions.outermost), .terms = reductions.length};
  const auto work_from = [&](size_t axis) {
    return saturating_mul(estimate(product(extents_of(subrange(stage.axes, axis)))),
                          reductions.length * std::ssize(stage.stores));
  };
  while (plan.task_axes > 1 && work_from(plan.task_axes) < kLeastTaskWork) --plan.task_axes;

  const bool in_lanes = suits_lanes(stage);
  if (in_lanes) {
    plan.vector_axis = innermost;
    plan.lanes = lanes_for(innermost, stage.expressions(), target);
  }
  const int64_t chunk =
      round_up(ceil_div(kChunkWork, reductions.length), in_lanes ? kChunkStep : 1);
  if (plan.task_axes == last && reductions.outermost > last &&
      innermost.extent().range().high > 2 * chunk)
    plan.chunk = chunk;
  return plan;
}

/// For a Compute over trees and rows.
std::optional<LoopPlan> plan_tree_walk(const Compute& stage, const Target&) {
  // Enough to hide the latency of a step, and few enough for their cursors to stay in registers.
  constexpr int64_t kInFlight = 8;
  if (find_all(stage.expressions(), Op::Follow).empty()) return std::nullopt;
  return LoopPlan{.algorithm = TreeWalk, .tile = kInFlight};
}

/// For a sum of products whose neighbours read mostly the same operands: the outputs along a row of
/// a depthwise convolution, or the rows of a blockwise integer product.
std::optional<LoopPlan> plan_row_tile(const Compute& stage, const Target& target) {
  // The last range of a window is unrolled, and a longer sum would have to be blocked.
  constexpr int64_t kMostTaps = 15;
  constexpr int64_t kMostTerms = 1024;
  // Beside the sums, the registers hold a row of weights and the inputs in use.
  constexpr int64_t kWidestTile = 8;

  const std::vector<Expr> sums = find_all(stage.expressions(), Op::Reduce);
  if (sums.size() != 1 || stage.axes.size() < 2) return std::nullopt;
  const Expr& sum = sums.front();
  const Dim& channel = stage.axes.back();
  const Dim& place = stage.axes.rbegin()[1];
  // In a narrow group, neighbouring channels read the same inputs.
  const auto follows_channels = [&](const Expr& load) {
    const Offset offset = offset_of(load);
    return !offset.dynamic && offset.stride(channel).value_or(1) == 1;
  };
  if (combiner(sum->reduction) != Op::Add || sum[0].op() != Op::Mul || !sum.depends_on(place) ||
      !std::ranges::all_of(sum->ranges, &Range::is_whole) ||
      !std::ranges::all_of(find_all({sum}, Op::Load), follows_channels)) {
    return std::nullopt;
  }
  const bool is_blockwise =
      sum->plan && sum->plan->algorithm == ProductPlan::Algorithm::BlockwiseInteger;
  const Shape window = map_to_vector(sum->ranges, [](const Range& range) { return range.end; });
  if (!is_blockwise && (window.back().constant().value_or(kInt64Max) > kMostTaps ||
                        product(window).range().high > kMostTerms)) {
    return std::nullopt;
  }

  // The widest tile that covers a row with the least overlap.
  const int64_t widest = is_blockwise ? sum->plan->tile.rows : kWidestTile;
  const int64_t length = place.extent().constant().value_or(0);
  const int64_t tile = length > 0 ? ceil_div(length, ceil_div(length, widest)) : kWidestTile / 2;
  const int native = target.lanes(DType::F32);
  const bool takes_two = target.vector_registers >= 32 && is_contiguous({sum}, channel) &&
                         exact_div(channel.extent(), 2 * native);
  return LoopPlan{RowTile, channel, takes_two ? 2 * native : native, tile, stage.axes.size() - 2};
}

/// For a last axis that is too short for lanes, as when an image's planes become pixels.
std::optional<LoopPlan> plan_interleave(const Compute& stage, const Target& target) {
  constexpr int64_t kMostPlanes = 4;
  if (stage.axes.size() < 2 || stage.stores.size() != 1) return std::nullopt;
  const Store& store = stage.stores.front();
  const Dim& plane = stage.axes.back();
  const Dim& pixel = stage.axes.rbegin()[1];
  const int lanes = target.lanes(DType::F32);
  if (plane.extent().constant().value_or(kInt64Max) > kMostPlanes || plane.extent() == 0 ||
      pixel.extent().range().high < lanes || store.value->has_reduction || !store.mask.is(1) ||
      coefficient_of(store.offset(), plane) != 1 ||
      coefficient_of(store.offset(), pixel) != plane.extent() ||
      !is_contiguous({store.value}, pixel)) {
    return std::nullopt;
  }
  return LoopPlan{Interleave, pixel, lanes, 0, stage.axes.size() - 2};
}

/// For a copy that writes along one axis and reads along another, where plain loops would gather.
std::optional<LoopPlan> plan_transpose(const Compute& stage, const Target& target) {
  // Each column of a tile has its own copy of the formula.
  constexpr int64_t kLargestFormula = 24;
  // So few columns would leave most of a tile empty.
  constexpr int64_t kFewColumns = 4;

  const Store& store = stage.stores.front();
  if (stage.axes.size() < 2 || stage.stores.size() > 1 || !store.mask.is(1) ||
      store.value->has_reduction || stage.cost() > kLargestFormula ||
      byte_size(store.value.dtype()) != 4) {
    return std::nullopt;
  }
  const Dim& column = stage.axes.back();
  const int lanes = target.lanes(DType::F32);
  if (is_contiguous({store.value}, column) || coefficient_of(store.offset(), column) != 1 ||
      column.extent().range().high <= kFewColumns) {
    return std::nullopt;
  }
  for (const Dim& row : subrange(stage.axes, 0, stage.axes.size() - 1)) {
    if (is_contiguous({store.value}, row) && row.extent().range().high >= lanes / 2)
      return LoopPlan{Transpose, row, lanes, lanes, stage.axes.size() - 1};
  }
  return std::nullopt;
}

/// A part of every store's mask that a reduction decides for each value of the first axis.
std::optional<Expr> find_guard(const Compute& stage) {
  const std::vector<Dim> inner = subrange(stage.axes, 1);
  for (const Expr& condition : conjuncts_of(stage.stores.front().mask)) {
    const auto is_used = [&](const Dim& axis) { return condition.depends_on(axis); };
    const auto is_masked = [&](const Store& store) {
      return std::ranges::any_of(conjuncts_of(store.mask),
                                 [&](const Expr& part) { return part.same_as(condition); });
    };
    if (condition->has_reduction && !inner.empty() && std::ranges::none_of(inner, is_used) &&
        std::ranges::all_of(stage.stores, is_masked))
      return condition;
  }
  return std::nullopt;
}

}  // namespace

std::vector<LoopPlan> list_loop_plans(const Compute& stage, const Target& target) {
  const std::optional<Expr> guard = stage.axes.empty() ? std::nullopt : find_guard(stage);
  const Compute rest = guard ? under_guard(stage, *guard) : stage;
  std::vector<LoopPlan> plans;
  if (rest.dot()) {
    plans.push_back({Product});
  } else if (const std::optional<LoopPlan> walk = plan_tree_walk(rest, target)) {
    plans.push_back(*walk);
  } else {
    for (const auto propose : {plan_row_tile, plan_interleave, plan_transpose}) {
      if (const std::optional<LoopPlan> plan = propose(rest, target)) plans.push_back(*plan);
    }
    plans.push_back(plan_loops(rest, target));
  }
  for (LoopPlan& plan : plans) plan.guard = guard;
  return plans;
}

}  // namespace oj
