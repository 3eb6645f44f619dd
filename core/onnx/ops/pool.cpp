// Pooling: reductions over the part of a window that falls inside the input.
#include <array>

#include "core/onnx/ops/common/window.h"

namespace oj {
namespace {

// Repeating taps for a longer window than this could cost more than its fixed length gains.
constexpr int64_t kMostRepeatedTaps = 64;

/// The window behind one element of the result.
struct Patch {
  std::vector<Range> taps;
  Coordinates source;
  Dim size = 1;
  Dim padded_size = 1;
  Expr is_repeat = false;  ///< Whether the tap stands on the pixel of an earlier one.

  Expr sum(const Expr& term) const {
    return reduce(Reduction::Sum, taps, select(is_repeat, 0, term));
  }
};

/// Without padding, a window is cut short only if the axis is shorter than it. Its further taps
/// then repeat the last pixel, so that the loop over them keeps its fixed length and unrolls.
void add_unpadded_axis(Patch& patch, const WindowAxis& axis, const Dim& place, const Dim& tap) {
  const Dim count =
      axis.stride == 1 ? axis.kernel : max(axis.taps_within(0, tap, 0, axis.input).end, 1);
  patch.taps.push_back({tap, 0, axis.kernel});
  patch.source.push_back(axis.position(place, min(tap, count - 1)));
  patch.is_repeat = patch.is_repeat | (Expr(tap) >= count);
  patch.size *= count;
  patch.padded_size *= axis.dilation > 1 ? axis.kernel : count;
}

/// An axis that is shorter than the window by less than a stride still gives one result, as in
/// ONNX Runtime and Paddle, which round the number of windows towards zero.
Window read_pooling_window(OnnxNode& node, const Array& x) {
  Window window = read_window(node, x, to_shape(node.integers("kernel_shape")));
  for (WindowAxis& axis : window) {
    const int64_t needed = (axis.span() - axis.pad_begin - axis.pad_end).constant().value_or(0);
    const int64_t enough = std::max<int64_t>(needed - axis.stride + 1, 1);
    if (enough < needed) axis.output = max(axis.output, is_less_equal(enough, axis.input));
  }
  return window;
}

Array pool(OnnxNode& node, DType dtype, FunctionRef<Expr(const Patch&)> formula) {
  const Array x = node.input(0);
  const Window window = read_pooling_window(node, x);
  const Shape shape = concatenated(subrange(x.shape(), 0, 2), output_sizes(window));
  // With ceil_mode a window may hang over the padding's end. Exporters do not count that part. They
  // have no dilated averages, for which ONNX's reference is the only authority, and it does.
  const bool overhang_is_padding =
      std::ranges::any_of(window, [](const WindowAxis& axis) { return axis.dilation > 1; });
  const bool rounds_up = node.flag("ceil_mode");
  return node.builder().compute(dtype, shape, [&](const Coordinates& i) {
    Patch patch{.source = subrange(i, 0, 2)};
    for (const WindowAxis& axis : window) {
      const Dim& place = i[patch.source.size()];
      const Dim tap = Dim::variable(axis.kernel);
      const bool is_unpadded = !rounds_up && axis.pad_begin == 0 && axis.pad_end == 0;
      if (is_unpadded && axis.kernel.value() <= kMostRepeatedTaps) {
        add_unpadded_axis(patch, axis, place, tap);
        continue;
      }
      const Range inside = axis.taps_within(place, tap, 0, axis.input);
      const Range padded = axis.taps_within(place, tap, -axis.pad_begin, axis.input + axis.pad_end);
      patch.taps.push_back(inside);
      patch.source.push_back(axis.position(place, tap));
      patch.size *= inside.end - inside.begin;
      patch.padded_size *= overhang_is_padding ? axis.kernel : padded.end - padded.begin;
    }
    return formula(patch);
  });
}

Results max_pool(OnnxNode& node) {
  const Array x = node.input(0);
  const bool column_major = node.flag("storage_order");
  const auto largest = [&](const Patch& patch) {
    return reduce(Reduction::Max, patch.taps, x.at(patch.source));
  };
  const Array values = pool(node, x.dtype(), largest);
  if (!node.wants_output(1)) return values;
  return {values, pool(node, DType::I64, [&](const Patch& patch) {
            const Expr element = x.at(patch.source);
            // Taps of its own, since the search below runs over the patch's.
            std::vector<Range> taps = patch.taps;
            DimMap<Dim> renamed;
            for (Range& tap : taps)
              tap.variable = renamed[tap.variable] = Dim::variable(tap.variable.extent());
            const Expr best = reduce(Reduction::Max, taps, substitute(element, renamed));
            const Expr position = select(equal(element, best) | is_nan(element),
                                         flatten(patch.source, x.shape()), kInt64Max);
            Expr first = reduce(Reduction::Min, patch.taps, position);
            if (!column_major) return first;
            Expr rest = first;
            Expr reversed = 0;
            for (size_t axis = x.rank(); axis-- > 2; rest = rest / x.shape()[axis]) {
              reversed = reversed * x.shape()[axis] + rest % x.shape()[axis];
            }
            return rest * product(subrange(x.shape(), 2)) + reversed;
          })};
}

Results average_pool(OnnxNode& node) {
  const Array x = node.input(0);
  const bool counts_padding = node.flag("count_include_pad");
  return pool(node, x.dtype(), [&](const Patch& patch) {
    const Expr sum = patch.sum(x.at(patch.source));
    return sum * (1 / cast(counts_padding ? patch.padded_size : patch.size, sum.dtype()));
  });
}

Expr root(const Expr& x, double p) { return p == 2 ? sqrt(x) : pow(x, 1 / p); }

Results lp_pool(OnnxNode& node) {
  const Array x = node.input(0);
  const double p = node.real("p");
  return pool(node, x.dtype(), [&](const Patch& patch) {
    return root(patch.sum(pow(abs(x.at(patch.source)), p)), p);
  });
}

Axes spatial_axes(OnnxNode& node) { return axis_range(2, node.input(0).rank()); }

Results global_lp_pool(OnnxNode& node) {
  const double p = node.real("p");
  const Array powers = map([&](const Expr& x) { return pow(abs(x), p); }, widen(node.input(0)));
  const Array sums = reduce(Reduction::Sum, powers, spatial_axes(node));
  return cast(map([&](const Expr& sum) { return root(sum, p); }, sums), node.input(0).dtype());
}

constexpr auto kOperators = std::to_array<Operator>({
    {"AveragePool", average_pool},
    {"GlobalAveragePool",
     [](OnnxNode& node) -> Results { return mean(node.input(0), spatial_axes(node)); }},
    {"GlobalLpPool", global_lp_pool},
    {"GlobalMaxPool",
     [](OnnxNode& node) -> Results {
       return reduce(Reduction::Max, node.input(0), spatial_axes(node));
     }},
    {"LpPool", lp_pool},
    {"MaxPool", max_pool},
});

}  // namespace

std::span<const Operator> pool_operators() { return kOperators; }

}  // namespace oj
