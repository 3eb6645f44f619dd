#pragma once

#include <vector>

#include "core/ir/product.h"
#include "core/ir/product_plan.h"

namespace oj {

/// The right operand of a product as register tiles read it: cut into panels of a few vectors'
/// worth of columns, each contiguous along the summed loops, and padded with zeros. The
/// elements of each group of the depth lie side by side. If the plan scales, they are int16, and
/// each segment of each column has a scale.
class Panels {
 public:
  /// Packs each of `matrices`, which are formulas of the variables `outer`, `summed` and `column`.
  Panels(const std::vector<Expr>& matrices, std::vector<Dim> outer, std::vector<Dim> summed,
         const Dim& column, const ProductPlan& plan);

  /// What fills the panels at run time, unless they are constant.
  const std::vector<Compute>& packing() const { return packing_; }

  /// The element of matrix number `matrix` at the variables' values, times any scale.
  Expr element(const Dim& matrix) const;

 private:
  std::vector<Dim> taps() const { return subrange(summed_, 0, summed_.size() - 1); }

  /// Where a column's elements start, apart from its place within its panel.
  Coordinates panel_of(const Dim& matrix, const Dim& column) const;
  Coordinates place(const Dim& matrix, const Dim& column, const Dim& depth) const;
  Expr scale(const Dim& matrix, const Dim& column, const Dim& depth) const;

  void find_scales(const std::vector<Expr>& matrices, const Shape& panels);
  Value materialize(const Compute& compute);

  std::vector<Dim> outer_;
  std::vector<Dim> summed_;
  Dim column_;
  ProductPlan plan_;
  Value packed_;
  Value scales_;
  std::vector<Compute> packing_;
};

/// A Compute that stores `expr` for all values of `variables`.
Compute tabulate(const Expr& expr, const std::vector<Dim>& variables);

/// The value that `compute` writes as a deferred constant, if it reads only constants.
std::optional<Value> as_constant(const Compute& compute);

/// `load` from a copy of its constant, whose axes are the `variables` that it uses. Is `load`
/// itself where it is in order already, or the copy would be larger.
Expr transposed_to(const Expr& load, std::vector<Dim> variables);

}  // namespace oj
