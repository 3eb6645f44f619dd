#include "core/runtime/stack.h"

namespace oj {

Tensor join_tensors(std::span<const Datum> parts, size_t axis, bool on_new_axis) {
  if (parts.empty()) run_failure("there are no tensors to join");
  const Tensor& first = parts.front().tensor;
  if (axis >= first.rank() + (on_new_axis ? 1 : 0)) run_failure("{} has no axis {}", first, axis);
  Extents shape = first.shape();
  if (on_new_axis) shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis), 0);
  shape[axis] = 0;
  for (const Datum& part : parts) {
    Extents expected = first.shape();
    if (!on_new_axis && part.tensor.rank() == first.rank())
      expected[axis] = part.tensor.shape()[axis];
    if (part.tensor.shape() != expected || part.tensor.dtype() != first.dtype()) {
      run_failure("cannot join {} and {} on axis {}", first, part, axis);
    }
    shape[axis] += on_new_axis ? 1 : expected[axis];
  }

  Tensor joined = Tensor::uninitialized(first.dtype(), shape);
  joined.set_strings(first.strings());
  const int64_t rows = joined.size() == 0 ? 0 : element_count(std::span(shape).first(axis));
  std::byte* next = joined.data();
  for (int64_t row = 0; row < rows; ++row) {
    for (const Datum& part : parts) {
      const int64_t row_bytes = part.tensor.bytes() / rows;
      next = std::copy_n(part.tensor.data() + row * row_bytes, row_bytes, next);
    }
  }
  return joined;
}

}  // namespace oj
