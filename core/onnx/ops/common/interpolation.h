#pragma once

#include "core/onnx/build/array_ops.h"

// What the operators that sample between elements have in common.

namespace oj {

/// The weight of an element at `distance` from the point that is sampled.
inline Expr linear_weight(const Expr& distance) { return max(1 - abs(distance), 0); }

/// Keys' cubic convolution kernel, whose slope at distance 1 is `a`.
inline Expr cubic_weight(const Expr& distance, double a) {
  const Expr d = abs(distance);
  const Expr inner = ((a + 2) * d - (a + 3)) * d * d + 1;
  const Expr outer = a * (d - 1) * (d - 2) * (d - 2);
  return select(d < 1, inner, select(d < 2, outer, 0));
}

/// The float type that elements of type `dtype` are blended in.
inline DType blending_type(DType dtype) {
  if (!has_arithmetic(dtype) || dtype == DType::Bool) unsupported("cannot interpolate {}", dtype);
  return dtype == DType::F32 || byte_size(dtype) < 4 ? DType::F32 : DType::F64;
}

}  // namespace oj
