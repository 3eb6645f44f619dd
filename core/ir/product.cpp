#include "core/ir/product.h"

#include "core/ir/product_plan.h"

namespace oj {

namespace {

Expr without_cast(const Expr& expr) { return expr.op() == Op::Cast ? expr[0] : expr; }

bool is_padded_load(const Expr& expr) {
  return expr.op() == Op::Select && expr[1].op() == Op::Load && mask_of(expr[1]).same_as(expr[0]) &&
         expr[2]->variables.empty();
}

}  // namespace

Expr Product::left_load() const {
  const Expr element = without_cast(left);
  return is_padded_load(element) ? element[1] : element;
}

Expr Product::left_padding() const {
  const Expr element = without_cast(left);
  return is_padded_load(element) ? element[2] : Expr::integer(element.dtype(), 0);
}

Expr Product::right_load() const { return without_cast(right_scale() ? right[0] : right); }

std::optional<Expr> Product::right_scale() const {
  const bool is_scaled = sum->plan && sum->plan->scaled_depth > 0 && right.op() == Op::Mul &&
                         without_cast(right[0]).dtype() == DType::I16;
  return is_scaled ? std::optional(right[1]) : std::nullopt;
}

bool Product::left_is_direct() const {
  const Expr element = left_load();
  return element.op() == Op::Load && offset_of(element).stride(depth) == 1 &&
         !mask_of(element).depends_on(depth);
}

bool Product::is_thin() const {
  const auto is_fed = [](const Expr& load) { return !load->source.is_constant(); };
  return oj::product(extents_of(rows)).range().high <= kThinRows &&
         std::ranges::any_of(find_all({right}, Op::Load), is_fed);
}

std::optional<Product> find_product(const Compute& compute) {
  const std::optional<Expr> sum = compute.dot();
  if (!sum || compute.axes.empty() || !std::ranges::all_of((*sum)->ranges, &Range::is_whole))
    return std::nullopt;
  Product product{
      .sum = *sum, .left = (*sum)[0][0], .right = (*sum)[0][1], .column = compute.axes.back()};
  if (product.left.depends_on(product.column)) std::swap(product.left, product.right);
  if (product.left.depends_on(product.column) || !product.right.depends_on(product.column))
    return std::nullopt;
  for (const Dim& axis : subrange(compute.axes, 0, compute.axes.size() - 1)) {
    (product.right.depends_on(axis) ? product.batch : product.rows).push_back(axis);
  }
  for (const Range& range : (*sum)->ranges) product.taps.push_back(range.variable);
  product.depth = product.taps.back();
  product.taps.pop_back();
  return product;
}

Compute replace_dot(const Compute& compute, const Expr& replacement) {
  return compute.rewritten(Replacement(Op::Reduce, [&](const Expr& reduction) {
    return reduction->reduction == Reduction::Dot ? replacement : reduction;
  }));
}

}  // namespace oj
