#include "core/onnx/activations.h"

#include <numbers>

namespace oj {

using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

Expr relu(const Expr& x) { return max(x, 0); }
Expr leaky_relu(const Expr& x, const Expr& slope) { return select(x < 0, x * slope, x); }
Expr thresholded_relu(const Expr& x, double threshold) { return select(x > threshold, x, 0); }
Expr elu(const Expr& x, double alpha) { return select(x < 0, unary(Op::Expm1, x) * alpha, x); }
Expr sigmoid(const Expr& x) { return 1 / (1 + exp(-x)); }
Expr hard_sigmoid(const Expr& x, double alpha, double beta) { return clamp(x * alpha + beta, 0, 1); }
Expr swish(const Expr& x, double alpha) { return x * sigmoid(x * alpha); }
Expr hard_swish(const Expr& x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }
Expr softplus(const Expr& x) { return relu(x) + unary(Op::Log1p, exp(-abs(x))); }
Expr softsign(const Expr& x) { return x / (1 + abs(x)); }
Expr gelu(const Expr& x) { return x * 0.5 * (1 + erf(x * (1 / sqrt2))); }

// tanh(softplus(x)) is n / (n + 2) for n = eˣ(eˣ + 2), and rounds to 1 from x = 20 on.
Expr mish(const Expr& x) {
  const Expr power = exp(min(x, 20));
  const Expr n = power * (power + 2);
  return x * (n / (n + 2));
}

// (1 + tanh(y)) / 2 is the sigmoid of 2y, which takes one exponential and does not cancel.
Expr tanh_gelu(const Expr& x) {
  return x * sigmoid(x * (1 + x * x * 0.044715) * (2 * sqrt2 * inv_sqrtpi));
}

}  // namespace oj
