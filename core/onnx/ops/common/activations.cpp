#include "core/onnx/ops/common/activations.h"

#include <array>
#include <numbers>
#include <span>

namespace oj {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

/// The chance that a standard normal value exceeds `t`, which is not negative. The error is about
/// 1e-7 at most, and up to t = 6 also below 1e-4 of the result.
Expr normal_tail(const Expr& t) {
  // A weighted minimax fit of log(erfc(t / √2)) + t² / 2, from the eighth power down to the first.
  constexpr std::array kCoefficients{-3.75384851e-07, 6.69148702e-06, -2.42957885e-05,
                                     -0.000359963418, 0.0052473146,   -0.0366237087,
                                     0.181772172,     -0.797892127};
  constexpr double kEndOfFit = 6;
  const Expr fitted = min(t, kEndOfFit);
  Expr sum = kCoefficients.front();
  for (const double coefficient : std::span(kCoefficients).subspan(1))
    sum = multiply_add(sum, fitted, coefficient);
  return exp(multiply_add(sum, fitted, t * t * -0.5)) * 0.5;
}

}  // namespace

Expr relu(const Expr& x) { return max(x, 0); }
Expr leaky_relu(const Expr& x, const Expr& slope) { return select(x < 0, x * slope, x); }
Expr thresholded_relu(const Expr& x, double threshold) { return select(x > threshold, x, 0); }
Expr elu(const Expr& x, double alpha) { return select(x < 0, unary(Op::Expm1, x) * alpha, x); }
Expr sigmoid(const Expr& x) { return 1 / (1 + exp(-x)); }
Expr hard_sigmoid(const Expr& x, double alpha, double beta) {
  return clamp(multiply_add(x, alpha, beta), 0, 1);
}
Expr swish(const Expr& x, double alpha) { return x * sigmoid(x * alpha); }
Expr hard_swish(const Expr& x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }
Expr softplus(const Expr& x) { return relu(x) + unary(Op::Log1p, exp(-abs(x))); }
Expr softsign(const Expr& x) { return x / (1 + abs(x)); }

// In f32, 1 + erf has few digits left where x is well below zero, so the tail is computed itself.
Expr gelu(const Expr& x) {
  if (x.dtype() == DType::F64) return x * 0.5 * (1 + erf(x / sqrt2));
  const Expr tail = normal_tail(abs(x));
  return x * select(x < 0, tail, 1 - tail);
}

// tanh(softplus(x)) is n / (n + 2) for n = eˣ(eˣ + 2), and rounds to 1 from x = 20 on.
Expr mish(const Expr& x) {
  const Expr power = exp(min(x, 20));
  const Expr n = power * (power + 2);
  return x * (n / (n + 2));
}

// (1 + tanh(y)) / 2 is the sigmoid of 2y, which takes one exponential and does not cancel.
Expr tanh_gelu(const Expr& x) {
  return x * sigmoid(x * multiply_add(x * x, 0.044715, 1) * (2 * sqrt2 * inv_sqrtpi));
}

}  // namespace oj
