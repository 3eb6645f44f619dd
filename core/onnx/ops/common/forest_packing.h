#pragma once

#include "core/onnx/ops/common/forest.h"

namespace oj {

/// Decision trees as data. Every kind of split comes down to one step without a branch, on unsigned
/// words as wide as the features:
///
///     node = words[node + kChildren] + (keys[words[node + kColumn]] > words[node + kThreshold])
///
/// So siblings are neighbours, with their fields interleaved. A leaf is its own child, and no key
/// exceeds its threshold, so a walk that has arrived can go on beside those that have not.
struct PackedForest {
  // Where a node's fields are, in words from its own index.
  static constexpr int64_t kThreshold = 0;
  static constexpr int64_t kColumn = 2;
  static constexpr int64_t kChildren = 4;
  static constexpr int64_t kLeaf = 6;  ///< A leaf's row of the votes.
  static constexpr int64_t kWordsOfPair = 8;

  Tensor words;
  Tensor roots;
  int64_t depth = 0;  ///< The most steps from a root to a leaf.

  /// For each column of keys: its feature, and the key of a missing value.
  Tensor features;
  Tensor missing_keys;

  /// Leaves by votes. Without `vote_targets`, a leaf has a vote for each target in turn.
  Tensor vote_weights;
  std::optional<Tensor> vote_targets;
};

/// For features of type `real`. Throws InvalidModel if the nodes have a cycle, or an index is out
/// of range.
PackedForest pack_forest(const Forest& forest, DType real);

/// An unsigned word that orders as `number` does, unless that is NaN. None is 0 or all ones.
Expr key_of(const Expr& number);

}  // namespace oj
