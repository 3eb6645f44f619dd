// Causal depthwise convolutions, whose state is the last few tokens.
#include <array>

#include "core/onnx/ops/common/operands.h"
#include "core/onnx/ops/common/ragged.h"

namespace oj {
namespace {

/// Convolves `x`, which is [batch, channel, token], after `past` or else zeros. Gives the result,
/// and the past and `x` joined.
std::array<Array, 2> convolve_causally(OnnxNode& node, const Array& x, const Array& given_bias,
                                       Array past) {
  Builder& builder = node.builder();
  const Dim taps = node.input(1).dim(2);
  builder.check(is_less(0, taps), "the kernel is empty");
  const Array weights = shaped_input(node, 1, {x.dim(1), 1, taps});
  const Array bias = given_bias ? require_shape(given_bias, {x.dim(1)}, "the bias") : Array();
  const int64_t dilation = count_attribute(node, "dilation", 1);
  const bool is_activated = node.choice("activation", {"none", "silu", "swish"}) != 0;

  const Shape state_shape{x.dim(0), x.dim(1), max(taps - 1, 0) * dilation};
  if (!past) past = builder.compute(x.dtype(), state_shape, [](const Coordinates&) { return 0; });
  const Array samples = concat({require_shape(past, state_shape, "the past"), x}, 2);
  const Array y = builder.compute(x.dtype(), x.shape(), [&](const Coordinates& i) {
    const Coordinates k = make_coordinates({taps});
    const Expr term =
        weights.at({i[1], 0, k[0]}) * samples.at({i[0], i[1], i[2] + k[0] * dilation});
    Expr sum = reduce(Reduction::Sum, whole_ranges(k), term);
    if (bias) sum = sum + bias.at({i[1]});
    return is_activated ? sum / (1 + exp(-sum)) : sum;
  });
  return {y, samples};
}

Results convolve_with_state(OnnxNode& node, const Array& x, const Array& past) {
  const auto [y, samples] = convolve_causally(node, x, node.optional_input(2), past);
  return {y, slice(samples, 2, x.dim(2), samples.dim(2) - x.dim(2))};
}

Results causal_convolution(OnnxNode& node) {
  return convolve_with_state(node, ranked_input(node, 0, 3), node.optional_input(3));
}

Results microsoft_causal_convolution(OnnxNode& node) {
  refuse_flags(node, {"input_channel_offset", "input_channels", "state_length",
                      "state_update_capacity", "state_window"});
  if (node.integer("ndim", 1) != 1) unsupported("an 'ndim' other than 1 is not supported");
  if (node.integer("state_channels_last", -1) != -1)
    unsupported("attribute 'state_channels_last' is not supported");
  if (!node.flag("channels_last")) return causal_convolution(node);

  // The channels may have several axes.
  const Shape channels = subrange(node.input(0).shape(), 2);
  const auto channels_first = [&](const Array& x) {
    return x ? transpose(reshape(x, {x.dim(0), x.dim(1), product(channels)}), {0, 2, 1}) : x;
  };
  const auto channels_last = [&](const Array& x) {
    return reshape(transpose(x, {0, 2, 1}), concatenated({x.dim(0), x.dim(2)}, channels));
  };
  return map_to_vector(convolve_with_state(node, channels_first(node.input(0)),
                                           channels_first(node.optional_input(3))),
                       channels_last);
}

Results ragged_causal_convolution(OnnxNode& node) {
  refuse_inputs(node, {5, 6, 7});
  refuse_flags(node, {"state_update_capacity"});
  node.ignore("delta_offset");  // These two concern input 6.
  node.ignore("group_size");
  const Array x = ranked_input(node, 0, 2);
  const RaggedBatch batch(node.input(2), x.dim(0));
  const Array past = node.input(4);
  const std::array<Array, 2> convolved =
      convolve_causally(node, transpose(batch.pad(x), {0, 2, 1}), node.optional_input(3), past);
  const Array present = node.builder().compute(x.dtype(), past.shape(), [&](const Coordinates& i) {
    return convolved[1].gather({i[0], i[1], batch.lengths().at({i[0]}) + i[2]});
  });
  return {batch.unpad(transpose(convolved[0], {0, 2, 1})), present};
}

constexpr auto kOperators = std::to_array<Operator>({
    {"CausalConvWithState", causal_convolution},
    {"com.microsoft.CausalConvWithState", microsoft_causal_convolution},
    {"com.microsoft.VarlenCausalConvWithState", ragged_causal_convolution},
});

}  // namespace

std::span<const Operator> causal_conv_operators() { return kOperators; }

}  // namespace oj
