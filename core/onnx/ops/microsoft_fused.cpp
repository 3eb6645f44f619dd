// The operators that ONNX Runtime's optimiser fuses others into, taken apart again.
#include <array>

#include "core/onnx/ops/common/attention_parts.h"
#include "core/onnx/ops/common/named_activation.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

template <bool kApproximates>
Results biased_gelu(OnnxNode& node) {
  const Array x = plus_optional(widen(node.input(0)), node.optional_input(1));
  const Tensor approximate = Tensor::scalar<std::string>(kApproximates ? "tanh" : "none");
  return cast(apply_operator("Gelu", {x}, {{"approximate", approximate}}), node.input(0).dtype());
}

Results quick_gelu(OnnxNode& node) {
  return apply_operator("Swish", {node.input(0)},
                        {{"alpha", Tensor::scalar(node.real("alpha", 1.702))}});
}

/// Applies the function that the attribute "activation" names, if any.
Array activate(OnnxNode& node, const Array& x, const std::vector<double>& parameters) {
  const std::string name = node.string("activation", "");
  if (name.empty()) return x;
  NamedActivation function = NamedActivation::find(name);
  std::ranges::copy(subrange(parameters, 0, function.parameter_count), function.parameters.begin());
  return map(function, x);
}

Results fused_conv(OnnxNode& node) {
  const Array y = apply_operator(
      "Conv", {node.input(0), node.input(1), node.optional_input(2)},
      copy_attributes(node, {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}));
  return activate(node, plus_optional(y, node.optional_input(3)), node.reals("activation_params"));
}

Results fused_gemm(OnnxNode& node) {
  const AttributeMap defaults{{"alpha", Tensor::scalar(1.0F)}, {"beta", Tensor::scalar(1.0F)}};
  const Array y =
      apply_operator("Gemm", {node.input(0), node.input(1), node.optional_input(2)},
                     copy_attributes(node, {"alpha", "beta", "transA", "transB"}, defaults));
  const auto [alpha, beta] = NamedActivation::find(node.string("activation", "Affine")).parameters;
  return activate(node, y,
                  {node.real("activation_alpha", alpha),
                   node.real("activation_beta", node.real("activation_gamma", beta))});
}

Results fused_matmul(OnnxNode& node) {
  const auto operand = [&](size_t input, const char* moves_batch, const char* is_transposed) {
    Array x = node.input(input);
    if (node.flag(moves_batch)) x = move_axis(x, 0, x.axis(-2));
    return node.flag(is_transposed) && x.rank() > 1 ? move_axis(x, x.axis(-1), x.axis(-2)) : x;
  };
  return matmul(operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB")) *
         node.real("alpha", 1);
}

struct Normalized {
  Array y, average, inverse_deviation;
};

/// Normalises the wide `x` over `axes`, about its mean if `centres`.
Normalized normalize(const Array& x, const Axes& axes, double epsilon, bool centres) {
  const Array average = centres ? mean(x, axes) : Array();
  const Array centred = centres ? x - average : x;
  const Array inverse_deviation = 1 / sqrt(mean(centred * centred, axes) + epsilon);
  return {centred * inverse_deviation, average, inverse_deviation};
}

Array scale_and_shift(const Array& x, const Array& scale, const Array& shift, DType dtype) {
  return cast(plus_optional(x * cast(scale, x.dtype()), shift), dtype);
}

Results simplified_layer_normalization(OnnxNode& node) {
  node.ignore("stash_type");
  const Array x = node.input(0);
  const Axes axes = axis_range(x.axis(node.integer("axis", -1)), x.rank());
  const Normalized result = normalize(widen(x), axes, node.real("epsilon", 1e-5), false);
  return {scale_and_shift(result.y, node.input(1), {}, node.input(1).dtype()),
          cast(result.inverse_deviation, DType::F32)};
}

template <bool kCentres>
Results skip_layer_normalization(OnnxNode& node) {
  const Array x = node.input(0);
  const Array bias = node.optional_input(kCentres ? 4 : 3);
  const Array sum = plus_optional(plus_optional(widen(x), node.input(1)), bias);
  const Normalized result = normalize(sum, {x.axis(-1)}, node.real("epsilon", 1e-12), kCentres);
  const Array shift = kCentres ? node.optional_input(3) : Array();
  const Array inverse_deviation = cast(result.inverse_deviation, DType::F32);
  const Array zeros = map([](const Expr&) { return Expr::real(DType::F32, 0); }, inverse_deviation);
  return {scale_and_shift(result.y, node.input(2), shift, x.dtype()),
          kCentres ? cast(result.average, DType::F32) : zeros, inverse_deviation,
          cast(sum, x.dtype())};
}

Results embed_layer_normalization(OnnxNode& node) {
  node.ignore("mask_index_type");
  Builder& builder = node.builder();
  const Array words = ranked_input(node, 0, 2);
  const auto embed = [&](size_t table, const Array& ids) {
    return widen(rows_at(ranked_input(node, table, 2), ids));
  };
  const auto position = [](const Coordinates& i) { return i[1]; };
  const Array positions =
      node.has_input(8) ? node.input(8) : builder.compute(DType::I64, {1, words.dim(1)}, position);
  Array sum = plus_optional(embed(2, words), embed(3, positions));
  if (node.has_input(1)) sum = plus_optional(sum, embed(4, node.input(1)));
  const Array y = normalize(sum, {2}, node.real("epsilon", 1e-12), true).y;

  const Array lengths = count_unmasked(words, shaped_input(node, 7, words.shape()));
  const DType dtype = node.input(2).dtype();
  return {scale_and_shift(y, node.input(5), node.optional_input(6), dtype), lengths,
          cast(sum, dtype)};
}

constexpr auto kOperators = std::to_array<Operator>({
    {"SimplifiedLayerNormalization", simplified_layer_normalization},
    {"com.microsoft.BiasGelu", biased_gelu<false>},
    {"com.microsoft.EmbedLayerNormalization", embed_layer_normalization},
    {"com.microsoft.FastGelu", biased_gelu<true>},
    {"com.microsoft.FusedConv", fused_conv},
    {"com.microsoft.FusedGemm", fused_gemm},
    {"com.microsoft.FusedMatMul", fused_matmul},
    {"com.microsoft.Gelu", biased_gelu<false>},
    {"com.microsoft.QuickGelu", quick_gelu},
    {"com.microsoft.SkipLayerNormalization", skip_layer_normalization<true>},
    {"com.microsoft.SkipSimplifiedLayerNormalization", skip_layer_normalization<false>},
    {"com.microsoft.TransposeMatMul", fused_matmul},
});

}  // namespace

std::span<const Operator> microsoft_fused_operators() { return kOperators; }

}  // namespace oj
