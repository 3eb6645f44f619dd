// AttnLSTM: an LSTM cell whose input is extended by Bahdanau attention over a memory, as in
// TensorFlow's AttentionWrapper. Each direction is a Loop around one step of LSTM.
#include <array>

#include "core/onnx/build/complex.h"
#include "core/onnx/build/control_flow.h"
#include "core/onnx/ops/common/attention_parts.h"
#include "core/onnx/ops/common/named_activation.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

using Arrays = std::vector<Array>;

enum Input : uint8_t {
  kX,
  kWeights,
  kRecurrentWeights,
  kBias,
  kLengths,
  kHidden,
  kCell,
  kPeepholes,
  kQueryWeights,
  kMemoryWeights,
  kScoreWeights,
  kMemory,
  kMemoryLengths,
  kLayerWeights,
};

constexpr size_t kActivations = 3;

/// The attributes of one direction's cell. Functions without parameters consume none.
AttributeMap cell_attributes(OnnxNode& node, size_t direction) {
  AttributeMap attributes = copy_attributes(node, {"clip", "hidden_size", "input_forget"});
  const std::vector<std::string> names = node.strings("activations");
  const size_t first = direction * kActivations;
  if (!names.empty())
    attributes["activations"] = Tensor::vector(subrange(names, std::min(first, names.size())));
  size_t parameter = 0;
  for (const char* list : {"activation_alpha", "activation_beta"}) {
    const size_t used = std::ranges::count_if(subrange(names, 0, first), [&](const auto& name) {
      return parameter < NamedActivation::find(name).parameter_count;
    });
    const std::vector<double> values = node.reals(list);
    attributes[list] = Tensor::vector(subrange(values, std::min(used, values.size())));
    ++parameter;
  }
  return attributes;
}

/// The lengths in an input, checked to be from `least` to `most`. By default they are `most`.
Array checked_lengths(OnnxNode& node, Input input, int64_t least, const Dim& most) {
  const Shape shape{node.input(kX).dim(1)};
  const Array given = shaped_input(node, input, shape);
  return node.builder().compute(DType::I64, shape, [&](const Coordinates& i) {
    if (!given) return Expr(most);
    const Expr length = cast(given.at(i), DType::I64);
    return node.builder().require((length >= least) & (length <= most), length,
                                  "a sequence length is out of range");
  });
}

/// The memory's context for each row of `hidden`. `keys` is the projected memory.
Array attend(const Array& hidden, const Arrays& inputs, const Array& keys) {
  const Array query = matmul(hidden, inputs[kQueryWeights]);
  const Array energies = apply(Op::Tanh, keys + reshape(query, {query.dim(0), 1, query.dim(1)})) *
                         inputs[kScoreWeights];
  const Array scores = reduce(Reduction::Sum, energies, {2}, false);
  const Array visible = hidden.builder().compute(
      scores.dtype(), {scores.dim(0), 1, scores.dim(1)}, [&](const Coordinates& i) {
        return hide_unless(inputs[kMemoryLengths].at({i[0]}) > i[2], scores.at({i[0], i[2]}));
      });
  const Array& memory = inputs[kMemory];
  return reshape(matmul(softmax(visible, {2}), memory), {memory.dim(0), memory.dim(2)});
}

