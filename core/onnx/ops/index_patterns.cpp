// Operators that lay elements out in a regular pattern: tiles, triangles, diagonals and blocks.
#include <array>

#include "core/onnx/build/indices.h"
#include "core/onnx/ops/common/operands.h"
#include "core/onnx/ops/common/window.h"

namespace oj {
namespace {

Shape read_repeats(OnnxNode& node, const Array& x) {
  Builder& builder = node.builder();
  if (node.input_count() < 3) return builder.read(node.input(1));
  const size_t axis = x.axis(builder.demand(node.input(2)).integer_at(0));
  return replaced(Shape(x.rank(), 1), axis, read_scalar(builder, node.input(1).item()));
}

Results tile(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array x = node.input(0);
  const Shape repeats = read_repeats(node, x);
  if (repeats.size() != x.rank()) invalid_model("there must be one repeat count for each axis");
  // Each count gets an axis of its own, so that elements are read without a remainder.
  Shape split;
  Shape merged;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const Dim count = at_least(builder, repeats[axis], 0, "a repeat count");
    append(split, Shape{count, x.shape()[axis]});
    merged.push_back(count * x.shape()[axis]);
  }
  const auto element = [&](const Coordinates& i) {
    return x.at(map_to_vector(axis_range(0, x.rank()), [&](size_t a) { return i[2 * a + 1]; }));
  };
  return reshape(builder.compute(x.dtype(), split, element), merged);
}

Results trilu(OnnxNode& node) {
  const Array x = node.input(0);
  const size_t rows = x.axis(-2);
  const bool is_upper = node.flag("upper");
  const Expr k = node.has_input(1) ? cast(node.input(1).item(), DType::I64) : 0;
  return node.builder().compute(x.dtype(), x.shape(), [&](const Coordinates& i) {
    const Expr diagonal = i.back() - i[rows];
    return select(is_upper ? diagonal >= k : diagonal <= k, x.at(i), 0);
  });
}

Results eye_like(OnnxNode& node) {
  const Array x = ranked_input(node, 0, 2);
  const int64_t k = node.integer("k");
  const auto is_one = [&](const Coordinates& i) { return equal(i[1] - i[0], k); };
  return cast(node.builder().compute(DType::Bool, x.shape(), is_one),
              node.dtype("dtype", x.dtype()));
}

Results one_hot(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array indices = cast(node.input(0), DType::I64);
  const Dim depth = at_least(builder, read_scalar(builder, node.input(1).item()), 0, "the depth");
  const Array values = reshape(node.input(2), {2});
  const auto axis =
      static_cast<ptrdiff_t>(normalize_axes({node.integer("axis")}, indices.rank() + 1).front());
  Shape shape = indices.shape();
  shape.insert(shape.begin() + axis, depth);
  return builder.compute(values.dtype(), shape, [&](Coordinates i) {
    const Dim place = i[axis];
    i.erase(i.begin() + axis);
    const Expr index = node.opset() < 11 ? indices.at(i) : from_start(indices.at(i), depth);
    return select(equal(index, place), values.at({1}), values.at({0}));
  });
}

struct Blocks {
  int64_t size;
  bool channels_lead;  ///< Whether the pixels of a block are neighbours among the channels.
};

Blocks read_blocks(OnnxNode& node) {
  ranked_input(node, 0, 4);
  return {count_attribute(node, "blocksize"), node.choice("mode", {"DCR", "CRD"}) == 1};
}

Results depth_to_space(OnnxNode& node) {
  const Array x = node.input(0);
  const Blocks blocks = read_blocks(node);
  const int64_t side = blocks.size;
  const Dim channels = divide_evenly(node.builder(), x.dim(1), side * side, "the channels");
  const Shape split{x.dim(0), channels, x.dim(2), side, x.dim(3), side};
  const Array pixels = node.builder().compute(x.dtype(), split, [&](const Coordinates& i) {
    const Dim pixel = i[3] * side + i[5];
    const Dim channel = blocks.channels_lead ? i[1] * side * side + pixel : pixel * channels + i[1];
    return x.at({i[0], channel, i[2], i[4]});
  });
  return reshape(pixels, {x.dim(0), channels, x.dim(2) * side, x.dim(3) * side});
}

Results space_to_depth(OnnxNode& node) {
  const Array x = node.input(0);
  const Blocks blocks = read_blocks(node);
  const int64_t side = blocks.size;
  const Dim height = divide_evenly(node.builder(), x.dim(2), side, "the height");
  const Dim width = divide_evenly(node.builder(), x.dim(3), side, "the width");
  const Shape split{x.dim(0), x.dim(1), side, side, height, width};
  Array pixels = node.builder().compute(x.dtype(), split, [&](const Coordinates& i) {
    return x.at({i[0], i[1], i[4] * side + i[2], i[5] * side + i[3]});
  });
  if (!blocks.channels_lead) pixels = move_axis(pixels, 1, 3);
  return reshape(pixels, {x.dim(0), x.dim(1) * side * side, height, width});
}

Shape unpooled_shape(OnnxNode& node, const Array& x) {
  Builder& builder = node.builder();
  const Window window = read_transposed_window(node, x, to_shape(node.integers("kernel_shape")));
  if (!node.has_input(2)) return concatenated(subrange(x.shape(), 0, 2), output_sizes(window));
  const Shape given = builder.read(node.input(2));
  if (given.size() != x.rank()) invalid_model("the output's shape must have {} sizes", x.rank());
  return map_to_vector(given,
                       [&](const Dim& size) { return at_least(builder, size, 0, "a size"); });
}

Results max_unpool(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array x = node.input(0);
  const Array indices = cast(node.input(1), DType::I64);
  builder.require_equal(indices.size(), x.size(), "the number of indices");
  const auto zero = [](const Coordinates&) { return Expr(0); };
  return scatter(builder.compute(x.dtype(), unpooled_shape(node, x), zero), indices, x);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"DepthToSpace", depth_to_space},
    {"EyeLike", eye_like},
    {"MaxUnpool", max_unpool},
    {"OneHot", one_hot},
    {"SpaceToDepth", space_to_depth},
    {"Tile", tile},
    {"Trilu", trilu},
});

}  // namespace

std::span<const Operator> index_patterns_operators() { return kOperators; }

}  // namespace oj
