// ONNX Runtime's attention operators for encoders, and for decoders whose cache grows.
#include <array>
#include <cmath>
#include <limits>

#include "core/onnx/ops/common/attention_parts.h"
#include "core/onnx/ops/common/kv_buffer.h"
#include "core/onnx/ops/common/operands.h"
#include "core/onnx/ops/common/quantization.h"

namespace oj {
namespace {

constexpr double kDefaultMaskValue = -10000;

struct Heads {
  Array query, key, value;
};

/// Whether a key counts, by any of the forms that a mask may take. A vector holds where the keys of
/// each row end, and if it has two entries for each, then where they begin.
Expr is_unmasked(const Array& mask, const Shape& scores, const ScorePosition& at) {
  Builder& builder = mask.builder();
  const Dim& batch = scores[0];
  if (mask.rank() == 1) {
    const Dim size = mask.size();
    builder.check(
        max(max(is_equal(size, batch), is_equal(size, 2 * batch)), is_equal(size, 3 * batch + 2)),
        "a mask of {} entries does not fit a batch of {}", {size, batch});
    const Expr begin = cast(mask.at({batch + at.batch}, equal(size, 2 * batch)), DType::I64);
    return (begin <= at.key) & (cast(mask.at({at.batch}), DType::I64) > at.key);
  }
  // A mask with one entry for all the keys of a row does not change the softmax.
  if (mask.rank() == 2)
    return equal(mask.dim(1), 1) | (expand(mask, {batch, scores[3]}).at({at.batch, at.key}) > 0);
  if (mask.rank() != 3) unsupported("a mask of type {} is not supported", mask.type());
  return expand(mask, {batch, scores[2], scores[3]}).at({at.batch, at.query, at.key}) > 0;
}

/// The scores with their mask and bias. `past_length` keys come before the first query's own.
Array masked_scores(OnnxNode& node, const Heads& x, const Dim& past_length, const Array& mask,
                    const Array& bias) {
  const double masked_value = node.real("mask_filter_value", kDefaultMaskValue);
  const bool is_causal = node.flag("unidirectional");
  const Array scores = plus_optional(attention_scores(x.query, x.key, nonzero_scale(node)), bias);
  // ONNX Runtime hides later keys by the lowest f32, so a mask of that value ties with them.
  constexpr double kLowest = std::numeric_limits<float>::lowest();
  const double hidden = mask && masked_value <= kLowest ? kLowest : -INFINITY;
  const bool has_later_keys = !node.builder().are_equal(past_length + scores.dim(2), scores.dim(3));
  return adjust_scores(scores, [&](Expr score, const ScorePosition& at) {
    if (mask) score = select(is_unmasked(mask, scores.shape(), at), score, score + masked_value);
    if (!is_causal) return score;
    // The last query sees every key, even where there are more keys than queries.
    const Expr sees_all = has_later_keys ? equal(at.query, scores.dim(2) - 1) : false;
    return select(sees_all | is_in_window(past_length + at.query, at.key, -1, 0), score, hidden);
  });
}

Array attend(const Array& scores, const Heads& x) {
  return merge_heads(weigh_values(attention_weights(scores), x.value, x.query.dtype()));
}

/// Queries, keys and values from their projections, which lie side by side.
Heads split_projection(OnnxNode& node, const Array& projection) {
  Builder& builder = node.builder();
  Shape sizes = builder.read(builder.constant(Tensor::vector(node.integers("qkv_hidden_sizes"))));
  if (sizes.empty()) {
    sizes.assign(3, divide_evenly(builder, projection.dim(2), 3, "the width of the weights"));
  }
  if (sizes.size() != 3) invalid_model("attribute 'qkv_hidden_sizes' must have three values");
  builder.require_equal(projection.dim(2), sizes[0] + sizes[1] + sizes[2],
                        "the width of the weights");
  const auto part = [&](const Dim& begin, const Dim& size) {
    return split_heads(slice(projection, 2, begin, size), count_attribute(node, "num_heads"));
  };
  return {part(0, sizes[0]), part(sizes[0], sizes[1]), part(sizes[0] + sizes[1], sizes[2])};
}

/// `past`, if there is one, and the second result hold the keys and then the values.
Results self_attention(OnnxNode& node, const Array& projection, const Array& mask,
                       const Array& past, const Array& bias) {
  refuse_flags(node, {"do_rotary", "past_present_share_buffer"});
  node.ignore("rotary_embedding_dim");
  Heads x = split_projection(node, projection);
  if (past) {
    node.builder().require_equal(past.dim(0), 2, "the size of axis 0 of the past");
    const auto half = [&](int which) {
      return reshape(slice(past, 0, which, 1), subrange(past.shape(), 1));
    };
    x.key = append_to_past(half(0), x.key);
    x.value = append_to_past(half(1), x.value);
  }
  const Array y = attend(masked_scores(node, x, x.key.dim(2) - x.query.dim(2), mask, bias), x);
  if (!node.wants_output(1)) return y;
  return {y, reshape(concat({x.key, x.value}, 0), concatenated({2}, x.key.shape()))};
}

Results attention(OnnxNode& node) {
  const Array product = matmul(ranked_input(node, 0, 3), ranked_input(node, 1, 2));
  return self_attention(node, plus_optional(product, node.optional_input(2)),
                        node.optional_input(3), node.optional_input(4), node.optional_input(5));
}

Results quantized_attention(OnnxNode& node) {
  const Array x = ranked_input(node, 0, 3);
  const Array weights = ranked_input(node, 1, 2);
  const Array product = quantized_matmul(
      {x, reshape(node.input(3), {}), scalar_input(node, 6)},
      {weights, scale_input(node, 4, weights, 1), parameter_input(node, 7, weights, 1)});
  const Array bias = node.input(2);
  return self_attention(node, plus_optional(cast(product, bias.dtype()), bias),
                        node.optional_input(5), node.optional_input(8), {});
}

/// One of the parts of [batch, position, head, part, channel].
Array packed_part(const Array& packed, int part, int parts) {
  packed.builder().require_equal(packed.dim(3), parts, "the number of packed parts");
  const Shape shape{packed.dim(0), packed.dim(1), packed.dim(2) * packed.dim(4)};
  return reshape(slice(packed, 3, part, 1), shape);
}

Heads read_separate_heads(OnnxNode& node) {
  Heads x{node.input(0), node.optional_input(1), node.optional_input(2)};
  if (x.query.rank() == 5) {
    x = {packed_part(x.query, 0, 3), packed_part(x.query, 1, 3), packed_part(x.query, 2, 3)};
  } else if (node.input(1).rank() == 5) {
    x = {x.query, packed_part(x.key, 0, 2), packed_part(x.key, 1, 2)};
  } else {
    x.value = node.input(2);
  }
  const Dim width = x.query.dim(2);
  const Dim value_width = x.value.rank() == 4 ? x.value.dim(1) * x.value.dim(3) : x.value.dim(2);
  const Array bias = shaped_input(node, 3, {2 * width + value_width});
  const auto split = [&](const Array& part, const Dim& begin, const Dim& size) {
    return split_heads(bias ? plus_optional(part, slice(bias, 0, begin, size)) : part,
                       count_attribute(node, "num_heads"));
  };
  // Keys and values that come in heads are from a cache, and have had their bias.
  if (x.key.rank() == 4) return {split(x.query, 0, width), x.key, x.value};
  return {split(x.query, 0, width), split(x.key, width, width),
          split(x.value, 2 * width, value_width)};
}

Results multi_head_attention(OnnxNode& node) {
  Heads x = read_separate_heads(node);
  const Dim new_length = x.key.dim(2);
  const auto extend = [&](size_t past, Array& added) {
    const ExtendedCache cache = extend_cache(node.optional_input(past), added,
                                             node.optional_input(8), node.optional_input(9));
    added = cache.visible;
    return cache.present;
  };
  const Array present_key = extend(6, x.key);
  const Array present_value = extend(7, x.value);
  const Array scores = masked_scores(node, x, x.key.dim(2) - new_length, node.optional_input(4),
                                     node.optional_input(5));
  return {attend(scores, x), present_key, present_value, cast(scores, x.query.dtype())};
}

constexpr auto kOperators = std::to_array<Operator>({
    {"com.microsoft.Attention", attention},
    {"com.microsoft.MultiHeadAttention", multi_head_attention},
    {"com.microsoft.QAttention", quantized_attention},
});

}  // namespace

std::span<const Operator> microsoft_attention_operators() { return kOperators; }

}  // namespace oj
