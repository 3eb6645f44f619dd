#include "jit/emit/math.h"

#include <cmath>
#include <numbers>

namespace oj::emit {
namespace {

using std::numbers::ln2;

// ln 2 in two parts, the first with few enough bits that its multiples are exact.
constexpr double kLn2High = 0.693359375;
constexpr double kLn2Low = ln2 - kLn2High;

constexpr int kMantissaBits = 23;
constexpr int kExponentBias = 127;

/// Coefficients from the constant term up.
Val polynomial(const Val& x, std::initializer_list<double> coefficients) {
  auto coefficient = std::rbegin(coefficients);
  Val sum = operand(*coefficient, x);
  while (++coefficient != std::rend(coefficients))
    sum = multiply_add(sum, x, operand(*coefficient, x));
  return sum;
}

Val clamp(const Val& x, double limit) { return min(max(x, -limit), limit); }

/// (e^r - 1) / r for |r| <= ln(2) / 2. The coefficients are a minimax fit.
Val expm1_over_x(const Val& r) {
  return polynomial(r, {1, 0.499999934, 0.166665206, 0.0416683879, 0.00836871561, 0.00138146016});
}

Val power_of_two(const Val& exponent) {
  return bitcast((exponent + kExponentBias) << kMantissaBits, DType::F32);
}

// Adding this rounds to an integer, which lands in the low bits.
constexpr double kShifter = 0x1.8p23;

/// `value` times 2 to the power of `shifted - kShifter`. The result may be subnormal or infinite.
Val scale(const Val& value, const Val& shifted) {
  constexpr int kLanes = 16;
  Function& f = value.function();
  if (!f.target().has("avx512f") || value.lanes() % kLanes != 0) {
    const Val exponent =
        bitcast(shifted, DType::I32) - bitcast(operand(kShifter, value), DType::I32);
    return value * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1));
  }
  const Val all_lanes = f.integer(DType::U16, -1);
  const Val current_rounding = f.integer(DType::I32, 4);
  std::vector<Val> parts;
  for (int first = 0; first < value.lanes(); first += kLanes) {
    const Val part = slice(value, first, kLanes);
    parts.push_back(call_intrinsic(
        "llvm.x86.avx512.mask.scalef.ps.512", part.type(),
        {part, slice(shifted - kShifter, first, kLanes), part, all_lanes, current_rounding}));
  }
  return join_lanes(parts);
}

// e^x is 2^n e^r.
Val exp(const Val& x) {
  constexpr double kUnderflow = 104;
  const Val capped = min(x, kUnderflow);
  const Val shifted = multiply_add(capped, operand(1 / ln2, x), operand(kShifter, x));
  const Val n = shifted - kShifter;
  const Val r =
      multiply_add(n, operand(-kLn2Low, x), multiply_add(n, operand(-kLn2High, x), capped));
  // Masked attention scores come here in droves, and a product that underflows is slow on some
  // CPUs.
  const Val vanishes = x <= -kUnderflow;
  return scale(select(vanishes, operand(0.0, x), multiply_add(expm1_over_x(r), r, operand(1.0, x))),
               select(vanishes, operand(kShifter, x), shifted));
}

Val expm1(const Val& x) { return select(abs(x) < ln2 / 2, x * expm1_over_x(x), exp(x) - 1); }

// x is 2^n m with m near 1, and log m is 2 atanh s for s = (m - 1) / (m + 1).
Val log(const Val& x, DType precision = DType::F32) {
  const Val is_subnormal = x < 0x1p-126;
  const Val bits = bitcast(select(is_subnormal, x * 0x1p23, x), DType::I32);
  const Val exponent =
      (bits - bitcast(operand(std::numbers::sqrt2 / 2, x), DType::I32)) >> kMantissaBits;
  const Val m = cast(bitcast(bits - (exponent << kMantissaBits), DType::F32), precision);
  const Val n = cast(select(is_subnormal, exponent - kMantissaBits, exponent), precision);
  const Val s = (m - 1) / (m + 1);
  const Val series =
      s * (precision == DType::F32
               ? polynomial(s * s, {2.0, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9})
               : polynomial(s * s, {2.0, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13}));
  const Val result =
      multiply_add(n, operand(kLn2High, n), multiply_add(n, operand(kLn2Low, n), series));
  const Val special = select(x < 0, operand(NAN, x), select(equal(x, 0), operand(-INFINITY, x), x));
  return select((x > 0) & (x < INFINITY), result, cast(special, precision));
}

// The second term makes up for what rounding 1 + x lost.
Val log1p(const Val& x) {
  const Val sum = x + 1;
  const Val lost = select((sum > 0) & (sum < INFINITY), (x - (sum - 1)) / sum, operand(0.0, x));
  return select(equal(x, 0), x, log(sum) + lost);
}

