// What converters write in ONNX Runtime's domain for want of a standard operator, or wrote before
// there was one.
#include <array>

#include "core/onnx/build/indices.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

/// The standard operator of the same name, at its first opset.
Results as_standard(OnnxNode& node) { return operator_table().at(node.type())->lower(node); }

Results copy(OnnxNode& node) { return node.any_input(0); }

Results pad(OnnxNode& node) {
  const Array x = node.input(0);
  return apply_operator("Pad", {x, reshape(node.input(1), {2 * x.rank()}), node.optional_input(2)},
                        copy_attributes(node, {"mode"}));
}

Results trilu(OnnxNode& node) {
  return apply_operator("Trilu", {node.input(0), node.optional_input(1)},
                        {{"upper", Tensor::scalar(node.integer("upper", 1))}});
}

Results range(OnnxNode& node) {
  const Array start = reshape(node.input(0), {});
  const Array step = node.has_input(2) ? reshape(node.input(2), {})
                                       : node.builder().from_elements(start.dtype(), {}, {1});
  return apply_operator("Range", {start, reshape(node.input(1), {}), step}, {});
}

Results unique(OnnxNode& node) {
  const Results found = as_standard(node);
  return {found[0], found[2], found[3]};
}

Results expand_dims(OnnxNode& node) {
  return apply_operator("Unsqueeze", {node.input(0), reshape(node.input(1), {1})}, {});
}

Results conv_transpose_with_pads(OnnxNode& node) {
  AttributeMap attributes = copy_attributes(
      node, {"auto_pad", "dilations", "group", "kernel_shape", "output_padding", "strides"});
  if (node.has_input(2)) attributes.emplace("pads", node.builder().demand(node.input(2)));
  return apply_operator("ConvTranspose", {node.input(0), node.input(1), node.optional_input(3)},
                        std::move(attributes));
}

Results unfold(OnnxNode& node) {
  const Array x = node.input(0);
  const size_t axis = x.axis(node.integer("dim", -1));
  const int64_t size = count_attribute(node, "size");
  const int64_t step = count_attribute(node, "step", 1);
  const Dim length = at_least(node.builder(), x.shape()[axis], size, "the size of the axis");
  const Shape windows = replaced(x.shape(), axis, floor_div(length - size, step) + 1);
  return node.builder().compute(
      x.dtype(), concatenated(windows, {size}), [&](const Coordinates& i) {
        return x.at(replaced(subrange(i, 0, x.rank()), axis, i[axis] * step + i.back()));
      });
}

// By differences, since a² + b² - 2ab loses the distance between close points.
Results pairwise_distances(OnnxNode& node) {
  const std::string metric = node.string("metric", "sqeuclidean");
  if (metric != "sqeuclidean" && metric != "euclidean")
    unsupported("the metric '{}' is not supported", metric);
  const Array a = ranked_input(node, 0, 2);
  const Array b = ranked_input(node, 1, 2);
  const Dim features = node.builder().require_equal(a.dim(1), b.dim(1), "the number of features");
  const Array columns = transpose(cast(b, a.dtype()), {1, 0});
  return node.builder().compute(a.dtype(), {a.dim(0), b.dim(0)}, [&](const Coordinates& i) {
    const Coordinates k = make_coordinates({features});
    const Expr difference = a.at({i[0], k[0]}) - columns.at({k[0], i[1]});
    const Expr sum = reduce(Reduction::Sum, whole_ranges(k), difference * difference);
    return metric == "euclidean" ? sqrt(sum) : sum;
  });
}

/// [box, sample]: where the samples of each crop lie along an axis of the image, which is 0 or 1.
Array sample_positions(const Array& boxes, int axis, const Dim& samples, const Dim& size) {
  return boxes.builder().compute(DType::F32, {boxes.dim(0), samples}, [&](const Coordinates& i) {
    const Expr first = boxes.at({i[0], axis});
    const Expr last = boxes.at({i[0], axis + 2});
    const Expr extent = cast(size - 1, DType::F32);
    const Expr step = (last - first) * extent / cast(samples - 1, DType::F32);
    // The last sample is exact, so that rounding does not take it out of the image.
    const Expr position = select(equal(i[1], samples - 1), last * extent,
                                 first * extent + cast(i[1], DType::F32) * step);
    return select(equal(samples, 1), 0.5 * (first + last) * extent, position);
  });
}

