// The operators that ONNX Runtime's optimiser writes for its own layouts of images: NHWC, and
// NCHWc, which keeps the shape [N, C, H, W] for memory in the order [N, C / c, H, W, c].
#include <array>

#include "core/onnx/build/indices.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

/// The c of NCHWc. No file says what it is, so as in ONNX Runtime it is that of this machine.
int64_t channel_block() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx512f") ? 16 : 8;
#else
  return 16;
#endif
}

Dim count_blocks(Builder& builder, const Dim& channels) {
  builder.check(is_equal(mod(channels, channel_block()), 0),
                "{} channels are not whole blocks of {}: ONNX Runtime optimised this model for "
                "another kind of CPU",
                {channels, channel_block()});
  return floor_div(channels, channel_block());
}

/// An NCHWc input as NCHW.
Array unblocked_input(OnnxNode& node, size_t index) {
  const Array x = ranked_input(node, index, 4);
  const Dim blocks = count_blocks(node.builder(), x.dim(1));
  const Array stored = reshape(x, {x.dim(0), blocks, x.dim(2), x.dim(3), channel_block()});
  return reshape(move_axis(stored, 4, 2), x.shape());
}

Array blocked(const Array& x) {
  const Dim blocks = count_blocks(x.builder(), x.dim(1));
  const Array split = reshape(x, {x.dim(0), blocks, channel_block(), x.dim(2), x.dim(3)});
  return reshape(move_axis(split, 2, 4), x.shape());
}

Array channels_first(const Array& x) { return move_axis(x, x.axis(-1), x.axis(1)); }
Array channels_last(const Array& x) { return move_axis(x, 1, x.axis(-1)); }

Results reorder_input(OnnxNode& node) {
  const Array given = ranked_input(node, 0, 4);
  const Array x = node.flag("channels_last") ? channels_first(given) : given;
  const Shape padded =
      replaced(x.shape(), 1, ceil_div(x.dim(1), channel_block()) * channel_block());
  return blocked(node.builder().compute(
      x.dtype(), padded, [&](const Coordinates& i) { return x.at(i, Expr(i[1]) < x.dim(1)); }));
}

Results reorder_output(OnnxNode& node) {
  const Array x = unblocked_input(node, 0);
  const int64_t channels = count_attribute(node, "channels");
  node.builder().check(is_less_equal(channels, x.dim(1)), "cannot take {} channels of {}",
                       {channels, x.dim(1)});
  const Array y = slice(x, 1, 0, channels);
  return node.flag("channels_last") ? channels_last(y) : y;
}

/// FusedConv on NCHW operands. `sum` may be absent.
Array fused_conv(OnnxNode& node, const Array& x, const Array& weights, const Array& sum) {
  return apply_operator(
      "com.microsoft.FusedConv", {x, weights, node.optional_input(2), sum},
      copy_attributes(node, {"activation", "activation_params", "auto_pad", "dilations", "group",
                             "kernel_shape", "pads", "strides"}));
}

// Filters are always in blocks. Their input channels are too if they fill one. If they do not, the
// image is plain NCHW, unless the convolution is depthwise.
Results nchwc_conv(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array given = ranked_input(node, 1, 4);
  const std::vector<int64_t> sizes = builder.demand(builder.from_dims(given.shape())).integers();
  const bool is_deep = sizes[1] >= channel_block();
  const bool is_depthwise = sizes[1] == 1 && sizes[0] == node.integer("group", 1);
  const Shape stored{count_blocks(builder, sizes[0]),
                     is_deep ? count_blocks(builder, sizes[1]) : sizes[1],
                     sizes[2],
                     sizes[3],
                     is_deep ? channel_block() : 1,
                     channel_block()};
  const Array weights =
      reshape(transpose(reshape(given, stored), {0, 5, 1, 4, 2, 3}), to_shape(sizes));
  return blocked(fused_conv(node,
                            is_deep || is_depthwise ? unblocked_input(node, 0) : node.input(0),
                            weights, node.has_input(3) ? unblocked_input(node, 3) : Array()));
}

Array pool(OnnxNode& node, std::string_view type, const Array& x) {
  return apply_operator(
      type, {x},
      copy_attributes(node, {"auto_pad", "ceil_mode", "count_include_pad", "dilations",
                             "kernel_shape", "pads", "storage_order", "strides"}));
}

Results nchwc_pool(OnnxNode& node) {
  return blocked(pool(node, node.type(), unblocked_input(node, 0)));
}

Results nchwc_upsample(OnnxNode& node) {
  const Array scales = cast(node.builder().constant(node.tensor("scales")), DType::F32);
  const AttributeMap defaults{
      {"coordinate_transformation_mode", Tensor::scalar<std::string>("asymmetric")},
      {"cubic_coeff_a", Tensor::scalar(0.0F)},
      {"nearest_mode", Tensor::scalar<std::string>("floor")}};
  return blocked(
      apply_operator("Resize", {unblocked_input(node, 0), {}, scales},
                     copy_attributes(node, {"coordinate_transformation_mode", "mode"}, defaults)));
}

Results nhwc_max_pool(OnnxNode& node) {
  return channels_last(pool(node, "MaxPool", channels_first(node.input(0))));
}

Results nhwc_fused_conv(OnnxNode& node) {
  const Array sum = node.has_input(3) ? channels_first(node.input(3)) : Array();
  return channels_last(fused_conv(node, channels_first(node.input(0)), node.input(1), sum));
}

constexpr auto kOperators = std::to_array<Operator>({
    {"com.microsoft.NhwcFusedConv", nhwc_fused_conv},
    {"com.microsoft.NhwcMaxPool", nhwc_max_pool},
    {"com.microsoft.nchwc.AveragePool", nchwc_pool},
    {"com.microsoft.nchwc.Conv", nchwc_conv},
    {"com.microsoft.nchwc.GlobalAveragePool", nchwc_pool},
    {"com.microsoft.nchwc.GlobalMaxPool", nchwc_pool},
    {"com.microsoft.nchwc.MaxPool", nchwc_pool},
    {"com.microsoft.nchwc.ReorderInput", reorder_input},
    {"com.microsoft.nchwc.ReorderOutput", reorder_output},
    {"com.microsoft.nchwc.Upsample", nchwc_upsample},
});

}  // namespace

std::span<const Operator> microsoft_layouts_operators() { return kOperators; }

}  // namespace oj
