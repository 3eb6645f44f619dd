#pragma once

#include "core/config/tuning.h"
#include "core/ir/graph.h"
#include "core/lower/plan_costs.h"

namespace oj {

/// A decision about `node`, without its alternatives. `sizes` tell it from others of its `kind`.
Decision decision_about(const Node& node, std::string_view kind, const Shape& sizes);

/// Chooses the plan of one product: by the cost model, unless the tuner has found a faster one.
class PlanChoice {
 public:
  /// All must outlive it.
  PlanChoice(const Product& product, const Node& node, const Target& target, const Tuning& tuning)
      : product_(product), node_(node), target_(target), tuning_(tuning) {}

  /// Settles the algorithm, the micro-kernel and the register tile.
  ProductPlan among(const std::vector<ProductPlan>& plans) const;

  /// Settles the cache blocking of a plan that has its tile.
  ProductPlan blocked(ProductPlan plan, const MatrixSizes& sizes) const;

 private:
  /// The first of `plans`, or the tuner's.
  ProductPlan decide(std::string_view kind, const std::vector<ProductPlan>& plans) const;

  const Product& product_;
  const Node& node_;
  const Target& target_;
  const Tuning& tuning_;
};

}  // namespace oj
