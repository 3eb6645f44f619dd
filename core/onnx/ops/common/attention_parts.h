#pragma once

#include <optional>

#include "core/onnx/build/node.h"

// The parts that every attention operator is put together from. Queries, keys and values are laid
// out as [batch, head, position, channel], and scores as [batch, head, query, key]. Keys and values
// may have fewer heads than queries, of which each then serves a group.

namespace oj {

/// [batch, position, heads * channels] as [batch, head, position, channel], and back.
Array split_heads(const Array& x, const Dim& heads);
Array merge_heads(const Array& x);

/// `x` after the positions in `past`, if there is one.
Array append_to_past(const Array& past, const Array& x);

/// The attribute "scale", unless it is absent or zero.
std::optional<double> nonzero_scale(OnnxNode& node);

/// `scale`, or else 1 / sqrt(channels).
Expr scale_or_default(std::optional<double> scale, const Dim& channels, DType dtype);

/// The scaled products of queries and keys.
Array attention_scores(const Array& query, const Array& key, std::optional<double> scale);

/// `cap * tanh(scores / cap)`, if `cap` is positive.
Array soft_cap(const Array& scores, double cap);

/// Which score a formula is about.
struct ScorePosition {
  Dim batch, head, query, key;
};

/// `formula` applied to each score.
Array adjust_scores(const Array& scores,
                    FunctionRef<Expr(const Expr& score, const ScorePosition&)> formula);

/// `score`, or minus infinity where the key is not visible.
Expr hide_unless(const Expr& is_visible, const Expr& score);

/// Whether a key is within `left` positions before the query's `position` and `right` after it. A
/// negative number sets no limit.
Expr is_in_window(const Expr& position, const Dim& key, int64_t left, int64_t right);

/// The softmax over the keys; a query that sees none gets zeros. If there is a `sink`, it is the
/// score of one more key, which has no value.
Array attention_weights(const Array& scores, const Array& sink = {});

/// The sums of `value` by `weights`, as `dtype`.
Array weigh_values(const Array& weights, const Array& value, DType dtype);

/// [batch, count]: consecutive positions from each of `first`, or from the only one.
Array count_from(const Array& first, const Dim& count);

/// The int32 number of ones in each row of `mask`, which has the shape of `tokens`, or else zeros.
Array count_unmasked(const Array& tokens, const Array& mask);

/// The rows of a table that `positions` name, which is [batch, position].
Array rows_at(const Array& table, const Array& positions);

/// `x` with pairs of its leading channels rotated. `cosines` and `sines` are [batch, position,
/// pair]. The two of a pair are neighbours if `interleaved`, and otherwise in two halves.
Array rotate_pairs(const Array& x, const Array& cosines, const Array& sines, bool interleaved);

}  // namespace oj
