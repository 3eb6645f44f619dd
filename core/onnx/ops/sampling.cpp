// Operators that sample images at positions that come from data.
#include <array>
#include <cmath>

#include "core/onnx/build/indices.h"
#include "core/onnx/ops/common/interpolation.h"
#include "core/onnx/ops/common/operands.h"
#include "core/onnx/ops/common/window.h"

namespace oj {
namespace {

enum class Mode : uint8_t { Linear, Nearest, Cubic };
enum class Padding : uint8_t { Zeros, Border, Reflection };

constexpr double kCubicSlope = -0.75;

struct Sampler {
  Mode mode = Mode::Linear;
  Padding padding = Padding::Zeros;
  bool aligns_corners = false;
  std::vector<Expr> trailing;  ///< The coordinates after a point's, in a channels-last image.

  /// The value of `x` at `point`, in pixels along the axes that follow the `leading` coordinates.
  Expr operator()(const Array& x, const std::vector<Expr>& leading, std::span<const Expr> point,
                  const Expr& mask = true) const {
    if (point.empty()) return load(x.value(), concatenated(leading, trailing), mask);
    const Dim& extent = x.shape()[leading.size()];
    const auto at = [&](const Expr& pixel) {
      const Expr index =
          cast(padding == Padding::Reflection ? reflect(pixel, extent) : pixel, DType::I64);
      if (padding == Padding::Zeros) {
        return (*this)(x, concatenated(leading, {index}), point.subspan(1),
                       mask & in_range(index, extent));
      }
      return (*this)(x, concatenated(leading, {clamp(index, 0, extent - 1)}), point.subspan(1));
    };
    const Expr position = confine(point.front(), extent);
    if (mode == Mode::Nearest) return at(round_even(position));
    const Expr low = floor(position);
    const Expr fraction = position - low;
    if (mode == Mode::Linear) return at(low) * (1 - fraction) + at(low + 1) * fraction;
    const auto term = [&](int tap) {
      return at(low + tap) * cubic_weight(fraction - tap, kCubicSlope);
    };
    return term(-1) + term(0) + term(1) + term(2);
  }

  /// The position in pixels of a coordinate that runs from -1 to 1 across the image.
  Expr to_pixels(const Expr& coordinate, const Dim& extent) const {
    if (aligns_corners) return (coordinate + 1) / 2 * (extent - 1);
    return ((coordinate + 1) * extent - 1) / 2;
  }

  double margin() const { return aligns_corners ? 0 : 0.5; }

  Expr confine(const Expr& position, const Dim& extent) const {
    if (padding == Padding::Reflection) return position;
    const Expr last = cast(extent - 1, position.dtype());
    // A cubic's taps are moved to the border one by one, as in PyTorch and ONNX Runtime.
    if (padding == Padding::Border && mode != Mode::Cubic) return clamp(position, 0, last);
    // Beyond this no tap touches the image, and an infinite position would make weights NaN.
    constexpr int kFarOutside = 4;
    return clamp(position, -kFarOutside, last + kFarOutside);
  }

