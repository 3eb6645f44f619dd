// The periodic functions and their inverses.
#include <numbers>

#include "jit/emit/math_parts.h"

namespace oj::emit {
namespace {

using std::numbers::pi;
using std::numbers::sqrt2;

double alternating(int n, double size) { return n % 2 == 0 ? size : -size; }

// x is a number of quarter turns and a remainder, which double precision finds well enough up to a
// point. A vector with a larger lane goes to the library.
Val periodic(Op op, const Val& x) {
  constexpr double kLargestInline = 1e5;
  const Val wide = cast(x, DType::F64);
  const Val shifted = cast(wide * (2 / pi), x.dtype()) + shifter_for(x);
  const Val turns = cast(shifted - shifter_for(x), DType::F64);
  // π / 2 in parts, all but the last with few enough bits that their multiples are exact.
  Val rest = fma(turns, -0x1.921fb544p0, wide);
  rest = is_single(x) ? fma(turns, -0x1.0b4611a626331p-34, rest)
                      : fma(turns, -0x1.3198a2e037073p-69, fma(turns, -0x1.0b4611a6p-34, rest));
  const Val r = select(equal(turns, 0), x, cast(rest, x.dtype()));
  const Val sine = r * series(r * r, is_single(x) ? 5 : 9,
                              [](int n) { return alternating(n, inverse_factorial(2 * n + 1)); });
  const Val cosine = series(r * r, is_single(x) ? 6 : 9,
                            [](int n) { return alternating(n, inverse_factorial(2 * n)); });
  const Val quadrant = bits_of(shifted) + (op == Op::Cos ? 1 : 0);
  const Val is_even = equal(quadrant & 1, 0);
  const Val size = select(is_even, sine, cosine);
  const Val result = op == Op::Tan ? size / select(is_even, cosine, -sine)
                                   : select(equal(quadrant & 2, 0), size, -size);
  return or_library(op, {x}, abs(x) > kLargestInline, result);
}

/// The angle of a point that has no negative coordinate. Turning it by an eighth or a quarter of a
/// circle leaves a tangent that is small enough for the series.
Val angle_of(const Val& y, const Val& x) {
  const Val is_steep = y > x * (sqrt2 + 1);
  const Val is_flat = y < x * (sqrt2 - 1);
  const auto by_slope = [&](const auto& flat, const auto& middle, const auto& steep) {
    return select(is_flat, operand(flat, y),
                  select(is_steep, operand(steep, y), operand(middle, y)));
  };
  const Val t = by_slope(y, y - x, -x) / by_slope(x, y + x, y);
  const Val ratio =
      series(t * t, is_single(y) ? 9 : 20, [](int n) { return alternating(n, 1.0 / (2 * n + 1)); });
  return fma(t, ratio, by_slope(0.0, pi / 4, pi / 2));
}

}  // namespace

Val trigonometric(Op op, const Val& x) {
  if (op == Op::Sin || op == Op::Cos || op == Op::Tan) return periodic(op, x);
  if (op == Op::Atan) return with_sign_of(x, angle_of(abs(x), operand(1.0, x)));
  const Val other_side = unary(Op::Sqrt, (1 - x) * (1 + x));
  if (op == Op::Asin) return with_sign_of(x, angle_of(abs(x), other_side));
  const Val angle = angle_of(other_side, abs(x));
  return select(x < 0, pi - angle, angle);
}

}  // namespace oj::emit
