#include "core/base/dtype.h"

#include <array>
#include <bit>
#include <cmath>

namespace oj {
namespace {

enum class Family : uint8_t { Float, Signed, Unsigned, Other };

struct Traits {
  const char* name;
  int bits;
  Family family;
  DType arithmetic;
};

using enum Family;

constexpr auto kTraits = std::to_array<Traits>({
    {"undefined", 0, Other, DType::Undefined},
    {"float32", 32, Float, DType::F32},
    {"uint8", 8, Unsigned, DType::U8},
    {"int8", 8, Signed, DType::I8},
    {"uint16", 16, Unsigned, DType::U16},
    {"int16", 16, Signed, DType::I16},
    {"int32", 32, Signed, DType::I32},
    {"int64", 64, Signed, DType::I64},
    {"string", 64, Other, DType::I64},
    {"bool", 8, Other, DType::Bool},
    {"float16", 16, Float, DType::F32},
    {"float64", 64, Float, DType::F64},
    {"uint32", 32, Unsigned, DType::U32},
    {"uint64", 64, Unsigned, DType::U64},
    {"complex64", 64, Other, DType::U64},
    {"complex128", 128, Other, DType::Undefined},
    {"bfloat16", 16, Float, DType::F32},
    {"float8_e4m3fn", 8, Float, DType::U8},
    {"float8_e4m3fnuz", 8, Float, DType::U8},
    {"float8_e5m2", 8, Float, DType::U8},
    {"float8_e5m2fnuz", 8, Float, DType::U8},
    {"uint4", 4, Unsigned, DType::U8},
    {"int4", 4, Signed, DType::U8},
    {"float4_e2m1fn", 4, Float, DType::U8},
    {"float8_e8m0fnu", 8, Float, DType::U8},
    {"uint2", 2, Unsigned, DType::U8},
    {"int2", 2, Signed, DType::U8},
    {"float6_e2m3fn", 6, Float, DType::U8},
    {"float6_e3m2fn", 6, Float, DType::U8},
});

const Traits& traits(DType dtype) { return kTraits[static_cast<size_t>(dtype)]; }

}  // namespace

std::optional<DType> dtype_from_number(int64_t number) {
  if (number <= 0 || number >= std::ssize(kTraits)) return std::nullopt;
  return static_cast<DType>(number);
}

std::string to_string(DType dtype) { return traits(dtype).name; }
int64_t byte_size(DType dtype) { return (traits(dtype).bits + 7) / 8; }
int bit_width(DType dtype) { return traits(dtype).bits; }
bool is_float(DType dtype) { return traits(dtype).family == Float; }
bool is_signed_integer(DType dtype) { return traits(dtype).family == Signed; }
bool is_unsigned_integer(DType dtype) { return traits(dtype).family == Unsigned; }
DType arithmetic_type(DType dtype) { return traits(dtype).arithmetic; }

float f16_to_f32(uint16_t bits) {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t shifted = (bits & 0x7fffU) << 13;
  if ((bits & 0x7c00U) == 0x7c00U) return std::bit_cast<float>(sign | 0x7f800000U | shifted);
  if ((bits & 0x7c00U) != 0) return std::bit_cast<float>(sign | (shifted + (112U << 23)));
  const float subnormal = static_cast<float>(bits & 0x3ffU) * 0x1p-24F;
  return sign != 0 ? -subnormal : subnormal;
}

float bf16_to_f32(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

uint16_t f32_to_f16(float value) {
  const uint32_t sign = (std::bit_cast<uint32_t>(value) >> 16) & 0x8000U;
  const float magnitude = std::fabs(value);
  if (std::isnan(value)) return static_cast<uint16_t>(sign | 0x7e00U);
  if (magnitude >= 65520.0F) return static_cast<uint16_t>(sign | 0x7c00U);
  if (magnitude < 0x1p-14F) {
    // Next to one half, a float's last place is the spacing of f16's subnormals.
    const uint32_t steps =
        std::bit_cast<uint32_t>(magnitude + 0.5F) - std::bit_cast<uint32_t>(0.5F);
    return static_cast<uint16_t>(sign | steps);
  }
  const uint32_t bits = std::bit_cast<uint32_t>(magnitude) - (112U << 23);
  return static_cast<uint16_t>(sign | ((bits + 0xfffU + ((bits >> 13) & 1U)) >> 13));
}

uint16_t f32_to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value)) return static_cast<uint16_t>((bits >> 16) | 0x40U);
  return static_cast<uint16_t>((bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16);
}

}  // namespace oj
