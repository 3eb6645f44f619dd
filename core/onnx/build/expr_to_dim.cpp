#include "core/onnx/build/expr_to_dim.h"

#include <cmath>

#include "core/base/dim_complexity.h"

namespace oj {
namespace {

// Constants are taken as multiples of one over this, and no larger than it.
constexpr int64_t kFinestStep = 1 << 12;

// f32 holds every whole number up to this.
constexpr int64_t kLargestExactF32 = 1 << 24;

// Formulas saturate, so a condition can tell whether a product of many sizes is beyond this.
constexpr int64_t kLargestProduct = int64_t{1} << 53;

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

bool is_modest(const Dim& dim, int64_t limit) {
  return std::ranges::all_of(dim.all_terms(),
                             [&](const Term& term) { return std::abs(term.coefficient) <= limit; });
}

std::optional<Dim> apply(Op op, const std::vector<Dim>& x, bool is_logic) {
  switch (op) {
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

/// A quotient by a whole number rounds to an integer only if it is one, so it may be truncated.
std::optional<Fraction> apply(Op op, const Fraction& a, const Fraction& b, bool is_truncated) {
  const int64_t common = a.denominator * b.denominator;
  if (common > kFinestStep) return std::nullopt;
  switch (op) {
    case Op::Cast: return a;
    case Op::Floor: return Fraction{floor_div(a.numerator, a.denominator)};
    case Op::Ceil: return Fraction{ceil_div(a.numerator, a.denominator)};
    case Op::Add:
      return Fraction{a.numerator * b.denominator + b.numerator * a.denominator, common};
    case Op::Sub:
      return Fraction{a.numerator * b.denominator - b.numerator * a.denominator, common};
    case Op::Mul: return Fraction{a.numerator * b.numerator, common};
    case Op::Div:
      if (!is_truncated || b.numerator.constant().value_or(0) <= 0) return std::nullopt;
      return Fraction{a.numerator * b.denominator, a.denominator * b.numerator.value()};
    default: return std::nullopt;
  }
}

class Converter {
 public:
  explicit Converter(std::vector<Dim>* conditions) : conditions_(conditions) {}

  std::optional<Dim> to_dim(const Expr& expr) {
    if (is_float(expr.dtype())) return std::nullopt;
    if (expr.op() == Op::Constant) return cast(expr, DType::I64).index();
    if (expr.op() == Op::Index) return expr->index;
    const std::optional<Dim> result =
        expr.op() == Op::Cast ? truncated(expr[0]) : result_of_operation(expr);
    return result && fits(*result, expr.dtype()) ? result : std::nullopt;
  }

 private:
  std::optional<Dim> truncated(const Expr& number) {
    const std::optional<Fraction> value = to_fraction(number, /*is_truncated=*/true);
    if (!value) return std::nullopt;
    return truncating_div(value->numerator, value->denominator);
  }

  std::optional<Dim> result_of_operation(const Expr& expr) {
    const bool is_logic = expr.dtype() == DType::Bool;
    if (!is_logic && expr.dtype() != DType::I64 && expr.dtype() != DType::I32) return std::nullopt;
    std::vector<Dim> operands;
    for (const Expr& operand : expr->operands) {
      const std::optional<Dim> dim = to_dim(operand);
      if (!dim || !is_modest(*dim, expr.op() == Op::Mul ? INT32_MAX : kMaxExtent))
        return std::nullopt;
      operands.push_back(*dim);
    }
    return apply(expr.op(), operands, is_logic);
  }

  std::optional<Fraction> to_fraction(const Expr& expr, bool is_truncated = false) {
    if (!is_float(expr.dtype())) {
      const std::optional<Dim> whole = to_dim(expr);
      return whole ? std::optional(Fraction{*whole}) : std::nullopt;
    }
    if (expr.op() == Op::Constant) return constant_fraction(expr->real);
    if (expr->operands.empty()) return std::nullopt;
    const auto a = to_fraction(expr[0], expr.op() == Op::Floor || expr.op() == Op::Ceil);
    const auto b = expr->operands.size() == 2 ? to_fraction(expr[1]) : Fraction{};
    const auto result = a && b ? apply(expr.op(), *a, *b, is_truncated) : std::nullopt;
    return result && fits(result->numerator, expr.dtype()) ? result : std::nullopt;
  }

  /// Whether `dtype` holds `number` exactly, if need be under a new condition.
  bool fits(const Dim& number, DType dtype) {
    const Interval range = number.range();
    if (dtype == DType::I64 || dtype == DType::F64) {
      if (!is_modest(number, kMaxExtent)) return false;
      return !may_overflow(number) || stays_within(number, kLargestProduct);
    }
    if (dtype != DType::I32 && dtype != DType::F32) return range.low >= 0 && range.high <= INT8_MAX;
    const int64_t limit = dtype == DType::I32 ? INT32_MAX : kLargestExactF32;
    return (range.low >= -limit && range.high <= limit) || stays_within(number, limit);
  }

  bool stays_within(const Dim& number, int64_t limit) {
    if (conditions_ == nullptr || std::abs(estimate(number)) > limit) return false;
    conditions_->push_back(is_less_equal(number, limit));
    conditions_->push_back(is_less_equal(-limit, number));
    return true;
  }

  std::vector<Dim>* conditions_;
};

}  // namespace

std::optional<Dim> expr_to_dim(const Expr& expr, std::vector<Dim>* conditions) {
  return Converter(conditions).to_dim(expr);
}

}  // namespace oj
