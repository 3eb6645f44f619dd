#include "core/ir/value.h"

#include <atomic>

#include "core/ir/compute.h"

namespace oj {

Shape to_shape(const Extents& extents) { return {extents.begin(), extents.end()}; }

std::optional<Extents> constant_extents(const Shape& shape) {
  if (!std::ranges::all_of(shape, &Dim::is_constant)) return std::nullopt;
  return map_to_vector(shape, [](const Dim& dim) { return dim.value(); });
}

Dim product(const Shape& shape) {
  Dim result = 1;
  for (const Dim& dim : shape) result *= dim;
  return result;
}

Dim flatten(const std::vector<Dim>& coordinates, const Shape& shape) {
  Dim position;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    position = position * shape[axis] + coordinates.at(axis);
  }
  return position;
}

// Each coordinate is a difference of quotients, so that flattening them again telescopes.
std::vector<Dim> unflatten(const Dim& position, const Shape& shape) {
  std::vector<Dim> coordinates(shape.size());
  const auto outermost = std::ranges::find_if(shape, [](const Dim& dim) { return dim != 1; });
  Dim stride = 1;
  Dim quotient = position;
  for (auto dim = shape.end(); dim != outermost;) {
    if (*--dim == 1) continue;
    stride *= *dim;
    const Dim outer = dim == outermost ? 0 : floor_div(position, stride);
    coordinates[static_cast<size_t>(dim - shape.begin())] = quotient - outer * *dim;
    quotient = outer;
  }
  return coordinates;
}

std::string to_string(const Type& type) {
  std::string text = to_string(type.dtype);
  if (type.is_tensor()) return text + bracketed(type.shape);
  if (type.element_shape) text += bracketed(*type.element_shape);
  if (type.key_dtype != DType::Undefined) text = format("map<{}, {}>", type.key_dtype, text);
  if (type.kind == Type::Kind::Sequence) text = format("sequence<{}>", text);
  return type.optional ? format("optional<{}>", text) : text;
}

Value::Value(Node node) {
  static std::atomic<uint64_t> last_id = 0;
  node.id = ++last_id;
  node_ = std::make_shared<const Node>(std::move(node));
}

Value::Value(Type type, std::string name)
    : Value(Node{.name = std::move(name), .type = std::move(type)}) {}

Value Value::constant(Tensor tensor) {
  Type type = Type::tensor(tensor.dtype(), to_shape(tensor.shape()));
  return Value(Node{.type = std::move(type), .tensor = std::move(tensor)});
}

Value Value::stored(Type type, std::shared_ptr<const StoredBytes> bytes) {
  return Value(Node{.type = std::move(type), .stored = std::move(bytes)});
}

Value Value::growing(Type type, Extension extension) {
  return Value(Node{.type = std::move(type),
                    .extension = std::make_shared<const Extension>(std::move(extension))});
}

Value Value::deferred(Compute recipe) {
  Type type = recipe.output().type();
  return Value(
      Node{.type = std::move(type), .recipe = std::make_shared<const Compute>(std::move(recipe))});
}

}  // namespace oj
