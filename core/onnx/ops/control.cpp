// Control flow.
#include <array>

#include "core/onnx/control_flow.h"

namespace oj {
namespace {

Results branch(OnnxNode& node) {
  return build_if(node.input(0), node.graph("then_branch"), node.graph("else_branch"));
}

Results loop(OnnxNode& node) {
  const auto carried =
      map_to_vector(axis_range(2, node.input_count()), [&](size_t i) { return node.any_input(i); });
  return build_loop(node.builder(), node.optional_input(0), node.optional_input(1), carried,
                    node.graph("body"));
}

constexpr auto kOperators = std::to_array<Operator>({
    {"If", branch},
    {"Loop", loop},
});

}  // namespace

std::span<const Operator> control_operators() { return kOperators; }

}  // namespace oj
