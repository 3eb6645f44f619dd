// Activation functions. Those that are missing here expand well from ONNX's own definitions.
#include <array>
#include <cmath>

#include "core/onnx/node.h"

namespace oj {
namespace {

Expr relu(const Expr& x) { return max(x, 0); }
Expr sigmoid(const Expr& x) { return 1 / (1 + exp(-x)); }
Expr softplus(const Expr& x) { return relu(x) + unary(Op::Log1p, exp(-abs(x))); }

template <Expr (*kFormula)(const Expr&)>
Results plain(OnnxNode& node) {
  return map(kFormula, node.input(0));
}

Results clip(OnnxNode& node) {
  const auto limit = [&](const Expr& x, Op op, const char* name, size_t input) {
    if (node.has(name)) return binary(op, x, node.real(name));
    return node.has_input(input) ? binary(op, x, node.input(input).item()) : x;
  };
  return map([&](const Expr& x) { return limit(limit(x, Op::Max, "min", 1), Op::Min, "max", 2); },
             node.input(0));
}

/// Before opset 13, these operators work on all the axes from `axis` on.
Axes softmax_axes(OnnxNode& node) {
  const Array x = node.input(0);
  const size_t axis = x.axis(node.integer("axis"));
  return axis_range(axis, node.opset() < 13 ? x.rank() : axis + 1);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Clip", clip},
    {"Relu", plain<relu>},
    {"Sigmoid", plain<sigmoid>},
    {"Softmax",
     [](OnnxNode& node) -> Results { return softmax(node.input(0), softmax_axes(node)); }},
    {"Softplus", plain<softplus>},
});

}  // namespace

std::span<const Operator> activation_operators() { return kOperators; }

}  // namespace oj
