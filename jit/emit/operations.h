#pragma once

#include <concepts>

#include "jit/emit/function.h"

namespace oj::emit {

/// The operations of the IR, with the meanings given there, up to Sqrt.
Val binary(Op op, const Val& a, const Val& b);
Val unary(Op op, const Val& a);
Val select(const Val& condition, const Val& if_true, const Val& if_false);
Val cast(const Val& value, DType dtype);
Val bitcast(const Val& value, DType dtype);

/// The bytes of a vector as lanes of another size.
Val reinterpret(const Val& vector, DType dtype);
Val address_bits(const Val& address);

/// A cheaper cast to int32, for a float that is NaN or in range.
Val truncate_in_range(const Val& value);

/// Converts between f32 and the bits of an f16 with the target's own instructions.
Val native_f16_to_f32(const Val& bits);
Val native_f32_to_f16(const Val& value);

/// `a * b + c`, fused where the target can. Nothing else is ever fused.
Val multiply_add(const Val& a, const Val& b, const Val& c);

/// `a / b` for indices `a >= 0` and `b > 0`. In lanes they must be below 2^52.
Val divide_indices(const Val& a, const Val& b);

Val splat(const Val& value, int lanes);

/// `count` lanes from `first` on; a scalar if that is one.
Val slice(const Val& vector, int first, int count);

/// The lanes of `a` and then `b`, picked by number.
Val pick_lanes(const Val& a, const Val& b, const std::vector<int>& picks);

/// The lanes of all `parts` in order. None may be longer than the first.
Val join_lanes(const std::vector<Val>& parts);

/// Calls one of LLVM's intrinsics for a particular target, which gives a value of type `result`.
Val call_intrinsic(const std::string& name, Type result, const std::vector<Val>& arguments,
                   const std::vector<Type>& overloads = {});

/// `vector`, which fills one register. Such values are computed in the order of these calls, where
/// LLVM would finish one chain of sums before the next, and spill the operands that they share.
Val in_order(const Val& vector);

/// Folds the lanes of a vector into a scalar.
Val fold_lanes(Op op, const Val& vector);

/// Whether any lane of a vector of bools is true.
Val any_lane(const Val& flags);

/// `value` itself, or a number as a constant of the type of `other`.
inline Val operand(const Val& value, const Val&) { return value; }
template <std::integral T>
Val operand(T number, const Val& other) {
  return other.function().integer(other.dtype(), static_cast<int64_t>(number));
}
template <std::floating_point T>
Val operand(T number, const Val& other) {
  return other.function().real(other.dtype(), number);
}

template <class A, class B>
concept Operands = std::same_as<A, Val> || (std::same_as<B, Val> && std::is_arithmetic_v<A>);

template <class A, class B>
Val mixed(Op op, const A& a, const B& b) {
  if constexpr (std::same_as<A, Val>) {
    return binary(op, a, operand(b, a));
  } else {
    return binary(op, operand(a, b), b);
  }
}

// clang-format off
template <class A, class B> requires Operands<A, B> Val operator+(const A& a, const B& b) { return mixed(Op::Add, a, b); }
template <class A, class B> requires Operands<A, B> Val operator-(const A& a, const B& b) { return mixed(Op::Sub, a, b); }
template <class A, class B> requires Operands<A, B> Val operator*(const A& a, const B& b) { return mixed(Op::Mul, a, b); }
template <class A, class B> requires Operands<A, B> Val operator/(const A& a, const B& b) { return mixed(Op::Div, a, b); }
template <class A, class B> requires Operands<A, B> Val operator&(const A& a, const B& b) { return mixed(Op::And, a, b); }
template <class A, class B> requires Operands<A, B> Val operator|(const A& a, const B& b) { return mixed(Op::Or, a, b); }
template <class A, class B> requires Operands<A, B> Val operator^(const A& a, const B& b) { return mixed(Op::Xor, a, b); }
template <class A, class B> requires Operands<A, B> Val operator<(const A& a, const B& b) { return mixed(Op::Less, a, b); }
template <class A, class B> requires Operands<A, B> Val operator<=(const A& a, const B& b) { return mixed(Op::LessEqual, a, b); }
template <class A, class B> requires Operands<A, B> Val operator>(const A& a, const B& b) { return mixed(Op::Less, b, a); }
template <class A, class B> requires Operands<A, B> Val operator>=(const A& a, const B& b) { return mixed(Op::LessEqual, b, a); }
template <class A, class B> requires Operands<A, B> Val equal(const A& a, const B& b) { return mixed(Op::Equal, a, b); }
template <class A, class B> requires Operands<A, B> Val min(const A& a, const B& b) { return mixed(Op::Min, a, b); }
template <class A, class B> requires Operands<A, B> Val max(const A& a, const B& b) { return mixed(Op::Max, a, b); }
// clang-format on

inline Val operator<<(const Val& a, int bits) { return mixed(Op::ShiftLeft, a, bits); }
inline Val operator>>(const Val& a, int bits) { return mixed(Op::ShiftRight, a, bits); }
inline Val operator-(const Val& a) { return unary(Op::Neg, a); }
inline Val operator~(const Val& a) { return unary(Op::Not, a); }
inline Val abs(const Val& a) { return unary(Op::Abs, a); }

}  // namespace oj::emit
