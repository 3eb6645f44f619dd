#include "core/onnx/ops/common/quantization.h"

#include "core/onnx/build/narrow_types.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

constexpr int kLargestByte = 255;

/// The element-wise `formula` of `x` and its zero point, if it has one.
Array map_with_zero_point(const Array& x, const Array& zero_point, DType dtype,
                          FunctionRef<Expr(const Expr&, const std::optional<Expr>&)> formula) {
  const auto with = [&](const std::vector<Expr>& elements) {
    return formula(elements[0], zero_point ? std::optional(elements[1]) : std::nullopt);
  };
  const Array y = map_all(zero_point ? std::vector{x, zero_point} : std::vector{x}, with, dtype);
  return require_shape(y, x.shape(), "a tensor with its zero point");
}

DType centred_type(DType stored) { return is_float(stored) ? DType::F32 : DType::I32; }

}  // namespace

Array scalar_input(OnnxNode& node, size_t index) {
  return node.has_input(index) ? reshape(node.input(index), {}) : Array();
}

Quantized quantized_input(OnnxNode& node, size_t first) {
  return {node.input(first), reshape(node.input(first + 1), {}), scalar_input(node, first + 2)};
}

Array parameter_input(OnnxNode& node, size_t index, const Array& values, size_t from_end) {
  Array parameter = node.optional_input(index);
  if (!parameter || parameter.size() == 1 || values.rank() < 2) return scalar_input(node, index);
  return parameter.rank() == 1 ? along_axis(parameter, 0, from_end) : parameter;
}

Array scale_input(OnnxNode& node, size_t index, const Array& values, size_t from_end) {
  if (!node.has_input(index)) invalid_model("input {} is missing", index);
  return cast(parameter_input(node, index, values, from_end), DType::F32);
}

Expr centre(const Expr& element, const std::optional<Expr>& zero_point, DType stored) {
  const auto number = [&](const Expr& x) { return cast(decode(x, stored), centred_type(stored)); };
  return zero_point ? number(element) - number(*zero_point) : number(element);
}

Array centre(const Array& values, const Array& zero_point) {
  const DType stored = values.dtype();
  if (zero_point && zero_point.dtype() != stored) {
    invalid_model("the zero point of {} cannot be {}", values.type(), zero_point.type());
  }
  return map_with_zero_point(
      values, zero_point, centred_type(stored),
      [&](const Expr& x, const auto& zero) { return centre(x, zero, stored); });
}

Expr quantize(const Expr& scaled, const std::optional<Expr>& zero_point, DType stored,
              bool saturate) {
  const Expr zero = cast(zero_point ? decode(*zero_point, stored) : 0, scaled.dtype());
  // Adding a zero point of zero must not turn minus zero into zero.
  if (is_float(stored))
    return encode(select(equal(zero, 0), scaled, scaled + zero), stored, saturate);
  if (!is_integer(stored) || bit_width(stored) > 16) unsupported("cannot quantise to {}", stored);
  const int64_t count = int64_t{1} << bit_width(stored);
  const int64_t lowest = is_signed_integer(stored) ? -count / 2 : 0;
  const Expr nearest = clamp(round_even(scaled) + zero, lowest, lowest + count - 1);
  return encode(cast(nearest, DType::I32), stored);
}

Array quantize(const Array& scaled, const Array& zero_point, DType fallback) {
  const DType stored = zero_point ? zero_point.dtype() : fallback;
  return map_with_zero_point(scaled, zero_point, stored, [&](const Expr& x, const auto& zero) {
    return quantize(x, zero, stored);
  });
}

Array dequantize(const Quantized& x) {
  return cast(centre(x.values, x.zero_point), DType::F32) * cast(x.scale, DType::F32);
}

Quantized quantize_dynamically(const Array& x) {
  const auto bound = [&](Reduction reduction) {
    return combine(combiner(reduction), reduce(reduction, x, axis_range(0, x.rank()), false), 0);
  };
  const Array lowest = bound(Reduction::Min);
  const Array scale =
      map([](const Expr& range) { return select(equal(range, 0), 1, range / kLargestByte); },
          bound(Reduction::Max) - lowest);
  const Array zero_point = quantize(0 - lowest / scale, Array());
  return {quantize(x / scale, zero_point), scale, zero_point};
}

Array integer_matmul(const Quantized& a, const Quantized& b) {
  const Array left = centre(a.values, a.zero_point);
  const Array right = centre(b.values, b.zero_point);
  if (left.dtype() == right.dtype()) return matmul(left, right);
  return matmul(cast(left, DType::F32), cast(right, DType::F32));
}

Array quantized_matmul(const Quantized& a, const Quantized& b) {
  const Array scale = cast(a.scale, DType::F32) * cast(b.scale, DType::F32);
  return cast(integer_matmul(a, b), DType::F32) * scale;
}

}  // namespace oj
