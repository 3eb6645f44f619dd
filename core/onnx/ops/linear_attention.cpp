// Linear attention: a recurrence on one matrix for each head, as a kernel whose steps are tokens.
#include <array>

#include "core/onnx/ops/common/activations.h"
#include "core/onnx/ops/common/attention_parts.h"
#include "core/onnx/ops/common/operands.h"
#include "core/onnx/ops/common/ragged.h"
#include "core/onnx/ops/common/recurrence.h"

namespace oj {
namespace {

constexpr DType kStateType = DType::F32;

/// Queries, keys and values are [batch, head, token, channel].
struct Operands {
  Array query, key, value;
  Array past;   ///< [batch, head, key channel, value channel].
  Array decay;  ///< [batch, head, token, key channel or 1].
  Array rate;   ///< [batch, token, head].
  Shape state_shape;
};

struct HeadCounts {
  Dim query, key, value;
};

/// Checks that the node has the decay and the beta, at input 4 and 5, that its rule takes.
void check_update_rule(OnnxNode& node) {
  const size_t rule = node.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  if (node.has_input(4) != (rule < 2) || node.has_input(5) != (rule % 2 == 0)) {
    invalid_model("the gated rules alone take a decay, and the delta rules alone a beta");
  }
}

Operands read_operands(OnnxNode& node, const HeadCounts& heads) {
  const auto input = [&](size_t index, const Dim& count) {
    return split_heads(cast(node.input(index), kStateType), count);
  };
  Operands x{
      .query = input(0, heads.query), .key = input(1, heads.key), .value = input(2, heads.value)};
  const Dim batch = x.query.dim(0);
  const Dim tokens = x.query.dim(2);
  require_shape(x.key, {batch, heads.key, tokens, x.query.dim(3)}, "the keys");
  require_shape(x.value, {batch, heads.value, tokens, x.value.dim(3)}, "the values");
  x.state_shape = {batch, heads.value, x.key.dim(3), x.value.dim(3)};
  x.past = shaped_input(node, 3, x.state_shape);

  check_update_rule(node);
  if (node.has_input(4))
    x.decay = expand(exp(input(4, heads.value)), {batch, heads.value, tokens, x.key.dim(3)});
  if (node.has_input(5))
    x.rate = expand(cast(node.input(5), kStateType), {batch, tokens, heads.value});
  return x;
}

Expr initial_state(const Operands& x, const Coordinates& i) {
  return cast(x.past ? x.past.at(i) : 0, kStateType);
}

/// The sum over the key channels of `vector` times a column of `matrix`.
Expr column_product(const Dim& channels, FunctionRef<Expr(const Dim&)> vector,
                    FunctionRef<Expr(const Dim&)> matrix) {
  const Coordinates k = make_coordinates({channels});
  return reduce(Reduction::Sum, whole_ranges(k), vector(k[0]) * matrix(k[0]));
}

/// Adds the stages that take `state` one token on, and the same to `history` if there is one.
void update_state(Strip& strip, const Operands& x, const Coordinates& loops, const Value& state,
                  const Value& history) {
  const Dim& batch = loops[0];
  const Dim& head = loops[1];
  const Dim& token = loops[2];
  const Shape matrix = subrange(x.state_shape, 2);
  const auto key = [&](const Dim& k) {
    return x.key.at({batch, floor_div(head * x.key.dim(1), x.value.dim(1)), token, k});
  };
  const Value decayed = add_local_stage(strip, kStateType, matrix, [&](const Coordinates& i) {
    const Coordinates whole{batch, head, i[0], i[1]};
    const Expr is_first = equal(token, 0);
    const Expr before = select(is_first, initial_state(x, whole), load_at(state, whole, ~is_first));
    return x.decay ? before * x.decay.at({batch, head, token, i[0]}) : before;
  });
  const Value change = add_local_stage(strip, kStateType, {matrix[1]}, [&](const Coordinates& i) {
    Expr value = x.value.at({batch, head, token, i[0]});
    if (!x.rate) return value;
    const auto column = [&](const Dim& k) { return load_at(decayed, {k, i[0]}); };
    return x.rate.at({batch, token, head}) * (value - column_product(matrix[0], key, column));
  });
  const Coordinates i = make_coordinates(matrix);
  const Expr updated = load_at(decayed, i) + key(i[0]) * load_at(change, {i[1]});
  Compute update{variables_in(i), {{state, {batch, head, i[0], i[1]}, updated}}};
  if (history) update.stores.push_back({history, {batch, token, head, i[0], i[1]}, updated});
  strip.stages.push_back(std::move(update));
}

/// The stage that gives one token's output for each of the query heads that read this state.
Compute read_state(OnnxNode& node, const Operands& x, const Coordinates& loops,
                   const Value& state) {
  const Dim heads = max(x.query.dim(1), x.value.dim(1));
  const Dim group = floor_div(heads, x.value.dim(1));
  const Dim width = x.value.dim(3);
  const Coordinates i = make_coordinates({group, width});
  const Dim head = loops[1] * group + i[0];
  const auto query = [&](const Dim& k) {
    return x.query.at({loops[0], floor_div(head * x.query.dim(1), heads), loops[2], k});
  };
  const auto column = [&](const Dim& k) { return load_at(state, {loops[0], loops[1], k, i[1]}); };
  const Expr scale = scale_or_default(nonzero_scale(node), x.key.dim(3), kStateType);
  const Value y(node.input(0).dtype(), {x.query.dim(0), x.query.dim(2), heads * width});
  return {variables_in(i),
          {{y,
            {loops[0], loops[2], head * width + i[1]},
            scale * column_product(x.key.dim(3), query, column)}}};
}

Results run_recurrence(OnnxNode& node, const Operands& x) {
  node.ignore("chunk_size");
  if (arithmetic_type(node.input(0).dtype()) != kStateType)
    invalid_model("the queries cannot be {}", node.input(0).type());
  const Dim tokens = x.query.dim(2);
  const DType dtype = x.past ? x.past.dtype() : node.input(0).dtype();
  const Value state(kStateType, x.state_shape);
  const Shape history_shape = concatenated({x.state_shape[0], tokens}, subrange(x.state_shape, 1));
  const Value history = node.wants_output(2) ? Value(dtype, history_shape) : Value();

  const Coordinates tasks = make_coordinates(subrange(x.state_shape, 0, 2));
  const Dim token = Dim::variable(tokens);
  const Coordinates loops = concatenated(tasks, {token});
  Strip strip{.tasks = variables_in(tasks), .step = token};
  update_state(strip, x, loops, state, history);
  strip.stages.push_back(read_state(node, x, loops, state));
  const std::vector<Array> written = node.builder().add(Node{.operation = std::move(strip)});

  const Array present = node.builder().compute(dtype, x.state_shape, [&](const Coordinates& i) {
    const Expr has_run = Expr(tokens) > 0;
    return select(has_run, written.front().at(i, has_run), initial_state(x, i));
  });
  return {written.back(), present, history ? written[1] : Array()};
}

Results linear_attention(OnnxNode& node) {
  const int64_t query_heads = count_attribute(node, "q_num_heads");
  const int64_t key_heads = count_attribute(node, "kv_num_heads");
  const bool has_value_heads = node.flag("v_num_heads");
  const int64_t heads = has_value_heads ? count_attribute(node, "v_num_heads") : key_heads;
  if (query_heads % key_heads != 0 || heads % key_heads != 0 ||
      (has_value_heads && query_heads != key_heads)) {
    invalid_model("{} query heads, {} key heads and {} value heads do not go together", query_heads,
                  key_heads, heads);
  }
  return run_recurrence(node, read_operands(node, {query_heads, key_heads, heads}));
}

// Here "kv_num_heads" counts the values' heads, and the keys' follow from their width.
Results microsoft_linear_attention(OnnxNode& node) {
  refuse_flags(node, {"state_window"});
  Builder& builder = node.builder();
  const int64_t query_heads = count_attribute(node, "q_num_heads");
  const int64_t heads = count_attribute(node, "kv_num_heads");
  if (std::max(query_heads, heads) % std::min(query_heads, heads) != 0)
    invalid_model("{} query heads and {} value heads do not go together", query_heads, heads);
  const Dim channels = divide_evenly(builder, node.input(0).dim(2), query_heads, "the hidden size");
  const Dim key_heads = divide_evenly(builder, node.input(1).dim(2), channels, "the keys' width");
  divide_evenly(builder, heads, key_heads, "the number of value heads");
  return run_recurrence(node, read_operands(node, {query_heads, key_heads, heads}));
}

/// GatedDeltaNet's queries, keys and values as [..., head, channel]. Where they are packed side by
/// side, the state tells their sizes.
std::array<Array, 3> read_token_heads(OnnxNode& node) {
  if (node.has_input(1)) return {node.input(0), node.input(1), node.input(2)};
  const Array packed = node.input(0);
  const Array state = ranked_input(node, 6, 4);
  const Dim key_heads = divide_evenly(node.builder(), packed.dim(-1) - state.dim(1) * state.dim(2),
                                      2 * state.dim(3), "the width of the queries and keys");
  node.builder().check(is_less(0, key_heads), "the packed input is too narrow for the state");
  const Dim width = key_heads * state.dim(3);
  const size_t last = packed.axis(-1);
  const auto part = [&](const Dim& begin, const Dim& heads, const Dim& channels) {
    return reshape(slice(packed, last, begin, heads * channels),
                   concatenated(subrange(packed.shape(), 0, last), {heads, channels}));
  };
  return {part(0, key_heads, state.dim(3)), part(width, key_heads, state.dim(3)),
          part(2 * width, state.dim(1), state.dim(2))};
}

enum class Gate : uint8_t { None, Softplus, Sigmoid };

Gate read_gate(OnnxNode& node) {
  const size_t name =
      node.choice("gate_activation", {"none", "softplus", "qwen", "sigmoid", "kda"});
  return static_cast<Gate>((name + 1) / 2);
}

/// The logarithm of the decay, from `x` of [..., head, key channel or 1].
Array activate_decay(OnnxNode& node, const Array& x) {
  const Gate gate = read_gate(node);
  if (gate == Gate::None) return x;
  const auto by_head = [&](size_t index) {
    const Array given = cast(node.input(index), kStateType);
    const Dim width = divide_evenly(node.builder(), given.size(), x.dim(-2), "the gate's size");
    return reshape(given, {x.dim(-2), width});
  };
  const Array rate = exp(by_head(7));
  const Array shifted = x + by_head(8);
  if (gate == Gate::Softplus) return 0 - rate * map(softplus, shifted);
  return node.real("gate_lower_bound", -5) * map(sigmoid, rate * shifted);
}

// Sequences of different lengths are padded with tokens that leave the state as it is.
Results gated_delta_net(OnnxNode& node) {
  refuse_flags(node, {"state_update_capacity"});
  check_update_rule(node);
  node.ignore("beta_activation");  // By a rule that has no beta, or no decay.
  node.ignore("gate_lower_bound");
  const double epsilon = read_gate(node) == Gate::Sigmoid ? 1e-6 : 1e-12;
  Builder& builder = node.builder();
  const auto [query, key, value] = read_token_heads(node);
  const Shape outer = subrange(query.shape(), 0, query.axis(-2));
  const Dim tokens = product(outer);
  const Dim heads = value.dim(-2);
  divide_evenly(builder, heads, query.dim(-2), "the number of value heads");
  std::optional<RaggedBatch> ragged;
  if (node.has_input(3)) ragged.emplace(node.input(3), tokens);
  const auto in_heads = [&](const Array& x) {
    const Shape own{x.dim(-2), x.dim(-1)};
    require_shape(x, concatenated(outer, own), "an input");
    if (ragged)
      return transpose(ragged->pad(reshape(x, concatenated({tokens}, own))), {0, 2, 1, 3});
    if (outer.size() == 2) return transpose(x, {0, 2, 1, 3});
    const Dim batch = node.input(6).dim(0);
    const Dim length = divide_evenly(builder, tokens, batch, "the number of tokens");
    return transpose(reshape(x, concatenated({batch, length}, own)), {0, 2, 1, 3});
  };
  const auto unit = [&](const Array& given) {
    Array x = cast(given, kStateType);
    if (!node.flag("qk_l2_norm")) return x;
    return x * (1 / sqrt(reduce(Reduction::Sum, x * x, {x.axis(-1)}) + epsilon));
  };
  const auto gate = [&](size_t index) {
    Array x = cast(node.input(index), kStateType);
    return x.rank() == query.rank() ? x : reshape(x, concatenated(outer, {heads, 1}));
  };

  Operands x{.query = in_heads(unit(query)),
             .key = in_heads(unit(require_shape(key, query.shape(), "the keys"))),
             .value = in_heads(cast(value, kStateType))};
  const Shape steps = subrange(x.value.shape(), 0, 3);
  x.state_shape = {steps[0], heads, query.dim(-1), value.dim(-1)};
  const Array past = shaped_input(node, 6, {steps[0], heads, value.dim(-1), query.dim(-1)});
  x.past = past ? transpose(past, {0, 1, 3, 2})
                : expand(builder.from_elements(kStateType, {}, {0}), x.state_shape);
  if (node.has_input(4)) {
    x.decay =
        expand(exp(in_heads(activate_decay(node, gate(4)))), concatenated(steps, {query.dim(-1)}));
  }
  if (node.has_input(5)) {
    const bool is_raw = node.choice("beta_activation", {"none", "sigmoid"}) == 1;
    x.rate =
        transpose(reshape(in_heads(is_raw ? map(sigmoid, gate(5)) : gate(5)), steps), {0, 2, 1});
  }
  const Results results = run_recurrence(node, x);
  return {reshape(ragged ? ragged->unpad(results[0]) : results[0], value.shape()),
          transpose(results[1], {0, 1, 3, 2})};
}

constexpr auto kOperators = std::to_array<Operator>({
    {"LinearAttention", linear_attention},
    {"com.microsoft.GatedDeltaNet", gated_delta_net},
    {"com.microsoft.LinearAttention", microsoft_linear_attention},
});

}  // namespace

std::span<const Operator> linear_attention_operators() { return kOperators; }

}  // namespace oj
