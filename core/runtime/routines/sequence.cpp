// Routines on sequences and optionals, and on tensors whose rank is not known.
#include <array>

#include "core/runtime/routine.h"
#include "core/runtime/stack.h"

namespace oj {
namespace {

using Inputs = std::span<Datum>;
using Results = std::vector<Datum>;

Results one(Datum result) {
  Results results;
  results.push_back(std::move(result));
  return results;
}

/// The element that a position input names, or `fallback` if it is absent. Insertion may also name
/// the place after the last.
int64_t position_in(const Datum& sequence, const Datum& input, int64_t fallback,
                    bool may_be_end = false) {
  const int64_t size = std::ssize(sequence.items());
  const int64_t position = input.kind == Datum::Kind::None ? fallback : input.tensor.integer_at(0);
  if (position < -size || position >= size + (may_be_end ? 1 : 0)) {
    run_failure("position {} is outside a sequence of {}", position, size);
  }
  return position < 0 ? position + size : position;
}

Results construct(Inputs inputs) { return one(Datum::sequence({inputs.begin(), inputs.end()})); }

Results insert(Inputs inputs) {
  Datum& sequence = inputs[0];
  std::vector<Datum>& items = sequence.own_items();
  const int64_t place = position_in(sequence, inputs[2], std::ssize(items), true);
  items.insert(items.begin() + place, std::move(inputs[1]));
  return one(std::move(sequence));
}

Results erase(Inputs inputs) {
  std::vector<Datum>& items = inputs[0].own_items();
  items.erase(items.begin() + position_in(inputs[0], inputs[1], -1));
  return one(std::move(inputs[0]));
}

Results at(Inputs inputs) { return one(inputs[0].items()[position_in(inputs[0], inputs[1], 0)]); }

Results length(Inputs inputs) {
  return one(Tensor::scalar<int64_t>(std::ssize(inputs[0].items())));
}

/// `parts` without those that add nothing along `axis`, whose other sizes need not fit.
std::vector<Datum> without_empty(std::vector<Datum> parts, int64_t axis) {
  const auto filled =
      std::ranges::find_if(parts, [](const Datum& part) { return part.tensor.size() > 0; });
  if (filled == parts.end()) return parts;
  const size_t rank = filled->tensor.rank();
  const size_t place = static_cast<size_t>(axis) + (axis < 0 ? rank : 0);
  std::erase_if(parts, [&](const Datum& part) {
    const Tensor& x = part.tensor;
    return x.rank() == rank ? place < rank && x.shape()[place] == 0 : x.size() == 0;
  });
  return parts;
}

/// Inputs: the sequence, the axis, and whether it is a new one.
Results join(Inputs inputs) {
  const bool on_new_axis = inputs[2].tensor.integer_at(0) != 0;
  int64_t axis = inputs[1].tensor.integer_at(0);
  const std::vector<Datum> parts =
      on_new_axis ? inputs[0].items() : without_empty(inputs[0].items(), axis);
  if (axis < 0 && !parts.empty())
    axis += std::ssize(parts[0].tensor.shape()) + (on_new_axis ? 1 : 0);
  return one(join_tensors(parts, static_cast<size_t>(axis), on_new_axis));
}

/// Inputs: the tensor, the lengths of the parts (or one for all), the axis, and whether parts keep
/// it.
Results split(Inputs inputs) {
  const Tensor& whole = inputs[0].tensor;
  const auto axis = static_cast<size_t>(inputs[2].tensor.integer_at(0));
  const int64_t extent = whole.shape()[axis];
  Extents lengths = inputs[1].tensor.integers();
  if (inputs[1].tensor.rank() == 0 && lengths[0] > 0) {
    const int64_t each = lengths[0];
    lengths.assign(static_cast<size_t>(extent / each), each);
    if (extent % each != 0) lengths.push_back(extent % each);
  }
  int64_t total = 0;
  for (const int64_t length : lengths) total += length < 0 || length > extent ? extent + 1 : length;
  if (total != extent) run_failure("cannot split {} elements into {}", extent, bracketed(lengths));

  const int64_t rows = whole.size() == 0 ? 0 : element_count(std::span(whole.shape()).first(axis));
  Results parts;
  const std::byte* start = whole.data();
  for (const int64_t length : lengths) {
    Extents shape = whole.shape();
    shape[axis] = length;
    if (inputs[3].tensor.integer_at(0) == 0)
      shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis));
    Tensor part = Tensor::uninitialized(whole.dtype(), shape);
    part.set_strings(whole.strings());
    const int64_t row_bytes = rows == 0 ? 0 : part.bytes() / rows;
    for (int64_t row = 0; row < rows; ++row) {
      std::copy_n(start + row * (whole.bytes() / rows), row_bytes, part.data() + row * row_bytes);
    }
    start += row_bytes;
    parts.emplace_back(std::move(part));
  }
  return one(Datum::sequence(std::move(parts)));
}

Results identity(Inputs inputs) { return one(std::move(inputs[0])); }

Results has_element(Inputs inputs) {
  return one(Tensor::scalar(inputs[0].kind != Datum::Kind::None));
}

Results get_element(Inputs inputs) {
  if (inputs[0].kind == Datum::Kind::None) run_failure("the optional is empty");
  return identity(inputs);
}

Results rank(Inputs inputs) {
  return one(Tensor::scalar<int64_t>(std::ssize(inputs[0].tensor.shape())));
}

constexpr std::array kRoutines{
    plain_routine<construct>("sequence_construct"),
    plain_routine<insert>("sequence_insert"),
    plain_routine<erase>("sequence_erase"),
    plain_routine<at>("sequence_at"),
    plain_routine<length>("sequence_length"),
    plain_routine<join>("sequence_join"),
    plain_routine<split>("sequence_split"),
    plain_routine<identity>("identity"),
    plain_routine<has_element>("has_element"),
    plain_routine<get_element>("get_element"),
    plain_routine<rank>("rank"),
};

}  // namespace

std::span<const RoutineEntry> sequence_routines() { return kRoutines; }

}  // namespace oj
