#include "core/onnx/ops/common/operands.h"

namespace oj {

Array ranked_input(OnnxNode& node, size_t index, size_t rank) {
  Array x = node.input(index);
  if (x.rank() != rank)
    invalid_model("input {} must have rank {}, but is {}", index, rank, x.type());
  return x;
}

Array require_shape(const Array& x, const Shape& shape, std::string_view what) {
  if (x.rank() != shape.size()) {
    invalid_model("{} must have shape {}, but is {}", what, bracketed(shape), x.type());
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    x.builder().require_equal(x.shape()[axis], shape[axis],
                              format("the size of axis {} of {}", axis, what));
  }
  return x;
}

Array shaped_input(OnnxNode& node, size_t index, const Shape& shape) {
  if (!node.has_input(index)) return {};
  return require_shape(node.input(index), shape, format("input {}", index));
}

int64_t count_attribute(OnnxNode& node, std::string_view name, std::optional<int64_t> fallback) {
  const int64_t count = node.integer(name, fallback);
  if (count < 1 || count > INT32_MAX) {
    invalid_model("attribute '{}' must be from 1 to {}, but is {}", name, INT32_MAX, count);
  }
  return count;
}

Dim divide_evenly(Builder& builder, const Dim& total, const Dim& parts, std::string_view what) {
  const std::string message = std::string(what) + " must be a multiple of {}, but is {}";
  builder.check(is_less(0, parts), message, {parts, total});
  builder.check(is_equal(mod(total, parts), 0), message, {parts, total});
  return floor_div(total, parts);
}

void refuse_inputs(const OnnxNode& node, std::initializer_list<size_t> indices) {
  for (const size_t index : indices) {
    if (node.has_input(index)) unsupported("input {} is not supported", index);
  }
}

void refuse_flags(OnnxNode& node, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (node.flag(name)) unsupported("attribute '{}' is not supported", name);
  }
}

Array plus_optional(const Array& x, const Array& addend) {
  if (!addend) return x;
  return require_shape(x + cast(addend, x.dtype()), x.shape(), "the sum");
}

AttributeMap copy_attributes(OnnxNode& node, std::initializer_list<std::string_view> names,
                             AttributeMap fallbacks) {
  for (const std::string_view name : names) {
    if (node.has(name)) fallbacks.insert_or_assign(std::string(name), node.tensor(name));
  }
  return fallbacks;
}

Array apply_operator(std::string_view type, std::vector<Array> inputs, AttributeMap attributes) {
  Builder& builder = inputs.front().builder();
  OnnxNode node(builder, {.type = std::string(type),
                          .opset = INT32_MAX,
                          .inputs = std::move(inputs),
                          .wanted_outputs = {true},
                          .attributes = std::move(attributes)});
  return operator_table().at(type)->lower(node).front();
}

}  // namespace oj
