// The functions that are built on exponentials, the remainder, and the choice among all of them.
#include "jit/emit/math.h"

#include <cmath>
#include <numbers>

#include "jit/emit/math_parts.h"

namespace oj::emit {
namespace {

Val clamp(const Val& x, double limit) { return min(max(x, -limit), limit); }

/// An odd function that rises to 1 by `limit`, as x P(x²) / Q(x²).
Val saturating(const Val& x, double limit, const std::vector<double>& above,
               const std::vector<double>& below) {
  const Val clamped = clamp(x, limit);
  const Val square = clamped * clamped;
  return clamp(clamped * polynomial(square, above) / polynomial(square, below), 1);
}

// In f32 these two are minimax fits of the relative error. The limits are a little past where the
// functions reach 1.
Val tanh(const Val& x) {
  if (is_single(x)) {
    return saturating(x, 9.6, {1, 0.13379717, 0.00349403351, 2.05834654e-05, 1.33190524e-08},
                      {1, 0.467130323, 0.0258710691, 0.000328309119, 7.76201096e-07});
  }
  const Val growth = expm1(2 * min(abs(x), 20));
  return with_sign_of(x, growth / (growth + 2));
}

Val erf(const Val& x) {
  if (is_single(x)) {
    return saturating(
        x, 4.1,
        {1.12837915, 0.190407392, 0.0527488503, 0.00376565817, 0.000284883915, 2.05008345e-06},
        {1, 0.502076898, 0.114109499, 0.0149692986, 0.00116254601, 3.80917379e-05});
  }
  const Val size = min(abs(x), 6);
  const Val near_zero = size * series(-size * size, 18, [](int n) {
                          return 2 * std::numbers::inv_sqrtpi * inverse_factorial(n) / (2 * n + 1);
                        });
  // A Chebyshev fit of erfc(x) e^(x²) from 1 to 6.
  const Val scaled_tail =
      polynomial((size - 2.5) / (size + 2.5),
                 {0.2108063640611436, -0.37173673394897294, 0.2517131932174488,
                  -0.12503305237891782, 0.03992253907546523, -0.003993701160123029,
                  -0.0026423659518134547, 0.0008759152875774328, 0.0002283799633257643,
                  -0.00012887483134837842, -3.4175718896856294e-05, 1.8596747731144528e-05,
                  7.499735050763299e-06, -2.2328516517555215e-06, -1.587633893127344e-06});
  return with_sign_of(x, select(size < 1, near_zero, fma(-scaled_tail, exp(-size * size), 1.0)));
}

// Just short of their overflow e^x has overflowed already, so there they square e^(x / 2).
Val hyperbolic(Op op, const Val& x) {
  const Val size = abs(x);
  const Val is_huge = size > (is_single(x) ? 88 : 709);
  const Val exponent = select(is_huge, size * 0.5, size);
  const Val power = exp(exponent);
  const auto half_of = [&](const Val& sum) {
    return 0.5 * sum * select(is_huge, power, operand(1, x));
  };
  if (op == Op::Cosh) return half_of(power + 1 / power);
  const Val near_zero = size * series(size * size, is_single(x) ? 5 : 9,
                                      [](int n) { return inverse_factorial(2 * n + 1); });
  return with_sign_of(x, select(size < 1, near_zero, half_of(power - 1 / power)));
}

// Both are log(x + sqrt(x² ± 1)), written to keep its digits near 0 and not to overflow.
Val inverse_hyperbolic(Op op, const Val& x) {
  const Val t = op == Op::Asinh ? abs(x) : x - 1;
  const Val excess = op == Op::Asinh ? t * t / (1 + unary(Op::Sqrt, fma(t, t, 1.0)))
                                     : unary(Op::Sqrt, t * (t + 2));
  const Val is_huge = t > 1e17;
  const Val size = log1p(select(is_huge, t, t + excess)) +
                   select(is_huge, operand(std::numbers::ln2, x), operand(0.0, x));
  return op == Op::Asinh ? with_sign_of(x, size) : select(x < 1, operand(NAN, x), size);
}

Val atanh(const Val& x) { return with_sign_of(x, 0.5 * log1p(2 * abs(x) / (1 - abs(x)))); }

// A fused multiply-add gives the exact remainder as long as the quotient's digits all fit, and so
// does f64 for f32. A quotient that was rounded up leaves it negative.
Val remainder(const Val& x, const Val& y) {
  const bool has_fma = x.function().target().has_fma;
  if (!has_fma && !is_single(x)) return call_library(Op::Rem, {x, y});
  const DType wide = has_fma ? x.dtype() : DType::F64;
  const Val quotient = unary(Op::Floor, abs(x) / abs(y));
  const Val rest =
      cast(fma(cast(-quotient, wide), cast(abs(y), wide), cast(abs(x), wide)), x.dtype());
  const Val is_easy = (quotient < shifter_for(x)) & (abs(y) < INFINITY);
  return or_library(Op::Rem, {x, y}, ~is_easy,
                    with_sign_of(x, select(rest < 0, rest + abs(y), rest)));
}

}  // namespace

Val polynomial(const Val& x, const std::vector<double>& coefficients) {
  Val sum = operand(coefficients.back(), x);
  for (size_t n = coefficients.size() - 1; n-- > 0;) sum = fma(sum, x, coefficients[n]);
  return sum;
}

Val series(const Val& x, int terms, FunctionRef<double(int)> coefficient) {
  std::vector<double> coefficients(terms);
  for (int n = 0; n < terms; ++n) coefficients[n] = coefficient(n);
  return polynomial(x, coefficients);
}

double inverse_factorial(int n) {
  double factorial = 1;
  for (int factor = 2; factor <= n; ++factor) factorial *= factor;
  return 1 / factorial;
}

Val with_sign_of(const Val& x, const Val& size) {
  return bitcast(bits_of(size) | (bits_of(x) & bits_of(operand(-0.0, x))), x.dtype());
}

Val call_library(Op op, const std::vector<Val>& operands) {
  Function& f = operands.front().function();
  const DType dtype = operands.front().dtype();
  const std::string name =
      (op == Op::Rem ? "fmod" : to_string(op)) + (dtype == DType::F32 ? "f" : "");
  const int lanes = std::max(operands.front().lanes(), operands.back().lanes());
  if (lanes == 1) return f.call_library(name, operands);
  const std::vector<Pointer> arrays = map_to_vector(operands, [&](const Val& value) {
    const Pointer array = f.local_array(dtype, lanes);
    array.store(splat(value, lanes));
    return array;
  });
  f.loop(f.index(0), f.index(lanes), 1, [&](const Val& lane) {
    const auto arguments =
        map_to_vector(arrays, [&](const Pointer& array) { return (array + lane).load(); });
    (arrays.front() + lane).store(f.call_library(name, arguments));
  });
  return arrays.front().load(lanes);
}

Val or_library(Op op, const std::vector<Val>& operands, const Val& is_hard, const Val& value) {
  const Variable result(value);
  value.function().rarely(any_lane(is_hard),
                          [&] { result.set(select(is_hard, call_library(op, operands), value)); });
  return result.get();
}

Val apply(Op op, const std::vector<Val>& operands) {
  const Val& x = operands.front();
  const Val& y = operands.back();
  if (op == Op::Rem && is_float(x.dtype())) return remainder(x, y);
  switch (op) {
    case Op::Pow: return pow(x, y);
    case Op::Exp: return exp(x);
    case Op::Log: return log(x);
    case Op::Tanh: return tanh(x);
    case Op::Erf: return erf(x);
    case Op::Expm1: return expm1(x);
    case Op::Log1p: return log1p(x);
    case Op::Sinh:
    case Op::Cosh: return hyperbolic(op, x);
    case Op::Asinh:
    case Op::Acosh: return inverse_hyperbolic(op, x);
    case Op::Atanh: return atanh(x);
    default: break;
  }
  if (op >= Op::Exp) return trigonometric(op, x);
  return operands.size() == 2 ? binary(op, x, y) : unary(op, x);
}

}  // namespace oj::emit
