// Exponentials, logarithms and powers.
#include <array>
#include <cmath>
#include <numbers>

#include "jit/emit/math.h"
#include "jit/emit/math_parts.h"

namespace oj::emit {
namespace {

using std::numbers::ln2;

struct Format {
  int mantissa_bits;
  int exponent_bias;
  double underflow;  ///< e to the minus this is zero, and e to this is infinite.
  // ln 2 in two parts, the first with few enough bits that its multiples are exact.
  double ln2_high;
  double ln2_low;
};

constexpr Format kSingle{23, 127, 104, 0.693359375, ln2 - 0.693359375};
constexpr Format kDouble{52, 1023, 746, 0x1.62e42feep-1, 0x1.a39ef35793c76p-33};

const Format& format_of(const Val& x) { return is_single(x) ? kSingle : kDouble; }

// Half of e to this is still a normal f32.
constexpr double kLeastNormalPower = -86;

/// `factor` times (e^r - 1) / r for |r| <= ln(2) / 2. The coefficients for f32 are a minimax fit.
Val expm1_over_x(const Val& r, double factor = 1) {
  constexpr std::array kFit{1.0,          0.499999934,   0.166665206,
                            0.0416683879, 0.00836871561, 0.00138146016};
  return is_single(r) ? series(r, kFit.size(), [&](int n) { return factor * kFit[n]; })
                      : series(r, 13, [&](int n) { return factor * inverse_factorial(n + 1); });
}

/// `value` times 2 to the power of `shifted` less the shifter. It may be subnormal or infinite.
Val scale(const Val& value, const Val& shifted) {
  constexpr int kLanes = 16;
  Function& f = value.function();
  if (!f.target().has("avx512f") || !is_single(value) || value.lanes() % kLanes != 0) {
    const Format& format = format_of(value);
    const auto power_of_two = [&](const Val& exponent) {
      return bitcast((exponent + format.exponent_bias) << format.mantissa_bits, value.dtype());
    };
    const Val exponent = bits_of(shifted) - bits_of(operand(shifter_for(value), value));
    return value * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1));
  }
  const Val all_lanes = f.integer(DType::U16, -1);
  const Val current_rounding = f.integer(DType::I32, 4);
  const Val exponent = shifted - shifter_for(value);
  std::vector<Val> parts;
  for (int first = 0; first < value.lanes(); first += kLanes) {
    const Val part = slice(value, first, kLanes);
    parts.push_back(
        call_intrinsic("llvm.x86.avx512.mask.scalef.ps.512", part.type(),
                       {part, slice(exponent, first, kLanes), part, all_lanes, current_rounding}));
  }
  return join_lanes(parts);
}

/// e^x is 2^n e^r. `power_of` gets r in two parts: one that is exact, and a multiple of ln2_low.
Val exp_by(const Val& x, double cutoff, FunctionRef<Val(const Val& high, const Val& n)> power_of) {
  const Format& format = format_of(x);
  const Val capped = min(x, format.underflow);
  const Val shifted = fma(capped, 1 / ln2, shifter_for(x));
  const Val n = shifted - shifter_for(x);
  const Val power = power_of(fma(n, -format.ln2_high, capped), n);
  // Masked attention scores come here in droves, and a product that underflows is slow on some
  // CPUs.
  const Val vanishes = x <= std::max(cutoff, -format.underflow);
  return scale(select(vanishes, operand(0.0, x), power),
               select(vanishes, operand(shifter_for(x), x), shifted));
}

/// The same in f32 where no result is subnormal, as 2^(n - 1) times 2e^r. One factor then covers
/// the whole range, and its exponent lies ready in the low bits of the shifted argument.
Val normal_exp(const Val& x, double cutoff) {
  constexpr double kOverflow = 89;
  const double shifter = shifter_for(x) + kSingle.exponent_bias - 1;
  const Val capped = min(x, kOverflow);
  const Val shifted = fma(capped, 1 / ln2, shifter);
  const Val n = shifted - shifter;
  const Val r = fma(n, -kSingle.ln2_low, fma(n, -kSingle.ln2_high, capped));
  const Val factor = bitcast(bits_of(shifted) << kSingle.mantissa_bits, DType::F32);
  const Val zero = operand(0.0, x);
  return select(x <= cutoff, zero, fma(expm1_over_x(r, 2), r, 2.0)) *
         select(x <= cutoff, zero, factor);
}

/// A positive x as 2^n m, with m within a factor of the root of 2 from 1.
struct Normalized {
  Val m;
  Val n;
};

Normalized normalize(const Val& x, DType precision) {
  const Format& format = format_of(x);
  const Val is_subnormal = x < std::ldexp(1.0, 1 - format.exponent_bias);
  const Val bits = bits_of(select(is_subnormal, x * std::ldexp(1.0, format.mantissa_bits), x));
  const Val exponent =
      (bits - bits_of(operand(std::numbers::sqrt2 / 2, x))) >> format.mantissa_bits;
  const Val n = cast(select(is_subnormal, exponent - format.mantissa_bits, exponent), DType::I32);
  return {cast(bitcast(bits - (exponent << format.mantissa_bits), x.dtype()), precision),
          cast(n, precision)};
}

