#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>

#include "core/base/error.h"

namespace oj {

/// Element types, numbered as ONNX numbers them. In memory the types narrower than a byte take one
/// byte each, with their bits at its low end, and a string is a 64-bit handle into a StringTable.
enum class DType : uint8_t {
  Undefined,
  F32,
  U8,
  I8,
  U16,
  I16,
  I32,
  I64,
  String,
  Bool,
  F16,
  F64,
  U32,
  U64,
  C64,
  C128,
  BF16,
  F8E4M3FN,
  F8E4M3FNUZ,
  F8E5M2,
  F8E5M2FNUZ,
  U4,
  I4,
  F4E2M1,
  F8E8M0,
  U2,
  I2,
  F6E2M3,
  F6E3M2,
};

/// The type that ONNX calls `number`, if there is one.
std::optional<DType> dtype_from_number(int64_t number);

/// NumPy's name for the type: "float32".
std::string to_string(DType dtype);

/// The bytes that one element takes in memory.
int64_t byte_size(DType dtype);

/// The bits that one element takes in an ONNX file.
int bit_width(DType dtype);

bool is_float(DType dtype);
bool is_signed_integer(DType dtype);
bool is_unsigned_integer(DType dtype);
inline bool is_integer(DType dtype) {
  return is_signed_integer(dtype) || is_unsigned_integer(dtype);
}

/// The type that an element has once it is loaded: f16 and bf16 become f32, and the types that no
/// CPU computes in (the 8-bit floats, narrow integers, strings, complex64) become their raw bits.
DType arithmetic_type(DType dtype);

/// Whether arithmetic on the loaded elements is arithmetic on the values that they stand for.
inline bool has_arithmetic(DType dtype) {
  return dtype == arithmetic_type(dtype) || dtype == DType::F16 || dtype == DType::BF16;
}

float f16_to_f32(uint16_t bits);
float bf16_to_f32(uint16_t bits);

/// Both round to nearest even.
uint16_t f32_to_f16(float value);
uint16_t f32_to_bf16(float value);

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) return DType::Bool;
  if constexpr (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::F32 : DType::F64;
  constexpr bool kSigned = std::is_signed_v<T>;
  if constexpr (sizeof(T) == 1) return kSigned ? DType::I8 : DType::U8;
  if constexpr (sizeof(T) == 2) return kSigned ? DType::I16 : DType::U16;
  if constexpr (sizeof(T) == 4) return kSigned ? DType::I32 : DType::U32;
  return kSigned ? DType::I64 : DType::U64;
}

/// Calls `function(T{})` for the C++ type `T` of an arithmetic type. Bool is visited as a byte.
template <class Function>
decltype(auto) visit_arithmetic(DType dtype, const Function& function) {
  switch (dtype) {
    case DType::F32: return function(float{});
    case DType::F64: return function(double{});
    case DType::I8: return function(int8_t{});
    case DType::I16: return function(int16_t{});
    case DType::I32: return function(int32_t{});
    case DType::I64: return function(int64_t{});
    case DType::Bool:
    case DType::U8: return function(uint8_t{});
    case DType::U16: return function(uint16_t{});
    case DType::U32: return function(uint32_t{});
    case DType::U64: return function(uint64_t{});
    default: unsupported("element type {} is not supported here", dtype);
  }
}

}  // namespace oj
