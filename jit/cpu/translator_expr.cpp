// Expressions: loads, stores and arithmetic.
#include <bit>

#include "core/ir/product_plan.h"
#include "core/ir/scalar.h"
#include "core/runtime/kernel_abi.h"
#include "jit/cpu/translator.h"
#include "jit/emit/math.h"
#include "jit/emit/micro_kernels.h"
#include "jit/emit/storage.h"

namespace oj {
namespace {

/// The lanes' offsets from the first. A gather by 32-bit offsets covers twice the lanes.
Val lane_offsets(Translator& code, const Dim& stride, int lanes) {
  const bool is_narrow = stride.is_constant() && std::abs(stride.value()) < INT32_MAX / lanes;
  return is_narrow ? code.function().ramp(DType::I32, lanes, stride.value())
                   : code.function().ramp(DType::I64, lanes) * code(stride);
}

/// Whether `number` is a float that constants keep well within int32, as when it is quantised.
bool is_clamped(const Expr& number) {
  const auto is_bound = [](const Expr& limit, Op op) {
    return limit.op() == op && limit[1].op() == Op::Constant && std::abs(limit[1]->real) < 1e9;
  };
  return is_float(number.dtype()) && is_bound(number, Op::Min) && is_bound(number[0], Op::Max);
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
  const std::vector<Val> x =
      map_to_vector(expr->operands, [&](const Expr& part) { return (*this)(part); });
  switch (expr.op()) {
    case Op::Require: require(expr); return x[1];
    case Op::MulAdd: return multiply_add(x[0], x[1], x[2]);
    case Op::Select: return select(x[0], x[1], x[2]);
    case Op::Cast:
      return is_clamped(expr[0]) && expr.dtype() == DType::I32 ? truncate_in_range(x[0])
                                                               : cast(x[0], expr.dtype());
    case Op::Bitcast: return bitcast(x[0], expr.dtype());
    case Op::RoundToF16: return from_storage(to_storage(x[0], DType::F16), DType::F16);
    case Op::RoundToBF16: return from_storage(to_storage(x[0], DType::BF16), DType::BF16);
    case Op::DotBytes: return emit::dot_bytes(*expr->plan->micro_kernel, x);
    default: return apply(expr.op(), x);
  }
}

void Translator::require(const Expr& expr) {
  const Val fails =
      active_lanes(~expr[0], lanes_of(expr[0]->variables)).value_or((*this)(Expr(true)));
  const Val index = expr->operands.size() > 2 ? (*this)(expr[2]) : function_.index(0);
  function_.rarely(fold_lanes(Op::Or, fails), [&] {
    const Val worst = fold_lanes(Op::Max, select(fails, index, function_.index(kInt64Min)));
    const Val shown = min(max(worst, -kLargestShownIndex), kLargestShownIndex);
    fault_.set(shown << kFaultBits | expr->integer);
  });
}

Mask Translator::active_lanes(const Expr& mask, const Scope* lanes) {
  const Mask within = lanes == nullptr ? Mask() : lanes->mask;
  if (mask.is(1)) return within;
  return within ? *within & (*this)(mask) : (*this)(mask);
}

Pointer Translator::address(const Expr& load) {
  const Offset offset = offset_of(load);
  // Constant parts are kept apart, so that neighbouring loads share a register.
  const int64_t displacement = offset.fixed.constant_term();
  const Pointer base = buffers_.at(load->source);
  return (offset.dynamic ? base + (*this)(*offset.dynamic) : base) +
         first_lane(offset.fixed - displacement) + displacement;
}

// Lanes that read close together, in a pattern that is the same for every vector, take one load
// and a shuffle rather than a gather.
std::optional<Val> Translator::load_nearby(const Expr& expr, const Scope& scope, const Mask& mask) {
  const Offset offset = offset_of(expr);
  if (!scope.is_aligned || offset.dynamic || (mask && mask->lanes() > 1)) return std::nullopt;
  const Dim first = Dim::symbol("") * scope.lanes;
  const Dim origin = substitute(offset.fixed, {{scope.lane_variable, first}});
  std::vector<int> picks;
  for (int lane = 0; lane < scope.lanes; ++lane) {
    const Dim distance = substitute(offset.fixed, {{scope.lane_variable, first + lane}}) - origin;
    if (!distance.is_constant() || std::abs(distance.value()) >= int64_t{2} * scope.lanes)
      return std::nullopt;
    picks.push_back(static_cast<int>(distance.value()));
  }
  const auto [lowest, highest] = std::ranges::minmax(picks);
  for (int& pick : picks) pick -= lowest;
  Pointer start = address(expr) + lowest;
  if (mask) start.address = select(*mask, start.address, function_.zeros());
  if (lowest == highest) return splat(start.load(), scope.lanes);
  const int span = highest - lowest + 1;
  const int width = static_cast<int>(std::bit_ceil(static_cast<unsigned>(span)));
  const Val within = function_.ramp(DType::I32, width) < span;
  const Val block = start.load(width, width == span ? Mask() : within);
  return pick_lanes(block, block, picks);
}

Val Translator::load(const Expr& expr) {
  const DType stored = expr->source.dtype();
  const Scope* scope = lanes_of(expr->variables);
  const Mask mask = active_lanes(mask_of(expr), scope);
  if (scope == nullptr) return from_storage(address(expr).load(1, mask), stored);

  const int lanes = scope->lanes;
  const std::optional<Dim> stride = offset_of(expr).stride(scope->lane_variable);
  if (stride != 0 && stride != 1) {
    if (const std::optional<Val> nearby = load_nearby(expr, *scope, mask))
      return from_storage(*nearby, stored);
  }
  if (!stride)
    return from_storage((buffers_.at(expr->source) + (*this)(expr[0])).load(lanes, mask), stored);
  const Pointer first = address(expr);
  const auto load_at_stride = [&](const Dim& step) {
    if (step == 1) return first.load(lanes, mask);
    if (step != 0) return (first + lane_offsets(*this, step, lanes)).load(lanes, mask);
    if (!mask) return splat(first.load(), lanes);
    const Val only = first.load(1, fold_lanes(Op::Or, *mask));
    return splat(select(*mask, only, operand(0, only)), lanes);
  };
  if (stride->is_constant()) return from_storage(load_at_stride(*stride), stored);

  // A stride that only the run knows is mostly that of a broadcast: one or zero.
  const Val step = (*this)(*stride);
  const emit::Variable result(splat(function_.integer(first.loaded_type(), 0), lanes));
  function_.branch(
      equal(step, 1), [&] { result.set(load_at_stride(1)); },
      [&] {
        result.set(
            load_at_stride(stride->range().high <= 1 && stride->range().low >= 0 ? 0 : *stride));
      });
  return from_storage(result.get(), stored);
}

void Translator::store(const std::vector<Store>& stores) {
  for (const Store& store : stores) {
    const Val value = to_storage((*this)(store.value), store.target.dtype());
    const Dim offset = store.offset();
    const Scope* scope = lanes_of(offset.variables());
    const Mask mask = active_lanes(store.mask, scope);
    const Pointer buffer = buffers_.at(store.target);
    if (scope != nullptr && coefficient_of(offset, scope->lane_variable) != 1) {
      (buffer + (*this)(offset)).store(value, mask);
      continue;
    }
    const Pointer first =
        buffer + first_lane(offset - offset.constant_term()) + offset.constant_term();
    first.store(splat(value, scope == nullptr ? 1 : scope->lanes), mask);
  }
}

}  // namespace oj
