#include "core/lower/lowering.h"
#include "core/lower/panels.h"

namespace oj {

void order_weights(Graph& graph) {
  for (Node& node : graph.nodes) {
    auto* compute = node.as<Compute>();
    const std::optional<Expr> dot = compute == nullptr ? std::nullopt : compute->dot();
    if (!dot || compute->axes.empty()) continue;
    std::vector<Dim> variables = subrange(compute->axes, 0, compute->axes.size() - 1);
    for (const Range& range : (*dot)->ranges) variables.push_back(range.variable);
    variables.push_back(compute->axes.back());
    Replacement turn(Op::Load, [&](const Expr& load) {
      return load.depends_on(variables.back()) ? transposed_to(load, variables) : load;
    });
    *compute = replace_dot(*compute, turn(*dot));
  }
}

}  // namespace oj
