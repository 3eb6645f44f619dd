#pragma once

#include "core/onnx/build/array_ops.h"

// The KV cache of ONNX Runtime's decoder operators: a buffer of [batch, head, row, channel] that
// may be longer than what it holds, by a different amount for each sequence of the batch.

namespace oj {

/// What a step says of its lengths. Arrays are int64 of [batch].
struct StepLengths {
  Dim stored;          ///< The rows of the past's buffer.
  Dim longest;         ///< No sequence is longer after the step.
  Dim queries;         ///< With any padding.
  Dim new_keys;        ///< As many as the queries, or none if another layer has filled the cache.
  Array total;         ///< Tokens after the step. Fewer than the queries for a padded prompt.
  Array unpadded;      ///< How many of the new tokens count; all of them if it has no value.
  std::string source;  ///< Equal for layers whose `total` and `unpadded` are the same.
};

/// Where a step's tokens go. Arrays are int64 of [batch].
class KvCache {
 public:
  /// With a `window`, the buffer keeps only the latest tokens: at least that many of them.
  KvCache(const StepLengths& lengths, std::optional<int64_t> window);

  /// The position in its sequence of the first query.
  const Array& first_query() const { return first_query_; }

  /// Leaves out of `in_use` the rows that are `window` or more before every query.
  void hide_before(int64_t window);

  /// No query number `query` of the batch sees a later row of `in_use` than this, if it is causal.
  Dim last_visible_row(const Dim& query) const;

  /// The position in its sequence of a row of what `in_use` gives.
  Expr position_of(const Dim& batch, const Dim& row) const;

  /// Whether the sequence has a token at `position`.
  Expr holds(const Dim& batch, const Expr& position) const;

  /// What `past` holds, then `x`, then zeros. In place, the rows that are not in use stay as they
  /// are.
  Array append(const Array& past, const Array& x) const;

  /// All that the step can see of what `append` gave.
  Array in_use(const Array& appended) const;

  /// The next step's past, from what `append` gave.
  Array evict(const Array& appended) const;

 private:
  bool queries_follow_past() const;

  /// How many of a sequence's `length` tokens stay in a windowed buffer.
  Expr resident(const Expr& length) const;

  StepLengths lengths_;
  std::optional<int64_t> window_;
  Array first_query_;
  Array past_rows_;
  Dim rows_;
  Dim rows_in_use_;     ///< In any sequence of the batch.
  Dim unchanged_rows_;  ///< In every sequence of the batch.
  Dim longest_past_;
  Dim hidden_rows_;
};

}  // namespace oj
