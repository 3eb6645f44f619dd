#pragma once

#include <optional>

#include "core/ir/graph.h"
#include "core/ir/product.h"

namespace oj {

/// A product whose left operand is the softmax of another product, however the model spells that:
///
///     weight = exp(score - peak) * factor
///
/// The formulas are in the variables of `output`, whose depth is the keys.
struct AttentionFormula {
  Product output;
  Expr score;                 ///< With the Dot of the queries and the keys.
  Expr largest;               ///< The reduction that finds a row's largest score.
  Expr peak;                  ///< A formula of that, which is at least as large.
  Expr total;                 ///< The reduction that sums a row's powers.
  Expr factor;                ///< A formula of both reductions.
  bool zeroes_nan = false;    ///< Whether a row of NaN counts as zeros.
  std::vector<size_t> nodes;  ///< Those that only serve this product.
};

class AttentionFinder {
 public:
  /// `graph` has to outlive it.
  explicit AttentionFinder(const Graph& graph);

  std::optional<AttentionFormula> ending_in(const Compute& compute) const;

 private:
  /// Whether `value` comes from scores for `keys`. If so, it adds the nodes on the way to `chain`.
  bool trace(const Value& value, const Dim& keys, int steps_left, std::vector<size_t>& chain) const;
  bool is_private(const std::vector<size_t>& chain) const;
  const Compute& compute_at(size_t node) const { return *graph_.nodes[node].as<Compute>(); }

  const Graph& graph_;
  ValueMap<int> readers_;
  ValueMap<size_t> writers_;  // Of simple Computes.
};

}  // namespace oj
