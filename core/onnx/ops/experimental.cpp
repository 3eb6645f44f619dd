// Operators that ONNX called experimental and dropped at opset 10. Old files, such as the model
// zoo's Tiny YOLO, still have them.
#include <array>

#include "core/onnx/ops/common/named_activation.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

/// The activation function that has the node's name.
Results activation(OnnxNode& node) {
  NamedActivation function = NamedActivation::find(node.type());
  auto& [alpha, beta] = function.parameters;
  alpha = node.real("alpha", alpha);
  beta = node.real("beta", beta);
  return map(function, node.input(0));
}

Results scale(OnnxNode& node) { return node.input(0) * Expr(node.real("scale", 1)); }

Results image_scaler(OnnxNode& node) {
  const Array x = ranked_input(node, 0, 4);
  Array y = widen(x) * Expr(node.real("scale", 1));
  if (node.has("bias")) {
    const Array bias = node.builder().constant(Tensor::vector(node.reals("bias")));
    y = plus_optional(y, along_axis(require_shape(bias, {x.dim(1)}, "the bias"), 1, 4));
  }
  return cast(y, x.dtype());
}

/// "border" is left, top, right and bottom. "scale" is the height and width that remain, and
/// overrides the last two.
Results crop(OnnxNode& node) {
  Builder& builder = node.builder();
  const auto sizes = [&](std::string_view name, size_t count) {
    Shape values = builder.read(builder.constant(Tensor::vector(node.integers(name))));
    if (values.size() != count) invalid_model("attribute '{}' must have {} values", name, count);
    return values;
  };
  const Shape border = sizes("border", 4);
  Array x = ranked_input(node, 0, 4);
  for (const size_t side : {0, 1}) {
    const size_t axis = 3 - side;
    const Dim size = x.shape()[axis];
    const Dim& begin = border[side];
    const Dim end =
        node.has("scale") ? begin + sizes("scale", 2)[1 - side] : size - border[side + 2];
    builder.check(is_less_equal(0, begin) * is_less_equal(begin, end) * is_less_equal(end, size),
                  "cannot crop an axis of size {} from {} to {}", {size, begin, end});
    x = slice(x, axis, begin, max(end - begin, 0));
  }
  return x;
}

Results dynamic_slice(OnnxNode& node) {
  return apply_operator("Slice",
                        {node.input(0), node.input(1), node.input(2), node.optional_input(3)}, {});
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Affine", activation},
    {"Crop", crop},
    {"DynamicSlice", dynamic_slice},
    {"ImageScaler", image_scaler},
    {"ParametricSoftplus", activation},
    {"Scale", scale},
    {"ScaledTanh", activation},
});

}  // namespace

std::span<const Operator> experimental_operators() { return kOperators; }

}  // namespace oj
