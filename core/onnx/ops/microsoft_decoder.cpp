// ONNX Runtime's operators for decoders: GroupQueryAttention, whose cache may be longer than what
// it holds, and rotary embeddings.
#include <array>

#include "core/onnx/attention_parts.h"
#include "core/onnx/operands.h"

namespace oj {
namespace {

/// [batch, count]: consecutive positions from each of `first`, or from the only one.
Array count_from(const Array& first, const Dim& count) {
  const Array starts = reshape(first, {first.size()});
  return first.builder().compute(DType::I64, {first.size(), count}, [&](const Coordinates& i) {
    return cast(starts.at({i[0]}), DType::I64) + i[1];
  });
}

/// Rotates by the rows of the cosines at input `table`, and of the sines after it.
Array rotate_at(OnnxNode& node, const Array& x, const Array& positions, size_t table,
                bool interleaved) {
  return rotate_pairs(x, rows_at(ranked_input(node, table, 2), positions),
                      rows_at(ranked_input(node, table + 1, 2), positions), interleaved);
}

Results rotary_embedding(OnnxNode& node) {
  refuse_flags(node, {"is_packed_batching"});
  if (node.real("scale", 1) != 1) unsupported("attribute 'scale' is not supported");
  Builder& builder = node.builder();
  const Array given = node.input(0);
  const Dim rotated = 2 * node.input(2).dim(1);
  if (node.flag("rotary_embedding_dim")) {
    builder.require_equal(rotated, node.integer("rotary_embedding_dim"),
                          "twice the number of cosines");
  }
  const bool has_heads = node.flag("num_heads");
  const auto heads = [&]() -> Dim {
    if (has_heads) return count_attribute(node, "num_heads");
    return divide_evenly(builder, given.dim(2), rotated, "the hidden size");
  };
  const Array x = given.rank() == 4 ? given : split_heads(given, heads());
  const Array ids = node.input(1);
  const Array positions = ids.rank() == 2 ? ids : count_from(reshape(ids, {}), x.dim(2));
  const Array y = rotate_at(node, x, positions, 2, node.flag("interleaved"));
  return given.rank() == 4 ? y : merge_heads(y);
}

/// The new queries, keys and values, in heads.
std::array<Array, 3> read_new_tokens(OnnxNode& node) {
  const int64_t heads = count_attribute(node, "num_heads");
  const int64_t key_heads = count_attribute(node, "kv_num_heads");
  if (!node.has_input(1)) {
    const Array all = split_heads(node.input(0), heads + 2 * key_heads);
    return {slice(all, 1, 0, heads), slice(all, 1, heads, key_heads),
            slice(all, 1, heads + key_heads, key_heads)};
  }
  const Array query = split_heads(node.input(0), heads);
  const Shape shape{query.dim(0), key_heads, query.dim(2), query.dim(3)};
  return {query, require_shape(split_heads(node.input(1), key_heads), shape, "the keys"),
          require_shape(split_heads(node.input(2), key_heads), shape, "the values")};
}

/// Where the new tokens go in the cache. The lengths are [batch].
struct CacheLayout {
  Dim capacity;
  Dim is_prompt;  ///< Whether the new tokens are the first.
  Dim kept;       ///< How much of the cache stays as it is in every row of the batch.
  Array past_length;
  Array total_length;  ///< Less than the number of new tokens for a prompt that is padded.
};

CacheLayout read_cache_layout(OnnxNode& node, const Array& query) {
  Builder& builder = node.builder();
  const Dim& tokens = query.dim(2);
  const Dim stored = node.has_input(3) ? node.input(3).dim(2) : 0;
  const Dim longest = builder.read(reshape(node.input(6), {})).front();
  const Dim capacity = max(longest, stored);
  const Array total = cast(reshape(node.input(5), {query.dim(0)}), DType::I64) + 1;
  const auto past_length = [&](const Expr& length) {
    const Expr past = max(length - tokens, 0);
    return builder.require((length > 0) & (past <= stored) & (past + tokens <= capacity), past,
                           "a sequence length does not fit the cache");
  };
  const Array past = map(past_length, total);
  const Dim shortest = stored == 0 ? 0 : builder.read(reduce(Reduction::Min, past, {0})).front();
  return {capacity, is_equal(longest, tokens), min(max(shortest, 0), stored), past, total};
}

/// What the cache holds of `past`, then `x`, then zeros. As a join, it can grow in place.
Array update_cache(const Array& past, const Array& x, const CacheLayout& cache) {
  if (past) require_shape(past, {x.dim(0), x.dim(1), past.dim(2), x.dim(3)}, "the past");
  const Shape shape{x.dim(0), x.dim(1), cache.capacity - cache.kept, x.dim(3)};
  const Array rest = x.builder().compute(x.dtype(), shape, [&](const Coordinates& i) {
    const Dim place = cache.kept + i[2];
    const Expr token = place - cache.past_length.at({i[0]});
    Expr fresh = load(x.value(), {i[0], i[1], token, i[3]}, in_range(token, x.dim(2)));
    if (!past) return fresh;
    const Expr is_past = (token < 0) & (Expr(place) < past.dim(2));
    return select(is_past, past.at({i[0], i[1], place, i[3]}, is_past), fresh);
  });
  return past ? concat({slice(past, 2, 0, cache.kept), rest}, 2) : rest;
}

/// Of the positions that are given for a prompt, only the very first counts.
Array positions_of(OnnxNode& node, const Array& x, const CacheLayout& cache) {
  if (!node.has_input(9)) return count_from(cache.past_length, x.dim(2));
  const Array given = node.input(9);
  return node.builder().compute(DType::I64, {x.dim(0), x.dim(2)}, [&](const Coordinates& i) {
    const Dim is_later = 1 - cache.is_prompt;
    return given.gather({i[0] * is_later, i[1] * is_later}) + i[1] * cache.is_prompt;
  });
}

/// Normalises queries or keys by the weights at `input`, if any, and then rotates them.
Array prepare_heads(OnnxNode& node, Array x, const CacheLayout& cache, size_t input,
                    std::string_view own_epsilon) {
  const double epsilon = node.real(own_epsilon, node.real("qk_norm_epsilon", 1e-6));
  if (const Array weights = shaped_input(node, input, {x.dim(3)})) {
    x = apply_operator("RMSNormalization", {x, weights}, {{"epsilon", Tensor::scalar(epsilon)}});
  }
  const bool interleaved = node.flag("rotary_interleaved");
  if (!node.flag("do_rotary")) return x;
  return rotate_at(node, x, positions_of(node, x, cache), 7, interleaved);
}

Array mask_scores(OnnxNode& node, const Array& scores, const CacheLayout& cache) {
  const int64_t window = node.integer("local_window_size", -1);
  const bool is_causal = node.integer("causal", 1) != 0;
  if (window == 0 || (window > 0 && !is_causal)) {
    invalid_model("attribute 'local_window_size' cannot be {}", window);
  }
  Array bias = node.optional_input(10);
  if (bias) bias = expand(bias, {scores.dim(0), scores.dim(1), scores.dim(2), bias.dim(3)});
  return adjust_scores(scores, [&](Expr score, const ScorePosition& at) {
    const Expr is_held = cache.total_length.at({at.batch}) > at.key;
    if (bias) score = score + bias.gather({at.batch, at.head, at.query, at.key}, is_held);
    const Expr position = cache.past_length.at({at.batch}) + at.query;
    return hide_unless(
        is_held & is_in_window(position, at.key, window > 0 ? window - 1 : -1, is_causal ? 0 : -1),
        score);
  });
}

Array read_sink(OnnxNode& node, const Array& scores) {
  const bool is_smooth = node.integer("smooth_softmax", 0) == 1;
  if (const Array sink = shaped_input(node, 11, {scores.dim(1)}))
    return along_axis(widen(sink), 1, 4);
  return is_smooth ? node.builder().from_elements(scores.dtype(), {}, {0}) : Array();
}

Results group_query_attention(OnnxNode& node) {
  refuse_inputs(node, {12, 13, 16});
  refuse_flags(node, {"kv_cache_bit_width", "qk_output", "sliding_window_cache"});
  for (const char* name : {"k_quant_type", "v_quant_type"}) {
    if (node.string(name, "NONE") != "NONE") unsupported("a quantised cache is not supported");
  }
  const auto [new_query, new_key, new_value] = read_new_tokens(node);
  const CacheLayout cache = read_cache_layout(node, new_query);
  const Array query = prepare_heads(node, new_query, cache, 14, "q_norm_epsilon");
  const Array key = update_cache(node.optional_input(3),
                                 prepare_heads(node, new_key, cache, 15, "k_norm_epsilon"), cache);
  const Array value = update_cache(node.optional_input(4), new_value, cache);
  const Array scores =
      soft_cap(attention_scores(query, key, nonzero_scale(node)), node.real("softcap", 0));
  const Array weights =
      attention_weights(mask_scores(node, scores, cache), read_sink(node, scores));
  return {merge_heads(weigh_values(weights, value, query.dtype())), key, value};
}

constexpr auto kOperators = std::to_array<Operator>({
    {"com.microsoft.GroupQueryAttention", group_query_attention},
    {"com.microsoft.RotaryEmbedding", rotary_embedding},
});

}  // namespace

std::span<const Operator> microsoft_decoder_operators() { return kOperators; }

}  // namespace oj
