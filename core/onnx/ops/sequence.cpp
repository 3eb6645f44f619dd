// Sequences and optionals.
#include <array>

#include "core/onnx/build/control_flow.h"

namespace oj {
namespace {

Type empty_sequence(DType dtype) {
  return {.kind = Type::Kind::Sequence, .dtype = dtype, .is_empty = true};
}

Array number(OnnxNode& node, int64_t value) {
  return node.builder().constant(Tensor::scalar(value));
}

Results sequence_empty(OnnxNode& node) {
  return node.builder().call("sequence_construct", {}, {},
                             {empty_sequence(node.dtype("dtype", DType::F32))});
}

Results sequence_construct(OnnxNode& node) {
  const std::vector<Array> elements = node.inputs();
  Type type = empty_sequence(elements.front().dtype());
  for (const Array& element : elements) type = with_element(type, element.type());
  return node.builder().call("sequence_construct", {}, elements, {type});
}

Results sequence_insert(OnnxNode& node) {
  const Array sequence = node.sequence_input(0);
  const Array element = node.any_input(1);
  if (!element) invalid_model("input 1 is missing");
  return node.builder().call("sequence_insert", {}, {sequence, element, node.optional_input(2)},
                             {with_element(sequence.type(), element.type())});
}

Results sequence_erase(OnnxNode& node) {
  const Array sequence = node.sequence_input(0);
  return node.builder().call("sequence_erase", {}, {sequence, node.optional_input(1)},
                             {sequence.type()});
}

/// The element that `routine` takes out of a container. Its rank is demanded only if it is used.
Results element_of(const char* routine, const std::vector<Array>& inputs, Type type) {
  if (type.kind == Type::Kind::Unranked && type.element_shape)
    return extract_tensor(routine, inputs, type);
  return inputs.front().builder().call(routine, {}, inputs, {std::move(type)});
}

Results sequence_at(OnnxNode& node) {
  Type type = node.sequence_input(0).type();
  type.kind = type.key_dtype == DType::Undefined ? Type::Kind::Unranked : Type::Kind::Map;
  type.optional = type.is_empty = false;
  return element_of("sequence_at", {node.sequence_input(0), node.input(1)}, type);
}

Results sequence_length(OnnxNode& node) {
  return node.builder().call("sequence_length", {}, {node.sequence_input(0)},
                             {Type::tensor(DType::I64, {})});
}

Results concat_from_sequence(OnnxNode& node) {
  const Array sequence = node.sequence_input(0);
  const int64_t axis = node.integer("axis");
  const bool is_new = node.flag("new_axis");
  Type type{.kind = Type::Kind::Unranked,
            .dtype = sequence.dtype(),
            .element_shape = sequence.type().element_shape};
  if (type.element_shape) {
    Extents& sizes = *type.element_shape;
    const auto place = sizes.begin() + static_cast<ptrdiff_t>(normalize_axes(
                                           {axis}, sizes.size() + (is_new ? 1 : 0))[0]);
    *(is_new ? sizes.insert(place, 0) : place) = -1;
  }
  return element_of("sequence_join", {sequence, number(node, axis), number(node, is_new ? 1 : 0)},
                    type);
}

/// The standard ignores `keepdims` beside a `split`. But PyTorch writes `unbind` with a scalar
/// split of 1, and ONNX Runtime drops the axis for it.
bool split_keeps_axis(OnnxNode& node) {
  if (node.flag("keepdims")) return true;
  if (!node.has_input(1)) return false;
  if (node.input(1).rank() > 0) return true;
  const Array is_one = map([](const Expr& length) { return equal(length, 1); }, node.input(1));
  return node.builder().demand(is_one).integer_at(0) == 0;
}

Results split_to_sequence(OnnxNode& node) {
  const Array x = node.input(0);
  const auto axis = static_cast<int64_t>(x.axis(node.integer("axis")));
  const bool keeps_axis = split_keeps_axis(node);
  Type type = with_element(empty_sequence(x.dtype()), x.type());
  Extents& sizes = type.element_shape.emplace(type.element_shape.value_or(Extents{}));
  sizes[axis] = node.has_input(1) ? -1 : 1;
  if (!keeps_axis) sizes.erase(sizes.begin() + axis);
  const Array lengths = node.has_input(1) ? node.input(1) : number(node, 1);
  return node.builder().call("sequence_split", {},
                             {x, lengths, number(node, axis), number(node, keeps_axis ? 1 : 0)},
                             {type});
}

Results optional(OnnxNode& node) {
  node.ignore("type");
  const Array content = node.any_input(0);
  Type type = content ? content.type() : node.type("type");
  if (type.is_tensor())
    type =
        with_element({.kind = Type::Kind::Unranked, .dtype = type.dtype, .is_empty = true}, type);
  type.optional = true;
  type.is_empty |= !content;
  return node.builder().call("identity", {}, {content}, {type});
}

Results optional_has_element(OnnxNode& node) {
  const Array x = node.any_input(0);
  if (!x || !x.type().optional)
    return node.builder().constant(Tensor::scalar(static_cast<bool>(x)));
  return node.builder().call("has_element", {}, {x}, {Type::tensor(DType::Bool, {})});
}

Results optional_get_element(OnnxNode& node) {
  const Array x = node.any_input(0);
  if (!x) invalid_model("input 0 is missing");
  Type type = x.type();
  if (!std::exchange(type.optional, false)) return x;
  return element_of("get_element", {x}, type);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"ConcatFromSequence", concat_from_sequence},
    {"Optional", optional},
    {"OptionalGetElement", optional_get_element},
    {"OptionalHasElement", optional_has_element},
    {"SequenceAt", sequence_at},
    {"SequenceConstruct", sequence_construct},
    {"SequenceEmpty", sequence_empty},
    {"SequenceErase", sequence_erase},
    {"SequenceInsert", sequence_insert},
    {"SequenceLength", sequence_length},
    {"SplitToSequence", split_to_sequence},
});

}  // namespace

std::span<const Operator> sequence_operators() { return kOperators; }

}  // namespace oj
