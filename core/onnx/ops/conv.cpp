// Convolutions, as matrix products over channels-last tensors. The layout pass cancels the
// transposes between them.
#include <array>

#include "core/onnx/ops/common/operands.h"
#include "core/onnx/ops/common/window.h"

namespace oj {
namespace {

// With fewer channels than this, the sum over one tap's is too short to be worth a loop.
constexpr int64_t kFewChannels = 8;

Shape kernel_of(OnnxNode& node, const Array& weights) {
  if (weights.rank() < 3) invalid_model("the weights must have at least three axes");
  const Shape kernel = subrange(weights.shape(), 2);
  const std::vector<int64_t> declared = node.integers("kernel_shape");
  if (!declared.empty() && declared.size() != kernel.size())
    invalid_model("attribute 'kernel_shape' does not fit the weights");
  for (size_t i = 0; i < declared.size(); ++i)
    node.builder().require_equal(kernel[i], declared[i], "the size of the kernel");
  return declared.empty() ? kernel : to_shape(declared);
}

Dim share_of(Builder& builder, const Dim& channels, int64_t groups) {
  builder.check(is_equal(mod(channels, groups), 0), "{} channels do not divide into {} groups",
                {channels, groups});
  return floor_div(channels, groups);
}

Coordinates framed(const Dim& first, const Coordinates& middle, const Dim& last) {
  return concatenated(concatenated({first}, middle), {last});
}

/// The element of a channels-last tensor, or zero outside its spatial axes.
Expr padded_at(const Array& x, const Dim& image, const Coordinates& position, const Dim& channel,
               const Expr& mask = true) {
  Expr inside = mask;
  for (size_t i = 0; i < position.size(); ++i)
    inside = inside & in_range(position[i], x.shape()[i + 1]);
  return x.at(framed(image, position, channel), inside);
}

/// A copy of `x` with its padding in it, which `window` is changed to fit.
Array pad_in_memory(const Array& x, Window& window) {
  const Shape sizes = map_to_vector(
      window, [](const WindowAxis& axis) { return axis.pad_begin + axis.input + axis.pad_end; });
  Array padded =
      x.builder().compute(x.dtype(), framed(x.dim(0), sizes, x.dim(-1)), [&](const Coordinates& i) {
        const auto unpadded = [&](size_t axis) { return i[axis + 1] - window[axis].pad_begin; };
        return padded_at(x, i.front(), map_to_vector(axis_range(0, window.size()), unpadded),
                         i.back());
      });
  for (WindowAxis& axis : window) axis.pad_begin = 0;
  return padded;
}

Array add_bias(OnnxNode& node, const Array& y) {
  if (!node.has_input(2)) return y;
  node.builder().require_equal(node.input(2).size(), y.dim(1), "the length of the bias");
  return y + along_axis(node.input(2), 1, y.rank());
}

Results conv(OnnxNode& node) {
  return add_bias(node, convolve(node, node.input(0), node.input(1), node.input(0).dtype()));
}

// Outputs that are a stride apart use the same taps. So each phase of the stride is an ordinary
// convolution with a share of the kernel, and nothing is multiplied by the zeros in between.
Results conv_transpose(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array weights = node.input(1);
  const Window window = read_transposed_window(node, node.input(0), kernel_of(node, weights));
  const Array x = move_axis(node.input(0), 1, window.size() + 1);
  const int64_t groups = count_attribute(node, "group", 1);
  const Dim depth = share_of(
      builder, builder.require_equal(x.dim(-1), weights.dim(0), "the number of input channels"),
      groups);
  const Coordinates own = make_coordinates({x.dim(0), groups, weights.dim(1), depth});
  const auto& [image, group, filter, channel] = std::tie(own[0], own[1], own[2], own[3]);

  Coordinates blocks, phases, taps, source, target;
  Coordinates weight{group * depth + channel, filter};
  Expr is_tap = true;
  Expr is_output = true;
  for (const WindowAxis& axis : window) {
    const Dim first = floor_div(axis.pad_begin, axis.stride);
    const Dim count = max(ceil_div(axis.output + axis.pad_begin, axis.stride) - first, 0);
    const Coordinates loops =
        make_coordinates({count, axis.stride, ceil_div(axis.span(), axis.stride)});
    const Dim block = first + blocks.emplace_back(loops[0]);
    const Dim offset = phases.emplace_back(loops[1]) + taps.emplace_back(loops[2]) * axis.stride;
    source.push_back(block - taps.back());
    target.push_back(block * axis.stride + phases.back() - axis.pad_begin);
    weight.push_back(floor_div(offset, axis.dilation));
    is_tap = is_tap & (Expr(offset) < axis.span()) & equal(mod(offset, axis.dilation), 0);
    is_output = is_output & in_range(target.back(), axis.output);
  }
  // Both operands are masked where there is no tap, since zero times infinity is not zero.
  const Expr sum =
      dot(concatenated(taps, {channel}), padded_at(x, image, source, weight.front(), is_tap),
          weights.at(weight, is_tap));
  const Value y(x.dtype(), framed(x.dim(0), output_sizes(window), weights.dim(1) * groups));
  const Coordinates loops =
      concatenated(framed(image, concatenated(blocks, phases), group), {filter});
  const Store store{y, framed(image, target, group * weights.dim(1) + filter), sum, is_output};
  return add_bias(
      node, move_axis(builder.add(Compute{variables_in(loops), {store}}), window.size() + 1, 1));
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Conv", conv},
    {"ConvTranspose", conv_transpose},
});

}  // namespace

