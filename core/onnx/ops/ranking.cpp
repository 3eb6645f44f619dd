// Operators that sort. Their routines see only int64 keys and give indices, whatever the type.
#include <array>

#include "core/onnx/build/indices.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

Results top_k(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array x = node.input(0);
  const size_t axis = x.axis(node.integer("axis"));
  const size_t last = x.rank() - 1;
  node.ignore("sorted");  // Any order will do where it is not set.
  const Shape given = node.size_list("k", 1).value_or(Shape{});
  if (given.size() != 1) invalid_model("k must be one number");
  const Dim k = at_least(builder, given.front(), 0, "k");
  builder.check(is_less_equal(k, x.shape()[axis]), "k is {}, but there are only {} elements",
                {k, x.shape()[axis]});

  Array keys = order_keys(move_axis(x, axis, last));
  if (node.integer("largest", 1) != 0) keys = apply(Op::Not, keys);
  const Array found = builder.call("smallest", {}, {keys, builder.from_dims({k})},
                                   {Type::tensor(DType::I64, replaced(keys.shape(), last, k))})[0];
  const Array indices = move_axis(found, last, axis);
  const auto value = [&](const Coordinates& i) {
    return load(x.value(), with_index(i, axis, indices.at(i)));
  };
  return {builder.compute(x.dtype(), indices.shape(), value), indices};
}

Results unique(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array given = node.input(0);
  const Array x = node.has("axis") ? given : reshape(given, {given.size()});
  const size_t axis = x.axis(node.integer("axis", 0));
  const Array items = move_axis(x, axis, 0);
  const Array keys =
      x.dtype() == DType::String
          ? builder.call("rank_strings", {}, {items}, {Type::tensor(DType::I64, items.shape())})[0]
          : order_keys(items);
  const Type each_distinct = Type::tensor(DType::I64, {builder.unknown_size()});
  const std::vector<Array> found =
      builder.call("unique", {{"sorted", Tensor::scalar(node.flag("sorted"))}}, {keys},
                   {each_distinct, Type::tensor(DType::I64, {items.dim(0)}), each_distinct});
  return concatenated({take(x, axis, found.front())}, found);
}

Results non_max_suppression(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array boxes = cast(ranked_input(node, 0, 3), DType::F32);
  const Array scores = cast(ranked_input(node, 1, 3), DType::F32);
  builder.require_equal(boxes.dim(2), 4, "the number of coordinates of a box");
  builder.require_equal(scores.dim(0), boxes.dim(0), "the batch size of the scores");
  builder.require_equal(scores.dim(2), boxes.dim(1), "the number of scores of a class");
  return builder.call(
      "suppress_boxes", {{"centred", Tensor::scalar(node.flag("center_point_box"))}},
      {boxes, scores, node.optional_input(2), node.optional_input(3), node.optional_input(4)},
      {Type::tensor(DType::I64, {builder.unknown_size(), 3})});
}

constexpr auto kOperators = std::to_array<Operator>({
    {"NonMaxSuppression", non_max_suppression},
    {"TopK", top_k},
    {"Unique", unique},
});

}  // namespace

std::span<const Operator> ranking_operators() { return kOperators; }

}  // namespace oj
