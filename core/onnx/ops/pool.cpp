// Pooling: reductions over the part of a window that falls inside the input.
#include <array>
#include <cmath>

#include "core/onnx/build/indices.h"
#include "core/onnx/ops/common/window.h"

namespace oj {
namespace {

// With fewer taps, storing partial results costs more than it saves.
constexpr int64_t kLeastSeparatedTaps = 16;
constexpr int64_t kLeastSharedTaps = 16;

/// The window behind one element of the result.
struct Patch {
  std::vector<Range> taps;
  Coordinates source;
  Shape sides;
  Shape padded_sides;
  Expr is_repeat = false;  ///< Whether the tap stands on the pixel of an earlier one.

  Expr fold(Reduction reduction, const Array& x) const {
    const Expr term = x.at(source);
    return reduce(reduction, taps, reduction == Reduction::Sum ? select(is_repeat, 0, term) : term);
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
  patch.sides.push_back(count);
  patch.padded_sides.push_back(axis.dilation > 1 ? axis.kernel : count);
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

/// Folds the taps of one window along the axis `position` of `x`, for the output at `i`.
Expr fold_along(Reduction reduction, const Array& x, size_t position, const WindowAxis& axis,
                Coordinates i) {
  const Dim tap = Dim::variable(axis.kernel);
  const Range inside = axis.taps_within(i[position], tap, 0, axis.input);
  i[position] = axis.position(i[position], tap);
  return reduce(reduction, {inside}, x.at(i));
}

/// Pools along one axis. Neighbours share most of a long window, so runs of taps are folded once
/// for all of them: k taps then cost about 2√k, and nothing is ever subtracted from a sum.
Array slide(Reduction reduction, const Array& x, size_t position, const WindowAxis& axis) {
  const auto pooled = [&](const WindowAxis& along, FunctionRef<Expr(const Coordinates&)> element) {
    return x.builder().compute(x.dtype(), replaced(x.shape(), position, along.output), element);
  };
  const auto plainly = [&](const WindowAxis& along) {
    return pooled(
        along, [&](const Coordinates& i) { return fold_along(reduction, x, position, along, i); });
  };
  const int64_t taps = axis.kernel.value();
  if (taps < kLeastSharedTaps || axis.stride > 1 || axis.dilation > 1) return plainly(axis);
  const auto run = static_cast<int64_t>(std::ceil(std::sqrt(taps)));
  const int64_t covered = taps / run * run;
  const Array runs = plainly({.input = axis.input,
                              .kernel = run,
                              .pad_begin = axis.pad_begin,
                              .output = axis.output + covered - run});
  const WindowAxis over_runs{
      .input = runs.shape()[position], .kernel = taps / run, .dilation = run};
  const WindowAxis rest{
      .input = axis.input, .kernel = taps - covered, .pad_begin = axis.pad_begin - covered};
  return pooled(axis, [&](const Coordinates& i) {
    Expr most = fold_along(reduction, runs, position, over_runs, i);
    if (covered == taps) return most;
    return binary(combiner(reduction), most, fold_along(reduction, x, position, rest, i));
  });
}

/// The tensor that has `formula` for each window. The second argument is the window's coordinates.
Array for_each_patch(OnnxNode& node, const Window& window, DType dtype,
                     FunctionRef<Expr(const Patch&, const Coordinates&)> formula) {
  const Array x = node.input(0);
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
      if (is_unpadded) {
        add_unpadded_axis(patch, axis, place, tap);
        continue;
      }
      const Range inside = axis.taps_within(place, tap, 0, axis.input);
      const Range padded = axis.taps_within(place, tap, -axis.pad_begin, axis.input + axis.pad_end);
      patch.taps.push_back(inside);
      patch.source.push_back(axis.position(place, tap));
      patch.sides.push_back(inside.end - inside.begin);
      patch.padded_sides.push_back(overhang_is_padding ? axis.kernel : padded.end - padded.begin);
    }
    return formula(patch, i);
  });
}

/// Folds each window of `terms`, and passes that through `finish`. A large window is separable: it
/// is folded along one axis after another.
Array pool(OnnxNode& node, const Window& window, Reduction reduction, Array terms,
           FunctionRef<Expr(const Expr& total, const Patch&)> finish) {
  int64_t taps = 1;
  for (const WindowAxis& axis : window) taps = saturating_mul(taps, axis.kernel.value());
  const bool is_separated = taps >= kLeastSeparatedTaps;
  for (size_t k = 0; is_separated && k < window.size(); ++k)
    terms = slide(reduction, terms, k + 2, window[k]);
  return for_each_patch(
      node, window, node.input(0).dtype(), [&](const Patch& patch, const Coordinates& i) {
        return finish(is_separated ? terms.at(i) : patch.fold(reduction, terms), patch);
      });
}

Results max_pool(OnnxNode& node) {
  const Array x = node.input(0);
  const bool column_major = node.flag("storage_order");
  const Window window = read_pooling_window(node, x);
  const Array values = pool(node, window, Reduction::Max, x,
                            [](const Expr& largest, const Patch&) { return largest; });
  if (!node.wants_output(1)) return values;
  return {values,
          for_each_patch(node, window, DType::I64, [&](const Patch& patch, const Coordinates&) {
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
  return pool(node, read_pooling_window(node, x), Reduction::Sum, x,
              [&](const Expr& sum, const Patch& patch) {
                Expr count = Expr::integer(sum.dtype(), 1);
                for (const Dim& side : counts_padding ? patch.padded_sides : patch.sides)
                  count = count * cast(cast(side, DType::I32), sum.dtype());
                return sum * (1 / count);
              });
}

Expr root(const Expr& x, double p) { return p == 2 ? sqrt(x) : pow(x, 1 / p); }

Results lp_pool(OnnxNode& node) {
  const Array x = node.input(0);
  const double p = node.real("p");
  const Array powers = map([&](const Expr& element) { return pow(abs(element), p); }, widen(x));
  return pool(node, read_pooling_window(node, x), Reduction::Sum, powers,
              [&](const Expr& sum, const Patch&) { return root(sum, p); });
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
