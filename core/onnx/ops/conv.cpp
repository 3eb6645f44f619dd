// Convolutions, as matrix products over channels-last tensors. The layout pass cancels the
// transposes between them. One with few filters works on planes instead.
#include <array>

#include "core/onnx/ops/common/filters.h"
#include "core/onnx/ops/common/operands.h"
#include "core/onnx/ops/common/window.h"

namespace oj {
namespace {

// With no more channels than this, the sum over one tap's is too short to be worth a loop.
constexpr int64_t kFewChannels = 8;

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

/// Whether a convolution has too few filters to fill a vector, and rows that are long enough to.
bool suits_planes(const Dim& filters, const Dim& depth, int64_t groups, const Window& window) {
  constexpr int64_t kFewFilters = 4;
  constexpr int64_t kShortRow = 16;
  // A first layer's input is in planes already, and its sums are too short for register tiles.
  const bool is_first = depth.range().high <= kFewFilters && window.back().stride == 1;
  const int64_t most = groups > 1 ? kFewChannels - 1 : is_first ? kFewChannels : kFewFilters;
  return filters.range().high <= most && window.back().output.range().high >= kShortRow &&
         window.back().stride <= kFewChannels;
}

/// The convolution with vectors along the rows of padded planes. The weights are its left operand.
Array convolve_planes(const Array& x, const Array& weights, const Window& window, int64_t groups,
                      DType dtype) {
  const Shape padded_sizes = map_to_vector(
      window, [](const WindowAxis& axis) { return axis.pad_begin + axis.input + axis.pad_end; });
  const Shape padded_shape = concatenated(subrange(x.shape(), 0, 2), padded_sizes);
  const Array padded = x.builder().compute(x.dtype(), padded_shape, [&](Coordinates i) {
    Expr inside = true;
    for (size_t k = 0; k < window.size(); ++k) {
      i[k + 2] = i[k + 2] - window[k].pad_begin;
      inside = inside & in_range(i[k + 2], window[k].input);
    }
    return x.at(i, inside);
  });

  const Dim filters = floor_div(weights.dim(0), groups);
  const Coordinates own = make_coordinates({x.dim(0), groups, filters, weights.dim(1)});
  const auto& [image, group, filter, channel] = std::tie(own[0], own[1], own[2], own[3]);
  const Coordinates windows = make_coordinates(output_sizes(window));
  Coordinates taps, source{image, group * weights.dim(1) + channel};
  for (const WindowAxis& axis : window) {
    const Dim& place = windows[taps.size()];
    taps.push_back(make_coordinates({axis.kernel}).front());
    source.push_back(axis.position(place, taps.back()) + axis.pad_begin);
  }
  // The taps down a column come last, since neighbouring rows of the output share those.
  const Coordinates summed =
      concatenated({channel, taps.back()}, subrange(taps, 0, taps.size() - 1));
  const DType wide = arithmetic_type(dtype);
  const Expr weight = weights.at(concatenated({group * filters + filter, channel}, taps));
  const Store store{Value(dtype, concatenated({x.dim(0), weights.dim(0)}, output_sizes(window))),
                    concatenated({image, group * filters + filter}, windows),
                    dot(summed, cast(weight, wide), cast(padded.at(source), wide))};
  Coordinates loops = concatenated({image, group}, windows);
  loops.insert(loops.end() - 1, filter);
  return x.builder().add(Compute{variables_in(loops), {store}});
}

Results conv(OnnxNode& node) {
  return add_bias(node, convolve(node, node.input(0), node.input(1), node.input(0).dtype()));
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Conv", conv},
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
  if (suits_planes(weights.dim(0), depth, groups, window))
    return convolve_planes(x, weights, window, groups, dtype);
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
      groups == 1 && depth.range().high <= kFewChannels && window.back().dilation == 1;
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
