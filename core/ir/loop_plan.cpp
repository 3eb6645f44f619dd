#include "core/ir/loop_plan.h"

#include "core/ir/product_plan.h"

namespace oj {
namespace {

using enum LoopPlan::Algorithm;

std::string loops_text(const Compute& stage, const LoopPlan& plan) {
  const auto axis = std::ranges::find(stage.axes, plan.vector_axis);
  const std::string vectors = axis == stage.axes.end()
                                  ? ""
                                  : format(", {} lanes along axis {} of {}", plan.lanes,
                                           axis - stage.axes.begin() + 1, stage.axes.size());
  switch (plan.algorithm) {
    case RowTile:
      return format("row tile of {}{}", plan.tile,
                    vectors.empty() ? ", lanes along the sum" : vectors);
    case Transpose: return format("transpose in tiles of {0}x{0}", plan.lanes);
    case Interleave: return "interleave" + vectors;
    case TreeWalk: return format("tree walks, {} in flight", plan.tile);
    default:
      return format("{}{}{}", stage.body()->has_reduction ? "reduction loops" : "loops", vectors,
                    plan.chunk > 0 ? format(", in chunks of {}", plan.chunk) : "");
  }
}

}  // namespace

std::vector<Expr> conjuncts_of(const Expr& mask) {
  if (mask.op() != Op::And) return {mask};
  return concatenated(conjuncts_of(mask[0]), conjuncts_of(mask[1]));
}

Compute under_guard(const Compute& stage, const Expr& guard) {
  Compute rest{subrange(stage.axes, 1), stage.stores};
  for (Store& store : rest.stores) {
    for (const Expr& part : conjuncts_of(std::exchange(store.mask, true))) {
      if (!part.same_as(guard)) store.mask = store.mask & part;
    }
  }
  return rest;
}

std::string describe(const Compute& stage, const LoopPlan& plan) {
  std::vector<std::string> parts;
  for (const Expr& sum : find_all(stage.expressions(), Op::Reduce)) {
    if (sum->plan) parts.push_back(to_string(*sum->plan));
  }
  if (plan.algorithm != Product) parts.push_back(loops_text(stage, plan));
  return (plan.guard ? "guarded " : "") + join(parts);
}

}  // namespace oj
