// Resize and Upsample, through small tables of indices and weights for each axis.
#include <array>

#include "core/onnx/build/indices.h"
#include "core/onnx/build/node.h"
#include "core/onnx/ops/common/interpolation.h"

namespace oj {
namespace {

enum class Mode : uint8_t { Nearest, Linear, Cubic };

enum class Mapping : uint8_t {
  HalfPixel,
  HalfPixelSymmetric,
  PytorchHalfPixel,
  AlignCorners,
  Asymmetric,
  HalfPixelForNearest,
  Crop,
};

/// Before opset 11, nearest rounds down where it enlarges and up where it shrinks.
enum class Rounding : uint8_t { HalfDown, HalfUp, Floor, Ceil, Legacy };

enum class Aspect : uint8_t { Stretch, NotLarger, NotSmaller };

struct Method {
  Mode mode = Mode::Nearest;
  Mapping mapping = Mapping::Asymmetric;
  Rounding rounding = Rounding::Legacy;
  double cubic_slope = 0;
  bool excludes_outside = false;
  bool antialiases = false;
};

Expr real(const Expr& number) { return cast(number, DType::F64); }

struct ResizedAxis {
  size_t axis;
  Dim input;
  Dim output;

  // The scale is a fraction, so that a position halfway between two elements comes out exactly.
  Expr numerator = 1.0;
  Expr denominator = 1.0;

  // A scale that is given as f32 is rarely the number that was meant. Rounding positions to f32
  // makes up for that: 3 / 0.3 is then 10, and not just less.
  DType precision = DType::F64;

  bool shrinks = false;  ///< Whether the scale is known to be below 1.
  Expr crop_begin = 0.0;
  Expr crop_end = 1.0;

  Expr scale() const { return numerator / denominator; }

  /// The scale, if it is known to be a whole number.
  std::optional<int64_t> whole_scale() const {
    const int64_t factor = exact_div(output, input).value_or(0).constant().value_or(0);
    const bool is_of_sizes = numerator.same_as(real(output)) && denominator.same_as(real(input));
    if (factor > 0 && (is_of_sizes || scale().is(static_cast<double>(factor)))) return factor;
    return std::nullopt;
  }

  bool is_unchanged() const { return whole_scale() == 1 && crop_begin.is(0) && crop_end.is(1); }

  /// Where element `index` of the output lies in the input.
  Expr position(Mapping mapping, const Dim& index) const {
    const auto unscaled = [&](const Expr& place) {
      return real(cast(place * denominator / numerator, precision));
    };
    const Expr centre = unscaled(real(index) + 0.5);
    const Expr last = real(input - 1);
    const Expr is_single = equal(output, 1);
    switch (mapping) {
      case Mapping::HalfPixel: return centre - 0.5;
      case Mapping::HalfPixelSymmetric:
        return (real(input) - real(output) * denominator / numerator) / 2 + centre - 0.5;
      case Mapping::PytorchHalfPixel: return select(is_single, 0.0, centre - 0.5);
      case Mapping::AlignCorners: return real(index) * last / real(max(output - 1, 1));
      case Mapping::Asymmetric: return unscaled(real(index));
      case Mapping::HalfPixelForNearest: return select(equal(scale(), 1), real(index), centre);
      case Mapping::Crop: break;
    }
    const Expr span = (crop_end - crop_begin) * last;
    return crop_begin * last + select(is_single, span / 2, real(index) * span / real(output - 1));
  }