Array convolve(OnnxNode& node, const Array& x, const Array& weights, DType dtype) {
  Builder& builder = node.builder();
  const Shape kernel = kernel_of(node, weights);
  Window window = read_window(node, x, kernel);
  const int64_t groups = count_attribute(node, "group", 1);
  const Dim& depth = weights.dim(1);
  const Dim filters = share_of(builder, weights.dim(0), groups);
  builder.require_equal(x.dim(1), depth * groups, "the number of input channels");
  Array input = move_axis(x, 1, window.size() + 1);

  // A narrow group would leave most of a vector idle, so then one axis runs across the groups.
  const bool across_groups =
      groups > 1 && filters.range().high <= kFewChannels && depth.range().high <= kFewChannels;
  const Coordinates own = make_coordinates(
      {x.dim(0), across_groups ? 1 : groups, across_groups ? weights.dim(0) : filters, depth});
  const Dim& image = own[0];
  const Dim filter = own[1] * filters + own[2];
  const Dim group = across_groups ? floor_div(filter, filters) : own[1];
  Dim channel = own[3];
  Coordinates taps = make_coordinates(kernel);
  Coordinates summed =
      across_groups ? concatenated({channel}, taps) : concatenated(taps, {channel});
  // Once the padding is in memory, the channels of a whole row of taps are one contiguous run.
  const bool in_runs =
      groups == 1 && depth.range().high < kFewChannels && window.back().dilation == 1;
  if (in_runs) {
    input = pad_in_memory(input, window);
    const Dim run = make_coordinates({kernel.back() * depth}).front();
    summed = concatenated(subrange(taps, 0, taps.size() - 1), {run});
    taps.back() = floor_div(run, depth);
    channel = mod(run, depth);
  }

  const Coordinates windows = make_coordinates(output_sizes(window));
  const Coordinates position = map_to_vector(axis_range(0, window.size()), [&](size_t i) {
    return window[i].position(windows[i], taps[i]);
  });
  const Expr element = in_runs ? input.at(framed(image, position, channel))
                               : padded_at(input, image, position, group * depth + channel);
  const Expr weight = weights.at(concatenated({filter, channel}, taps));
  const DType wide = arithmetic_type(dtype);
  const Store store{Value(dtype, framed(x.dim(0), output_sizes(window), weights.dim(0))),
                    framed(image, windows, filter),
                    dot(summed, cast(element, wide), cast(weight, wide))};
  const Coordinates loops = concatenated(framed(image, windows, own[1]), {own[2]});
  return move_axis(builder.add(Compute{variables_in(loops), {store}}), window.size() + 1, 1);
}

std::span<const Operator> conv_operators() { return kOperators; }

}  // namespace oj