/// `finite` where `x` is positive and finite, and elsewhere the logarithm of `x`.
Val log_or_special(const Val& x, const Val& finite) {
  const Val special = select(x < 0, operand(NAN, x), select(equal(x, 0), operand(-INFINITY, x), x));
  return select((x > 0) & (x < INFINITY), finite, cast(special, finite.dtype()));
}

// log m is 2 atanh s, for s = (m - 1) / (m + 1).
Val log(const Val& x, DType precision, int terms) {
  const auto [m, n] = normalize(x, precision);
  const Val s = (m - 1) / (m + 1);
  const Val of_m = s * series(s * s, terms, [](int i) { return 2.0 / (2 * i + 1); });
  return log_or_special(x, fma(n, format_of(n).ln2_high, fma(n, format_of(n).ln2_low, of_m)));
}

/// A number with twice the precision of its type.
struct Extended {
  Val high;
  Val low;
};

/// `larger` is zero, or no smaller in size than `smaller`.
Extended exact_sum(const Val& larger, const Val& smaller) {
  const Val sum = larger + smaller;
  return {sum, larger - sum + smaller};
}

Extended times(const Extended& a, const Extended& b) {
  const Val product = a.high * b.high;
  return {product, fma(a.low, b.high, fma(a.high, b.low, fma(a.high, b.high, -product)))};
}

/// The same series as in `log`, with its first two terms kept to about 65 bits.
Extended extended_log(const Val& x) {
  const auto [m, n] = normalize(x, DType::F64);
  const Extended divisor = exact_sum(operand(1.0, m), m);
  const Val inverse = 1 / divisor.high;
  const Val quotient = (m - 1) * inverse;
  const Val remainder = fma(-quotient, divisor.low, fma(-quotient, divisor.high, m - 1));
  const Extended s{quotient, remainder * inverse};
  const Extended square = times(s, s);
  const Val higher = square.high * series(square.high, 11, [](int i) { return 2.0 / (2 * i + 5); });
  const Extended factor = exact_sum(operand(2.0 / 3, m), higher);
  const Extended rest = times(times(square, s), {factor.high, factor.low + 0x1.5555555555555p-55});
  const Extended of_m = exact_sum(2 * s.high, rest.high);
  const Extended sum = exact_sum(n * kDouble.ln2_high, of_m.high);
  return exact_sum(sum.high, fma(n, kDouble.ln2_low, sum.low + of_m.low + fma(s.low, 2, rest.low)));
}

// x^y is e^t for t = y log x, whose error the exponential magnifies: so t needs twice the
// precision.
Val single_power(const Val& x, const Val& y) {
  const Val t = cast(y, DType::F64) * log(x, DType::F64, 7);
  const Val high = cast(t, DType::F32);
  const Val low =
      select(abs(high) < 1000.0, cast(t - cast(high, DType::F64), DType::F32), operand(0.0, x));
  return exp(high) * (low + 1);
}

// Its error before the last rounding is below half a unit, so a power that f64 holds is exact.
Val double_power(const Val& x, const Val& y) {
  const Extended logarithm = extended_log(x);
  const Val t = y * log_or_special(x, logarithm.high);
  const Val low =
      select(abs(t) < 1000.0, fma(y, logarithm.low, fma(y, logarithm.high, -t)), operand(0.0, x));
  return exp_by(t, -INFINITY, [&](const Val& high, const Val& n) {
    const Val small = fma(n, -kDouble.ln2_low, low);
    const Val r = high + small;
    const Extended start = exact_sum(operand(1.0, r), high);
    const Val rest = series(r, 13, [](int i) { return inverse_factorial(i + 2); });
    return start.high + fma(r * r, rest, start.low + small);
  });
}

}  // namespace

Val exp(const Val& x) { return exp_above(x, -INFINITY); }

Val exp_above(const Val& x, double cutoff) {
  if (is_single(x) && cutoff > kLeastNormalPower && !x.function().target().has("avx512f"))
    return normal_exp(x, cutoff);
  return exp_by(x, cutoff, [](const Val& high, const Val& n) {
    const Val r = fma(n, -format_of(n).ln2_low, high);
    return fma(expm1_over_x(r), r, 1.0);
  });
}

Val expm1(const Val& x) { return select(abs(x) < ln2 / 2, x * expm1_over_x(x), exp(x) - 1); }

Val log(const Val& x) { return log(x, x.dtype(), is_single(x) ? 5 : 11); }

// The second term makes up for what rounding 1 + x lost.
Val log1p(const Val& x) {
  const Val sum = x + 1;
  const Val lost = select((sum > 0) & (sum < INFINITY), (x - (sum - 1)) / sum, operand(0.0, x));
  return select(equal(x, 0), x, log(sum) + lost);
}

Val pow(const Val& x, const Val& y) {
  if (!is_single(x) && !x.function().target().has_fma) return call_library(Op::Pow, {x, y});
  const Val size = abs(x);
  const Val magnitude =
      select(equal(y, 0) | equal(x, 1) | (equal(size, 1) & equal(y, y)), operand(1.0, x),
             (is_single(x) ? single_power : double_power)(size, y));
  const Val is_whole = equal(unary(Op::Floor, y), y);
  const Val is_odd = is_whole & ~equal(unary(Op::Floor, y * 0.5), y * 0.5);
  const Val result = select(is_odd & (bits_of(x) < 0), -magnitude, magnitude);
  return select((x < 0) & (size < INFINITY) & ~is_whole, operand(NAN, x), result);
}

}  // namespace oj::emit