  Expr clamped(const Expr& position) const {
    return clamp(cast(position, DType::I64), 0, input - 1);
  }
};

Expr rounded(const Expr& position, Rounding rounding, const ResizedAxis& along) {
  // As in ONNX Runtime, an f32 position this near to halfway is a tie.
  const double half = along.precision == DType::F32 ? 0.5 + 1e-6 : 0.5;
  switch (rounding) {
    case Rounding::HalfDown: return ceil(position - half);
    case Rounding::HalfUp: return floor(position + half);
    case Rounding::Floor: return floor(position);
    case Rounding::Ceil: return ceil(position);
    default: return select(along.scale() < 1, ceil(position), floor(position));
  }
}

/// Whether, at a whole scale, the nearest elements are just each one repeated.
bool repeats_elements(const Method& method) {
  if (method.rounding == Rounding::HalfDown || method.rounding == Rounding::HalfUp) {
    return method.mapping <= Mapping::PytorchHalfPixel;
  }
  return method.rounding != Rounding::Ceil &&
         (method.mapping == Mapping::Asymmetric || method.mapping == Mapping::HalfPixelForNearest);
}

/// All axes at once, since there is nothing to share between them.
Array nearest(const Array& x, const std::vector<ResizedAxis>& axes, const Method& method) {
  Builder& builder = x.builder();
  const auto source_of = [&](const ResizedAxis& along, const Dim& index) -> Expr {
    const std::optional<int64_t> factor = along.whole_scale();
    if (factor && repeats_elements(method)) return floor_div(index, *factor);
    const Array table = builder.compute(DType::I64, {along.output}, [&](const Coordinates& i) {
      const Expr position = along.position(method.mapping, i[0]);
      return along.clamped(rounded(position, method.rounding, along));
    });
    return table.at({index});
  };
  Shape shape = x.shape();
  for (const ResizedAxis& along : axes) shape[along.axis] = along.output;
  return builder.compute(x.dtype(), shape, [&](const Coordinates& i) {
    std::vector<Expr> source(i.begin(), i.end());
    for (const ResizedAxis& along : axes) source[along.axis] = source_of(along, i[along.axis]);
    return load(x.value(), source);
  });
}

/// For each tap and each element of the output, the element that it blends and its weight.
struct Taps {
  Array indices;
  Array weights;
};

Taps make_taps(Builder& builder, const ResizedAxis& along, const Method& method) {
  const int support = method.mode == Mode::Linear ? 1 : 2;
  const Expr narrowing = method.antialiases ? min(along.scale(), 1) : 1.0;
  const Expr widened = select(equal(along.output, 0), 1, ceil(support / narrowing));
  const Dim reach = method.antialiases ? max(read_scalar(builder, widened), 1) : support;
  const Shape shape{2 * reach, along.output};
  const auto position = [&](const Coordinates& i) { return along.position(method.mapping, i[1]); };
  const auto tap = [&](const Coordinates& i) { return floor(position(i)) + (i[0] + 1 - reach); };
  Array weights = builder.compute(DType::F64, shape, [&](const Coordinates& i) {
    const Expr distance = (tap(i) - position(i)) * narrowing;
    const Expr weight = method.mode == Mode::Linear ? linear_weight(distance)
                                                    : cubic_weight(distance, method.cubic_slope);
    return method.excludes_outside ? select(in_range(tap(i), along.input), weight, 0) : weight;
  });
  // A tap without weight must not bring in a neighbour's NaN.
  const Array indices = builder.compute(DType::I64, shape, [&](const Coordinates& i) {
    return along.clamped(select(equal(weights.at(i), 0), position(i), tap(i)));
  });
  if (method.antialiases || method.excludes_outside) {
    const auto share = [](const Expr& part, const Expr& sum) {
      return part / select(equal(sum, 0), 1, sum);
    };
    weights = map(share, weights, reduce(Reduction::Sum, weights, {0}));
  }
  return {indices, weights};
}

Array blend(const Array& x, const ResizedAxis& along, const Method& method) {
  const Taps taps = make_taps(x.builder(), along, method);
  const Array weights = cast(taps.weights, x.dtype());
  const Shape shape = replaced(x.shape(), along.axis, along.output);
  return x.builder().compute(x.dtype(), shape, [&](const Coordinates& i) {
    const auto weight = [&](const Dim& tap) { return weights.at({tap, i[along.axis]}); };
    const auto element = [&](const Dim& tap) {
      return load(x.value(), with_index(i, along.axis, taps.indices.at({tap, i[along.axis]})));
    };
    if (method.antialiases) {
      const Dim tap = Dim::variable(weights.dim(0));
      return reduce(Reduction::FusedSum, {Range::whole(tap)}, element(tap) * weight(tap));
    }
    Expr sum = element(0) * weight(0);
    for (int tap = 1; tap < weights.dim(0).value(); ++tap)
      sum = multiply_add(element(tap), weight(tap), sum);
    return sum;
  });
}

/// Blended values as `dtype`. Integers round and saturate.
Array narrow(const Array& x, DType dtype) {
  if (!is_integer(dtype)) return cast(x, dtype);
  const auto saturated = [&](const Expr& value) {
    const auto limit = [&](Reduction of) { return cast(identity(of, dtype), x.dtype()); };
    return cast(clamp(round_even(value), limit(Reduction::Max), limit(Reduction::Min)), dtype);
  };
  return map(saturated, x);
}

Array interpolate(const Array& x, std::vector<ResizedAxis> axes, const Method& method) {
  // Blending along the innermost axis gathers single elements, so it is done where the tensor is
  // smallest: after the other axes have shrunk, and before they grow.
  std::ranges::sort(axes, {}, [&](const ResizedAxis& along) {
    const bool shrinks = method.antialiases || along.shrinks;
    return std::pair(!shrinks, shrinks ? along.axis : x.rank() - along.axis);
  });
  Array y = cast(x, blending_type(x.dtype()));
  for (const ResizedAxis& along : axes) y = blend(y, along, method);
  return narrow(y, x.dtype());
}

Array extrapolate(const Array& x, const std::vector<ResizedAxis>& axes, double value) {
  return x.builder().compute(x.dtype(), x.shape(), [&](const Coordinates& i) {
    Expr inside = true;
    for (const ResizedAxis& along : axes) {
      const Expr position = along.position(Mapping::Crop, i[along.axis]);
      inside = inside & (position >= 0) & (position <= along.input - 1);
    }
    return select(inside, x.at(i), value);
  });
}

Method read_method(OnnxNode& node) {
  const bool is_early = node.opset() < 11;
  const size_t mode = node.choice("mode", {"nearest", "linear", is_early ? "bilinear" : "cubic"});
  if (is_early) return {.mode = mode == 0 ? Mode::Nearest : Mode::Linear};
  const size_t mapping =
      node.choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                   "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  const size_t rounding =
      node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  return {static_cast<Mode>(mode),         static_cast<Mapping>(mapping),
          static_cast<Rounding>(rounding), node.real("cubic_coeff_a"),
          node.flag("exclude_outside"),    node.flag("antialias")};
}

void apply_scales(std::vector<ResizedAxis>& axes, const Array& scales) {
  Builder& builder = scales.builder();
  builder.require_equal(scales.size(), axes.size(), "the number of scales");
  const Array list = reshape(scales, {axes.size()});
  for (size_t i = 0; i < axes.size(); ++i) {
    ResizedAxis& along = axes[i];
    along.numerator = real(list.at({i}));
    along.precision = arithmetic_type(list.dtype());
    along.shrinks = (along.numerator < 1).is(1);
    // In the scales' own type: 640 * 0.7 is 448 in f32, and just less in f64.
    const Expr size = list.at({i}) * along.input;
    along.output = read_scalar(builder, select(along.numerator > 0, size, -1));
  }
}

/// As in ONNX Runtime and PyTorch, scales that change no size change no element either.
void keep_unless_resized(std::vector<ResizedAxis>& axes) {
  Expr is_same = true;
  for (const ResizedAxis& along : axes) {
    if (along.whole_scale() > 1) return;
    is_same = is_same & equal(along.output, along.input);
  }
  for (ResizedAxis& along : axes) along.numerator = select(is_same, 1, along.numerator);
}

void apply_sizes(OnnxNode& node, std::vector<ResizedAxis>& axes, const Shape& sizes) {
  if (sizes.size() != axes.size()) {
    invalid_model("there must be {} sizes, but there are {}", axes.size(), sizes.size());
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    const bool stays = node.builder().are_equal(sizes[i], axes[i].input);
    axes[i].output = stays ? axes[i].input : sizes[i];
    axes[i].numerator = real(axes[i].output);
    axes[i].denominator = real(axes[i].input);
    axes[i].shrinks = prove_less_equal(axes[i].output + 1, axes[i].input);
  }
  const auto policy = static_cast<Aspect>(
      node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}));
  if (policy == Aspect::Stretch || axes.empty()) return;
  ResizedAxis chosen = axes.front();
  for (const ResizedAxis& along : axes) {
    const Expr is_better = policy == Aspect::NotLarger ? along.scale() < chosen.scale()
                                                       : along.scale() > chosen.scale();
    chosen.numerator = select(is_better, along.numerator, chosen.numerator);
    chosen.denominator = select(is_better, along.denominator, chosen.denominator);
  }
  for (ResizedAxis& along : axes) {
    along.numerator = chosen.numerator;
    along.denominator = chosen.denominator;
    // In f32, as for scales: 45 * (21 / 30) is then halfway, and rounds up.
    const Expr size = cast(chosen.scale(), DType::F32) * along.input;
    along.output = read_scalar(node.builder(), real(size) + 0.5);
  }
}

