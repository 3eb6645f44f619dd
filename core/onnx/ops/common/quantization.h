#pragma once

#include "core/onnx/build/node.h"

namespace oj {

/// Stands for `(values - zero_point) * scale`. Both parameters broadcast to the values, and the
/// zero point may be absent.
struct Quantized {
  Array values;
  Array scale;
  Array zero_point;
};

/// The inputs at `first` and the two after it, with one scale and zero point for all the values.
Quantized quantized_input(OnnxNode& node, size_t first);

/// An input with one element as a scalar, or no value if it is left out.
Array scalar_input(OnnxNode& node, size_t index);

/// An input that has one element, or one for each position along the axis `from_end` places from
/// the end of `values`, shaped to broadcast to them. One of a higher rank is in that shape already.
Array parameter_input(OnnxNode& node, size_t index, const Array& values, size_t from_end);

/// The same for a scale, which must be there. It comes as f32.
Array scale_input(OnnxNode& node, size_t index, const Array& values, size_t from_end);

/// An element of type `stored` less its zero point: an int32, or for a float type an f32.
Expr centre(const Expr& element, const std::optional<Expr>& zero_point, DType stored);
Array centre(const Array& values, const Array& zero_point);

/// The element of type `stored` that is nearest to `scaled`, moved by the zero point.
Expr quantize(const Expr& scaled, const std::optional<Expr>& zero_point, DType stored,
              bool saturate = true);

/// The same for an array. The result has the zero point's type, or without one, `fallback`.
Array quantize(const Array& scaled, const Array& zero_point, DType fallback = DType::U8);

/// The values that `x` stands for, as f32.
Array dequantize(const Quantized& x);

/// `x` as uint8, over the least range that holds both it and zero.
Quantized quantize_dynamically(const Array& x);

/// The exact product of two matrices less their zero points.
Array integer_matmul(const Quantized& a, const Quantized& b);

/// The product of the matrices that `a` and `b` stand for, as f32.
Array quantized_matmul(const Quantized& a, const Quantized& b);

}  // namespace oj
