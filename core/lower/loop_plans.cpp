#include "core/lower/loop_plans.h"

#include "core/ir/hoisting.h"
#include "core/ir/product.h"
#include "core/ir/product_plan.h"
#include "core/lower/interior.h"
#include "core/lower/plan_costs.h"
#include "core/lower/vectorization.h"

namespace oj {
namespace {

using enum LoopPlan::Algorithm;

// The tasks along one axis share the work of finding their indices, which this many elements
// outweigh.
constexpr int64_t kLeastTaskWork = 1024;

// A long innermost axis is cut into tasks of about this much work, in whole vectors.
constexpr int64_t kChunkWork = 2048;

// Up to this length, strided elements are moved faster one by one than by a gather.
constexpr int64_t kShortAxis = 4;

/// Whether lanes along `axis` are possible: the variable of a reduction cannot have an extent for
/// each lane, though it can have bounds for each.
bool can_vectorize(const Compute& stage, const Dim& axis) {
  return std::ranges::none_of(
      find_all(stage.expressions(), Op::Reduce), [&](const Expr& reduction) {
        return std::ranges::any_of(reduction->ranges, [&](const Range& range) {
          return range.variable.extent().depends_on(axis);
        });
      });
}

/// The last axis is vectorised, unless a reduction is contiguous in memory and that axis is not.
bool suits_lanes(const Compute& stage) {
  const Dim& axis = stage.axes.back();
  const std::vector<Expr> roots = stage.expressions();
  if (!can_vectorize(stage, axis)) return false;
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

bool is_gemv(const Compute& stage) {
  const std::vector<Expr> sums = find_all(stage.expressions(), Op::Reduce);
  return sums.size() == 1 && sums[0]->plan && sums[0].dtype() == DType::F32 && stage.cost() < 8;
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
  while (plan.task_axes > 1 && work_from(plan.task_axes - 1) < kLeastTaskWork) --plan.task_axes;

  const bool in_lanes = suits_lanes(stage);
  if (in_lanes) {
    plan.vector_axis = innermost;
    plan.lanes = lanes_for(innermost, stage.expressions(), target);
    // A GEMV that walks down a wide matrix takes runs that are long enough to be prefetched.
    const int widest = target.vector_registers / 2 * target.lanes(DType::F32);
    if (plan.lanes == 4 * target.lanes(DType::F32) && is_gemv(stage) &&
        innermost.extent().constant().value_or(0) >= 4 * widest)
      plan.lanes = widest;
    plan.interior = find_interior(stage);
  }
  if (plan.interior) {
    plan.lanes = std::min(plan.lanes, target.lanes(DType::F32));
    plan.interior->lanes =
        lanes_for(innermost, Compute{{}, plan.interior->stores}.expressions(), target);
  }
  const int64_t chunk = round_up(ceil_div(kChunkWork, reductions.length),
                                 plan.interior ? plan.interior->lanes : plan.lanes);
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

/// Whether the window of each output along `place` overlaps the next one's along `tap`.
bool windows_overlap(const Expr& sum, const Dim& place, const Dim& tap) {
  return std::ranges::any_of(find_all({sum}, Op::Load), [&](const Expr& load) {
    const Offset offset = offset_of(load);
    const Dim of_tap = offset.stride(tap).value_or(0);
    const Dim stride = exact_div(offset.stride(place).value_or(0), of_tap).value_or(0);
    return stride != 0 && stride.constant().value_or(kInt64Max) < tap.extent().range().high;
  });
}

/// Whether some load that moves with `axis` is the same for all values of `place`.
bool shares_loads(const Expr& sum, const Dim& place, const Dim& axis) {
  return std::ranges::any_of(find_all({sum}, Op::Load), [&](const Expr& load) {
    return load.depends_on(axis) && !load.depends_on(place);
  });
}

/// The widest tile up to `widest` that covers `axis` with the least overlap.
int64_t tile_for(const Dim& axis, int64_t widest) {
  constexpr int64_t kOfUnknownLength = 4;
  const int64_t length = axis.extent().constant().value_or(0);
  return length > 0 ? ceil_div(length, ceil_div(length, widest))
                    : std::min({kOfUnknownLength, widest, axis.extent().range().high});
}

/// How far ahead a tile along `place` prefetches the operand that it shares: low-bit weights, or a
/// KV cache. A tile computes so much for each byte that the hardware prefetcher falls behind.
int64_t prefetch_distance(const Expr& sum, const Dim& place, const Target& target) {
  constexpr int64_t kVectorsOfWeights = 48;
  constexpr int64_t kBytesOfCache = 16 << 10;
  constexpr int64_t kLongestHead = 256;
  if (!sum->plan) return 0;
  if (sum->plan->algorithm == ProductPlan::Algorithm::BlockwiseInteger)
    return kVectorsOfWeights * target.vector_bytes;
  const auto is_cache = [&](const Expr& load) {
    const Shape& shape = load->source.shape();
    return !load.depends_on(place) && !product(shape).is_constant() &&
           shape.back().range().high <= kLongestHead;
  };
  const bool is_gemv = sum->plan->algorithm == ProductPlan::Algorithm::Gemv;
  return is_gemv && std::ranges::any_of(find_all({sum}, Op::Load), is_cache) ? kBytesOfCache : 0;
}

/// A row tile whose lanes run along the last axis.
std::optional<LoopPlan> plan_tile_of_vectors(const Compute& stage, const Expr& sum,
                                             const Target& target) {
  constexpr int64_t kMostUnrolledTaps = 31;
  constexpr int64_t kFewTaps = 4;
  // Beside the sums, the registers hold a weight and the inputs in use.
  constexpr int64_t kWidestTile = 8;
  constexpr int64_t kTaskTerms = 8192;
  const Dim& last = stage.axes.back();
  const Dim& place = stage.axes.rbegin()[1];
  const Dim& tap = sum->ranges.back().variable;
  // In a narrow group, neighbouring channels read the same inputs, in a pattern without a stride.
  const auto follows_lanes = [&](const Expr& load) {
    const Offset offset = offset_of(load);
    return !offset.dynamic && (!offset.stride(last) || needs_no_gather({load}, last));
  };
  if (!std::ranges::all_of(find_all({sum}, Op::Load), follows_lanes)) return std::nullopt;
  const bool is_blockwise =
      sum->plan && sum->plan->algorithm == ProductPlan::Algorithm::BlockwiseInteger;
  const int64_t taps = tap.extent().constant().value_or(kInt64Max);
  const bool overlaps = taps <= kMostUnrolledTaps && windows_overlap(sum, place, tap);
  if (!overlaps && !shares_loads(sum, place, last)) return std::nullopt;

  LoopPlan plan{RowTile, last, target.lanes(DType::F32)};
  plan.tile_axis = place;
  plan.tile = tile_for(place, is_blockwise ? sum->plan->tile.rows : kWidestTile);
  plan.prefetch_distance = prefetch_distance(sum, place, target);
  if (overlaps && !place.extent().is_constant()) plan.tile = kWidestTile - 1;
  plan.unrolls_taps = !is_blockwise && (overlaps || taps <= kFewTaps);
  plan.terms = survey(stage).length;
  // Half the registers hold sums. A window's inputs take most of the others.
  const bool is_window = overlaps || is_blockwise;
  const int64_t most_vectors = is_blockwise
                                   ? sum->plan->tile.vectors
                                   : std::min<int64_t>(overlaps ? target.vector_registers / 16 : 4,
                                                       target.vector_registers / 2 / plan.tile);
  const auto can_double = [&] {
    return is_window ? is_multiple(last.extent(), 2 * plan.lanes)
                     : last.extent().range().high >= 2 * plan.lanes;
  };
  while (2 * plan.lanes <= most_vectors * target.lanes(sum.dtype()) && is_contiguous({sum}, last) &&
         can_double())
    plan.lanes *= 2;
  const int64_t chunk = round_up(ceil_div(kTaskTerms, plan.tile * plan.terms + 1), plan.lanes);
  if (last.extent().range().high >= 2 * chunk) plan.chunk = chunk;
  return plan;
}

/// A row tile whose lanes run along the sum, for a product with few rows or few columns.
std::optional<LoopPlan> plan_tile_of_dots(const Compute& stage, const Expr& sum,
                                          const Target& target) {
  const Dim& depth = sum->ranges.back().variable;
  std::optional<Dim> shortest;
  for (const Dim& axis : subrange(stage.axes, stage.axes.size() - 2)) {
    const int64_t longest = axis.extent().range().high;
    if (shares_loads(sum, axis, depth) &&
        longest <= (shortest ? shortest->extent().range().high : kThinRows))
      shortest = axis;
  }
  if (!shortest || !is_contiguous({sum}, depth) || depth.extent().range().high <= 2 * kShortAxis)
    return std::nullopt;
  LoopPlan plan{.algorithm = RowTile, .tile = tile_for(*shortest, kThinRows)};
  plan.tile_axis = *shortest;
  plan.prefetch_distance = prefetch_distance(sum, *shortest, target);
  plan.terms = survey(stage).length;
  return plan;
}

/// For a sum of products whose neighbours read mostly the same operands: the outputs along a row of
/// a window, or the rows of a product that is not packed.
std::optional<LoopPlan> plan_row_tile(const Compute& stage, const Target& target) {
  const std::vector<Expr> sums = find_all(stage.expressions(), Op::Reduce);
  if (sums.size() != 1 || stage.axes.size() < 2) return std::nullopt;
  const Expr& sum = sums.front();
  const Dim& last = stage.axes.back();
  const Dim& place = stage.axes.rbegin()[1];
  const auto is_fixed = [&](const Range& range) {
    return range.is_whole() && !range.end.depends_on(place) && !range.end.depends_on(last);
  };
  if (combiner(sum->reduction) != Op::Add || sum[0].op() != Op::Mul || !sum.depends_on(place) ||
      !sum.depends_on(last) || !std::ranges::all_of(sum->ranges, is_fixed) ||
      product(extents_of(stage.axes)) == 0) {
    return std::nullopt;
  }
  // A decoder's step nearly always has one row.
  if (!place.extent().is_constant() && place.extent().range().high <= kGemvRows)
    return std::nullopt;
  if (last.extent().range().high > kShortAxis && suits_lanes(stage))
    return plan_tile_of_vectors(stage, sum, target);
  return plan_tile_of_dots(stage, sum, target);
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
      pixel.extent().range().high < lanes || !store.mask.is(1) ||
      coefficient_of(store.offset(), plane) != 1 ||
      coefficient_of(store.offset(), pixel) != plane.extent() || !store.value.depends_on(pixel) ||
      !can_vectorize(stage, pixel) || survey(stage).length > 2 * kMostPlanes) {
    return std::nullopt;
  }
  // Pixels that lie far apart are better copied one by one, if each is contiguous.
  const auto has_stride = [&](const Expr& load) {
    return offset_of(load).stride(pixel).has_value();
  };
  if (!needs_no_gather({store.value}, pixel) &&
      (is_contiguous({store.value}, plane) || !std::ranges::all_of(stage.loads(), has_stride))) {
    return std::nullopt;
  }
  return LoopPlan{Interleave, pixel, lanes, 0, stage.axes.size() - 2, kChunkWork / kMostPlanes};
}

/// For a copy that writes along one axis and reads along another, where plain loops would gather.
std::optional<LoopPlan> plan_transpose(const Compute& stage, const Target& target) {
  // Each column of a tile has its own copy of the formula.
  constexpr int64_t kLargestFormula = 24;
  // So few columns would leave most of a tile empty.
  constexpr int64_t kFewColumns = 4;

  constexpr int kWidestSide = 16;
  // A task writes runs of this many elements, and reads as many cache lines.
  constexpr int64_t kChunkColumns = 128;
  const Store& store = stage.stores.front();
  if (stage.axes.size() < 2 || stage.stores.size() > 1 || !store.mask.is(1) ||
      store.value->has_reduction || stage.cost() > kLargestFormula ||
      store.value.dtype() == DType::Bool) {
    return std::nullopt;
  }
  const Dim& column = stage.axes.back();
  const int lanes = std::min(target.lanes(store.value.dtype()), kWidestSide);
  if (is_contiguous({store.value}, column) || coefficient_of(store.offset(), column) != 1 ||
      column.extent().range().high <= kFewColumns) {
    return std::nullopt;
  }
  for (const Dim& row : subrange(stage.axes, 0, stage.axes.size() - 1)) {
    if (is_contiguous({store.value}, row) && row.extent().range().high >= lanes / 2)
      return LoopPlan{Transpose, row, lanes, lanes, stage.axes.size() - 1, kChunkColumns};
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
    plans.push_back({LoopPlan::Algorithm::Product});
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
