#include "core/passes/coded_weights.h"

#include <cmath>

#include "core/interpreter/constants.h"

namespace oj {
namespace {

constexpr int64_t kLongestBlock = 256;

// What one `dot_codes` takes.
constexpr int kWidestDotCode = 4;
constexpr int64_t kLongestDot = 32;

Expr without_widening(Expr number) {
  while (number.op() == Op::Cast && byte_size(number.dtype()) >= 4 && !is_float(number[0].dtype()))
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

/// The longest blocks of the depth within which none of `parameters` changes.
int64_t find_block(const Dim& depth, const std::vector<Expr>& parameters) {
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

}  // namespace

std::optional<CodedWeights> find_coded_weights(const Product& product) {
  const Expr& right = product.right;
  if (product.sum.dtype() != DType::F32 || !product.taps.empty() || !product.batch.empty() ||
      right.op() != Op::Load || right->source.dtype() != DType::F32 || !is_constant(right)) {
    return std::nullopt;
  }
  const Compute* recipe = right->source.recipe();
  const auto formula = recipe && recipe->is_simple() ? inline_load(*recipe, right) : std::nullopt;
  if (!formula || formula->op() != Op::Mul) return std::nullopt;
  const Expr centred = without_widening((*formula)[0]);
  const bool has_zero = centred.op() == Op::Sub && byte_size(centred.dtype()) == 4;
  const Expr code = has_zero ? centred[0] : centred;
  const Expr zero = has_zero ? centred[1] : 0;
  const std::optional<Interval> range = byte_range(code);
  if (!range || !byte_range(zero) || centred.dtype() == DType::U32) return std::nullopt;

  const auto span = static_cast<uint64_t>(range->high - range->low);
  const int bits = span < 4 ? 2 : span < 16 ? 4 : 8;
  const int64_t block = find_block(product.depth, {zero, (*formula)[1]});
  if (block * bits < kWordBits) return std::nullopt;
  return CodedWeights{cast(cast(without_widening(code), DType::I32) - range->low, DType::U32),
                      cast(zero, DType::F32) - range->low, (*formula)[1], bits, block};
}

std::optional<CodedRows> find_coded_rows(const Product& product, const CodedWeights& weights) {
  if (product.left.op() != Op::Mul || weights.bits > kWidestDotCode) return std::nullopt;
  const Expr code = without_widening(product.left[0]);
  const Expr& scale = product.left[1];
  const int64_t block = std::min(find_block(product.depth, {scale}), weights.block);
  if (code.dtype() != DType::I8 || block * weights.bits < kWordBits) return std::nullopt;
  return CodedRows{code, scale, std::min(block, kLongestDot)};
}

}  // namespace oj
