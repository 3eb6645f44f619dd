#include "core/onnx/expr_to_dim.h"

#include <cmath>

namespace oj {
namespace {

// Constants are taken as multiples of one over this, and no larger than it.
constexpr int64_t kFinestStep = 1 << 12;

struct Fraction {
  Dim numerator;
  int64_t denominator = 1;
};

Dim truncating_div(const Dim& a, const Dim& b) {
  if (const std::optional<Dim> exact = exact_div(a, b)) return *exact;
  if (b.range().high < 0) return truncating_div(-a, -b);
  if (b.range().low < 0)
    return choose(is_less(b, 0), -1, 1) * truncating_div(a, max(max(b, -b), 0));
  return floor_div(max(a, 0), b) - floor_div(max(-a, 0), b);
}

std::optional<Fraction> constant_fraction(double number) {
  for (int64_t denominator = 1; denominator <= kFinestStep && std::abs(number) <= kFinestStep;
       denominator *= 2) {
    const double scaled = number * static_cast<double>(denominator);
    if (scaled == std::floor(scaled)) return Fraction{static_cast<int64_t>(scaled), denominator};
  }
  return std::nullopt;
}

// Sizes are far below 2^24, so f32 holds such sums and products exactly, and a quotient by a whole
// number rounds to an integer only if it is one.
std::optional<Fraction> to_fraction(const Expr& expr, bool is_rounded = false) {
  if (!is_float(expr.dtype())) {
    const std::optional<Dim> whole = expr_to_dim(expr);
    return whole ? std::optional(Fraction{*whole}) : std::nullopt;
  }
  if (expr.op() == Op::Constant) return constant_fraction(expr->real);
  if (expr->operands.empty()) return std::nullopt;
  const bool rounds = expr.op() == Op::Floor || expr.op() == Op::Ceil;
  std::optional<Fraction> a = to_fraction(expr[0], rounds);
  const std::optional<Fraction> b = expr->operands.size() == 2 ? to_fraction(expr[1]) : Fraction{};
  if (!a || !b || a->denominator * b->denominator > kFinestStep) return std::nullopt;
  const int64_t common = a->denominator * b->denominator;
  switch (expr.op()) {
    case Op::Cast: return a;
    case Op::Floor: return Fraction{floor_div(a->numerator, a->denominator)};
    case Op::Ceil: return Fraction{ceil_div(a->numerator, a->denominator)};
    case Op::Add:
      return Fraction{a->numerator * b->denominator + b->numerator * a->denominator, common};
    case Op::Sub:
      return Fraction{a->numerator * b->denominator - b->numerator * a->denominator, common};
    case Op::Mul: return Fraction{a->numerator * b->numerator, common};
    case Op::Div:
      if (!is_rounded || b->numerator.constant().value_or(0) <= 0) return std::nullopt;
      return Fraction{a->numerator * b->denominator, a->denominator * b->numerator.value()};
    default: return std::nullopt;
  }
}

std::optional<Dim> cast_to_dim(const Expr& expr) {
  const std::optional<Fraction> value = to_fraction(expr[0], /*is_rounded=*/true);
  if (!value) return std::nullopt;
  const Dim whole = truncating_div(value->numerator, value->denominator);
  // Exporters hold sizes in int32 too, and no model works whose sizes wrap there.
  const bool fits = expr.dtype() == DType::I64 || expr.dtype() == DType::I32 ||
                    (whole.range().low >= 0 && whole.range().high <= INT8_MAX);
  return fits ? std::optional(whole) : std::nullopt;
}

bool is_modest(const Dim& dim, int64_t limit) {
  return std::ranges::all_of(dim.all_terms(),
                             [&](const Term& term) { return std::abs(term.coefficient) <= limit; });
}

}  // namespace

std::optional<Dim> expr_to_dim(const Expr& expr) {
  if (is_float(expr.dtype())) return std::nullopt;
  if (expr.op() == Op::Constant) return cast(expr, DType::I64).index();
  if (expr.op() == Op::Index) return expr->index;
  if (expr.op() == Op::Cast) return cast_to_dim(expr);
  const bool is_logic = expr.dtype() == DType::Bool;
  if (!is_logic && expr.dtype() != DType::I64 && expr.dtype() != DType::I32) return std::nullopt;

  std::vector<Dim> x;
  for (const Expr& operand : expr->operands) {
    const std::optional<Dim> dim = expr_to_dim(operand);
    if (!dim || !is_modest(*dim, expr.op() == Op::Mul ? INT32_MAX : kMaxExtent))
      return std::nullopt;
    x.push_back(*dim);
  }
  switch (expr.op()) {
    case Op::Add: return x[0] + x[1];
    case Op::Sub: return x[0] - x[1];
    case Op::Mul: return x[0] * x[1];
    case Op::Div: return truncating_div(x[0], x[1]);
    case Op::Rem: return x[0] - truncating_div(x[0], x[1]) * x[1];
    case Op::Min: return min(x[0], x[1]);
    case Op::Max: return max(x[0], x[1]);
    case Op::Neg: return -x[0];
    case Op::Abs: return max(x[0], -x[0]);
    case Op::Equal: return is_equal(x[0], x[1]);
    case Op::Less: return is_less(x[0], x[1]);
    case Op::LessEqual: return is_less_equal(x[0], x[1]);
    case Op::Select: return choose(x[0], x[1], x[2]);
    case Op::Not: return is_logic ? 1 - x[0] : -1 - x[0];
    case Op::And: return is_logic ? std::optional(min(x[0], x[1])) : std::nullopt;
    case Op::Or: return is_logic ? std::optional(max(x[0], x[1])) : std::nullopt;
    case Op::Xor: return is_logic ? std::optional(1 - is_equal(x[0], x[1])) : std::nullopt;
    default: return std::nullopt;
  }
}

}  // namespace oj
