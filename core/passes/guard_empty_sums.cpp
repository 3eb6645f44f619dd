#include "core/passes/passes.h"

namespace oj {
namespace {

bool may_be_empty(const Range& range) { return range.variable.extent().range().low <= 0; }

/// Whether `load` varies with a loop of that extent, and so stays inside it.
bool runs_along(const Expr& load, const Dim& extent) {
  bool found = false;
  visit({load}, [&](const Expr& part) {
    found |= any_leaf(part->index, [&](const Atom& leaf) {
      return leaf.kind == Atom::Kind::Variable && leaf.a == extent;
    });
  });
  return found;
}

Expr guarded(const Expr& reduction) {
  Expr body = reduction[0];
  for (const Range& range : reduction->ranges) {
    if (!may_be_empty(range)) continue;
    const Dim& extent = range.variable.extent();
    body = Replacement(Op::Load, [&](const Expr& element) {
      if (runs_along(element, extent)) return element;
      return load(element->source, coordinates_of(element), mask_of(element) & (Expr(extent) > 0));
    })(body);
  }
  return reduce(reduction->reduction, reduction->ranges, body, reduction->plan);
}

}  // namespace

void guard_empty_sums(Graph& graph) {
  for (Node& node : graph.nodes) {
    for (Compute& stage : node.stages()) {
      const auto is_at_risk = [](const Expr& reduction) {
        return std::ranges::any_of(reduction->ranges, may_be_empty);
      };
      if (std::ranges::any_of(find_all(stage.expressions(), Op::Reduce), is_at_risk))
        stage = stage.rewritten(Replacement(Op::Reduce, guarded));
    }
  }
}

}  // namespace oj
