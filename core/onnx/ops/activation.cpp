// Activation functions.
#include <array>

#include "core/onnx/build/node.h"
#include "core/onnx/ops/common/activations.h"

namespace oj {
namespace {

template <Expr (*kFormula)(const Expr& x)>
Results plain(OnnxNode& node) {
  return map(kFormula, node.input(0));
}

template <auto kFormula>
Results with_alpha(OnnxNode& node) {
  return map([&](const Expr& x) { return kFormula(x, node.real("alpha")); }, node.input(0));
}

/// For a formula that reads the node itself.
template <Expr (*kFormula)(const Expr& x, OnnxNode& node)>
Results with_node(OnnxNode& node) {
  return map([&](const Expr& x) { return kFormula(x, node); }, node.input(0));
}

Expr celu(const Expr& x, double alpha) {
  return select(x < 0, unary(Op::Expm1, x / alpha) * alpha, x);
}

Expr selu(const Expr& x, OnnxNode& node) { return elu(x, node.real("alpha")) * node.real("gamma"); }

Expr sloped_sigmoid(const Expr& x, OnnxNode& node) {
  return hard_sigmoid(x, node.real("alpha"), node.real("beta"));
}

Expr chosen_gelu(const Expr& x, OnnxNode& node) {
  return node.choice("approximate", {"none", "tanh"}) == 0 ? gelu(x) : tanh_gelu(x);
}

Expr shrink(const Expr& x, OnnxNode& node) {
  const Expr real = is_float(x.dtype()) ? x : cast(x, DType::F64);
  const double limit = node.real("lambd");
  const double bias = node.real("bias");
  return cast(select(real < -limit, real + bias, select(real > limit, real - bias, 0)), x.dtype());
}

/// The limits were attributes before opset 11.
Expr clip(const Expr& x, OnnxNode& node) {
  const auto limit = [&](const Expr& value, Op op, const char* name, size_t input) {
    if (node.has(name)) return binary(op, value, Expr::real(x.dtype(), node.real(name)));
    return node.has_input(input) ? binary(op, value, node.input(input).item()) : value;
  };
  return limit(limit(x, Op::Max, "min", 1), Op::Min, "max", 2);
}

Results parametric_relu(OnnxNode& node) {
  const Array x = node.input(0);
  Array slope = node.input(1);
  // Before opset 7, a vector of slopes runs along the channels.
  if (node.opset() < 7 && slope.rank() == 1 && x.rank() > 1) slope = along_axis(slope, 1, x.rank());
  return map(leaky_relu, x, slope);
}

// Files from before opset 10 have it too, and there no schema gives the default.
Expr thresholded(const Expr& x, OnnxNode& node) {
  return thresholded_relu(x, node.real("alpha", 1));
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Celu", with_alpha<celu>},
    {"Clip", with_node<clip>},
    {"Elu", with_alpha<elu>},
    {"Gelu", with_node<chosen_gelu>},
    {"HardSigmoid", with_node<sloped_sigmoid>},
    {"HardSwish", plain<hard_swish>},
    {"LeakyRelu", with_alpha<leaky_relu>},
    {"Mish", plain<mish>},
    {"PRelu", parametric_relu},
    {"Relu", plain<relu>},
    {"Selu", with_node<selu>},
    {"Shrink", with_node<shrink>},
    {"Sigmoid", plain<sigmoid>},
    {"Softplus", plain<softplus>},
    {"Softsign", plain<softsign>},
    {"Swish", with_alpha<swish>},
    {"ThresholdedRelu", with_node<thresholded>},
});

}  // namespace

std::span<const Operator> activation_operators() { return kOperators; }

}  // namespace oj
