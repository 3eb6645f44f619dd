#include "core/onnx/build/empty_parts.h"

#include <ranges>

#include "core/onnx/build/plain_sizes.h"

namespace oj {
namespace {

/// Drops the parts that cannot have elements, because their rank is not that of the result.
void drop_other_ranks(std::vector<Array>& parts) {
  const Array model = *std::ranges::max_element(parts, {}, [](const Array& part) {
    return std::pair(std::clamp<int64_t>(part.size().range().low, 0, 1), part.rank());
  });
  std::erase_if(parts, [&](const Array& part) {
    if (part.rank() == model.rank()) return false;
    part.builder().check(is_equal(part.size(), 0),
                         format("cannot join {} and {}", model.type(), part.type()));
    return true;
  });
}

/// Whether `part` may be empty along `axis` with other sizes that mean nothing. A part with a fixed
/// size, such as a KV cache, has its shape on purpose, and the equalities that follow from it make
/// later kernels faster. Sizes that come from a loop or from data show no such purpose.
bool may_be_placeholder(const Array& part, size_t axis) {
  if (part.shape()[axis].range().low > 0) return false;
  Shape others = part.shape();
  others.erase(others.begin() + static_cast<ptrdiff_t>(axis));
  const auto is_fixed = [](const Dim& size) { return size.constant().value_or(0) > 0; };
  const auto comes_from_run = [](const Dim& size) {
    return any_leaf(size, [](const Atom& leaf) { return leaf.name.empty(); });
  };
  return std::ranges::none_of(others, is_fixed) || std::ranges::any_of(others, comes_from_run);
}

/// The size along `other` of the first part that is not empty along `axis`, or else of the first.
Dim size_of_first_filled(const std::vector<Array>& parts, size_t axis, size_t other) {
  PlainSizes plain(parts.size());
  Dim size = parts.front().shape()[other];
  for (const Array& part : std::views::reverse(parts)) {
    const Dim& own = part.shape()[other];
    if (!part.builder().are_equal(own, size))
      size = plain(part.builder(), max(choose(is_less(0, part.shape()[axis]), own, size), 0));
  }
  return size;
}

/// `part` with `sizes` on all axes but `axis`. It must have them already, unless it is empty there.
Array fitted(const Array& part, size_t axis, Shape sizes) {
  Builder& builder = part.builder();
  sizes[axis] = part.shape()[axis];
  bool differs = false;
  for (size_t other = 0; other < sizes.size(); ++other) {
    const Dim& own = part.shape()[other];
    if (builder.are_equal(own, sizes[other])) continue;
    differs = true;
    builder.check(max(is_equal(sizes[axis], 0), is_equal(own, sizes[other])),
                  format("the size of axis {} of every input must be {{}}, but is {{}}", other),
                  {sizes[other], own});
  }
  if (!differs) return part;
  return builder.compute(part.dtype(), sizes, [&](const Coordinates& i) { return part.at(i); });
}

}  // namespace

std::vector<Array> fit_empty_parts(std::vector<Array> parts, int64_t signed_axis) {
  drop_other_ranks(parts);
  const size_t axis = parts.front().axis(signed_axis);
  const auto is_empty = [&](const Array& part) { return part.shape()[axis] == 0; };
  if (std::ranges::all_of(parts, is_empty)) return parts;
  std::erase_if(parts, is_empty);

  const auto is_doubtful = [&](const Array& part) { return may_be_placeholder(part, axis); };
  const auto trusted = std::ranges::find_if_not(parts, is_doubtful);
  Shape sizes = trusted == parts.end() ? parts.front().shape() : trusted->shape();
  for (size_t other = 0; trusted == parts.end() && other < sizes.size(); ++other) {
    if (other != axis) sizes[other] = size_of_first_filled(parts, axis, other);
  }
  for (Array& part : parts) {
    if (is_doubtful(part)) part = fitted(part, axis, sizes);
  }
  return parts;
}

}  // namespace oj
