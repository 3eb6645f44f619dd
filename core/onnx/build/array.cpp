#include "core/onnx/build/builder.h"

namespace oj {

Array::Array(Builder& builder, Value value) : builder_(&builder), value_(std::move(value)) {
  const ValueMap<Type>& unrounded = builder.context().unrounded;
  if (const auto found = unrounded.find(value_); found != unrounded.end())
    declared_ = &found->second;
}

size_t Array::axis(int64_t axis) const {
  const auto count = static_cast<int64_t>(rank());
  if (axis < -count || axis >= count) invalid_model("{} has no axis {}", type(), axis);
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

Expr Array::at(const Coordinates& coordinates, const Expr& mask) const {
  if (!*this) invalid_model("an input that it needs is missing");
  if (coordinates.size() != rank()) {
    invalid_model("expected a tensor of rank {}, but got {}", coordinates.size(), type());
  }
  const ValueMap<std::vector<Expr>>& formulas = builder_->context().formulas;
  if (const auto known = formulas.find(value_); known != formulas.end() && size() == 1) {
    const Expr& only = known->second.front();
    return select(mask, only, Expr::integer(only.dtype(), 0));
  }
  return load_at(value_, coordinates, mask);
}

Expr Array::broadcast_at(const Coordinates& coordinates) const {
  if (coordinates.size() < rank()) {
    invalid_model("{} does not broadcast to rank {}", type(), coordinates.size());
  }
  Coordinates own = subrange(coordinates, coordinates.size() - rank());
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (own[axis].is_constant()) continue;
    const Dim& extent = shape()[axis];
    if (builder_->are_equal(extent, own[axis].extent())) continue;
    // Only the run can tell whether this axis has one element or all of them.
    own[axis] *= min(max(extent - 1, 0), 1);
  }
  return at(own);
}

Expr Array::gather(const std::vector<Expr>& coordinates, const Expr& mask) const {
  if (coordinates.size() != rank()) {
    invalid_model("expected a tensor of rank {}, but got {}", coordinates.size(), type());
  }
  Expr inside = true;
  for (size_t axis = 0; axis < rank(); ++axis) {
    inside = inside & in_range(cast(coordinates[axis], DType::I64), shape()[axis]);
  }
  Expr element = load(value_, coordinates, inside & mask);
  for (size_t axis = 0; axis < rank(); ++axis)
    element = builder_->require_index(coordinates[axis], shape()[axis], element, mask);
  return element;
}

Expr Array::item() const {
  builder_->require_equal(size(), 1, "the number of elements of a scalar");
  return at(Coordinates(rank()));
}

}  // namespace oj
