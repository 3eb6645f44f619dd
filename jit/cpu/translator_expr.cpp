// Expressions: arithmetic, comparisons and requirements.
#include <bit>
#include <cmath>

#include "core/ir/product_plan.h"
#include "core/ir/scalar.h"
#include "core/lower/vectorization.h"
#include "core/runtime/kernel_abi.h"
#include "jit/cpu/translator.h"
#include "jit/emit/math.h"
#include "jit/emit/micro_kernels.h"
#include "jit/emit/storage.h"

namespace oj {
namespace {

// Adding e to this power, or less, leaves 1 as it is.
constexpr double kLostBesideOne = -40;

/// Whether `number` is a float that constants keep well within int32, as when it is quantised.
bool is_clamped(const Expr& number) {
  const auto is_bound = [](const Expr& limit, Op op) {
    return limit.op() == op && limit[1].op() == Op::Constant && std::abs(limit[1]->real) < 1e9;
  };
  return is_float(number.dtype()) && is_bound(number, Op::Min) && is_bound(number[0], Op::Max);
}

/// Quantises as `clamp(round(x) + zero, low, high)` does, if `number` has that form with whole
/// constants. Once x is clamped, adding 1.5 * 2^23 rounds it and leaves the integer in the low
/// bits.
std::optional<Val> quantize(Translator& code, const Expr& number) {
  const auto is_small_integer = [](const Expr& constant) {
    return constant.op() == Op::Constant && std::abs(constant->real) < (1 << 20) &&
           constant->real == std::floor(constant->real);
  };
  const Expr& sum = number[0][0];
  const bool has_zero = sum.op() == Op::Add && is_small_integer(sum[1]);
  const Expr& rounded = has_zero ? sum[0] : sum;
  if (rounded.op() != Op::Round || rounded.dtype() != DType::F32 || !is_small_integer(number[1]) ||
      !is_small_integer(number[0][1]) || number[0][1]->real > 0 || number[1]->real < 0)
    return std::nullopt;
  constexpr float kShifter = 0x1.8p23F;
  const double zero = has_zero ? sum[1]->real : 0;
  const Val x = code(rounded[0]);
  const Val low = operand(number[0][1]->real - zero, x);
  // A NaN gives 0, which comes for free where that is the lower bound.
  const Val raised = number[0][1].is(0) ? select(x > low, x, low)
                                        : select(equal(x, x), max(x, low), operand(-zero, x));
  const Val shifted = min(raised, number[1]->real - zero) + kShifter;
  return bitcast(shifted, DType::I32) + (static_cast<int>(zero) - std::bit_cast<int32_t>(kShifter));
}

/// Whether `number` is minus infinity up to a constant, and above that some other number.
bool is_cut_off(const Expr& number) {
  return number.op() == Op::Select && number[1].is(-INFINITY) && number[0].op() == Op::LessEqual &&
         number[0][0].same_as(number[2]) && number[0][1].op() == Op::Constant;
}

/// Whether `expr` is an index that can be subtracted from another and scaled a little.
bool is_modest(const Expr& expr) {
  const std::optional<Dim> index = expr.index();
  return index && std::ranges::all_of(index->all_terms(), [](const Term& term) {
           return term.coefficient >= -kMaxExtent && term.coefficient <= kMaxExtent;
         });
}

}  // namespace

Val Translator::operator()(const Expr& expr) {
  if (expr.op() == Op::Index) return (*this)(expr->index);
  if (expr.op() == Op::Constant) {
    return is_float(expr.dtype()) ? function_.real(expr.dtype(), expr->real)
                                  : function_.integer(expr.dtype(), expr->integer);
  }
  return remembered(expr->hash, expr->variables, [&] { return translate(expr); });
}

Val Translator::translate(const Expr& expr) {
  if (expr.op() == Op::Load) return load(expr);
  if (expr.op() == Op::Reduce) return reduce(expr);
  if (expr.op() == Op::DotBytes) return dot_bytes({expr}).front();
  if (expr.op() == Op::Exp && is_cut_off(expr[0]))
    return emit::exp_above((*this)(expr[0][2]), expr[0][0][1]->real);
  if (expr.op() == Op::Add && expr[0].is(1) && expr[1].op() == Op::Exp)
    return emit::exp_above((*this)(expr[1][0]), kLostBesideOne) + 1;
  if (const auto compared = is_comparison(expr.op()) ? compare_in_lanes(expr) : std::nullopt)
    return *compared;
  const bool stays_in_range =
      expr.op() == Op::Cast && expr.dtype() == DType::I32 && is_clamped(expr[0]);
  if (const auto quantized = stays_in_range ? quantize(*this, expr[0]) : std::nullopt)
    return *quantized;
  const std::vector<Val> x =
      map_to_vector(expr->operands, [&](const Expr& part) { return (*this)(part); });
  switch (expr.op()) {
    case Op::Require: require(expr); return x[1];
    case Op::MulAdd: return multiply_add(x[0], x[1], x[2]);
    case Op::Select: return select(x[0], x[1], x[2]);
    case Op::Cast: return stays_in_range ? truncate_in_range(x[0]) : cast(x[0], expr.dtype());
    case Op::Bitcast: return bitcast(x[0], expr.dtype());
    case Op::RoundToF16: return from_storage(to_storage(x[0], DType::F16), DType::F16);
    case Op::RoundToBF16: return from_storage(to_storage(x[0], DType::BF16), DType::BF16);
    default: return apply(expr.op(), x);
  }
}

// They advance together, so that an unpacked weight dies once all of them have used it.
std::vector<Val> Translator::dot_bytes(const std::vector<Expr>& dots) {
  std::vector<emit::ByteProducts> sums = map_to_vector(dots, [&](const Expr& dot) {
    const Scope* scope = lanes_of(dot->variables);
    return emit::ByteProducts(*dot->plan->micro_kernel, target(), scope ? scope->lanes : 1);
  });
  for (size_t k = 0; k < dots.front()->operands.size(); k += 2) {
    for (size_t i = 0; i < dots.size(); ++i) {
      const Val left = (*this)(dots[i][k]);
      sums[i].add(left, (*this)(dots[i][k + 1]));
    }
  }
  return map_to_vector(sums, [](const emit::ByteProducts& sum) { return sum.total(); });
}

void Translator::require(const Expr& expr) {
  const Val fails =
      active_lanes(~expr[0], lanes_of(expr[0]->variables)).value_or((*this)(Expr(true)));
  const Val index = expr->operands.size() > 2 ? (*this)(expr[2]) : function_.index(0);
  function_.rarely(any_lane(fails), [&] {
    const Val worst = fold_lanes(Op::Max, select(fails, index, function_.index(kInt64Min)));
    const Val shown = min(max(worst, -kLargestShownIndex), kLargestShownIndex);
    fault_.set(shown << kFaultBits | expr->integer);
  });
}

// Padding and causal masks compare indices in every vector. That takes one comparison of 32-bit
// lanes, with the rest of the arithmetic done once for them all.
std::optional<Val> Translator::compare_in_lanes(const Expr& expr) {
  constexpr int64_t kFar = 1 << 30;
  constexpr int64_t kLongestStride = 1 << 16;
  const Scope* scope = lanes_of(expr->variables);
  if (scope == nullptr || !is_modest(expr[0]) || !is_modest(expr[1])) return std::nullopt;
  const Dim& lane = scope->lane_variable;
  Dim margin = expr[1].index().value() - expr[0].index().value() - (expr.op() == Op::Less ? 1 : 0);
  if (expr.op() != Op::Equal) margin = without_division(margin, lane);
  const std::optional<Dim> stride = coefficient_of(margin, lane);
  if (!stride || std::abs(stride->constant().value_or(kFar)) > kLongestStride) return std::nullopt;
  const Val first = cast(min(max(first_lane(margin), -kFar), kFar), DType::I32);
  const Val used = function_.ramp(DType::I32, scope->lanes, -stride->value());
  return expr.op() == Op::Equal ? equal(used, first) : used <= first;
}

}  // namespace oj
