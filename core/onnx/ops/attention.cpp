// The standard's attention operators. FlexAttention expands well from its own definition.
#include <array>
#include <cmath>

#include "core/onnx/ops/common/attention_parts.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

/// An input with its heads on an axis of their own.
Array heads_input(OnnxNode& node, size_t index, std::string_view count) {
  if (node.input(0).rank() == 3)
    return split_heads(node.input(index), count_attribute(node, count));
  const Array x = ranked_input(node, index, 4);
  if (node.flag(count)) {
    node.builder().require_equal(x.dim(1), node.integer(count), "the number of heads");
  }
  return x;
}

int64_t window_size(OnnxNode& node, std::string_view name) {
  const int64_t size = node.integer(name, -1);
  if (size < -1) invalid_model("attribute '{}' must be at least -1, but is {}", name, size);
  return size;
}

/// Adds a float mask, or applies a bool one. From opset 24, keys beyond its end are hidden.
/// The scores are for the `keys` from `first` on.
Array apply_mask(OnnxNode& node, const Array& scores, const Array& given, const Dim& first,
                 const Dim& keys) {
  Shape shape = scores.shape();
  shape[3] = keys;
  if (node.opset() >= 24 && given.rank() > 0) {
    shape[3] = given.dim(-1);
    node.builder().check(is_less_equal(shape[3], keys), "the mask has {} columns for {} keys",
                         {shape[3], keys});
  }
  const Array mask = expand(given, shape);
  return adjust_scores(scores, [&](const Expr& score, const ScorePosition& at) {
    const Expr is_covered = Expr(first + at.key) < shape[3];
    const Expr element = mask.at({at.batch, at.head, at.query, first + at.key}, is_covered);
    if (mask.dtype() == DType::Bool) return hide_unless(element, score);
    const Expr bias = cast(element, score.dtype());
    return hide_unless(is_covered & ~equal(bias, -INFINITY), score + bias);
  });
}

/// Hides the keys that are padding, in the future, or outside the window.
Array hide_by_position(OnnxNode& node, const Array& scores, const Dim& past_length) {
  const Array lengths = shaped_input(node, 6, {scores.dim(0)});
  const int64_t left = window_size(node, "left_window_size");
  const int64_t given_right = window_size(node, "right_window_size");
  const int64_t right = node.flag("is_causal") ? 0 : given_right;
  if (!lengths && left < 0 && right < 0) return scores;
  return adjust_scores(scores, [&](const Expr& score, const ScorePosition& at) {
    if (!lengths)
      return hide_unless(is_in_window(past_length + at.query, at.key, left, right), score);
    const Expr length = lengths.at({at.batch});
    const Expr position = length + (at.query - scores.dim(2));
    return hide_unless(is_in_window(position, at.key, left, right) & (length > at.key), score);
  });
}

Results attention(OnnxNode& node) {
  if (node.has_input(4) != node.has_input(5)) {
    invalid_model("past keys and past values must be given together");
  }
  if (node.has_input(4) && node.has_input(6)) {
    invalid_model("the lengths of the keys cannot be given together with past keys");
  }
  const Array query = heads_input(node, 0, "q_num_heads");
  const Array new_key = heads_input(node, 1, "kv_num_heads");
  const Array key = append_to_past(node.optional_input(4), new_key);
  const Array value = append_to_past(node.optional_input(5), heads_input(node, 2, "kv_num_heads"));

  // The keys before the first query's window are hidden from all.
  const Dim past = key.dim(2) - new_key.dim(2);
  const int64_t left = std::min(window_size(node, "left_window_size"), kMaxExtent);
  const Dim first = left < 0 || node.wants_output(3) ? 0 : max(past - left, 0);
  const auto seen = [&](const Array& x) {
    return first == 0 ? x : slice(x, 2, first, max(x.dim(2) - first, 0));
  };

  const auto scale = node.has("scale") ? std::optional(node.real("scale")) : std::nullopt;
  const Array scores = attention_scores(query, seen(key), scale);
  const Array capped = soft_cap(scores, node.real("softcap"));
  const Array biased =
      node.has_input(3) ? apply_mask(node, capped, node.input(3), first, key.dim(2)) : capped;
  const Array masked = hide_by_position(node, biased, past - first);
  const DType precision = node.dtype("softmax_precision", scores.dtype());
  const Array weights = cast(attention_weights(widen(cast(masked, precision))), precision);
  const Array y = weigh_values(weights, seen(value), query.dtype());

  const std::array stages{scores, capped, masked, weights};
  const auto shown = static_cast<size_t>(node.integer("qk_matmul_output_mode"));
  if (shown >= stages.size()) invalid_model("attribute 'qk_matmul_output_mode' must be 0 to 3");
  return {node.input(0).rank() == 3 ? merge_heads(y) : y, key, value,
          cast(stages[shown], query.dtype())};
}

Results rotary_embedding(OnnxNode& node) {
  const Array x = heads_input(node, 0, "num_heads");
  const Dim channels =
      node.flag("rotary_embedding_dim") ? count_attribute(node, "rotary_embedding_dim") : x.dim(3);
  const auto table = [&](size_t input) {
    if (!node.has_input(3)) return ranked_input(node, input, 3);
    return rows_at(ranked_input(node, input, 2), ranked_input(node, 3, 2));
  };
  const Array cosines = table(1);
  node.builder().require_equal(2 * cosines.dim(2), channels, "twice the number of cosines");
  const Array y = rotate_pairs(x, cosines, table(2), node.flag("interleaved"));
  return node.input(0).rank() == 3 ? merge_heads(y) : y;
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Attention", attention},
    {"RotaryEmbedding", rotary_embedding},
});

}  // namespace

std::span<const Operator> attention_operators() { return kOperators; }

}  // namespace oj
