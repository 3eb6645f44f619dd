#include "core/lower/interior.h"

#include "core/lower/vectorization.h"

namespace oj {
namespace {

// An interior that is shorter than this does not repay its code.
constexpr int64_t kShortestInterior = 16;

// What we take to be far from both borders of an axis of unknown length, and a size that allows it.
constexpr int64_t kFarInside = 1 << 12;
constexpr int64_t kLargeSize = 1 << 22;

/// Decides each test of an axis against a border as it goes in the middle of the axis, and narrows
/// the interval in which all that it has decided holds.
class BorderRemover : public Rewriter {
 public:
  explicit BorderRemover(const Compute& stage) : axis_(stage.axes.back()), end_(axis_.extent()) {
    for (const Expr& reduction : find_all(stage.expressions(), Op::Reduce)) {
      for (const Range& range : reduction->ranges) taps_.push_back(range.variable);
    }
  }

  const Dim& begin() const { return begin_; }
  const Dim& end() const { return end_; }

  Dim rewrite_dim(const Dim& dim) override {
    if (!dim.depends_on(axis_)) return dim;
    return oj::rewrite(dim, [&](const AtomRef& atom) { return simplified(*atom); });
  }

 protected:
  Expr rewrite(const Expr& expr) override {
    Expr result = Rewriter::rewrite(expr);
    if (result.op() != Op::Less && result.op() != Op::LessEqual) return result;
    const std::optional<Dim> left = result[0].index();
    const std::optional<Dim> right = result[1].index();
    if (!left || !right) return result;
    const Dim margin = *right - *left - (result.op() == Op::Less ? 1 : 0);
    if (assume({margin})) return true;
    return assume({-1 - margin}) ? Expr(false) : result;
  }

  bool may_change(const Expr& expr) const override { return expr.depends_on(axis_); }

 private:
  std::optional<Dim> simplified(const Atom& atom) {
    if (atom.is_leaf() || atom.kind == Atom::Kind::Broadcast) return std::nullopt;
    const Dim a = rewrite_dim(atom.a);
    const Dim b = rewrite_dim(atom.b);
    if (atom.kind == Atom::Kind::FloorDiv) {
      const bool wraps_at_borders = b.range().high > kShortestInterior && a.constant_term() < 0;
      return wraps_at_borders && assume({a, b - 1 - a}) ? 0 : floor_div(a, b);
    }
    const bool is_min = atom.kind == Atom::Kind::Min;
    if (assume({b - a})) return is_min ? a : b;
    if (assume({a - b})) return is_min ? b : a;
    return is_min ? min(a, b) : max(a, b);
  }

  /// The least that `margin` is at any tap, if that depends on the axis alone, and linearly.
  std::optional<Dim> at_worst_tap(Dim margin) const {
    for (const Dim& tap : taps_) {
      const auto step = coefficient_of(margin, tap).value_or(tap).constant();
      if (!step) return std::nullopt;
      margin = substitute(margin, {{tap, *step > 0 ? 0 : tap.extent() - 1}});
    }
    margin = without_division(margin, axis_);
    const Dim step = coefficient_of(margin, axis_).value_or(0);
    const bool is_linear = step != 0 && step.is_constant() && margin.variables().size() == 1;
    return is_linear ? std::optional(margin) : std::nullopt;
  }

  /// Keeps to where none of `margins` is negative, if the middle of the axis is such a place.
  bool assume(std::vector<Dim> margins) {
    const int64_t middle = axis_.extent().constant().value_or(2 * kFarInside) / 2;
    const auto in_the_middle = [&](const Atom& leaf) {
      return leaf.kind == Atom::Kind::Symbol ? std::min(kLargeSize, leaf.range.high) : middle;
    };
    for (Dim& margin : margins) {
      const std::optional<Dim> least = at_worst_tap(margin);
      if (!least || evaluate(*least, in_the_middle) < 0) return false;
      margin = *least;
    }
    for (const Dim& margin : margins) {
      const Dim step = coefficient_of(margin, axis_).value();
      const Dim at_start = margin - step * axis_;
      if (step.value() > 0) begin_ = max(begin_, ceil_div(-at_start, step));
      if (step.value() < 0) end_ = min(end_, floor_div(at_start, -step) + 1);
    }
    return true;
  }

  Dim axis_;
  std::vector<Dim> taps_;
  Dim begin_;
  Dim end_;
};

}  // namespace

std::optional<LoopPlan::Interior> find_interior(const Compute& stage) {
  BorderRemover remover(stage);
  Compute inside = stage.rewritten(remover);
  const Dim length = remover.end() - remover.begin();
  if (length == stage.axes.back().extent() || length.range().high < kShortestInterior)
    return std::nullopt;
  return LoopPlan::Interior{remover.begin(), remover.end(), std::move(inside.stores)};
}

}  // namespace oj
