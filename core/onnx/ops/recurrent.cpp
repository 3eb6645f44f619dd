// Recurrent networks: what each kind of cell does in one step.
#include <array>

#include "core/onnx/ops/common/operands.h"
#include "core/onnx/ops/common/quantization.h"
#include "core/onnx/ops/common/recurrence.h"

namespace oj {
namespace {

Results rnn(OnnxNode& node) {
  Recurrence step(node, {.gates = 1, .states = 1, .activations = {"Tanh"}}, node.input(1),
                  node.input(2));
  const Value product = step.multiply(step.state(0), 0, 1);
  return step.finish({step.activate(0, step.clip(step.input(0) + step.at(product)))});
}

Results gru(OnnxNode& node) {
  constexpr int kUpdate = 0;
  constexpr int kReset = 1;
  constexpr int kHidden = 2;
  Recurrence step(node, {.gates = 3, .states = 1, .activations = {"Sigmoid", "Tanh"}},
                  node.input(1), node.input(2));
  const bool resets_product = node.flag("linear_before_reset");
  const Value product = step.multiply(step.state(0), 0, resets_product ? 3 : 2);
  const auto gate = [&](int number) {
    return step.activate(0, step.clip(step.input(number) + step.at(product, number)));
  };
  const Expr hidden = step.at(step.state(0));
  const Expr recalled = resets_product
                            ? gate(kReset) * step.at(product, kHidden)
                            : step.at(step.multiply(step.keep(gate(kReset) * hidden), kHidden, 1));
  const Expr candidate = step.activate(1, step.clip(step.input(kHidden) + recalled));
  return step.finish({(1 - gate(kUpdate)) * candidate + gate(kUpdate) * hidden});
}

Results lstm_with(OnnxNode& node, const Array& weights, const Array& recurrent_weights,
                  const Array& recurrent_scales = {}) {
  constexpr int kInput = 0;
  constexpr int kOutput = 1;
  constexpr int kForget = 2;
  constexpr int kCell = 3;
  constexpr size_t kPeepholes = 7;
  Recurrence step(node, {.gates = 4, .states = 2, .activations = {"Sigmoid", "Tanh", "Tanh"}},
                  weights, recurrent_weights, recurrent_scales);
  const Value product = step.multiply(step.state(0), 0, 4);
  const auto sum = [&](int number) { return step.input(number) + step.at(product, number); };
  const auto gate = [&](int number, const Expr& cell) {
    if (!node.has_input(kPeepholes)) return step.activate(0, step.clip(sum(number)));
    return step.activate(0, step.clip(sum(number) + step.parameter(kPeepholes, number, 3) * cell));
  };
  const Expr old_cell = step.at(step.state(1));
  const Expr input = gate(kInput, old_cell);
  const Expr forget = node.flag("input_forget") ? 1 - input : gate(kForget, old_cell);
  const Expr cell = forget * old_cell + input * step.activate(1, step.clip(sum(kCell)));
  return step.finish({gate(kOutput, cell) * step.activate(2, cell), cell});
}

// Only the weights are quantised here. ONNX Runtime also quantises the states as it goes, in
// groups that depend on its number of threads.
Results dynamic_quantize_lstm(OnnxNode& node) {
  const auto quantized = [&](size_t values, size_t scale) -> Quantized {
    const auto per_column = [&](size_t input) {
      const Array x = node.input(input);
      return reshape(x, {x.dim(0), 1, x.rank() == 1 ? 1 : x.dim(1)});
    };
    return {ranked_input(node, values, 3), per_column(scale), per_column(scale + 1)};
  };
  // Every step reads all of R, so it stays narrow. Its integers are exact in f16.
  const Quantized recurrent = quantized(2, 10);
  const Array integers = cast(centre(recurrent.values, recurrent.zero_point), DType::F16);
  const Shape columns{integers.dim(0), 1, integers.dim(2)};
  return lstm_with(
      node, transpose(dequantize(quantized(1, 8)), {0, 2, 1}),
      node.builder().rounded(transpose(integers, {0, 2, 1})),
      reshape(expand(cast(recurrent.scale, DType::F32), columns), {columns[0], columns[2]}));
}

constexpr auto kOperators = std::to_array<Operator>({
    {"GRU", gru},
    {"LSTM", [](OnnxNode& node) { return lstm_with(node, node.input(1), node.input(2)); }},
    {"RNN", rnn},
    {"com.microsoft.DynamicQuantizeLSTM", dynamic_quantize_lstm},
});

}  // namespace

std::span<const Operator> recurrent_operators() { return kOperators; }

}  // namespace oj
