// Linear quantisation, and the products of quantised tensors.
#include <array>

#include "core/onnx/build/narrow_types.h"
#include "core/onnx/ops/common/operands.h"
#include "core/onnx/ops/common/quantization.h"
#include "core/onnx/ops/common/window.h"

namespace oj {
namespace {

/// Which scale and zero point go with each element: one for all, for each position along an axis,
/// or for each block of positions.
class Granularity {
 public:
  explicit Granularity(OnnxNode& node)
      : node_(node),
        x_(node.input(0)),
        axis_(node.integer("axis", 1)),
        block_size_(node.flag("block_size") ? count_attribute(node, "block_size") : 0) {}

  Expr scale_at(const Coordinates& i) const {
    return decode(parameter_at(1, i), node_.input(1).dtype());
  }

  std::optional<Expr> zero_point_at(const Coordinates& i) const {
    return node_.has_input(2) ? std::optional(parameter_at(2, i)) : std::nullopt;
  }

 private:
  Expr parameter_at(size_t input, Coordinates i) const {
    const Array parameter = node_.input(input);
    const bool has_axis = axis_ >= -std::ssize(i) && axis_ < std::ssize(i);
    if (parameter.size() == 1 || !has_axis) return parameter.item();
    const size_t axis = x_.axis(axis_);
    Shape shape = x_.shape();
    if (block_size_ == 0) {
      const Dim size = ranked_input(node_, input, 1).size();
      node_.builder().check(max(is_equal(size, 1), is_equal(size, shape[axis])),
                            "there are {} scales or zero points for an axis of size {}",
                            {size, shape[axis]});
      return parameter.broadcast_at({i[axis]});
    }
    shape[axis] = ceil_div(shape[axis], block_size_);
    i[axis] = floor_div(i[axis], block_size_);
    return shaped_input(node_, input, shape).at(i);
  }

  OnnxNode& node_;
  Array x_;
  int64_t axis_;
  int64_t block_size_;
};

/// The type of the scale, if it is one to compute in.
DType scale_type(OnnxNode& node) {
  const DType dtype = node.input(1).dtype();
  return is_float(dtype) && has_arithmetic(dtype) ? dtype : DType::F32;
}

DType float_attribute(OnnxNode& node, std::string_view name, DType fallback) {
  const DType dtype = node.dtype(name, fallback);
  if (!is_float(dtype) || !has_arithmetic(dtype)) {
    invalid_model("attribute '{}' cannot be {}", name, dtype);
  }
  return dtype;
}

Results quantize_linear(OnnxNode& node) {
  const Array x = node.input(0);
  const Array zero_point = node.optional_input(2);
  const DType stored = node.dtype("output_dtype", zero_point ? zero_point.dtype() : DType::U8);
  if (zero_point && zero_point.dtype() != stored) {
    invalid_model("attribute 'output_dtype' is {}, but the zero point is {}", stored,
                  zero_point.type());
  }
  const DType precision = float_attribute(node, "precision", scale_type(node));
  const bool saturate = node.integer("saturate", 1) != 0;
  const Granularity granularity(node);
  return node.builder().compute(stored, x.shape(), [&](const Coordinates& i) {
    const Expr scaled = cast(x.at(i), precision) / cast(granularity.scale_at(i), precision);
    return quantize(cast(scaled, precision), granularity.zero_point_at(i), stored, saturate);
  });
}

Results dequantize_linear(OnnxNode& node) {
  const Array x = node.input(0);
  const DType dtype = float_attribute(node, "output_dtype", scale_type(node));
  const DType wide = arithmetic_type(dtype);
  const Granularity granularity(node);
  return node.builder().compute(dtype, x.shape(), [&](const Coordinates& i) {
    const Expr centred = centre(x.at(i), granularity.zero_point_at(i), x.dtype());
    return cast(centred, wide) * cast(granularity.scale_at(i), wide);
  });
}

Results dynamic_quantize_linear(OnnxNode& node) {
  const Quantized y = quantize_dynamically(node.input(0));
  return {y.values, y.scale, y.zero_point};
}

Results matmul_integer(OnnxNode& node) {
  const Array a = node.input(0);
  const Array b = node.input(1);
  return integer_matmul({.values = a, .zero_point = parameter_input(node, 2, a, 2)},
                        {.values = b, .zero_point = parameter_input(node, 3, b, 1)});
}

/// Integer sums that are in units of `scale`, in the quantisation of inputs 6 and 7.
Array requantize(OnnxNode& node, const Array& sums, const Array& scale) {
  const Array factor = scale / scale_input(node, 6, sums, 2);
  return quantize(cast(sums, DType::F32) * factor, parameter_input(node, 7, sums, 2));
}

Results qlinear_matmul(OnnxNode& node) {
  const auto operand = [&](size_t first, size_t from_end) -> Quantized {
    const Array values = node.input(first);
    return {values, scale_input(node, first + 1, values, from_end),
            parameter_input(node, first + 2, values, from_end)};
  };
  const Quantized a = operand(0, 2);
  const Quantized b = operand(3, 1);
  return requantize(node, integer_matmul(a, b), a.scale * b.scale);
}

Array integer_convolution(OnnxNode& node, const Quantized& x, const Array& weights,
                          size_t zero_point_input) {
  const Array zero_point = parameter_input(node, zero_point_input, weights, weights.rank());
  return convolve(node, centre(x.values, x.zero_point), centre(weights, zero_point), DType::I32);
}

Results conv_integer(OnnxNode& node) {
  const Quantized x{.values = node.input(0), .zero_point = scalar_input(node, 2)};
  return integer_convolution(node, x, node.input(1), 3);
}

Results qlinear_conv(OnnxNode& node) {
  const bool channels_last = node.flag("channels_last");
  Quantized x = quantized_input(node, 0);
  const size_t last = x.values.axis(-1);
  if (channels_last) x.values = move_axis(x.values, last, 1);
  Array sums = integer_convolution(node, x, node.input(3), 5);
  if (const Array bias = shaped_input(node, 8, {sums.dim(1)})) {
    sums = sums + along_axis(bias, 1, sums.rank());
  }
  const Array y = requantize(node, sums, x.scale * along_axis(node.input(4), 1, sums.rank()));
  return channels_last ? move_axis(y, 1, last) : y;
}

constexpr auto kOperators = std::to_array<Operator>({
    {"ConvInteger", conv_integer},
    {"DequantizeLinear", dequantize_linear},
    {"DynamicQuantizeLinear", dynamic_quantize_linear},
    {"MatMulInteger", matmul_integer},
    {"QLinearConv", qlinear_conv},
    {"QLinearMatMul", qlinear_matmul},
    {"QuantizeLinear", quantize_linear},
    {"com.microsoft.DequantizeLinear", dequantize_linear},
    {"com.microsoft.QLinearConv", qlinear_conv},
    {"com.microsoft.QuantizeLinear", quantize_linear},
});

}  // namespace

std::span<const Operator> quantized_operators() { return kOperators; }

}  // namespace oj
