// The layers of sequence models whose state has a fixed size. LinearAttention is a recurrence on
// one matrix for each head, as a kernel whose steps are tokens.
#include <array>

#include "core/onnx/attention_parts.h"
#include "core/onnx/operands.h"
#include "core/onnx/recurrence.h"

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

/// Convolves `x`, which is [batch, channel, token], after `past` or else zeros. Gives the result,
/// and the past and `x` joined.
std::array<Array, 2> convolve_causally(OnnxNode& node, const Array& x, const Array& given_bias,
                                       Array past) {
  Builder& builder = node.builder();
  const Dim taps = node.input(1).dim(2);
  builder.check(is_less(0, taps), "the kernel is empty");
  const Array weights = shaped_input(node, 1, {x.dim(1), 1, taps});
  const Array bias = given_bias ? require_shape(given_bias, {x.dim(1)}, "the bias") : Array();
  const int64_t dilation = count_attribute(node, "dilation", 1);
  const bool is_activated = node.choice("activation", {"none", "silu", "swish"}) != 0;

  const Shape state_shape{x.dim(0), x.dim(1), max(taps - 1, 0) * dilation};
  if (!past) past = builder.compute(x.dtype(), state_shape, [](const Coordinates&) { return 0; });
  const Array samples = concat({require_shape(past, state_shape, "the past"), x}, 2);
  const Array y = builder.compute(x.dtype(), x.shape(), [&](const Coordinates& i) {
    const Coordinates k = make_coordinates({taps});
    const Expr term =
        weights.at({i[1], 0, k[0]}) * samples.at({i[0], i[1], i[2] + k[0] * dilation});
    Expr sum = reduce(Reduction::Sum, whole_ranges(k), term);
    if (bias) sum = sum + bias.at({i[1]});
    return is_activated ? sum / (1 + exp(-sum)) : sum;
  });
  return {y, samples};
}

Results convolve_with_state(OnnxNode& node, const Array& x, const Array& past) {
  const auto [y, samples] = convolve_causally(node, x, node.optional_input(2), past);
  return {y, slice(samples, 2, x.dim(2), samples.dim(2) - x.dim(2))};
}

Results causal_convolution(OnnxNode& node) {
  return convolve_with_state(node, ranked_input(node, 0, 3), node.optional_input(3));
}

Results microsoft_causal_convolution(OnnxNode& node) {
  refuse_flags(node, {"input_channel_offset", "input_channels", "state_length",
                      "state_update_capacity", "state_window"});
  if (node.integer("ndim", 1) != 1) unsupported("an 'ndim' other than 1 is not supported");
  if (node.integer("state_channels_last", -1) != -1)
    unsupported("attribute 'state_channels_last' is not supported");
  if (!node.flag("channels_last")) return causal_convolution(node);

  // The channels may have several axes.
  const Shape channels = subrange(node.input(0).shape(), 2);
  const auto channels_first = [&](const Array& x) {
    return x ? transpose(reshape(x, {x.dim(0), x.dim(1), product(channels)}), {0, 2, 1}) : x;
  };
  const auto channels_last = [&](const Array& x) {
    return reshape(transpose(x, {0, 2, 1}), concatenated({x.dim(0), x.dim(2)}, channels));
  };
  return map_to_vector(convolve_with_state(node, channels_first(node.input(0)),
                                           channels_first(node.optional_input(3))),
                       channels_last);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"CausalConvWithState", causal_convolution},
    {"LinearAttention", linear_attention},
    {"com.microsoft.CausalConvWithState", microsoft_causal_convolution},
    {"com.microsoft.LinearAttention", microsoft_linear_attention},
});

}  // namespace

std::span<const Operator> linear_attention_operators() { return kOperators; }

}  // namespace oj
