#include "core/onnx/build/narrow_types.h"

#include <cmath>

namespace oj {
namespace {

/// What the codes after the largest number stand for.
enum class Specials : uint8_t {
  None,
  NaN,
  InfinityAndNaN,
  NaNForMinusZero,  ///< The next code is the sign bit alone.
};

/// A binary float: a sign bit, a biased exponent and a mantissa.
struct Format {
  int mantissa_bits;
  int bias;
  int largest = 0;  ///< The code of the largest finite number, in a narrow format.
  Specials specials = Specials::InfinityAndNaN;

  double smallest_normal() const { return std::ldexp(1.0, 1 - bias); }
  double smallest_subnormal() const { return std::ldexp(smallest_normal(), -mantissa_bits); }
};

constexpr Format kF32{23, 127};
constexpr Format kF64{52, 1023};
constexpr int kQuietNaNOfE5M2 = 0x7e;
constexpr int kNaNOfE8M0 = 0xff;

Format format_of(DType dtype) {
  switch (dtype) {
    case DType::F8E4M3FN: return {3, 7, 0x7e, Specials::NaN};
    case DType::F8E4M3FNUZ: return {3, 8, 0x7f, Specials::NaNForMinusZero};
    case DType::F8E5M2: return {2, 15, 0x7b, Specials::InfinityAndNaN};
    case DType::F8E5M2FNUZ: return {2, 16, 0x7f, Specials::NaNForMinusZero};
    case DType::F6E2M3: return {3, 1, 0x1f, Specials::None};
    case DType::F6E3M2: return {2, 3, 0x1f, Specials::None};
    case DType::F4E2M1: return {1, 1, 0x7, Specials::None};
    default: invalid_model("expected a real number, but got {}", dtype);
  }
}

Expr decode_float(const Expr& code, DType stored) {
  const Format format = format_of(stored);
  const int sign_bit = 1 << (bit_width(stored) - 1);
  const Expr magnitude = code & (sign_bit - 1);
  const Expr normal = (magnitude << (kF32.mantissa_bits - format.mantissa_bits)) +
                      ((kF32.bias - format.bias) << kF32.mantissa_bits);
  Expr value = select(magnitude < (1 << format.mantissa_bits),
                      cast(magnitude, DType::F32) * format.smallest_subnormal(),
                      bitcast(normal, DType::F32));
  if (format.specials == Specials::NaNForMinusZero) {
    value = select(equal(code, sign_bit), NAN, value);
  } else if (format.specials != Specials::None) {
    value = select(magnitude > format.largest, NAN, value);
  }
  if (format.specials == Specials::InfinityAndNaN) {
    value = select(equal(magnitude, format.largest + 1), INFINITY, value);
  }
  return select(equal(code & sign_bit, 0), value, -value);
}

Expr decode_power_of_two(const Expr& code) {
  // The smallest is a subnormal f32.
  const Expr bits = max(code << kF32.mantissa_bits, 1 << (kF32.mantissa_bits - 1));
  return select(equal(code, kNaNOfE8M0), NAN, bitcast(bits, DType::F32));
}

/// The code of a positive number rounded to nearest even, as if the exponent had no upper limit.
Expr round_magnitude(const Expr& magnitude, const Format& format) {
  const bool is_double = magnitude.dtype() == DType::F64;
  const Format source = is_double ? kF64 : kF32;
  const Expr bits = bitcast(magnitude, is_double ? DType::I64 : DType::I32);
  const int dropped = source.mantissa_bits - format.mantissa_bits;
  const Expr rounded = bits + ((int64_t{1} << (dropped - 1)) - 1) + ((bits >> dropped) & 1);
  const Expr normal = (rounded >> dropped) - ((source.bias - format.bias) << format.mantissa_bits);
  const Expr subnormal = round_even(magnitude / format.smallest_subnormal());
  return select(magnitude < format.smallest_normal(), cast(subnormal, DType::I32),
                cast(normal, DType::I32));
}

Expr encode_float(const Expr& number, DType stored, bool saturate) {
  const Format format = format_of(stored);
  const bool is_double = number.dtype() == DType::F64;
  const Expr value = is_double ? number : cast(number, DType::F32);
  const int overflow = format.largest + (saturate || format.specials == Specials::None ? 0 : 1);
  const int sign_bit = 1 << (bit_width(stored) - 1);
  const int nan =
      format.specials == Specials::InfinityAndNaN ? kQuietNaNOfE5M2 : format.largest + 1;
  const Expr code = select(is_nan(value), nan, min(round_magnitude(abs(value), format), overflow));
  Expr is_negative = bitcast(value, is_double ? DType::I64 : DType::I32) < 0;
  if (format.specials == Specials::NaNForMinusZero) is_negative = is_negative & (code > 0);
  return cast(select(is_negative, code | sign_bit, code), DType::U8);
}

/// An integer wraps. A float that is out of range, which ONNX leaves open, is zero as in ml_dtypes.
Expr encode_integer(const Expr& value, DType stored) {
  const int count = 1 << bit_width(stored);
  Expr bits = cast(value, DType::U8) & (count - 1);
  if (!is_float(value.dtype())) return bits;
  const int lowest = is_signed_integer(stored) ? -count / 2 : 0;
  return select((value > lowest - 1) & (value < lowest + count), bits, 0);
}

/// An f64 as an f32 whose last bit is set if anything was lost, so that it can be rounded again.
Expr round_to_odd(const Expr& value) {
  const Expr nearest = cast(value, DType::F32);
  const Expr widened = cast(nearest, DType::F64);
  const Expr bits = bitcast(nearest, DType::I32);
  const Expr odd = select(abs(widened) > abs(value), bits - 1, bits) | 1;
  return select(equal(widened, value), nearest, bitcast(odd, DType::F32));
}

}  // namespace

Expr decode(const Expr& element, DType stored) {
  if (has_arithmetic(stored)) return element;
  const int unused_bits = 8 - bit_width(stored);
  if (is_signed_integer(stored)) return (cast(element, DType::I8) << unused_bits) >> unused_bits;
  if (is_unsigned_integer(stored)) return element & (UINT8_MAX >> unused_bits);
  const Expr code = cast(element, DType::I32);
  return stored == DType::F8E8M0 ? decode_power_of_two(code) : decode_float(code, stored);
}

Expr encode(const Expr& value, DType stored, bool saturate) {
  if (value.dtype() == DType::F64 && (stored == DType::F16 || stored == DType::BF16)) {
    return cast(round_to_odd(value), stored);
  }
  if (has_arithmetic(stored)) return cast(value, stored);
  if (is_integer(stored)) return encode_integer(value, stored);
  if (stored == DType::F8E8M0) return encode_power_of_two(value, Rounding::Up, saturate);
  return encode_float(value, stored, saturate);
}

Expr encode_power_of_two(const Expr& value, Rounding rounding, bool saturate) {
  // As an f64, every number in range is normal, and so its exponent field is its logarithm.
  const Expr magnitude = abs(cast(value, DType::F64));
  const int64_t one = int64_t{1} << kF64.mantissa_bits;
  const int64_t carry = rounding == Rounding::Up     ? one - 1
                        : rounding == Rounding::Down ? 0
                                                     : one / 2;
  const Expr exponent = (bitcast(magnitude, DType::I64) + carry) >> kF64.mantissa_bits;
  const Expr code = cast(exponent, DType::I32) - (kF64.bias - kF32.bias);
  const Expr fitted = saturate ? clamp(code, 0, kNaNOfE8M0 - 1)
                               : select(in_range(code, kNaNOfE8M0), code, kNaNOfE8M0);
  return cast(select(is_nan(magnitude), kNaNOfE8M0, fitted), DType::U8);
}

}  // namespace oj
