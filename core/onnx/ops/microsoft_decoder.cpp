// ONNX Runtime's attention operators for decoders, whose KV cache may be longer than what it holds.
#include <array>
#include <cmath>

#include "core/onnx/ops/common/attention_parts.h"
#include "core/onnx/ops/common/kv_cache.h"
#include "core/onnx/ops/common/operands.h"
#include "core/onnx/ops/common/quantization.h"

namespace oj {
namespace {

constexpr int kNibbleBits = 4;
constexpr int kNibbleZero = 8;

struct NewTokens {
  Array query, key, value;
};

NewTokens read_new_tokens(OnnxNode& node) {
  const int64_t heads = count_attribute(node, "num_heads");
  const int64_t key_heads = count_attribute(node, "kv_num_heads");
  if (!node.has_input(1)) {
    const Array all = split_heads(node.input(0), heads + 2 * key_heads);
    return {slice(all, 1, 0, heads), slice(all, 1, heads, key_heads),
            slice(all, 1, heads + key_heads, key_heads)};
  }
  const Array query = split_heads(node.input(0), heads);
  const Array key = split_heads(node.input(1), key_heads);
  node.builder().check(max(is_equal(key.dim(2), query.dim(2)), is_equal(key.dim(2), 0)),
                       "there are {} new keys for {} queries", {key.dim(2), query.dim(2)});
  const Shape shape{query.dim(0), key_heads, key.dim(2), query.dim(3)};
  return {query, require_shape(key, shape, "the keys"),
          require_shape(split_heads(node.input(2), key_heads), shape, "the values")};
}

/// An input with a number for each sequence of the batch, as int64.
Array per_sequence(OnnxNode& node, size_t index, const NewTokens& x) {
  return cast(reshape(node.input(index), {x.query.dim(0)}), DType::I64);
}

/// The sequences' lengths are at the input `lengths`, less `shortfall`.
StepLengths read_lengths(OnnxNode& node, const NewTokens& x, size_t longest, size_t lengths,
                         int shortfall) {
  const auto name = [&](size_t input) { return format("{}", node.input(input).value().id()); };
  const auto as_scalar = [&] { return reshape(node.input(longest), {}); };
  return {.stored = node.has_input(3) ? node.input(3).dim(2) : 0,
          .longest = node.builder().read_once("the scalar " + name(longest), as_scalar).front(),
          .queries = x.query.dim(2),
          .new_keys = x.key.dim(2),
          .total = per_sequence(node, lengths, x) + shortfall,
          .source = format("{}+{}", name(lengths), shortfall)};
}

/// Rotates by the rows of the cosines at input `table` and of the sines after it, if the node asks.
Array rotate(OnnxNode& node, const Array& x, size_t table, FunctionRef<Array()> positions) {
  const bool interleaved = node.flag("rotary_interleaved");
  if (!node.flag("do_rotary")) return x;
  const Array rows = positions();
  return rotate_pairs(x, rows_at(ranked_input(node, table, 2), rows),
                      rows_at(ranked_input(node, table + 1, 2), rows), interleaved);
}

/// How keys or values are stored in the cache: as they are, or as codes of 8 or 4 bits.
class CacheFormat {
 public:
  CacheFormat(OnnxNode& node, std::string_view attribute, size_t scale_input, const Array& x)
      : bits_(node.integer("kv_cache_bit_width", 0)) {
    const size_t kind = node.choice(attribute, {"NONE", "PER_TENSOR", "PER_CHANNEL"});
    if (kind == 0) return;
    if (bits_ != kNibbleBits && bits_ != 2 * kNibbleBits)
      invalid_model("attribute 'kv_cache_bit_width' must be 4 or 8, but is {}", bits_);
    if (bits_ != kNibbleBits && node.has_input(3)) code_type_ = node.input(3).dtype();
    scale_ = reshape(cast(node.input(scale_input), DType::F32),
                     kind == 1 ? Shape{} : Shape{x.dim(1), 1, x.dim(3)});
  }

  Array encode(const Array& x) const {
    if (!scale_) return x;
    const auto inverse = [](const Expr& scale) { return select(equal(scale, 0), 1, 1 / scale); };
    const Array scaled = widen(x) * map(inverse, scale_);
    if (bits_ != kNibbleBits) return quantize(scaled, Array(), code_type_);
    Shape shape = x.shape();
    shape.back() = divide_evenly(x.builder(), x.dim(3), 2, "the head size of a 4-bit cache");
    return x.builder().compute(DType::U8, shape, [&](const Coordinates& i) {
      const auto code = [&](int side) {
        const Expr nearest = round_even(scaled.at({i[0], i[1], i[2], 2 * i[3] + side}));
        return cast(clamp(nearest, -kNibbleZero, kNibbleZero - 1), DType::I32) + kNibbleZero;
      };
      return code(0) | (code(1) << kNibbleBits);
    });
  }

