#include "core/onnx/build/plain_sizes.h"

namespace oj {

Array PlainSizes::operator()(const Array& array) {
  const auto is_long = [&](const Dim& size) { return would_replace(size); };
  if (std::ranges::none_of(array.shape(), is_long) || array.dtype() == DType::C128) return array;
  Builder& builder = array.builder();
  const Shape shape =
      map_to_vector(array.shape(), [&](const Dim& dim) { return (*this)(builder, dim); });
  return builder.compute(array.dtype(), shape, [&](const Coordinates& i) { return array.at(i); });
}

Dim PlainSizes::operator()(Builder& builder, const Dim& size) {
  if (!would_replace(size)) return size;
  const auto [entry, is_new] = symbols_.try_emplace(size, Dim::symbol(""));
  if (is_new) {
    const Value number(DType::I64, {});
    builder.add(Node{.operation = Compute::of(number, [&](const Coordinates&) { return size; })});
    builder.add(Node{.operation = Read{}, .inputs = {number}, .symbols = {entry->second}});
  }
  return entry->second;
}

}  // namespace oj
