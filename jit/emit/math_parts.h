#pragma once

// What the files of elementary functions share. All of it takes f32 or f64, in any number of lanes.

#include <vector>

#include "jit/emit/operations.h"

namespace oj::emit {

inline bool is_single(const Val& x) { return x.dtype() == DType::F32; }

/// The integers that hold the bits of `x`.
inline Val bits_of(const Val& x) { return bitcast(x, is_single(x) ? DType::I32 : DType::I64); }

/// Adding this to a number of the type of `x` rounds it to an integer, which lands in the low bits.
inline double shifter_for(const Val& x) { return is_single(x) ? 0x1.8p23 : 0x1.8p52; }

/// `a * b + c`, where either of the last two may be a plain number.
Val fma(const Val& a, const auto& b, const auto& c) {
  return multiply_add(a, operand(b, a), operand(c, a));
}

/// Coefficients go from the constant term up.
Val polynomial(const Val& x, const std::vector<double>& coefficients);

/// The first `terms` terms of the power series with these coefficients.
Val series(const Val& x, int terms, FunctionRef<double(int)> coefficient);
double inverse_factorial(int n);

/// `size`, which is not negative, with the sign of `x`.
Val with_sign_of(const Val& x, const Val& size);

/// Calls the C library on each lane in turn.
Val call_library(Op op, const std::vector<Val>& operands);

/// `value`, with the C library's answer in the lanes where `is_hard`. Those have to be rare.
Val or_library(Op op, const std::vector<Val>& operands, const Val& is_hard, const Val& value);

Val exp(const Val& x);
Val expm1(const Val& x);
Val log(const Val& x);
Val log1p(const Val& x);
Val pow(const Val& x, const Val& y);

/// Sin, Cos, Tan or one of their inverses.
Val trigonometric(Op op, const Val& x);

}  // namespace oj::emit