  Array decode(const Array& stored) const {
    if (!scale_) return stored;
    if (bits_ != kNibbleBits) return dequantize({stored, scale_, {}});
    Shape shape = stored.shape();
    shape.back() *= 2;
    return scale_ * stored.builder().compute(DType::F32, shape, [&](const Coordinates& i) {
      const Expr byte = cast(stored.at({i[0], i[1], i[2], floor_div(i[3], 2)}), DType::I32);
      return (select(equal(mod(i[3], 2), 0), byte, byte >> kNibbleBits) & 0xf) - kNibbleZero;
    });
  }

 private:
  int64_t bits_;
  DType code_type_ = DType::I8;
  Array scale_;
};

/// Of the positions that are given for a prompt, only the very first counts.
Array given_positions(const Array& given, const Array& x, const StepLengths& lengths) {
  const Dim is_prompt = lengths.unpadded ? 0 : is_equal(lengths.longest, lengths.queries);
  return x.builder().compute(DType::I64, {x.dim(0), x.dim(2)}, [&](const Coordinates& i) {
    const Dim is_later = 1 - is_prompt;
    return given.gather({i[0] * is_later, i[1] * is_later}) + i[1] * is_prompt;
  });
}

/// Normalises queries or keys by the weights at `input`, if any.
Array normalize_heads(OnnxNode& node, const Array& x, size_t input, std::string_view own_epsilon) {
  const double epsilon = node.real(own_epsilon, node.real("qk_norm_epsilon", 1e-6));
  const Array weights = shaped_input(node, input, {x.dim(3)});
  if (!weights) return x;
  return apply_operator("RMSNormalization", {x, weights}, {{"epsilon", Tensor::scalar(epsilon)}});
}

/// The scores with their bias, and `hidden` for the keys that a query does not see.
Array mask_scores(OnnxNode& node, const Array& scores, const KvCache& cache, double hidden) {
  const int64_t window = node.integer("local_window_size", -1);
  const bool is_causal = node.integer("causal", 1) != 0;
  if (window >= 0 && !is_causal)
    invalid_model("attribute 'local_window_size' must be -1 where 'causal' is 0");
  Array bias = node.optional_input(10);
  if (bias) bias = expand(bias, {scores.dim(0), scores.dim(1), scores.dim(2), bias.dim(3)});
  return adjust_scores(scores, [&](Expr score, const ScorePosition& at) {
    const Expr key = cache.position_of(at.batch, at.key);
    const Expr query = cache.first_query().at({at.batch}) + at.query;
    Expr is_visible = cache.holds(at.batch, key);
    if (bias) score = score + bias.gather({at.batch, at.head, at.query, key}, is_visible);
    // The second follows from the first, but shows the passes which keys they can skip.
    if (is_causal)
      is_visible = is_visible & (key <= query) & (Expr(at.key) <= cache.last_visible_row(at.query));
    if (window >= 0) is_visible = is_visible & (query - std::min(window, kMaxExtent) < key);
    return select(is_visible, score, hidden);
  });
}

Array read_sink(OnnxNode& node, const Array& scores) {
  const bool is_smooth = node.integer("smooth_softmax", 0) == 1;
  if (const Array sink = shaped_input(node, 11, {scores.dim(1)}))
    return along_axis(widen(sink), 1, 4);
  return is_smooth ? node.builder().from_elements(scores.dtype(), {}, {0}) : Array();
}

/// The window that the cache is cut to, if it is.
std::optional<int64_t> read_cache_window(OnnxNode& node, const NewTokens& x) {
  if (!node.flag("sliding_window_cache")) return std::nullopt;
  refuse_flags(node, {"qk_output"});
  node.builder().require_equal(x.key.dim(2), x.query.dim(2), "the number of new keys");
  return count_attribute(node, "local_window_size");
}

Results group_query_attention(OnnxNode& node) {
  const NewTokens x = read_new_tokens(node);
  StepLengths lengths = read_lengths(node, x, 6, 5, 1);
  if (node.has_input(16)) {
    lengths.unpadded = per_sequence(node, 16, x);
    lengths.source += format(" of which {}", node.input(16).value().id());
  }
  KvCache cache(lengths, read_cache_window(node, x));
  const int64_t window = node.integer("local_window_size", -1);
  if (window > 0 && !node.wants_output(3)) cache.hide_before(window);
  const auto prepare = [&](const Array& heads, size_t weights, std::string_view epsilon) {
    return rotate(node, normalize_heads(node, heads, weights, epsilon), 7, [&] {
      return node.has_input(9) ? given_positions(node.input(9), heads, lengths)
                               : count_from(cache.first_query(), heads.dim(2));
    });
  };
  const CacheFormat key_format(node, "k_quant_type", 12, x.key);
  const CacheFormat value_format(node, "v_quant_type", 13, x.value);
  const Array query = prepare(x.query, 14, "q_norm_epsilon");
  const Array key =
      cache.append(node.optional_input(3), key_format.encode(prepare(x.key, 15, "k_norm_epsilon")));
  const Array value = cache.append(node.optional_input(4), value_format.encode(x.value));

  const Array scores =
      soft_cap(attention_scores(query, key_format.decode(cache.in_use(key)), nonzero_scale(node)),
               node.real("softcap", 0));
  const Array weights =
      attention_weights(mask_scores(node, scores, cache, -INFINITY), read_sink(node, scores));
  const Array y = weigh_values(weights, value_format.decode(cache.in_use(value)), query.dtype());
  Results results{merge_heads(y), cache.evict(key), cache.evict(value)};
  if (const int64_t stage = node.integer("qk_output", 0); stage != 0 && node.wants_output(3)) {
    const Array shown = stage == 1 ? mask_scores(node, scores, cache, 0) : weights;
    results.push_back(cast(slice(shown, 3, 0, max(lengths.longest, 0)), query.dtype()));
  }
  return results;
}

/// [batch, layout, query, block of keys]: which blocks a query sees, from each layout's CSR form.
Array visible_blocks(OnnxNode& node, const Array& positions, const Dim& keys) {
  const int64_t block_size = count_attribute(node, "sparse_block_size");
  const Array starts = ranked_input(node, 5, 2);
  const Array columns = shaped_input(node, 6, {starts.dim(0), ranked_input(node, 6, 2).dim(1)});
  const Shape shape{positions.dim(0), starts.dim(0), positions.dim(1), ceil_div(keys, block_size)};
  return node.builder().compute(DType::I32, shape, [&](const Coordinates& i) {
    const Expr row = positions.at({i[0], i[2]}) / block_size;
    const Coordinates k = make_coordinates({starts.dim(1)});
    const Expr entry = cast(starts.gather({i[1], row}), DType::I64) + k[0];
    const Expr is_listed = entry < cast(starts.gather({i[1], row + 1}), DType::I64);
    const Expr column = cast(columns.gather({i[1], entry}, is_listed), DType::I64);
    return reduce(Reduction::Sum, whole_ranges(k),
                  cast(is_listed & equal(column, i[3]), DType::I32));
  });
}

Results sparse_attention(OnnxNode& node) {
  const NewTokens x = read_new_tokens(node);
  const StepLengths lengths = read_lengths(node, x, 7, 8, 0);
  const KvCache cache(lengths, std::nullopt);
  const auto prepare = [&](const Array& heads) {
    return rotate(node, heads, 9, [&] { return count_from(cache.first_query(), heads.dim(2)); });
  };
  const Array key = cache.append(node.optional_input(3), prepare(x.key));
  const Array value = cache.append(node.optional_input(4), x.value);
  const Dim used = max(lengths.longest, 0);
  const Array positions = count_from(cache.first_query(), lengths.queries);
  const Array blocks = visible_blocks(node, positions, used);
  divide_evenly(node.builder(), x.query.dim(1), blocks.dim(1), "the number of query heads");
  const Array scores = adjust_scores(
      attention_scores(prepare(x.query), slice(key, 2, 0, used), nonzero_scale(node)),
      [&](const Expr& score, const ScorePosition& at) {
        const Dim block = floor_div(at.key, node.integer("sparse_block_size"));
        const Expr is_listed = blocks.at({at.batch, mod(at.head, blocks.dim(1)), at.query, block});
        return hide_unless((is_listed > 0) & cache.holds(at.batch, at.key) &
                               (positions.at({at.batch, at.query}) >= at.key),
                           score);
      });
  const Array y = weigh_values(attention_weights(scores), slice(value, 2, 0, used), value.dtype());
  return {merge_heads(y), key, value};
}

constexpr auto kOperators = std::to_array<Operator>({
    {"com.microsoft.GroupQueryAttention", group_query_attention},
    {"com.microsoft.SparseAttention", sparse_attention},
});

}  // namespace

std::span<const Operator> microsoft_decoder_operators() { return kOperators; }

}  // namespace oj
