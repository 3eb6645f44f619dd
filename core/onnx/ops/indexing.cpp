// Operators that pick elements by indices or conditions in the data.
#include <array>

#include "core/onnx/build/indices.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

Array gather_along(const Array& data, size_t axis, const Array& indices) {
  const size_t after = axis + indices.rank();
  const Shape shape = concatenated(concatenated(subrange(data.shape(), 0, axis), indices.shape()),
                                   subrange(data.shape(), axis + 1));
  return data.builder().compute(data.dtype(), shape, [&](const Coordinates& i) {
    std::vector<Expr> source;
    append(source, subrange(i, 0, axis));
    source.push_back(from_start(indices.at(subrange(i, axis, after)), data.shape()[axis]));
    append(source, subrange(i, after));
    return data.gather(source);
  });
}

Results gather(OnnxNode& node) {
  const Array data = node.input(0);
  return gather_along(data, data.axis(node.integer("axis")), node.input(1));
}

/// The element of `data` that the one at `i` of `indices` names, as in GatherElements.
std::vector<Expr> element_named(const Array& data, const Array& indices, size_t axis,
                                const Coordinates& i) {
  return with_index(i, axis, from_start(indices.at(i), data.shape()[axis]));
}

Results gather_elements(OnnxNode& node) {
  const Array data = node.input(0);
  const Array indices = ranked_input(node, 1, data.rank());
  const size_t axis = data.axis(node.integer("axis"));
  return node.builder().compute(data.dtype(), indices.shape(), [&](const Coordinates& i) {
    return data.gather(element_named(data, indices, axis, i));
  });
}

/// Indices whose last axis holds the leading coordinates of slices of `data`, as in GatherND.
class Slices {
 public:
  Slices(const Array& data, const Array& indices, int64_t batch_rank)
      : data_(data), indices_(indices), batch_rank_(static_cast<size_t>(batch_rank)) {
    Builder& builder = data.builder();
    const int64_t depth = builder.demand(builder.from_dims({indices.dim(-1)})).integer_at(0);
    depth_ = static_cast<size_t>(depth);
    if (batch_rank_ >= indices.rank() || batch_rank_ + depth_ > data.rank()) {
      invalid_model("{} cannot index {} after {} batch axes", indices.type(), data.type(),
                    batch_rank);
    }
    for (size_t axis = 0; axis < batch_rank_; ++axis) {
      builder.require_equal(indices.shape()[axis], data.shape()[axis], "the size of a batch axis");
    }
  }

  Shape outer_shape() const { return subrange(indices_.shape(), 0, indices_.rank() - 1); }
  Shape slice_shape() const { return subrange(data_.shape(), batch_rank_ + depth_); }
  Shape shape() const { return concatenated(outer_shape(), slice_shape()); }

  /// The leading coordinates of the slice at `outer`.
  std::vector<Expr> start(const Coordinates& outer) const {
    std::vector<Expr> leading;
    append(leading, subrange(outer, 0, batch_rank_));
    for (size_t k = 0; k < depth_; ++k) {
      const Expr index = indices_.at(concatenated(outer, {k}));
      leading.push_back(from_start(index, data_.shape()[batch_rank_ + k]));
    }
    return leading;
  }

 private:
  Array data_;
  Array indices_;
  size_t batch_rank_;
  size_t depth_ = 0;
};

Results gather_nd(OnnxNode& node) {
  const Array data = node.input(0);
  const Slices slices(data, node.input(1), node.integer("batch_dims", 0));
  const size_t outer_rank = slices.outer_shape().size();
  return node.builder().compute(data.dtype(), slices.shape(), [&](const Coordinates& i) {
    std::vector<Expr> source = slices.start(subrange(i, 0, outer_rank));
    append(source, subrange(i, outer_rank));
    return data.gather(source);
  });
}

/// The row-major position of the first element that has the `leading` coordinates, which it checks.
Expr checked_offset(const Array& data, const std::vector<Expr>& leading) {
  Expr offset = 0;
  for (size_t axis = 0; axis < leading.size(); ++axis) {
    const Dim& extent = data.shape()[axis];
    offset = data.builder().require_index(leading[axis], extent, offset * extent + leading[axis]);
  }
  return offset * product(subrange(data.shape(), leading.size()));
}

Array scatter_updates(OnnxNode& node, const Array& offsets, const Shape& shape) {
  const std::vector<std::string_view> reductions{"none", "add", "mul", "max", "min", "mean"};
  const Array updates = require_shape(node.input(2), shape, "the updates");
  return scatter(node.input(0), offsets, updates,
                 std::string(reductions[node.choice("reduction", reductions)]));
}

