#include "core/lower/combine_loads.h"

#include <array>

#include "core/base/byte_order.h"
#include "core/ir/stored_bytes.h"
#include "core/ir/traverse.h"

namespace oj {
namespace {

constexpr int kWordBits = 32;
constexpr int kWordBytes = 4;

/// For each bit of a number, which of the four bytes' bits it is, from 1 on; or 0 if it is zero.
using Bits = std::array<int, kWordBits>;

/// Traces bits through the operations that move or clear them.
class BitTracer {
 public:
  explicit BitTracer(const Expr& first_byte)
      : first_byte_(first_byte), start_(offset_of(first_byte).fixed) {}

  std::optional<Bits> trace(const Expr& expr) const {
    if (!is_integer(expr.dtype()) || bit_width(expr.dtype()) > kWordBits) return std::nullopt;
    if (expr.op() == Op::Load) return trace_load(expr);
    if (expr.op() == Op::Select) {
      const bool repeats_mask = expr[0].same_as(mask_of(first_byte_)) && expr[2].is(0);
      return repeats_mask ? trace(expr[1]) : std::nullopt;
    }
    const std::optional<Bits> x = expr->operands.empty() ? std::nullopt : trace(expr[0]);
    // A sign bit would spread.
    if (!x || (is_signed_integer(expr[0].dtype()) && (*x)[bit_width(expr[0].dtype()) - 1] != 0))
      return std::nullopt;
    if (expr.op() == Op::Or) return either(*x, trace(expr[1]));
    if (expr.op() == Op::Cast) return moved(*x, 0, -1, expr.dtype());
    if (expr->operands.size() != 2 || expr[1].op() != Op::Constant) return std::nullopt;
    const int64_t number = expr[1]->integer;
    if (expr.op() == Op::And) return moved(*x, 0, number, expr.dtype());
    if (number < 0 || (expr.op() != Op::ShiftLeft && expr.op() != Op::ShiftRight))
      return std::nullopt;
    return moved(*x, expr.op() == Op::ShiftLeft ? number : -number, -1, expr.dtype());
  }

 private:
  std::optional<Bits> trace_load(const Expr& load) const {
    const Offset offset = offset_of(load);
    const int64_t byte = (offset.fixed - start_).constant().value_or(-1);
    if (load->source != first_byte_->source || !mask_of(load).same_as(mask_of(first_byte_)) ||
        offset.dynamic || byte < 0 || byte >= kWordBytes) {
      return std::nullopt;
    }
    Bits bits{};
    for (int i = 0; i < 8; ++i) bits[i] = 8 * static_cast<int>(byte) + i + 1;
    return bits;
  }

  static Bits moved(const Bits& x, int64_t shift, int64_t mask, DType dtype) {
    Bits bits{};
    for (int i = 0; i < bit_width(dtype); ++i) {
      if ((mask >> i & 1) != 0 && shift <= i && shift > i - kWordBits) bits[i] = x[i - shift];
    }
    return bits;
  }

  static std::optional<Bits> either(Bits x, const std::optional<Bits>& y) {
    for (int i = 0; i < kWordBits; ++i) {
      if (!y || (x[i] != 0 && (*y)[i] != 0)) return std::nullopt;
      x[i] += (*y)[i];
    }
    return x;
  }

  const Expr& first_byte_;
  Dim start_;
};

}  // namespace

std::optional<Expr> combine_loads(const Expr& word) {
  if (word.dtype() != DType::U32 || kIsBigEndian) return std::nullopt;
  const std::vector<Expr> loads = find_all({word}, Op::Load);
  if (loads.size() != kWordBytes) return std::nullopt;
  const Expr& first = loads.front();
  const std::shared_ptr<const StoredBytes>& bytes = first->source.stored();
  const std::optional<Dim> position = exact_div(offset_of(first).fixed, kWordBytes);
  if (!bytes || first->source.dtype() != DType::U8 || !position) return std::nullopt;
  const std::optional<Bits> bits = BitTracer(first).trace(word);
  for (int i = 0; i < kWordBits; ++i) {
    if (!bits || (*bits)[i] != i + 1) return std::nullopt;
  }
  const Value words = Value::stored(Type::tensor(DType::U32, {bytes->size() / kWordBytes}), bytes);
  return load_at(words, {*position}, mask_of(first));
}

}  // namespace oj
