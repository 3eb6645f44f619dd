// Activation functions.
#include <array>
#include <cmath>
#include <numbers>

#include "core/onnx/node.h"

namespace oj {
namespace {

Expr sigmoid(const Expr& x) { return 1 / (1 + exp(-x)); }
Expr hard_sigmoid(const Expr& x, double alpha, double beta) {
  return clamp(x * alpha + beta, 0, 1);
}
Expr elu(const Expr& x, double alpha) { return select(x < 0, unary(Op::Expm1, x) * alpha, x); }

/// The row for an operator whose formula takes an element and reads the node's attributes.
template <Expr (*kFormula)(const Expr& x, OnnxNode& node)>
Results each(OnnxNode& node) {
  return map([&](const Expr& x) { return kFormula(x, node); }, node.input(0));
}

Expr relu(const Expr& x, OnnxNode&) { return max(x, 0); }
Expr logistic(const Expr& x, OnnxNode&) { return sigmoid(x); }
Expr softplus(const Expr& x, OnnxNode&) { return max(x, 0) + unary(Op::Log1p, exp(-abs(x))); }
Expr softsign(const Expr& x, OnnxNode&) { return x / (1 + abs(x)); }
Expr hard_swish(const Expr& x, OnnxNode&) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }
Expr swish(const Expr& x, OnnxNode& node) { return x * sigmoid(x * node.real("alpha")); }
Expr exponential(const Expr& x, OnnxNode& node) { return elu(x, node.real("alpha")); }
Expr selu(const Expr& x, OnnxNode& node) { return elu(x, node.real("alpha")) * node.real("gamma"); }
Expr leaky(const Expr& x, OnnxNode& node) { return select(x < 0, x * node.real("alpha"), x); }
Expr thresholded(const Expr& x, OnnxNode& node) { return select(x > node.real("alpha"), x, 0); }

Expr hard_logistic(const Expr& x, OnnxNode& node) {
  return hard_sigmoid(x, node.real("alpha"), node.real("beta"));
}

Expr celu(const Expr& x, OnnxNode& node) {
  const double alpha = node.real("alpha");
  return select(x < 0, unary(Op::Expm1, x / alpha) * alpha, x);
}

Expr gelu(const Expr& x, OnnxNode& node) {
  using std::numbers::inv_sqrtpi;
  using std::numbers::sqrt2;
  if (node.choice("approximate", {"none", "tanh"}) == 0)
    return x * 0.5 * (1 + erf(x * (1 / sqrt2)));
  // (1 + tanh(y)) / 2 is the sigmoid of 2y, which takes one exponential and does not cancel.
  return x * sigmoid(x * (1 + x * x * 0.044715) * (2 * sqrt2 * inv_sqrtpi));
}

/// tanh(softplus(x)) is n / (n + 2) for n = eˣ(eˣ + 2), and rounds to 1 from x = 20 on.
Expr mish(const Expr& x, OnnxNode&) {
  const Expr power = exp(min(x, 20));
  const Expr n = power * (power + 2);
  return x * (n / (n + 2));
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
  return map([](const Expr& value,
                const Expr& factor) { return select(value < 0, value * factor, value); },
             x, slope);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Celu", each<celu>},
    {"Clip", each<clip>},
    {"Elu", each<exponential>},
    {"Gelu", each<gelu>},
    {"HardSigmoid", each<hard_logistic>},
    {"HardSwish", each<hard_swish>},
    {"LeakyRelu", each<leaky>},
    {"Mish", each<mish>},
    {"PRelu", parametric_relu},
    {"Relu", each<relu>},
    {"Selu", each<selu>},
    {"Shrink", each<shrink>},
    {"Sigmoid", each<logistic>},
    {"Softplus", each<softplus>},
    {"Softsign", each<softsign>},
    {"Swish", each<swish>},
    {"ThresholdedRelu", each<thresholded>},
});

}  // namespace

std::span<const Operator> activation_operators() { return kOperators; }

}  // namespace oj
