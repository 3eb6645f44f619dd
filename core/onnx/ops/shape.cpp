// Operators that make tensors from sizes, or rearrange one without looking at its elements.
#include <array>
#include <numeric>

#include "core/onnx/build/empty_parts.h"
#include "core/onnx/build/node.h"
#include "core/onnx/build/plain_sizes.h"
#include "core/onnx/build/ranks.h"

namespace oj {
namespace {

/// A position along an axis that may count from its end.
Dim from_start(const Dim& position, const Dim& extent) {
  return position + is_less(position, 0) * extent;
}

Shape checked_sizes(Builder& builder, const std::vector<Dim>& sizes) {
  return map_to_vector(sizes, [&](const Dim& size) {
    builder.check(is_less_equal(0, size), "a size must not be negative, but is {}", {size});
    return max(size, 0);
  });
}

Results constant(OnnxNode& node) {
  for (const char* name : {"value", "sparse_value", "value_float", "value_floats", "value_int",
                           "value_ints", "value_string", "value_strings"}) {
    if (node.has(name)) return node.builder().constant(node.tensor(name));
  }
  invalid_model("it has no value");
}

Results constant_of_shape(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array value =
      builder.constant(node.has("value") ? node.tensor("value") : Tensor::scalar(0.0F));
  return builder.compute(value.dtype(), checked_sizes(builder, builder.read(node.input(0))),
                         [&](const Coordinates&) { return value.item(); });
}

Results shape(OnnxNode& node) {
  const Shape sizes = node.input(0).shape();
  const int64_t rank = std::ssize(sizes);
  const auto bound = [&](int64_t axis) {
    return static_cast<size_t>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  return node.builder().from_dims(
      subrange(sizes, bound(node.integer("start", 0)), bound(node.integer("end", rank))));
}

Results size(OnnxNode& node) {
  return node.builder().from_elements(DType::I64, {}, {node.input(0).size()});
}

/// How many steps lead from `start` to `limit`, for any int64 numbers.
Expr count_steps(const Expr& start, const Expr& limit, const Expr& step) {
  const Expr low = select(step > 0, start, limit);
  const Expr high = select(step > 0, limit, start);
  const Expr distance = cast(high, DType::U64) - cast(low, DType::U64);
  const Expr steps = (distance - 1) / cast(abs(step), DType::U64) + 1;
  return select(low < high, cast(min(steps, kMaxExtent), DType::I64), 0);
}

/// The same where some of them are sizes, in a form that folds into a size.
Expr count_steps_of_sizes(const Expr& start, const Expr& limit, const Expr& step) {
  const Expr stride = step.op() == Op::Constant ? max(min(step, kMaxExtent), -kMaxExtent) : step;
  return max((limit - start + stride - select(stride > 0, 1, -1)) / stride, 0);
}

Results range(OnnxNode& node) {
  Builder& builder = node.builder();
  node.ignore("stash_type");  // Narrow floats always compute in f32.
  const std::vector<Array> inputs = node.inputs();
  const auto& [start, limit, step] = std::tie(inputs[0], inputs.at(1), inputs.at(2));
  const bool has_sizes = std::ranges::any_of(
      inputs, [&](const Array& x) { return builder.context().formulas.contains(x.value()); });
  const Array count = builder.compute(DType::I64, {}, [&](const Coordinates&) {
    const DType wide = is_float(start.dtype()) ? DType::F64 : DType::I64;
    const Expr first = cast(start.item(), wide);
    const Expr last = cast(limit.item(), wide);
    const Expr stride = cast(step.item(), wide);
    const Expr steps = wide == DType::F64
                           ? max(cast(ceil((last - first) / stride), DType::I64), 0)
                           : (has_sizes ? count_steps_of_sizes : count_steps)(first, last, stride);
    return builder.require(~equal(stride, 0), steps, "the step is zero");
  });
  return builder.compute(
      start.dtype(), {max(builder.read(count).front(), 0)}, [&](const Coordinates& i) {
        return start.item() + cast(i[0], arithmetic_type(start.dtype())) * step.item();
      });
}

/// `shape` with the size of `x` on each axis where it has a zero.
Shape with_zeros_copied(const Array& x, Shape shape) {
  Shape copied = shape;
  Dim changes;
  for (size_t axis = 0; axis < std::min(shape.size(), x.rank()); ++axis) {
    copied[axis] = choose(is_equal(shape[axis], 0), x.shape()[axis], shape[axis]);
    if (shape[axis] == 0 || shape[axis].range().low < 0) {
      shape[axis] = copied[axis];
    } else if (!exact_div(x.shape()[axis], shape[axis])) {
      changes = max(changes, is_equal(shape[axis], 0) * min(x.shape()[axis], 1));
    }
  }
  if (changes == 0) return shape;
  // A size from another tensor's shape is hardly ever zero, and allowing for that would keep later
  // sizes from simplifying. If `x` is empty and the copy would not be, the zero can only mean
  // itself.
  const Dim least = std::accumulate(copied.begin(), copied.end(), Dim(1),
                                    [](const Dim& a, const Dim& b) { return min(a, b); });
  const Dim applies = min(changes, max(is_less(least, 1), is_less(0, x.size())));
  if (x.builder().assume(1 - applies, "a size in the new shape is 0, and so copies the input's"))
    return shape;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = choose(applies, copied[axis], shape[axis]);
  return x.builder().read_back(x.builder().from_dims(shape));
}

Results reshape(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array x = node.input(0);
  Shape shape = node.size_list("shape", 1).value_or(Shape{});
  if (!node.flag("allowzero")) shape = with_zeros_copied(x, shape);
  Dim wildcards;
  Dim others = 1;
  for (const Dim& size : shape) {
    builder.check(is_less_equal(-1, size), "a size must be at least -1, but is {}", {size});
    wildcards += is_less(size, 0);
    others *= max(size, -size);
  }
  builder.check(is_less_equal(wildcards, 1), "at most one size may be -1");
  const Dim rest = floor_div(x.size(), others);
  return reshape(
      x, map_to_vector(shape, [&](const Dim& size) { return max(size, is_less(size, 0) * rest); }));
}

Results flatten(OnnxNode& node) {
  const Array x = node.input(0);
  const int64_t axis = node.integer("axis");
  const size_t split = std::cmp_equal(axis, x.rank()) ? x.rank() : x.axis(axis);
  return reshape(x, {product(subrange(x.shape(), 0, split)), product(subrange(x.shape(), split))});
}

Results squeeze(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array x = node.input(0);
  std::vector<int64_t> listed = node.constant_list("axes", 1).value_or(std::vector<int64_t>{});
  if (listed.empty()) {
    const Shape are_one =
        map_to_vector(x.shape(), [](const Dim& size) { return is_equal(size, 1); });
    if (!constant_extents(are_one) && !builder.prefers_variants(are_one))
      return squeeze_at_run_time(x);
    const Tensor known = builder.demand(builder.from_dims(are_one));
    for (int64_t axis = 0; axis < known.size(); ++axis) {
      if (known.integer_at(axis) != 0) listed.push_back(axis);
    }
  }
  const Axes axes = map_to_vector(listed, [&](int64_t axis) { return x.axis(axis); });
  Shape shape;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    if (!contains(axes, axis)) shape.push_back(x.shape()[axis]);
    if (contains(axes, axis))
      builder.require_equal(x.shape()[axis], 1, format("the size of axis {}", axis));
  }
  return builder.compute(x.dtype(), shape, [&](Coordinates i) {
    for (size_t axis = 0; axis < x.rank(); ++axis) {
      if (contains(axes, axis)) i.insert(i.begin() + static_cast<ptrdiff_t>(axis), 0);
    }
    return x.at(i);
  });
}

Results unsqueeze(OnnxNode& node) {
  const Array x = node.input(0);
  const std::vector<int64_t> listed =
      node.constant_list("axes", 1).value_or(std::vector<int64_t>{});
  Shape shape(x.rank() + listed.size(), 1);
  const Axes added = normalize_axes(listed, shape.size());
  Axes kept = axis_range(0, shape.size());
  std::erase_if(kept, [&](size_t axis) { return contains(added, axis); });
  for (size_t axis = 0; axis < x.rank(); ++axis) shape[kept[axis]] = x.shape()[axis];
  return node.builder().compute(x.dtype(), shape, [&](const Coordinates& i) {
    return x.at(map_to_vector(kept, [&](size_t axis) { return i[axis]; }));
  });
}

Results transpose(OnnxNode& node) {
  const Array x = node.input(0);
  if (node.has("perm")) return transpose(x, normalize_axes(node.integers("perm"), x.rank()));
  const Axes axes = axis_range(0, x.rank());
  return transpose(x, {axes.rbegin(), axes.rend()});
}

Results expand(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array x = node.input(0);
  return expand(x,
                builder.broadcast(x.shape(), checked_sizes(builder, builder.read(node.input(1)))));
}

/// Where a part starts is a sum over all before it, so many unknown lengths are joined in groups.
Array concat_in_groups(const std::vector<Array>& parts, size_t axis) {
  PlainSizes plain(parts.size());
  std::vector<Array> groups;
  std::vector<Array> group;
  Dim length = 0;
  for (const Array& part : parts) {
    if (group.size() > 1 && plain.would_replace(length)) {
      groups.push_back(plain(concat(std::exchange(group, {}), axis)));
      length = 0;
    }
    group.push_back(part);
    if (axis < part.rank()) length += part.shape()[axis];
  }
  groups.push_back(concat(group, axis));
  return groups.size() == 1 ? groups.front() : concat_in_groups(groups, axis);
}

Results concat(OnnxNode& node) {
  const int64_t axis = node.integer("axis", 1);
  const std::vector<Array> parts = fit_empty_parts(node.inputs(), axis);
  return concat_in_groups(parts, parts.front().axis(axis));
}

Results split(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array x = node.input(0);
  const size_t axis = x.axis(node.integer("axis", 0));
  const Dim& extent = x.shape()[axis];
  const auto count = static_cast<int64_t>(node.output_count());
  // Opset 1 gives the lengths the type of the data.
  const Array given = node.has_input(1) ? cast(node.input(1), DType::I64)
                                        : builder.constant(Tensor::vector(node.integers("split")));
  Shape lengths = builder.read(given, node.output_count() + kHighestRank);
  // With num_outputs the last part may be shorter; without it, all are equal.
  const Dim each = node.has("num_outputs") ? ceil_div(extent, count) : floor_div(extent, count);
  const bool is_even = lengths.empty();
  for (int64_t part = 0; is_even && part < count; ++part)
    lengths.push_back(min(each, max(extent - each * part, 0)));
  if (std::ssize(lengths) != count || node.integer("num_outputs", count) != count) {
    invalid_model("the number of parts is not the number of outputs, {}", count);
  }
  lengths = checked_sizes(builder, lengths);
  PlainSizes plain(lengths.size());
  Shape starts{0};
  for (const Dim& length : lengths) {
    starts.push_back(is_even ? min(each * starts.size(), extent)
                             : plain(builder, starts.back() + length));
  }
  builder.require_equal(starts.back(), extent, "the sum of the lengths");
  return map_to_vector(axis_range(0, lengths.size()),
                       [&](size_t part) { return slice(x, axis, starts[part], lengths[part]); });
}

Results slice(OnnxNode& node) {
  Array x = node.input(0);
  const std::vector<Dim> starts = node.size_list("starts", 1).value_or(Shape{});
  const std::vector<Dim> ends = node.size_list("ends", 2).value_or(Shape{});
  const auto listed = node.constant_list("axes", 3);
  const Axes axes =
      listed ? normalize_axes(*listed, x.rank()) : axis_range(0, std::min(starts.size(), x.rank()));
  const auto steps =
      node.constant_list("steps", 4).value_or(std::vector<int64_t>(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() ||
      steps.size() != starts.size()) {
    invalid_model("starts, ends, axes and steps must have one length");
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t step = std::clamp<int64_t>(steps[i], -kMaxExtent, kMaxExtent);
    if (step == 0) invalid_model("a step is zero");
    const Dim extent = x.shape()[axes[i]];
    const Dim last = step > 0 ? extent : extent - 1;
    const Dim begin = min(max(from_start(starts[i], extent), 0), last);
    // Exporters write the largest int32 for "to the end" too.
    const bool to_end =
        (ends[i] == INT32_MAX || ends[i].range().low >= kMaxExtent) && !extent.is_constant();
    const Dim end = to_end ? last : min(max(from_start(ends[i], extent), step > 0 ? 0 : -1), last);
    const Dim span = max(step > 0 ? end - begin : begin - end, 0);
    const Dim length = std::abs(step) == kMaxExtent ? min(span, 1) : ceil_div(span, std::abs(step));
    x = slice(x, axes[i], begin, length, length.range().high <= 1 ? 1 : step);
  }
  return x;
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Concat", concat},
    {"Constant", constant},
    {"ConstantOfShape", constant_of_shape},
    {"Expand", expand},
    {"Flatten", flatten},
    {"Identity", [](OnnxNode& node) -> Results { return node.any_input(0); }},
    {"Range", range},
    {"Reshape", reshape},
    {"Shape", shape},
    {"Size", size},
    {"Slice", slice},
    {"Split", split},
    {"Squeeze", squeeze},
    {"Transpose", transpose},
    {"Unsqueeze", unsqueeze},
});

}  // namespace

std::span<const Operator> shape_operators() { return kOperators; }

}  // namespace oj