/// An input that exporters give as an empty tensor when they mean to leave it out.
Array filled_input(OnnxNode& node, size_t index) {
  const Array x = node.optional_input(index);
  return x && x.size() != 0 ? x : Array();
}

Array early_scales(OnnxNode& node) {
  if (node.has_input(1)) return node.input(1);
  if (node.has("scales")) return node.builder().constant(node.tensor("scales"));
  return node.builder().constant(
      Tensor::vector<double>({1, 1, node.real("height_scale"), node.real("width_scale")}));
}

std::vector<ResizedAxis> read_axes(OnnxNode& node, const Array& x, const Method& method) {
  const Axes listed =
      node.has("axes") ? normalize_axes(node.integers("axes"), x.rank()) : axis_range(0, x.rank());
  auto axes =
      map_to_vector(listed, [&](size_t axis) { return ResizedAxis{axis, x.shape()[axis]}; });
  node.ignore("keep_aspect_ratio_policy");
  if (const Array sizes = filled_input(node, 3)) {
    apply_sizes(node, axes, node.builder().read(sizes));
  } else {
    apply_scales(axes, node.opset() < 11 ? early_scales(node) : node.input(2));
    if (method.mapping != Mapping::Crop) keep_unless_resized(axes);
  }
  if (method.mapping != Mapping::Crop) return axes;
  const Array region = reshape(node.input(1), {2, axes.size()});
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i].crop_begin = real(region.at({0, i}));
    axes[i].crop_end = real(region.at({1, i}));
  }
  return axes;
}

Results resize(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array x = node.input(0);
  const Method method = read_method(node);
  const double outside = node.real("extrapolation_value", 0);
  std::vector<ResizedAxis> axes = read_axes(node, x, method);
  std::erase_if(axes, [](const ResizedAxis& along) { return along.is_unchanged(); });
  if (axes.empty()) return x;
  for (ResizedAxis& along : axes) {
    if (along.whole_scale()) continue;
    builder.check(is_less_equal(0, along.output),
                  "scales must be positive, and sizes not negative");
    along.output = max(along.output, 0);
    builder.check(is_less_equal(min(along.output, 1), along.input),
                  "an empty axis cannot be resized to {}", {along.output});
  }
  const Array y =
      method.mode == Mode::Nearest ? nearest(x, axes, method) : interpolate(x, axes, method);
  return method.mapping == Mapping::Crop ? extrapolate(y, axes, outside) : y;
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Resize", resize},
    {"Upsample", resize},
});

}  // namespace

std::span<const Operator> resize_operators() { return kOperators; }

}  // namespace oj