/// An odd function that rises to 1 by `limit`, as x P(x²) / Q(x²).
Val saturating(const Val& x, double limit, std::initializer_list<double> above,
               std::initializer_list<double> below) {
  const Val clamped = clamp(x, limit);
  const Val square = clamped * clamped;
  return clamp(clamped * polynomial(square, above) / polynomial(square, below), 1);
}

// Both are minimax fits of the relative error. The limits are a little past where they reach 1.
Val tanh(const Val& x) {
  return saturating(x, 9.6, {1, 0.13379717, 0.00349403351, 2.05834654e-05, 1.33190524e-08},
                    {1, 0.467130323, 0.0258710691, 0.000328309119, 7.76201096e-07});
}

Val erf(const Val& x) {
  return saturating(
      x, 4.1,
      {1.12837915, 0.190407392, 0.0527488503, 0.00376565817, 0.000284883915, 2.05008345e-06},
      {1, 0.502076898, 0.114109499, 0.0149692986, 0.00116254601, 3.80917379e-05});
}

/// Calls the C library on each lane in turn.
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

// x is a number of quarter turns and a remainder, which double precision finds well enough up to a
// point. A vector with a larger lane goes to the library.
Val sine(Op op, const Val& x) {
  constexpr double kLargestInline = 1e5;
  // π / 2 in two parts, like ln 2.
  constexpr double kQuarterTurn = 0x1.921fb544p0;
  constexpr double kQuarterTurnLow = 0x1.0b4611a626331p-34;
  const Val wide = cast(x, DType::F64);
  const Val shifted = cast(wide * (1 / kQuarterTurn), DType::F32) + kShifter;
  const Val turns = cast(shifted - kShifter, DType::F64);
  const Val rest = multiply_add(turns, operand(-kQuarterTurnLow, wide),
                                multiply_add(turns, operand(-kQuarterTurn, wide), wide));
  const Val r = select(equal(turns, 0), x, cast(rest, DType::F32));
  const Val quadrant = bitcast(shifted, DType::I32) + (op == Op::Cos ? 1 : 0);
  const Val odd = r * polynomial(r * r, {1, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880});
  const Val even =
      polynomial(r * r, {1, -1.0 / 2, 1.0 / 24, -1.0 / 720, 1.0 / 40320, -1.0 / 3628800});
  const Val magnitude = select(equal(quadrant & 1, 0), odd, even);
  const Variable result(select(equal(quadrant & 2, 0), magnitude, -magnitude));
  const Val is_large = abs(x) > kLargestInline;
  x.function().when(fold_lanes(Op::Or, is_large),
                    [&] { result.set(select(is_large, call_library(op, {x}), result.get())); });
  return result.get();
}

// |x|^y is e^t for t = y log |x|, whose error the exponential magnifies: so t is found in double.
Val pow(const Val& x, const Val& y) {
  const Val size = abs(x);
  const Val t = cast(y, DType::F64) * log(size, DType::F64);
  const Val high = cast(t, DType::F32);
  const Val low =
      select(abs(high) < 1000.0, cast(t - cast(high, DType::F64), DType::F32), operand(0.0, x));
  const Val magnitude = select(equal(y, 0) | equal(x, 1) | (equal(size, 1) & equal(y, y)),
                               operand(1.0, x), exp(high) * (low + 1));
  const Val is_whole = equal(unary(Op::Floor, y), y);
  const Val is_odd = is_whole & ~equal(unary(Op::Floor, y * 0.5), y * 0.5);
  const Val result = select(is_odd & (bitcast(x, DType::I32) < 0), -magnitude, magnitude);
  return select((x < 0) & (size < INFINITY) & ~is_whole, operand(NAN, x), result);
}

}  // namespace

Val apply(Op op, const std::vector<Val>& operands) {
  const Val& x = operands.front();
  const bool is_function = op >= Op::Exp || op == Op::Pow || (op == Op::Rem && is_float(x.dtype()));
  if (!is_function) return operands.size() == 2 ? binary(op, x, operands[1]) : unary(op, x);
  if (x.dtype() != DType::F32) return call_library(op, operands);
  switch (op) {
    case Op::Exp: return exp(x);
    case Op::Log: return log(x);
    case Op::Tanh: return tanh(x);
    case Op::Erf: return erf(x);
    case Op::Expm1: return expm1(x);
    case Op::Log1p: return log1p(x);
    case Op::Sin:
    case Op::Cos: return sine(op, x);
    case Op::Pow: return pow(x, operands[1]);
    default: return call_library(op, operands);
  }
}

}  // namespace oj::emit