/// One direction's hidden state at each time, and its last hidden and cell states. The inputs are
/// that direction's alone, and only those of the cell keep an axis for it.
Arrays run_direction(const Arrays& outside, const AttributeMap& attributes, bool is_reversed) {
  Builder& builder = outside[kX].builder();
  const DType dtype = outside[kX].dtype();
  const Dim steps = outside[kX].dim(0);
  const Dim batch = outside[kX].dim(1);
  const Shape state_shape{1, batch, outside[kRecurrentWeights].dim(2)};
  const Shape attention_shape{1, batch,
                              outside[outside[kLayerWeights] ? kLayerWeights : kMemory].dim(-1)};
  const auto or_zeros = [&](const Array& x, const Shape& shape) {
    if (x) require_shape(x, shape, "an initial state");
    return builder.compute(dtype, shape, [&](const Coordinates& i) { return x ? x.at(i) : 0; });
  };
  const Arrays initial{or_zeros(outside[kHidden], state_shape),
                       or_zeros(outside[kCell], state_shape), or_zeros({}, attention_shape)};
  const Array keys = matmul(outside[kMemory], outside[kMemoryWeights]);

  Subgraph body{.declared_outputs = std::vector<Type>(2 + initial.size(), initial[0].type())};
  body.lower = [&](Builder& inner, const Arrays& arguments) {
    const Arrays in =
        map_to_vector(outside, [&](const Array& x) { return inner.refine(x.value()); });
    const Arrays before = subrange(arguments, 2);
    const Expr time = is_reversed ? Expr(steps - 1) - arguments[0].item() : arguments[0].item();
    const Array x = inner.compute(dtype, {1, batch, in[kX].dim(2)}, [&](const Coordinates& i) {
      return load(in[kX].value(), {time, i[1], i[2]});
    });
    const Arrays cell = lower_operator(*operator_table().at("LSTM"), inner,
                                       {.type = "LSTM",
                                        .opset = INT32_MAX,
                                        .inputs = {concat({x, before[2]}, 2),
                                                   in[kWeights],
                                                   in[kRecurrentWeights],
                                                   in[kBias],
                                                   {},
                                                   before[0],
                                                   before[1],
                                                   in[kPeepholes]},
                                        .wanted_outputs = {false, true, true},
                                        .attributes = attributes});
    const Array hidden = reshape(cell[1], subrange(state_shape, 1));
    Array attention = attend(hidden, in, inner.refine(keys.value()));
    if (in[kLayerWeights]) attention = matmul(concat({hidden, attention}, 1), in[kLayerWeights]);

    // A row's state does not change at time steps beyond its length.
    const auto if_active = [&](const Array& value, const Array& rest, const Shape& shape) {
      return inner.compute(dtype, shape, [&](const Coordinates& i) {
        return select(time < in[kLengths].at({i[1]}), value.at(i), rest ? rest.at(i) : 0);
      });
    };
    return Arrays{arguments[1], if_active(cell[1], before[0], state_shape),
                  if_active(cell[2], before[1], state_shape),
                  if_active(reshape(attention, attention_shape), before[2], attention_shape),
                  if_active(cell[1], {}, state_shape)};
  };
  const Arrays last =
      build_loop(builder, builder.from_elements(DType::I64, {}, {steps}), {}, initial, body);
  builder.require_equal(last[3].dim(0), steps, "the number of steps");
  const Array all =
      is_reversed ? slice(last[3], 0, steps - 1, steps, -1) : slice(last[3], 0, 0, steps);
  return {all, last[0], last[1]};
}

Results attention_lstm(OnnxNode& node) {
  const size_t choice = node.choice("direction", {"forward", "reverse", "bidirectional"});
  const size_t directions = choice == 2 ? 2 : 1;
  const Array x = ranked_input(node, kX, 3);
  const Array memory = ranked_input(node, kMemory, 3);
  node.builder().require_equal(memory.dim(0), x.dim(1), "the batch size of the memory");
  const Dim depth = ranked_input(node, kQueryWeights, 3).dim(2);
  require_shape(node.input(kMemoryWeights), {directions, memory.dim(2), depth}, "MW");
  require_shape(node.input(kScoreWeights), {directions, depth}, "V");
  ranked_input(node, kRecurrentWeights, 3);
  if (node.has_input(kLayerWeights)) ranked_input(node, kLayerWeights, 3);

  std::array<Arrays, 3> parts;
  for (size_t direction = 0; direction < directions; ++direction) {
    Arrays inputs(kLayerWeights + 1);
    for (const Input input : {kWeights, kRecurrentWeights, kBias, kHidden, kCell, kPeepholes,
                              kQueryWeights, kMemoryWeights, kScoreWeights, kLayerWeights}) {
      if (!node.has_input(input)) continue;
      const Array both = node.input(input);
      node.builder().require_equal(both.dim(0), directions, "the number of directions");
      const Array own = slice(both, 0, direction, 1);
      inputs[input] = input < kQueryWeights ? own : reshape(own, subrange(own.shape(), 1));
    }
    inputs[kX] = x;
    inputs[kMemory] = memory;
    inputs[kLengths] = checked_lengths(node, kLengths, 0, x.dim(0));
    inputs[kMemoryLengths] = checked_lengths(node, kMemoryLengths, 1, memory.dim(1));
    const Arrays results =
        run_direction(inputs, cell_attributes(node, direction), choice == 1 || direction == 1);
    for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(results[i]);
  }
  return {concat(parts[0], 1), concat(parts[1], 0), concat(parts[2], 0)};
}

constexpr auto kOperators = std::to_array<Operator>({
    {"com.microsoft.AttnLSTM", attention_lstm},
});

}  // namespace

std::span<const Operator> attention_lstm_operators() { return kOperators; }

}  // namespace oj