Results crop_and_resize(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array x = ranked_input(node, 0, 4);
  const Array images = ranked_input(node, 2, 1);
  const Array boxes =
      require_shape(cast(node.input(1), DType::F32), {images.size(), 4}, "the boxes");
  Shape crop = builder.read(reshape(node.input(3), {2}));
  for (Dim& size : crop) size = at_least(builder, size, 1, "the size of a crop");
  const bool is_nearest = node.choice("mode", {"bilinear", "nearest"}) == 1;
  const double outside = node.real("extrapolation_value", 0);
  const Array rows = sample_positions(boxes, 0, crop[0], x.dim(2));
  const Array columns = sample_positions(boxes, 1, crop[1], x.dim(3));
  const Shape shape{images.size(), x.dim(1), crop[0], crop[1]};
  return builder.compute(x.dtype(), shape, [&](const Coordinates& i) {
    const Expr row = rows.at({i[0], i[2]});
    const Expr column = columns.at({i[0], i[3]});
    const Expr inside = (row >= 0) & (row <= cast(x.dim(2) - 1, DType::F32)) & (column >= 0) &
                        (column <= cast(x.dim(3) - 1, DType::F32));
    const auto pixel = [&](const Expr& r, const Expr& c) {
      const Expr image = cast(images.at({i[0]}), DType::I64);
      return cast(x.gather({image, i[1], cast(r, DType::I64), cast(c, DType::I64)}, inside),
                  DType::F32);
    };
    const auto nearest = [](const Expr& at) {
      return select(at - floor(at) < 0.5, floor(at), ceil(at));
    };
    if (is_nearest) return select(inside, pixel(nearest(row), nearest(column)), outside);
    const auto blend = [](const Expr& at, FunctionRef<Expr(const Expr&)> value) {
      const Expr low = value(floor(at));
      return low + (value(ceil(at)) - low) * (at - floor(at));
    };
    const auto along_row = [&](const Expr& r) {
      return blend(column, [&](const Expr& c) { return pixel(r, c); });
    };
    return select(inside, blend(row, along_row), outside);
  });
}

Results inverse(OnnxNode& node) {
  const Array x = cast(node.input(0), DType::F64);
  node.builder().require_equal(x.dim(-1), x.dim(-2), "the number of columns");
  return cast(node.builder().call("invert_matrices", {}, {x}, {x.type()})[0],
              node.input(0).dtype());
}

Results murmur_hash(OnnxNode& node) {
  const Array x = node.input(0);
  constexpr std::array kTypes{DType::I32, DType::U32, DType::I64,   DType::U64,
                              DType::F32, DType::F64, DType::String};
  if (!contains(kTypes, x.dtype())) invalid_model("cannot hash {}", x.type());
  const Array hashes =
      node.builder().call("murmur_hash", {{"seed", Tensor::scalar(node.integer("seed", 0))}}, {x},
                          {Type::tensor(DType::U32, x.shape())})[0];
  return node.integer("positive", 1) == 1 ? hashes : cast(hashes, DType::I32);
}

Results dynamic_time_warping(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array x = cast(node.input(0), DType::F32);
  const Array costs = reshape(x, {x.dim(-2), x.dim(-1)});
  return builder.call("warping_path", {}, {costs},
                      {Type::tensor(DType::I32, {2, builder.unknown_size()})});
}

constexpr auto kOperators = std::to_array<Operator>({
    {"MemcpyFromHost", copy},
    {"MemcpyToHost", copy},
    {"com.microsoft.CDist", pairwise_distances},
    {"com.microsoft.ConvTransposeWithDynamicPads", conv_transpose_with_pads},
    {"com.microsoft.CropAndResize", crop_and_resize},
    {"com.microsoft.DynamicTimeWarping", dynamic_time_warping},
    {"com.microsoft.ExpandDims", expand_dims},
    {"com.microsoft.GatherND", as_standard},
    {"com.microsoft.GridSample", as_standard},
    {"com.microsoft.Inverse", inverse},
    {"com.microsoft.MurmurHash3", murmur_hash},
    {"com.microsoft.Pad", pad},
    {"com.microsoft.Range", range},
    {"com.microsoft.Trilu", trilu},
    {"com.microsoft.UnfoldTensor", unfold},
    {"com.microsoft.Unique", unique},
});

}  // namespace

std::span<const Operator> microsoft_tensors_operators() { return kOperators; }

}  // namespace oj
