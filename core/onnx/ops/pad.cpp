// Padding and cropping.
#include <array>

#include "core/onnx/build/indices.h"
#include "core/onnx/build/node.h"

namespace oj {
namespace {

enum class Mode : uint8_t { Constant, Reflect, Edge, Wrap };

/// What is added at the two ends of an axis. A negative amount crops.
struct Margin {
  Dim before;
  Dim after;

  bool is_none() const { return before == 0 && after == 0; }
};

Shape padded_shape(const Array& x, const std::vector<Margin>& margins) {
  return map_to_vector(axis_range(0, x.rank()), [&](size_t axis) {
    const Dim size = x.shape()[axis] + margins[axis].before + margins[axis].after;
    return at_least(x.builder(), size, 0, "the size of a padded axis");
  });
}

Array pad_with(const Array& x, const std::vector<Margin>& margins, const Expr& value) {
  return x.builder().compute(x.dtype(), padded_shape(x, margins), [&](Coordinates i) {
    Expr inside = true;
    for (size_t axis = 0; axis < x.rank(); ++axis) {
      if (margins[axis].is_none()) continue;
      i[axis] = i[axis] - margins[axis].before;
      inside = inside & in_range(i[axis], x.shape()[axis]);
    }
    return select(inside, x.at(i, inside), value);
  });
}

/// The element of an axis of size `extent` that is repeated at `position` of the result.
Dim repeated_element(Builder& builder, Mode mode, const Dim& position, const Dim& extent,
                     const Margin& margin) {
  const Dim first = max(-margin.before, 0);
  const Dim kept = at_least(builder, extent - first - max(-margin.after, 0), 0, "what is kept");
  const Dim widest = max(margin.before, margin.after);
  const Dim needed = mode == Mode::Reflect ? widest + 1 : 1;
  builder.check(max(is_less_equal(widest, 0), is_less_equal(needed, kept)),
                "{} elements cannot be padded by {} in this mode", {kept, widest});
  const Dim offset = position - max(margin.before, 0);
  if (mode == Mode::Wrap) return first + mod(offset, max(kept, 1));
  if (mode == Mode::Edge) return first + min(max(offset, 0), kept - 1);
  const Dim distance = max(offset, -offset);
  return first + min(distance, 2 * (kept - 1) - distance);
}

Axes listed_axes(const std::optional<std::vector<int64_t>>& listed, size_t rank) {
  return listed ? normalize_axes(*listed, rank) : axis_range(0, rank);
}

Expr padding_value(OnnxNode& node, DType dtype) {
  if (node.has_input(2) && node.input(2).size() != 0) return node.input(2).item();
  return Expr::real(arithmetic_type(dtype), node.real("value", 0));
}

Results pad(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array x = node.input(0);
  const auto mode = static_cast<Mode>(node.choice("mode", {"constant", "reflect", "edge", "wrap"}));
  const Axes axes = listed_axes(node.constant_list("axes", 3), x.rank());
  const Shape pads = node.size_list(node.opset() == 1 ? "paddings" : "pads", 1).value_or(Shape{});
  if (pads.size() != 2 * axes.size()) {
    invalid_model("{} axes take {} pads, but there are {}", axes.size(), 2 * axes.size(),
                  pads.size());
  }
  std::vector<Margin> margins(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) margins[axes[i]] = {pads[i], pads[i + axes.size()]};

  node.ignore("value");
  if (std::ranges::all_of(margins, &Margin::is_none)) return x;
  if (mode == Mode::Constant) return pad_with(x, margins, padding_value(node, x.dtype()));
  return builder.compute(x.dtype(), padded_shape(x, margins), [&](Coordinates i) {
    for (const size_t axis : axes) {
      if (margins[axis].is_none()) continue;
      i[axis] = repeated_element(builder, mode, i[axis], x.shape()[axis], margins[axis]);
    }
    return x.at(i);
  });
}

Results center_crop_pad(OnnxNode& node) {
  const Array x = node.input(0);
  const Axes axes = listed_axes(node.constant_list("axes", 2), x.rank());
  const Shape sizes = node.builder().read(node.input(1));
  if (sizes.size() != axes.size()) invalid_model("there must be one size for each axis");
  std::vector<Margin> margins(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = sizes[i] - x.shape()[axes[i]];
    const Dim before = floor_div(max(growth, 0), 2) - floor_div(max(-growth, 0), 2);
    margins[axes[i]] = {before, growth - before};
  }
  return pad_with(x, margins, 0);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"CenterCropPad", center_crop_pad},
    {"Pad", pad},
});

}  // namespace

std::span<const Operator> pad_operators() { return kOperators; }

}  // namespace oj
