#include "core/onnx/ops/common/filters.h"

namespace oj {

Shape kernel_of(OnnxNode& node, const Array& weights) {
  if (weights.rank() < 3) invalid_model("the weights must have at least three axes");
  const Shape kernel = subrange(weights.shape(), 2);
  const std::vector<int64_t> declared = node.integers("kernel_shape");
  if (!declared.empty() && declared.size() != kernel.size())
    invalid_model("attribute 'kernel_shape' does not fit the weights");
  for (size_t i = 0; i < declared.size(); ++i)
    node.builder().require_equal(kernel[i], declared[i], "the size of the kernel");
  return declared.empty() ? kernel : to_shape(declared);
}

Dim share_of(Builder& builder, const Dim& channels, int64_t groups) {
  builder.check(is_equal(mod(channels, groups), 0), "{} channels do not divide into {} groups",
                {channels, groups});
  return floor_div(channels, groups);
}

Coordinates framed(const Dim& first, const Coordinates& middle, const Dim& last) {
  return concatenated(concatenated({first}, middle), {last});
}

Expr padded_at(const Array& x, const Dim& image, const Coordinates& position, const Dim& channel,
               const Expr& mask) {
  Expr inside = mask;
  for (size_t i = 0; i < position.size(); ++i)
    inside = inside & in_range(position[i], x.shape()[i + 1]);
  return x.at(framed(image, position, channel), inside);
}

Array add_bias(OnnxNode& node, const Array& y) {
  if (!node.has_input(2)) return y;
  node.builder().require_equal(node.input(2).size(), y.dim(1), "the length of the bias");
  return y + along_axis(node.input(2), 1, y.rank());
}

}  // namespace oj
