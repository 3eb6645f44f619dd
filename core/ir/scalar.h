#pragma once

#include <cmath>
#include <cstdint>

#include "core/base/dtype.h"
#include "core/ir/expr.h"

// The meaning of the integer operations, for constant folding and the interpreter. Every integer
// type is held in an int64_t: extended by its sign, or for uint64 as its bits.

namespace oj {

/// `number` as an integer or bool of type `dtype`.
inline int64_t wrap(int64_t number, DType dtype) {
  switch (dtype) {
    case DType::Bool: return number != 0 ? 1 : 0;
    case DType::I8: return static_cast<int8_t>(number);
    case DType::U8: return static_cast<uint8_t>(number);
    case DType::I16: return static_cast<int16_t>(number);
    case DType::U16: return static_cast<uint16_t>(number);
    case DType::I32: return static_cast<int32_t>(number);
    case DType::U32: return static_cast<uint32_t>(number);
    default: return number;
  }
}

/// The type at whose limits a float saturates on its way to the integer type `dtype`.
inline DType saturation_type(DType dtype) {
  if (dtype == DType::U64) return dtype;
  return dtype == DType::I64 || dtype == DType::U32 ? DType::I64 : DType::I32;
}

inline int64_t float_to_integer(double number, DType dtype) {
  if (dtype == DType::Bool) return number != 0 ? 1 : 0;
  if (std::isnan(number)) return 0;
  if (dtype == DType::U64 && number >= 0) {
    return number >= 0x1p64 ? -1 : static_cast<int64_t>(static_cast<uint64_t>(number));
  }
  if (dtype == DType::U64) return 0;
  if (saturation_type(dtype) == DType::I32) number = std::clamp(number, -0x1p31, 0x1p31 - 1);
  if (number >= 0x1p63) return wrap(kInt64Max, dtype);
  return wrap(static_cast<int64_t>(std::max(number, -0x1p63)), dtype);
}

inline int64_t integer_binary(Op op, DType dtype, int64_t a, int64_t b) {
  const auto ua = static_cast<uint64_t>(a);
  const auto ub = static_cast<uint64_t>(b);
  const bool is_u64 = dtype == DType::U64;
  const auto result = [&](auto bits) { return wrap(static_cast<int64_t>(bits), dtype); };
  const bool less = is_u64 ? ua < ub : a < b;
  switch (op) {
    case Op::Add: return result(ua + ub);
    case Op::Sub: return result(ua - ub);
    case Op::Mul: return result(ua * ub);
    case Op::Div:
      if (b == 0) return 0;
      return is_u64 ? result(ua / ub) : b == -1 ? result(0 - ua) : a / b;
    case Op::Rem:
      if (b == 0) return 0;
      return is_u64 ? result(ua % ub) : b == -1 ? 0 : a % b;
    case Op::Min: return less ? a : b;
    case Op::Max: return less ? b : a;
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::ShiftLeft: return ub < 64 ? result(ua << ub) : 0;
    case Op::ShiftRight:
      if (is_u64) return ub < 64 ? result(ua >> ub) : 0;
      return a >> std::min<uint64_t>(ub, 63);
    case Op::Equal: return a == b ? 1 : 0;
    case Op::Less: return less ? 1 : 0;
    case Op::LessEqual: return less || a == b ? 1 : 0;
    default: internal_error("{} is not an operation on two integers", op);
  }
}

inline int64_t integer_unary(Op op, DType dtype, int64_t a) {
  if (op == Op::Not) return dtype == DType::Bool ? 1 - a : wrap(~a, dtype);
  const bool negate = op == Op::Neg || (a < 0 && dtype != DType::U64);
  return negate ? integer_binary(Op::Sub, dtype, 0, a) : a;
}

inline bool is_comparison(Op op) { return op >= Op::Equal && op <= Op::LessEqual; }
inline bool is_binary(Op op) { return op >= Op::Add && op <= Op::LessEqual; }

}  // namespace oj
