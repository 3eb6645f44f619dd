#include "core/ir/traverse.h"

#include <array>
#include <span>

#include "core/ir/scalar.h"

namespace oj {
namespace {

/// The hashes of the nodes that a walk has met. Passes spend much of their time in short walks, so
/// this probes linearly in a table that starts on the stack.
class Seen {
 public:
  /// Returns whether `hash` is new.
  bool insert(uint64_t hash) {
    if (2 * count_ >= slots_.size()) grow();
    uint64_t& slot = find(hash | 1);
    if (slot != 0) return false;
    slot = hash | 1;
    ++count_;
    return true;
  }

 private:
  uint64_t& find(uint64_t key) const {
    size_t index = key >> 1;
    const auto slot = [&]() -> uint64_t& { return slots_[index & (slots_.size() - 1)]; };
    while (slot() != 0 && slot() != key) ++index;
    return slot();
  }

  void grow() {
    std::vector<uint64_t> larger(4 * slots_.size());
    for (const uint64_t key : std::exchange(slots_, larger)) {
      if (key != 0) find(key) = key;
    }
    large_ = std::move(larger);
  }

  std::array<uint64_t, 128> small_{};
  std::vector<uint64_t> large_;
  std::span<uint64_t> slots_ = small_;
  size_t count_ = 0;
};

void visit_once(const Expr& expr, Seen& seen, FunctionRef<void(const Expr&)> function) {
  if (!seen.insert(expr->hash)) return;
  for (const Expr& operand : expr->operands) visit_once(operand, seen, function);
  function(expr);
}

void collect(const Expr& expr, Op op, Seen& seen, std::vector<Expr>& found) {
  if (!expr->contains(op) || !seen.insert(expr->hash)) return;
  for (const Expr& operand : expr->operands) collect(operand, op, seen, found);
  if (expr.op() == op) found.push_back(expr);
}

/// `expr` over new operands. Ranges are the caller's business.
Expr rebuild(const Expr& expr, std::vector<Expr> operands) {
  switch (expr.op()) {
    case Op::Load: {
      const Expr mask = operands.back();
      operands.pop_back();
      return load(expr->source, std::move(operands), mask);
    }
    case Op::Require: {
      if (operands[0].is(1)) return operands[1];
      ExprNode node = *expr;
      node.operands = std::move(operands);
      return Expr(std::move(node));
    }
    case Op::Select: return select(operands[0], operands[1], operands[2]);
    case Op::Cast: return cast(operands[0], expr.dtype());
    case Op::Bitcast: return bitcast(operands[0], expr.dtype());
    case Op::RoundToF16: return cast(operands[0], DType::F16);
    case Op::RoundToBF16: return cast(operands[0], DType::BF16);
    case Op::MulAdd: return multiply_add(operands[0], operands[1], operands[2]);
    case Op::DotBytes: return dot_bytes(std::move(operands), expr->plan);
    default:
      if (is_binary(expr.op())) return binary(expr.op(), operands[0], operands[1]);
      return unary(expr.op(), operands[0]);
  }
}

void accumulate(Offset& offset, const Expr& coordinate, const Dim& stride) {
  if (const std::optional<Dim> index = coordinate.index()) {
    offset.fixed += *index * stride;
  } else if (coordinate.op() == Op::Add) {
    accumulate(offset, coordinate[0], stride);
    accumulate(offset, coordinate[1], stride);
  } else {
    offset.dynamic = offset.dynamic.value_or(0) + coordinate * stride;
  }
}

}  // namespace

void visit(const std::vector<Expr>& roots, FunctionRef<void(const Expr&)> function) {
  Seen seen;
  for (const Expr& root : roots) visit_once(root, seen, function);
}

std::vector<Expr> find_all(const std::vector<Expr>& roots, Op op) {
  std::vector<Expr> found;
  Seen seen;
  for (const Expr& root : roots) collect(root, op, seen, found);
  return found;
}

Expr Rewriter::operator()(const Expr& expr) {
  if (!may_change(expr)) return expr;
  if (const auto known = done_.find(expr->hash); known != done_.end()) return known->second;
  Expr result = rewrite(expr);
  done_.emplace(expr->hash, result);
  return result;
}

Expr Rewriter::rewrite(const Expr& expr) {
  if (expr.op() == Op::Constant) return expr;
  if (expr.op() == Op::Index) {
    const Dim index = rewrite_dim(expr->index);
    return index == expr->index ? expr : index;
  }
  if (expr.op() == Op::Reduce) {
    auto ranges = map_to_vector(expr->ranges, [&](const Range& range) {
      return Range{rewrite_dim(range.variable), rewrite_dim(range.begin), rewrite_dim(range.end)};
    });
    return reduce(expr->reduction, std::move(ranges), (*this)(expr[0]), expr->plan);
  }
  if (expr.op() == Op::Follow) {
    const Dim cursor = rewrite_dim(expr->ranges.front().variable);
    return follow(cursor, (*this)(expr[1]), (*this)(expr[0]), expr->integer);
  }
  auto operands = map_to_vector(expr->operands, [&](const Expr& part) { return (*this)(part); });
  const auto same = [](const Expr& a, const Expr& b) { return a.same_as(b); };
  if (std::ranges::equal(operands, expr->operands, same)) return expr;
  return rebuild(expr, std::move(operands));
}

Expr Replacement::rewrite(const Expr& expr) {
  const Expr rebuilt = Rewriter::rewrite(expr);
  return expr.op() == op_ && rebuilt.op() == op_ ? replace_(rebuilt) : rebuilt;
}

Replacement replacing(const Expr& part, const Expr& replacement) {
  return {part.op(), [=](const Expr& each) { return each.same_as(part) ? replacement : each; }};
}

Expr substitute(const Expr& expr, DimMap<Dim> replacements) {
  return Substitution(std::move(replacements))(expr);
}

std::optional<Dim> Offset::stride(const Dim& variable) const {
  if (dynamic && dynamic->depends_on(variable)) return std::nullopt;
  return coefficient_of(fixed, variable);
}

Offset offset_of(const Expr& load) {
  Offset offset;
  Dim stride = 1;
  for (size_t axis = load->source.rank(); axis-- > 0;) {
    accumulate(offset, load[axis], stride);
    if (axis > 0) stride *= load->source.shape()[axis];
  }
  return offset;
}

}  // namespace oj
