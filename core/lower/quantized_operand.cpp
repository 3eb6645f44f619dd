#include "core/lower/quantized_operand.h"

#include <cmath>

namespace oj {
namespace {

constexpr int64_t kLongestBlock = 256;

Expr without_widening(Expr number) {
  while (number.op() == Op::Cast && !is_float(number[0].dtype()) &&
         (number.dtype() == DType::F32 || number.dtype() == DType::I32 ||
          number.dtype() == DType::I64))
    number = Expr(number[0]);
  return number;
}

/// The bounds of a number, if it is an integer of at most a byte.
std::optional<Interval> byte_range(const Expr& widened) {
  const Expr number = without_widening(widened);
  if (number.op() == Op::Constant) {
    const double value = cast(number, DType::F64)->real;
    if (std::abs(value) > UINT8_MAX || value != std::floor(value)) return std::nullopt;
    return Interval{static_cast<int64_t>(value), static_cast<int64_t>(value)};
  }
  if (number.dtype() != DType::U8 && number.dtype() != DType::I8) return std::nullopt;
  const Interval all =
      number.dtype() == DType::U8 ? Interval{0, UINT8_MAX} : Interval{INT8_MIN, INT8_MAX};
  const bool has_literal = number->operands.size() == 2 && number[1].op() == Op::Constant;
  const int64_t literal = has_literal ? number[1]->integer : -1;
  if (literal >= 0 && number.op() == Op::And) return Interval{0, literal};
  if (literal >= 0 && literal < 8 && number.op() == Op::ShiftRight)
    return Interval{all.low >> literal, all.high >> literal};
  return all;
}

}  // namespace

std::optional<QuantizedOperand> match_quantized(const Expr& number) {
  if (number.op() == Op::Load) {
    const Compute* recipe = number->source.recipe();
    if (recipe == nullptr || !recipe->is_simple() || number->source.dtype() != number.dtype())
      return std::nullopt;
    const std::optional<Expr> formula = inline_load(*recipe, number);
    return formula && formula->op() != Op::Load ? match_quantized(*formula) : std::nullopt;
  }
  if (number.op() == Op::Select && number[2].is(0)) {
    std::optional<QuantizedOperand> inside = match_quantized(number[1]);
    if (!inside || !inside->is_stored_bytes || !inside->zero_point->variables.empty())
      return std::nullopt;
    inside->quantized =
        select(number[0], inside->quantized, cast(inside->zero_point, inside->quantized.dtype()));
    return inside;
  }
  const bool is_real = number.dtype() == DType::F32;
  if (!is_real && number.dtype() != DType::I32) return std::nullopt;
  const bool is_scaled = is_real && number.op() == Op::Mul;
  const Expr centred = without_widening(is_scaled ? number[0] : number);
  const bool has_zero_point =
      centred.op() == Op::Sub && (centred.dtype() == DType::I32 || centred.dtype() == DType::F32);
  const Expr quantized = without_widening(has_zero_point ? centred[0] : centred);
  const Expr zero_point = has_zero_point ? without_widening(centred[1]) : 0;
  const std::optional<Interval> range = byte_range(quantized);
  const std::optional<Interval> zero_range = byte_range(zero_point);
  if (!range || !zero_range || quantized.op() == Op::Constant) return std::nullopt;

  QuantizedOperand operand{quantized, *range, cast(zero_point, DType::I32)};
  if (is_real) operand.scale = is_scaled ? number[1] : cast(1, DType::F32);
  operand.is_stored_bytes = quantized.op() == Op::Load &&
                            quantized->source.dtype() == quantized.dtype() &&
                            zero_range->low >= range->low && zero_range->high <= range->high;
  return operand;
}

int64_t quantization_block(const Dim& depth, const std::vector<Expr>& parameters) {
  for (int64_t size = kLongestBlock; size > 1; size /= 2) {
    if (depth.extent().value() % size != 0) continue;
    const Dim within = Dim::variable(size);
    const Dim k = Dim::variable(depth.extent().value() / size) * size + within;
    const auto changes = [&](const Expr& x) {
      return substitute(x, {{depth, k}}).depends_on(within);
    };
    if (std::ranges::none_of(parameters, changes)) return size;
  }
  return 1;
}

}  // namespace oj
