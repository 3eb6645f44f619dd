#include "core/lower/vectorization.h"

#include <bit>

namespace oj {
namespace {

// Enough independent vectors to cover the latency of a chain of operations.
constexpr int kUnroll = 4;

// A body with more operations than this has parallelism of its own, and would spill if unrolled.
constexpr int64_t kLargestUnrolledBody = 48;
constexpr int64_t kLargestSmallBody = 28;

}  // namespace

bool is_contiguous(const std::vector<Expr>& roots, const Dim& variable) {
  bool moves = false;
  for (const Expr& load : find_all(roots, Op::Load)) {
    const std::optional<Dim> stride = offset_of(load).stride(variable);
    if (!stride || stride->range().low < 0 || stride->range().high > 1) return false;
    moves |= *stride != 0;
  }
  return moves;
}

bool needs_no_gather(const std::vector<Expr>& roots, const Dim& variable) {
  return std::ranges::all_of(find_all(roots, Op::Load), [&](const Expr& load) {
    const std::optional<Dim> stride = offset_of(load).stride(variable);
    const int64_t longest = stride && stride->is_constant() ? kLongestShuffledStride : 1;
    return stride && stride->range().low >= -longest && stride->range().high <= longest;
  });
}

Dim without_division(const Dim& margin, const Dim& lane) {
  constexpr int64_t kLargestDivisor = 64;
  for (const Term& term : margin.terms()) {
    const Atom& quotient = *term.factors.front();
    if (term.factors.size() != 1 || quotient.kind != Atom::Kind::FloorDiv ||
        !quotient.a.depends_on(lane) || std::abs(term.coefficient) != 1)
      continue;
    const int64_t divisor = quotient.b.constant().value_or(0);
    const Dim rest = margin - Dim::sum({term});
    if (divisor < 1 || divisor > kLargestDivisor || rest.depends_on(lane)) continue;
    return rest * divisor + (term.coefficient > 0 ? quotient.a : divisor - 1 - quotient.a);
  }
  return margin;
}

int lanes_for(const Dim& variable, const std::vector<Expr>& roots, const Target& target) {
  const int native = target.lanes(DType::F32);
  const int64_t longest = variable.extent().range().high;
  if (longest < native)
    return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(longest, 1))));
  int64_t cost = 0;
  visit(roots, [&](const Expr& expr) {
    if (!expr.depends_on(variable) || expr.op() == Op::Index) return;
    cost += operation_cost(expr) * (byte_size(expr.dtype()) > 4 ? kUnroll : 1);
    if (expr.op() == Op::Load && !is_contiguous({expr}, variable)) cost += kLargestUnrolledBody;
  });
  int unroll = cost > kLargestUnrolledBody ? 1 : cost > kLargestSmallBody ? kUnroll / 2 : kUnroll;
  const auto leaves_vectors_over = [&] {
    return variable.extent().is_constant() && longest < 8 * native * unroll &&
           longest % (native * unroll) >= native;
  };
  while (unroll > 1 && (longest < native * unroll || leaves_vectors_over())) unroll /= 2;
  return native * unroll;
}

int lanes_along_sum(const Dim& variable, const std::vector<Expr>& roots, size_t results,
                    const Target& target) {
  if (!is_contiguous(roots, variable) || variable.extent().range().high <= 3) return 1;
  const int lanes = lanes_for(variable, roots, target);
  return results > 2 ? std::min(lanes, target.lanes(DType::F32)) : lanes;
}

}  // namespace oj
