#include "core/ir/lifted_sizes.h"

#include "core/ir/product.h"
#include "core/ir/product_plan.h"

namespace oj {
namespace {

// With fewer multiply-adds, the divisions that symbolic sizes need would count.
constexpr int64_t kLeastLiftedGemm = 1 << 22;

/// Replaces the constant extents and strides of a flat Compute with symbols.
class SizeLifter : public Rewriter {
 public:
  explicit SizeLifter(const Compute& compute) {
    std::vector<Dim> loops = compute.axes;
    if (!loops.empty()) innermost_ = loops.back();
    for (const Expr& sum : find_all(compute.expressions(), Op::Reduce)) {
      for (const Range& range : sum->ranges) loops.push_back(range.variable);
    }
    for (const Dim& loop : loops) {
      const int64_t longest = loop == innermost_ ? kLongestFixedLoop : 1;
      if (loop.extent().range().high > longest)
        variables_.emplace(loop, Dim::variable(rewrite_dim(loop.extent())));
    }
  }

  /// The numbers that the new symbols stand for.
  const DimMap<Dim>& values() const { return values_; }

  Dim rewrite_dim(const Dim& dim) override {
    Dim result = lift(dim.constant_term());
    for (const Term& term : dim.terms()) {
      const Dim factors = Dim::sum({{1, term.factors}});
      const bool stays = factors == innermost_ && std::abs(term.coefficient) <= kLargestFixedStride;
      result +=
          substitute(factors, variables_) * (stays ? term.coefficient : lift(term.coefficient));
    }
    return result;
  }

 private:
  // A panel's row is unrolled, and lanes that lie this close together are shuffled, not gathered.
  static constexpr int64_t kLongestFixedLoop = 128;
  static constexpr int64_t kLargestFixedStride = 4;

  Dim lift(int64_t number) {
    if (std::abs(number) <= 1) return number;
    const auto [symbol, is_new] = symbols_.try_emplace(std::abs(number));
    if (is_new) values_.emplace(symbol->second = Dim::symbol(""), std::abs(number));
    return number < 0 ? -symbol->second : symbol->second;
  }

  Dim innermost_;
  DimMap<Dim> variables_;
  std::unordered_map<int64_t, Dim> symbols_;
  DimMap<Dim> values_;
};

class GemmLifter : public Rewriter {
 public:
  GemmLifter(const Product& product, DimMap<Dim>& values)
      : product_(product),
        values_(values),
        width_(product.sum->plan->panel_width),
        row_(Dim::variable(lift_rows(product.rows.front().extent()))),
        column_(Dim::variable(lift(product.column.extent().value() / width_) * width_)),
        depth_(Dim::variable(lift(product.depth.extent()))) {}

  static bool applies_to(const Compute& compute, const Product& product) {
    const PlanRef& plan = product.sum->plan;
    return plan && plan->algorithm == ProductPlan::Algorithm::Gemm && plan->depth_step == 0 &&
           plan->group.items == 0 && plan->micro_kernel->group == 1 && product.batch.empty() &&
           product.rows.size() == 1 && product.taps.empty() &&
           product.depth.extent().is_constant() && product.column.extent().is_constant() &&
           exact_div(product.column.extent(), plan->panel_width) &&
           offset_of(product.right_load()).fixed ==
               in_panels(product.depth, product.column, plan->panel_width) &&
           find_all(compute.expressions(), Op::Reduce).size() == 1 &&
           compute.work() >= kLeastLiftedGemm;
  }

  std::vector<Dim> axes() const { return {row_, column_}; }

  Dim rewrite_dim(const Dim& dim) override {
    if (dim == in_panels(product_.depth, product_.column, width_))
      return in_panels(depth_, column_, width_);
    const Dim& row = product_.rows.front();
    const Dim pitch = coefficient_of(dim, row).value_or(0);
    Dim rest = substitute(dim - pitch * row,
                          {{row, row_}, {product_.column, column_}, {product_.depth, depth_}});
    if (pitch == 0) return rest;
    Dim& symbol = pitches_[dim - dim.constant_term()];
    if (symbol == 0) symbol = pitch.range().low < 0 ? pitch : lift(pitch);
    return symbol * row_ + rest;
  }

 protected:
  Expr rewrite(const Expr& expr) override {
    if (expr.op() != Op::Reduce) return Rewriter::rewrite(expr);
    return reduce(Reduction::Dot, {Range::whole(depth_)}, (*this)(expr[0]), expr->plan);
  }

 private:
  static Dim in_panels(const Dim& k, const Dim& column, int64_t width) {
    return (floor_div(column, width) * k.extent() + k) * width + mod(column, width);
  }

  Dim lift(const Dim& size) { return values_.emplace(Dim::symbol(""), size).first->first; }

  /// A constant number of rows needs tiles of only two heights.
  Dim lift_rows(const Dim& rows) { return rows.is_constant() ? rows : lift(rows); }

  const Product& product_;
  DimMap<Dim>& values_;
  int64_t width_;
  Dim row_;
  Dim column_;
  Dim depth_;
  DimMap<Dim> pitches_;  // By the index that has them.
};

}  // namespace

Compute lift_sizes(const Compute& compute, DimMap<Dim>& values) {
  SizeLifter lifter(compute);
  const auto lift_axis = [&](const Dim& axis) { return lifter.rewrite_dim(axis); };
  Compute lifted{map_to_vector(compute.axes, lift_axis), compute.rewritten(lifter).stores};
  values.insert(lifter.values().begin(), lifter.values().end());
  return lifted;
}

Compute lift_gemm_sizes(const Compute& compute, DimMap<Dim>& values) {
  const std::optional<Product> product = find_product(compute);
  if (!product || !GemmLifter::applies_to(compute, *product)) return compute;
  GemmLifter lifter(*product, values);
  return {lifter.axes(), compute.rewritten(lifter).stores};
}

}  // namespace oj
