// Operators that pick elements by indices or conditions in the data.
#include <array>

#include "core/onnx/node.h"

namespace oj {
namespace {

/// An index that may count from the end of an axis.
Expr from_start(const Expr& index, const Dim& extent) {
  if (is_float(index.dtype())) invalid_model("indices must be integers, but are {}", index.dtype());
  const Expr wide = cast(index, DType::I64);
  return select(wide < 0, wide + extent, wide);
}

Results gather(OnnxNode& node) {
  const Array data = node.input(0);
  const Array indices = node.input(1);
  const size_t axis = data.axis(node.integer("axis"));
  const size_t after = axis + indices.rank();
  const Shape shape = concatenated(concatenated(subrange(data.shape(), 0, axis), indices.shape()),
                                   subrange(data.shape(), axis + 1));
  return node.builder().compute(data.dtype(), shape, [&](const Coordinates& i) {
    std::vector<Expr> source;
    append(source, subrange(i, 0, axis));
    source.push_back(from_start(indices.at(subrange(i, axis, after)), data.shape()[axis]));
    append(source, subrange(i, after));
    return data.gather(source);
  });
}

Results nonzero(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array mask = map([](const Expr& x) { return cast(x, DType::Bool); }, node.input(0));
  return builder.call("nonzero", {}, {mask},
                      {Type::tensor(DType::I64, {mask.rank(), builder.unknown_size()})});
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Gather", gather},
    {"NonZero", nonzero},
});

}  // namespace

std::span<const Operator> indexing_operators() { return kOperators; }

}  // namespace oj