Results scatter_elements(OnnxNode& node) {
  const Array data = node.input(0);
  const Array indices = ranked_input(node, 1, data.rank());
  const size_t axis = data.axis(node.integer("axis"));
  const auto offset = [&](const Coordinates& i) {
    return checked_offset(data, element_named(data, indices, axis, i));
  };
  return scatter_updates(node, node.builder().compute(DType::I64, indices.shape(), offset),
                         indices.shape());
}

Results scatter_nd(OnnxNode& node) {
  const Array data = node.input(0);
  const Slices slices(data, node.input(1), 0);
  const auto offset = [&](const Coordinates& i) { return checked_offset(data, slices.start(i)); };
  return scatter_updates(node, node.builder().compute(DType::I64, slices.outer_shape(), offset),
                         slices.shape());
}

Results tensor_scatter(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array cache = node.input(0);
  const Array update = ranked_input(node, 1, cache.rank());
  const Array starts = shaped_input(node, 2, {cache.dim(0)});
  const bool is_circular = node.choice("mode", {"linear", "circular"}) == 1;
  const size_t axis = cache.axis(node.integer("axis"));
  if (axis == 0) invalid_model("the sequence axis cannot be the batch axis");
  const Dim& capacity = cache.shape()[axis];
  const Dim& length = update.shape()[axis];
  builder.check(is_less_equal(length, capacity), "{} steps do not fit a cache of {}",
                {length, capacity});
  require_shape(update, replaced(cache.shape(), axis, length), "the update");
  return builder.compute(cache.dtype(), cache.shape(), [&](const Coordinates& i) {
    const Expr start = starts ? cast(starts.at({i[0]}), DType::I64) : 0;
    const Expr step = is_circular ? from_start((Expr(i[axis]) - start) % capacity, capacity)
                                  : Expr(i[axis]) - start;
    const Expr is_new = in_range(step, length);
    Expr element =
        select(is_new, load(update.value(), with_index(i, axis, step), is_new), cache.at(i));
    if (is_circular) return element;
    return builder.require(in_range(start, capacity - length + 1), element,
                           "a write index is out of range");
  });
}

Results reverse_sequence(OnnxNode& node) {
  const Array x = node.input(0);
  const Array lengths = node.input(1);
  const Axes axes =
      normalize_axes({node.integer("batch_axis"), node.integer("time_axis")}, x.rank());
  const size_t batch = axes[0];
  const size_t time = axes[1];
  node.builder().require_equal(lengths.dim(0), x.shape()[batch], "the number of lengths");
  return node.builder().compute(x.dtype(), x.shape(), [&](const Coordinates& i) {
    const Expr given = cast(lengths.at({i[batch]}), DType::I64);
    const Expr length = clamp(given, 0, x.shape()[time]);
    const Expr step = select(Expr(i[time]) < length, length - 1 - i[time], i[time]);
    return node.builder().require(equal(given, length), load(x.value(), with_index(i, time, step)),
                                  "a length is out of range");
  });
}

Array nonzero(const Array& x) {
  Builder& builder = x.builder();
  const Array mask = map([](const Expr& element) { return cast(element, DType::Bool); }, x);
  return builder.call("nonzero", {}, {mask},
                      {Type::tensor(DType::I64, {mask.rank(), builder.unknown_size()})})[0];
}

Results compress(OnnxNode& node) {
  const Array x = node.input(0);
  // Paddle2ONNX writes `x[mask]` without flattening the mask.
  const Array found = nonzero(reshape(node.input(1), {node.input(1).size()}));
  const Array indices = reshape(found, {found.size()});
  if (!node.has("axis")) return gather_along(reshape(x, {x.size()}), 0, indices);
  return gather_along(x, x.axis(node.integer("axis")), indices);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Compress", compress},
    {"Gather", gather},
    {"GatherElements", gather_elements},
    {"GatherND", gather_nd},
    {"NonZero", [](OnnxNode& node) -> Results { return nonzero(node.input(0)); }},
    {"ReverseSequence", reverse_sequence},
    {"Scatter", scatter_elements},
    {"ScatterElements", scatter_elements},
    {"ScatterND", scatter_nd},
    {"TensorScatter", tensor_scatter},
});

}  // namespace

std::span<const Operator> indexing_operators() { return kOperators; }

}  // namespace oj
