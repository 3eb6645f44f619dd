// Normalisations. The variance is that of the centred values, which keeps its precision.
#include <array>

#include "core/onnx/node.h"

namespace oj {
namespace {

Results batch_normalization(OnnxNode& node) {
  for (const char* name : {"momentum", "is_test", "spatial"}) node.ignore(name);
  if (node.flag("training_mode")) unsupported("training mode is not supported");
  const Array x = node.input(0);
  const auto parameter = [&](size_t input) {
    return cast(node.input(input), arithmetic_type(x.dtype()));
  };
  const Array scale = parameter(1) / sqrt(parameter(4) + node.real("epsilon"));
  const Array shift = parameter(2) - parameter(3) * scale;
  return cast(widen(x) * along_axis(scale, 1, x.rank()) + along_axis(shift, 1, x.rank()),
              x.dtype());
}

Results layer_normalization(OnnxNode& node) {
  node.ignore("stash_type");
  const Array x = node.input(0);
  const Axes axes = axis_range(x.axis(node.integer("axis", -1)), x.rank());
  const Array average = mean(widen(x), axes);
  const Array centred = widen(x) - average;
  const Array inverse_deviation =
      1 / sqrt(mean(centred * centred, axes) + node.real("epsilon", 1e-5));
  Array y = centred * inverse_deviation * widen(node.input(1));
  if (node.has_input(2)) y = y + widen(node.input(2));
  return {cast(y, x.dtype()), cast(average, DType::F32), cast(inverse_deviation, DType::F32)};
}

constexpr auto kOperators = std::to_array<Operator>({
    {"BatchNormalization", batch_normalization},
    {"LayerNormalization", layer_normalization},
});

}  // namespace

std::span<const Operator> normalization_operators() { return kOperators; }

}  // namespace oj
