#include "core/passes/panels.h"
#include "core/passes/pass_list.h"

namespace oj {
namespace {

/// `load` from a copy of its constant in which the last of `variables` varies fastest.
Expr in_order(const Expr& load, std::vector<Dim> variables) {
  const Dim column = variables.back();
  if (!load.depends_on(column) || offset_of(load).stride(column) == 1) return load;
  std::erase_if(variables, [&](const Dim& variable) { return !load.depends_on(variable); });
  const bool grows =
      estimate(product(extents_of(variables))) > estimate(product(load->source.shape()));
  if (grows || variables.size() != load->variables.size()) return load;
  const std::optional<Value> turned = as_constant(tabulate(load, variables));
  return turned ? load_at(*turned, variables) : load;
}

}  // namespace

void order_weights(Graph& graph, const PassOptions&) {
  for (Node& node : graph.nodes) {
    auto* compute = node.as<Compute>();
    const std::optional<Expr> dot = compute == nullptr ? std::nullopt : compute->dot();
    if (!dot || compute->axes.empty()) continue;
    std::vector<Dim> variables = subrange(compute->axes, 0, compute->axes.size() - 1);
    for (const Range& range : (*dot)->ranges) variables.push_back(range.variable);
    variables.push_back(compute->axes.back());
    Replacement turn(Op::Load, [&](const Expr& load) { return in_order(load, variables); });
    *compute = replace_dot(*compute, turn(*dot));
  }
}

}  // namespace oj
