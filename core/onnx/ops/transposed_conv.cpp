// Operators in which each element of the input spreads over a window of the output.
#include <array>

#include "core/onnx/build/indices.h"
#include "core/onnx/ops/common/filters.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

/// How many of a window's taps can fall on one output.
Dim taps_of_phase(const WindowAxis& axis) { return ceil_div(axis.span(), axis.stride); }

/// Whether the input is shorter than that, so that most of them fall on none of it.
bool mostly_misses(const WindowAxis& axis) {
  return axis.input.range().high < taps_of_phase(axis).range().low;
}

/// One tap of the window of one element of the input.
struct Tap {
  Dim image;
  Dim channel;
  Coordinates block;    ///< Where that element is.
  Coordinates offsets;  ///< Within the kernel.
  Expr exists = true;
};

/// Sums the taps that fall on each output. Along each axis it visits the taps of the output's
/// phase, or the blocks that reach it, whichever are fewer. The result has the type and batch of
/// `model`.
Array overlap_add(const Array& model, const Dim& channels, const Window& window,
                  FunctionRef<Expr(const Tap&)> element) {
  constexpr int64_t kManyTaps = 8;
  const Shape shape = concatenated({model.dim(0), channels}, output_sizes(window));
  return model.builder().compute(model.dtype(), shape, [&](const Coordinates& i) {
    Tap tap{i[0], i[1]};
    std::vector<Range> ranges;
    for (const WindowAxis& axis : window) {
      const Dim place = i[2 + tap.block.size()] + axis.pad_begin;
      const Dim last_block = floor_div(place, axis.stride);
      const bool by_blocks = mostly_misses(axis) || (!axis.input.is_constant() &&
                                                     taps_of_phase(axis).range().low >= kManyTaps);
      const Dim visited = make_coordinates({by_blocks ? axis.input : taps_of_phase(axis)}).front();
      const Dim block = tap.block.emplace_back(by_blocks ? visited : last_block - visited);
      const Dim offset = place - block * axis.stride;
      tap.offsets.push_back(floor_div(offset, axis.dilation));
      tap.exists = tap.exists & equal(mod(offset, axis.dilation), 0);
      if (by_blocks && !visited.is_constant()) {
        const Dim first_block = ceil_div(place - axis.span() + 1, axis.stride);
        ranges.push_back({visited, max(first_block, 0), min(last_block + 1, axis.input)});
      } else {
        tap.exists = tap.exists & in_range(offset, axis.span()) & in_range(block, axis.input);
        append(ranges, whole_ranges({visited}));
      }
    }
    return reduce(Reduction::Sum, ranges, element(tap));
  });
}

Results col2im(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array columns = ranked_input(node, 0, 3);
  const auto read_sizes = [&](size_t input, int64_t least) {
    return map_to_vector(builder.read(node.input(input)),
                         [&](const Dim& size) { return at_least(builder, size, least, "a size"); });
  };
  const Shape image = read_sizes(1, 0);
  const Shape block = read_sizes(2, 1);
  const Dim channels =
      divide_evenly(builder, columns.dim(1), product(block), "the size of a column");
  const Shape shape = concatenated({columns.dim(0), channels}, image);
  Window window = read_window(node, {builder, Value(columns.dtype(), shape)}, block);
  builder.require_equal(columns.dim(2), product(output_sizes(window)), "the number of columns");
  const Shape blocks = output_sizes(window);
  for (WindowAxis& axis : window) std::swap(axis.input, axis.output);
  return overlap_add(columns, channels, window, [&](const Tap& tap) {
    return columns.at({tap.image, tap.channel * product(block) + flatten(tap.offsets, block),
                       flatten(tap.block, blocks)},
                      tap.exists);
  });
}

/// One matrix product gives every tap of every pixel, and those are added up where they fall. `x`
/// is channels-last.
Array by_scattering(const Array& x, const Array& weights, const Window& window) {
  const Shape filter = subrange(weights.shape(), 1);
  const Array columns = matmul(x, reshape(weights, {weights.dim(0), product(filter)}));
  return overlap_add(x, filter.front(), window, [&](const Tap& tap) {
    const Dim column = flatten(concatenated({tap.channel}, tap.offsets), filter);
    return columns.at(framed(tap.image, tap.block, column), tap.exists);
  });
}

/// Outputs that are a stride apart use the same taps. So each phase of the stride is an ordinary
/// convolution with a share of the kernel, and nothing is multiplied by the zeros in between.
Array by_phases(const Array& x, const Array& weights, const Window& window, int64_t groups) {
  const Dim depth = floor_div(weights.dim(0), groups);
  const Coordinates own = make_coordinates({x.dim(0), groups, weights.dim(1), depth});
  const auto& [image, group, filter, channel] = std::tie(own[0], own[1], own[2], own[3]);

  Coordinates blocks, phases, taps, source, target;
  Coordinates weight{group * depth + channel, filter};
  Expr is_tap = true;
  Expr is_output = true;
  for (const WindowAxis& axis : window) {
    const Dim first = floor_div(axis.pad_begin, axis.stride);
    const Dim count = max(ceil_div(axis.output + axis.pad_begin, axis.stride) - first, 0);
    const Coordinates loops = make_coordinates({count, axis.stride, taps_of_phase(axis)});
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
  return move_axis(x.builder().add(Compute{variables_in(loops), {store}}), window.size() + 1, 1);
}

Results conv_transpose(OnnxNode& node) {
  // Fewer filters than this leave much of a vector idle. Scattering has a column for each tap too.
  constexpr int64_t kEnoughFilters = 16;
  Builder& builder = node.builder();
  const Array weights = node.input(1);
  const Window window = read_transposed_window(node, node.input(0), kernel_of(node, weights));
  const Array x = move_axis(node.input(0), 1, window.size() + 1);
  const int64_t groups = count_attribute(node, "group", 1);
  share_of(builder,
           builder.require_equal(x.dim(-1), weights.dim(0), "the number of input channels"),
           groups);
  const bool scatters = groups == 1 && (weights.dim(1).range().high < kEnoughFilters ||
                                        std::ranges::any_of(window, mostly_misses));
  return add_bias(
      node, scatters ? by_scattering(x, weights, window) : by_phases(x, weights, window, groups));
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Col2Im", col2im},
    {"ConvTranspose", conv_transpose},
});

}  // namespace

std::span<const Operator> transposed_conv_operators() { return kOperators; }

}  // namespace oj
