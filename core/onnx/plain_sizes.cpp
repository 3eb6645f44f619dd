#include "core/onnx/plain_sizes.h"

namespace oj {

Array PlainSizes::operator()(const Array& array) {
  const auto is_long = [&](const Dim& size) { return would_replace(size); };
  if (std::ranges::none_of(array.shape(), is_long) || array.dtype() == DType::C128) return array;
  Builder& builder = array.builder();
  const Shape shape = map_to_vector(array.shape(), [&](const Dim& dim) {
    if (!is_long(dim)) return dim;
    const auto [entry, is_new] = symbols_.try_emplace(dim, Dim::symbol(""));
    if (is_new) {
      const Value size(DType::I64, {});
      builder.add(Node{.operation = Compute::of(size, [&](const Coordinates&) { return dim; })});
      builder.add(Node{.operation = Read{}, .inputs = {size}, .symbols = {entry->second}});
    }
    return entry->second;
  });
  return builder.compute(array.dtype(), shape, [&](const Coordinates& i) { return array.at(i); });
}

}  // namespace oj
