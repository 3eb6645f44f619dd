// Dropout, which passes its input on unless it is told to train.
#include <array>

#include "core/onnx/build/narrow_types.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

bool is_training(OnnxNode& node) {
  if (!node.has_input(2)) return false;
  const Tensor flag = node.builder().demand(node.input(2));
  if (flag.size() != 1) invalid_model("training_mode must be one bool, but is {}", flag);
  return flag.integer_at(0) != 0;
}

Results train(OnnxNode& node) {
  const Array x = node.input(0);
  const Expr ratio = node.has_input(1) ? decode(node.input(1).item(), node.input(1).dtype()) : 0.5;
  const AttributeMap uniform{{"dtype", Tensor::scalar(static_cast<int64_t>(DType::F32))},
                             {"low", Tensor::scalar(0.0)},
                             {"high", Tensor::scalar(1.0)},
                             {"process_stream", Tensor::scalar(int64_t{1})}};
  const Array draws =
      apply_operator("RandomUniformLike", {x}, copy_attributes(node, {"seed"}, uniform));
  const Array mask = map([&](const Expr& draw) { return draw >= cast(ratio, DType::F32); }, draws);
  const Array y = node.builder().compute(x.dtype(), x.shape(), [&](const Coordinates& i) {
    const Expr value = decode(x.at(i), x.dtype());
    return encode(select(mask.at(i), value / (1 - cast(ratio, value.dtype())), 0), x.dtype());
  });
  return {y, mask};
}

Results dropout(OnnxNode& node) {
  if (is_training(node)) return train(node);
  // Exporters left is_test unset in models that are meant for inference.
  for (const char* name : {"is_test", "ratio", "seed"}) node.ignore(name);
  const Array x = node.input(0);
  if (!node.wants_output(1)) return x;
  const DType mask = node.opset() < 10 ? x.dtype() : DType::Bool;
  return {x, node.builder().compute(mask, x.shape(), [](const Coordinates&) { return Expr(1); })};
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Dropout", dropout},
});

}  // namespace

std::span<const Operator> dropout_operators() { return kOperators; }

}  // namespace oj
