// Control flow.
#include <array>

#include "core/onnx/build/control_flow.h"

namespace oj {
namespace {

Results branch(OnnxNode& node) {
  return build_if(node.input(0), node.graph("then_branch"), node.graph("else_branch"));
}

Results loop(OnnxNode& node) {
  const auto carried =
      map_to_vector(axis_range(2, node.input_count()), [&](size_t i) { return node.any_input(i); });
  const Subgraph& source = node.graph("body");
  Subgraph body = source;
  // As in ONNX Runtime, the counter and the condition are vectors if the body declares them so.
  body.lower = [&](Builder& inner, std::vector<Array> arguments) {
    for (size_t i = 0; i < std::min<size_t>(source.declared_inputs.size(), 2); ++i) {
      const auto& declared = source.declared_inputs[i].shape;
      if (declared && !declared->empty()) arguments[i] = reshape(arguments[i], {1});
    }
    return source.lower(inner, arguments);
  };
  return build_loop(node.builder(), node.any_input(0), node.any_input(1), carried, body);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"If", branch},
    {"Loop", loop},
});

}  // namespace

std::span<const Operator> control_operators() { return kOperators; }

}  // namespace oj