  Expr reflect(const Expr& pixel, const Dim& extent) const {
    const Expr period = 2 * cast(aligns_corners ? extent - 1 : extent, pixel.dtype());
    const Expr distance = abs(pixel + margin());
    const Expr phase = distance - floor(distance / period) * period;
    return min(phase, period - phase) - margin();
  }
};

Results grid_sample(OnnxNode& node) {
  Builder& builder = node.builder();
  const DType dtype = node.input(0).dtype();
  const size_t mode = node.opset() < 20 ? node.choice("mode", {"bilinear", "nearest", "bicubic"})
                                        : node.choice("mode", {"linear", "nearest", "cubic"});
  Sampler sampler{
      static_cast<Mode>(mode),
      static_cast<Padding>(node.choice("padding_mode", {"zeros", "border", "reflection"})),
      node.flag("align_corners")};
  const bool blends = sampler.mode != Mode::Nearest;
  const Array x = blends ? cast(node.input(0), blending_type(dtype)) : node.input(0);
  const Array given = ranked_input(node, 1, x.rank());
  const Array grid = blends ? cast(given, x.dtype()) : given;
  const size_t rank = x.rank() - x.axis(2);
  builder.require_equal(grid.dim(0), x.dim(0), "the batch size of the grid");
  builder.require_equal(grid.dim(-1), rank, "the number of coordinates of a point");
  for (const Dim& extent : subrange(x.shape(), 2)) at_least(builder, extent, 1, "an image's size");

  // Enough channels fill vectors by themselves, and share the work of finding each point.
  constexpr int64_t kManyChannels = 12;
  const size_t channel_axis = x.dim(1).range().low >= kManyChannels ? rank + 1 : 1;
  const Array source = move_axis(x, 1, channel_axis);
  Shape shape = subrange(grid.shape(), 0, rank + 1);
  shape.insert(shape.begin() + static_cast<ptrdiff_t>(channel_axis), x.dim(1));
  const auto element = [&](Coordinates place) {
    const Dim channel = place[channel_axis];
    place.erase(place.begin() + static_cast<ptrdiff_t>(channel_axis));
    const auto point = map_to_vector(axis_range(0, rank), [&](size_t axis) {
      return sampler.to_pixels(grid.at(concatenated(place, {rank - 1 - axis})),
                               x.shape()[axis + 2]);
    });
    std::vector<Expr> leading{place[0]};
    (channel_axis == 1 ? leading : sampler.trailing).emplace_back(channel);
    return sampler(source, leading, point);
  };
  return cast(move_axis(builder.compute(x.dtype(), shape, element), channel_axis, 1), dtype);
}

Results affine_grid(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array theta = ranked_input(node, 0, 3);
  const bool aligns_corners = node.flag("align_corners");
  const Shape image = map_to_vector(subrange(builder.read(node.input(1)), 2), [&](const Dim& size) {
    return at_least(builder, size, 0, "a size");
  });
  const size_t rank = image.size();
  builder.require_equal(theta.dim(1), rank, "the number of rows of theta");
  builder.require_equal(theta.dim(2), rank + 1, "the number of columns of theta");
  const Shape shape = concatenated(concatenated({theta.dim(0)}, image), {rank});
  return builder.compute(theta.dtype(), shape, [&](const Coordinates& i) {
    Expr sum = theta.at({i[0], i.back(), rank});
    for (size_t axis = 0; axis < rank; ++axis) {
      const Dim span = aligns_corners ? max(image[axis] - 1, 1) : image[axis];
      const Expr coordinate =
          cast(2 * i[axis + 1] + (aligns_corners ? 0 : 1), sum.dtype()) / span - 1;
      sum = sum + theta.at({i[0], i.back(), rank - 1 - axis}) * coordinate;
    }
    return sum;
  });
}

/// What the displaced taps of DeformConv see: [batch, output positions, taps, channels].
Array deformed_columns(OnnxNode& node, const Window& window, const Shape& kernel) {
  Builder& builder = node.builder();
  const Array x = node.input(0);
  const int64_t groups = count_attribute(node, "offset_group");
  const Dim group_size = divide_evenly(builder, x.dim(1), groups, "the channels");
  const Shape sizes = output_sizes(window);
  const Dim positions = product(sizes);
  const Dim taps = product(kernel);
  const Array offsets = reshape(node.input(2), {x.dim(0), groups, taps, window.size(), positions});
  const Array scales =
      node.has_input(4) ? reshape(node.input(4), {x.dim(0), groups, taps, positions}) : Array();
  const Array pixels = move_axis(x, 1, x.rank() - 1);
  const Shape shape{x.dim(0), positions, taps, groups, group_size};
  const auto element = [&](const Coordinates& i) {
    const Coordinates place = unflatten(i[1], sizes);
    const Coordinates tap = unflatten(i[2], kernel);
    const auto point = map_to_vector(axis_range(0, window.size()), [&](size_t k) {
      return offsets.at({i[0], i[3], i[2], k, i[1]}) + window[k].position(place[k], tap[k]);
    });
    const Expr value = Sampler{.trailing = {i[3] * group_size + i[4]}}(pixels, {i[0]}, point);
    return scales ? value * scales.at({i[0], i[3], i[2], i[1]}) : value;
  };
  return reshape(builder.compute(arithmetic_type(x.dtype()), shape, element),
                 {x.dim(0), positions, taps, x.dim(1)});
}

Results deform_conv(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array x = node.input(0);
  const Array given = node.input(1);
  const Shape kernel = subrange(given.shape(), 2);
  node.ignore("kernel_shape");  // The weights have it.
  const Window window = read_window(node, x, kernel);
  const int64_t groups = count_attribute(node, "group");
  const Dim filters = divide_evenly(builder, given.dim(0), groups, "the filters");
  const Dim& depth = given.dim(1);
  builder.require_equal(x.dim(1), depth * groups, "the number of channels");
  const Array weights = reshape(given, {groups, filters, depth, product(kernel)});
  const Array bias = node.has_input(3) ? reshape(node.input(3), {groups, filters}) : Array();
  const Array columns = deformed_columns(node, window, kernel);
  const auto element = [&](const Coordinates& i) {
    const Coordinates k = make_coordinates({product(kernel), depth});
    const Expr sum = dot(k, columns.at({i[0], i[1], k[0], i[2] * depth + k[1]}),
                         weights.at({i[2], i[3], k[1], k[0]}));
    return bias ? sum + bias.at({i[2], i[3]}) : sum;
  };
  const Array sums =
      builder.compute(x.dtype(), {x.dim(0), columns.dim(1), groups, filters}, element);
  return reshape(move_axis(sums, 1, 3),
                 concatenated({x.dim(0), given.dim(0)}, output_sizes(window)));
}

/// Calls the routine for regions whose corners are `corner(region, k)`: x and y, twice.
Array pool_regions(const Array& x, const Array& images, Attributes attributes,
                   FunctionRef<Expr(const Dim& region, const Dim& k)> corner) {
  Builder& builder = x.builder();
  const Extents bins = attributes.at("bins").integers();
  if (bins.size() != 2 || std::ranges::min(bins) < 1 || std::ranges::max(bins) > INT32_MAX) {
    invalid_model("the result cannot have the size {}", bracketed(bins));
  }
  const DType dtype = blending_type(x.dtype());
  const Array corners = builder.compute(dtype, {images.size(), 4},
                                        [&](const Coordinates& i) { return corner(i[0], i[1]); });
  const Array pooled = builder.call(
      "pool_regions", std::move(attributes), {cast(move_axis(x, 1, 3), dtype), corners, images},
      {Type::tensor(dtype, {images.size(), bins[0], bins[1], x.dim(1)})})[0];
  return cast(move_axis(pooled, 3, 1), x.dtype());
}

Results roi_align(OnnxNode& node) {
  const Array images = node.input(2);
  const Array regions = reshape(node.input(1), {images.size(), 4});
  const double scale = node.real("spatial_scale");
  const bool is_half_pixel =
      node.choice("coordinate_transformation_mode", {"output_half_pixel", "half_pixel"}) == 1;
  const Attributes attributes{{"bins", Tensor::vector<int64_t>({node.integer("output_height"),
                                                                node.integer("output_width")})},
                              {"sampling", Tensor::scalar(node.integer("sampling_ratio"))},
                              {"max", Tensor::scalar(node.choice("mode", {"avg", "max"}) == 1)},
                              {"least_side", Tensor::scalar(is_half_pixel ? -INFINITY : 1.0F)},
                              {"interpolates", Tensor::scalar(true)}};
  return pool_regions(ranked_input(node, 0, 4), images, attributes,
                      [&](const Dim& region, const Dim& k) {
                        const Expr corner = regions.at({region, k}) * scale;
                        return is_half_pixel ? corner - 0.5 : corner;
                      });
}

Results max_roi_pool(OnnxNode& node) {
  const Array regions = ranked_input(node, 1, 2);
  node.builder().require_equal(regions.dim(1), 5, "the length of a region");
  const double scale = node.real("spatial_scale");
  const Attributes attributes{{"bins", Tensor::vector(node.integers("pooled_shape"))},
                              {"sampling", Tensor::scalar(0)},
                              {"max", Tensor::scalar(true)},
                              {"least_side", Tensor::scalar(1.0F)},
                              {"interpolates", Tensor::scalar(false)}};
  const Array images = cast(slice(regions, 1, 0, 1), DType::I64);
  return pool_regions(ranked_input(node, 0, 4), images, attributes,
                      [&](const Dim& region, const Dim& k) {
                        const Expr exact = regions.at({region, k + 1}) * scale;
                        const Expr pixel = select(exact < 0, ceil(exact - 0.5), floor(exact + 0.5));
                        return pixel + floor_div(k, 2);  // The second corner is inclusive.
                      });
}

constexpr auto kOperators = std::to_array<Operator>({
    {"AffineGrid", affine_grid},
    {"DeformConv", deform_conv},
    {"GridSample", grid_sample},
    {"MaxRoiPool", max_roi_pool},
    {"RoiAlign", roi_align},
});

}  // namespace

std::span<const Operator> sampling_operators() { return kOperators; }

}  // namespace oj
