// ONNX Runtime's operators on linearly quantised tensors. Those that are not products dequantise,
// compute in f32, and quantise again.
#include <array>

#include "core/onnx/ops/common/attention_parts.h"
#include "core/onnx/ops/common/operands.h"
#include "core/onnx/ops/common/quantization.h"
#include "core/onnx/ops/common/statistics.h"
#include "core/onnx/ops/common/window.h"

namespace oj {
namespace {

/// A right operand, which may have a scale and zero point for each column.
Quantized by_column(OnnxNode& node, const Array& values, size_t scale, size_t zero_point) {
  return {values, scale_input(node, scale, values, 1),
          parameter_input(node, zero_point, values, 1)};
}

Results dynamic_quantize_matmul(OnnxNode& node) {
  const Quantized a = quantize_dynamically(node.input(0));
  return plus_optional(quantized_matmul(a, by_column(node, node.input(1), 2, 3)),
                       node.optional_input(4));
}

// The optimiser fuses a Mul of the two scales, whose operands may be in either order. So each just
// broadcasts to the product: a vector is for the columns, wherever it stands.
Results matmul_integer_to_float(OnnxNode& node) {
  const Array a = node.input(0);
  const Array b = node.input(1);
  const auto scale = [&](size_t index) {
    return node.input(index).size() == 1 ? scalar_input(node, index) : node.input(index);
  };
  const Array product = quantized_matmul({a, scale(2), parameter_input(node, 4, a, 2)},
                                         {b, scale(3), parameter_input(node, 5, b, 1)});
  return cast(plus_optional(product, node.optional_input(6)), node.input(2).dtype());
}

Results matmul_integer16(OnnxNode& node) {
  return integer_matmul({.values = node.input(0)}, {.values = node.input(1)});
}

Results quantized_gemm(OnnxNode& node) {
  const auto matrix = [&](size_t input, const char* is_transposed) {
    const Array x = ranked_input(node, input, 2);
    return node.flag(is_transposed) ? transpose(x, {1, 0}) : x;
  };
  Quantized a = quantized_input(node, 0);
  a.values = matrix(0, "transA");
  const Quantized b = by_column(node, matrix(3, "transB"), 4, 5);
  const Array sums = cast(plus_optional(integer_matmul(a, b), node.optional_input(6)), DType::F32);
  const Array scale = node.real("alpha", 1) * a.scale * b.scale;
  if (!node.has_input(7)) return sums * scale;
  return quantize(sums * (scale / scalar_input(node, 7)), scalar_input(node, 8), a.values.dtype());
}

// Only the rows that the tokens name are dequantised.
Results quantized_embed_layer_normalization(OnnxNode& node) {
  Builder& builder = node.builder();
  const auto real = [&](const Array& codes, size_t input) {
    return dequantize({codes, reshape(node.input(input + 6), {}), scalar_input(node, input + 11)});
  };
  const auto embed = [&](size_t table, const Array& ids) {
    return real(rows_at(ranked_input(node, table, 2), ids), table);
  };
  const Array words = ranked_input(node, 0, 2);
  const Array positions = count_from(builder.from_dims({0}), words.dim(1));
  Array sum = plus_optional(embed(2, words), embed(3, positions));
  if (node.has_input(1)) sum = plus_optional(sum, embed(4, node.input(1)));
  const Moments statistics = moments(sum, {2});
  const Array y = statistics.centred / sqrt(statistics.variance + node.real("epsilon", 1e-12));
  return {plus_optional(y * real(node.input(5), 5), real(node.input(6), 6)),
          count_unmasked(words, shaped_input(node, 7, words.shape()))};
}

Array real_input(OnnxNode& node, size_t first) { return dequantize(quantized_input(node, first)); }

/// `y` by the scale at input `scale` and the zero point after it, or else in the type of input 0.
Array quantized_output(OnnxNode& node, const Array& y, size_t scale) {
  return quantize(y / reshape(node.input(scale), {}), scalar_input(node, scale + 1),
                  node.input(0).dtype());
}

/// `steps` of the output's scale as its codes. Sums and averages of codes are often exact ties, and
/// these kernels add the zero point at input `index` before they round to even.
Array round_after_shift(OnnxNode& node, const Array& steps, size_t index) {
  const Array zero_point = scalar_input(node, index);
  return quantize(plus_optional(steps, zero_point), Array(),
                  zero_point ? zero_point.dtype() : node.input(0).dtype());
}

/// The codes of the operand at input `first`, less their zero point.
Array centred_input(OnnxNode& node, size_t first) {
  return centre(node.input(first), scalar_input(node, first + 2));
}

Array scale_at(OnnxNode& node, size_t index) { return reshape(node.input(index), {}); }

Results qlinear_add(OnnxNode& node) {
  const auto steps = [&](size_t first) {
    return cast(centred_input(node, first), DType::F32) *
           (scale_at(node, first + 1) / scale_at(node, 6));
  };
  return round_after_shift(node, steps(0) + steps(3), 7);
}

Results qlinear_mul(OnnxNode& node) {
  return quantized_output(node, real_input(node, 0) * real_input(node, 3), 6);
}

template <Array (*kFunction)(OnnxNode&, const Array&)>
Results qlinear_unary(OnnxNode& node) {
  return quantized_output(node, kFunction(node, real_input(node, 0)), 3);
}

Array leaky_relu(OnnxNode& node, const Array& x) {
  return apply_operator("LeakyRelu", {x}, {{"alpha", Tensor::scalar(node.real("alpha", 0.01))}});
}

Array sigmoid(OnnxNode& /*node*/, const Array& x) { return apply_operator("Sigmoid", {x}, {}); }

// The kernel takes a whole number of codes for a probability of 1.
Results qlinear_softmax(OnnxNode& node) {
  const Array x = real_input(node, 0);
  const size_t axis = x.axis(node.integer("axis", -1));
  const Array y = softmax(x, axis_range(axis, node.integer("opset") < 13 ? x.rank() : axis + 1));
  return quantize(y * apply(Op::Floor, 1 / scale_at(node, 3)), scalar_input(node, 4),
                  node.input(0).dtype());
}

Array reduce_mean(OnnxNode& node, const Array& x) {
  const Axes axes = normalize_axes(node.integers("axes"), x.rank());
  return mean(x, axes.empty() ? axis_range(0, x.rank()) : axes, node.integer("keepdims", 1) != 0);
}

// Unlike AveragePool, count_include_pad also counts what ceil_mode lets hang over the padding.
Array average_pool(OnnxNode& node, const Array& x) {
  const Window window = read_window(node, x, to_shape(node.integers("kernel_shape")));
  const bool counts_padding = node.flag("count_include_pad");
  const Shape shape = concatenated(subrange(x.shape(), 0, 2), output_sizes(window));
  return node.builder().compute(x.dtype(), shape, [&](const Coordinates& i) {
    Coordinates source = subrange(i, 0, 2);
    std::vector<Range> taps;
    Dim count = 1;
    for (const WindowAxis& axis : window) {
      const Dim& place = i[source.size()];
      const Dim tap = Dim::variable(axis.kernel);
      const Range& inside = taps.emplace_back(axis.taps_within(place, tap, 0, axis.input));
      count *= counts_padding ? axis.kernel : inside.end - inside.begin;
      source.push_back(axis.position(place, tap));
    }
    return reduce(Reduction::Sum, taps, x.at(source)) / cast(count, x.dtype());
  });
}

Results qlinear_average_pool(OnnxNode& node) {
  const Array x = real_input(node, 0);
  const size_t channels = x.axis(node.flag("channels_last") ? -1 : 1);
  const Array y = move_axis(average_pool(node, move_axis(x, channels, 1)), 1, channels);
  return round_after_shift(node, y / scale_at(node, 3), 4);
}

Results qlinear_global_average_pool(OnnxNode& node) {
  const Array x = centred_input(node, 0);
  const size_t first = node.flag("channels_last") ? 1 : 2;
  const Axes axes = axis_range(first, first + x.axis(-2));
  const Dim count = product(subrange(x.shape(), first, first + axes.size()));
  const Array factor = scale_at(node, 1) / (scale_at(node, 3) * cast(Expr(count), DType::F32));
  return quantize(cast(reduce(Reduction::Sum, x, axes), DType::F32) * factor, scalar_input(node, 4),
                  node.input(0).dtype());
}

Results qlinear_concat(OnnxNode& node) {
  std::vector<Array> parts{real_input(node, 2)};
  for (size_t first = 5; first < node.input_count(); first += 3)
    parts.push_back(real_input(node, first));
  for (Array& part : parts) part = quantized_output(node, part, 0);
  return concat(parts, parts.front().axis(node.integer("axis")));
}

Results qlinear_where(OnnxNode& node) {
  const auto pick = [](const Expr& condition, const Expr& x, const Expr& y) {
    return select(condition, x, y);
  };
  return quantized_output(node, map(pick, node.input(0), real_input(node, 1), real_input(node, 4)),
                          7);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul},
    {"com.microsoft.MatMulInteger16", matmul_integer16},
    {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float},
    {"com.microsoft.QEmbedLayerNormalization", quantized_embed_layer_normalization},
    {"com.microsoft.QGemm", quantized_gemm},
    {"com.microsoft.QLinearAdd", qlinear_add},
    {"com.microsoft.QLinearAveragePool", qlinear_average_pool},
    {"com.microsoft.QLinearConcat", qlinear_concat},
    {"com.microsoft.QLinearGlobalAveragePool", qlinear_global_average_pool},
    {"com.microsoft.QLinearLeakyRelu", qlinear_unary<leaky_relu>},
    {"com.microsoft.QLinearMul", qlinear_mul},
    {"com.microsoft.QLinearReduceMean", qlinear_unary<reduce_mean>},
    {"com.microsoft.QLinearSigmoid", qlinear_unary<sigmoid>},
    {"com.microsoft.QLinearSoftmax", qlinear_softmax},
    {"com.microsoft.QLinearWhere", qlinear_where},
});

}  // namespace

std::span<const Operator> microsoft_quantized_operators() { return kOperators; }

}  // namespace oj
