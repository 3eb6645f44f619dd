#include "core/lower/device/device_passes.h"
#include "core/lower/panels.h"

namespace oj {

void order_weights(Graph& graph) {
  for (Node& node : graph.nodes) {
    const auto* strip = node.as<Strip>();
    for (Compute& stage : node.stages()) {
      const std::optional<Expr> dot = stage.dot();
      if (!dot || (*dot)->plan || stage.axes.empty()) continue;
      std::vector<Dim> variables = strip == nullptr ? std::vector<Dim>() : strip->loops();
      append(variables, subrange(stage.axes, 0, stage.axes.size() - 1));
      for (const Range& range : (*dot)->ranges) variables.push_back(range.variable);
      variables.push_back(stage.axes.back());
      Replacement turn(Op::Load, [&](const Expr& load) {
        return load.depends_on(variables.back()) ? transposed_to(load, variables) : load;
      });
      stage = replace_dot(stage, turn(*dot));
    }
  }
}

}  // namespace oj
