#include "core/lower/vectorization.h"

#include <bit>

namespace oj {
namespace {

// Enough independent vectors to cover the latency of a chain of operations.
constexpr int kUnroll = 4;

// A body with more operations than this has parallelism of its own, and would spill if unrolled.
constexpr int64_t kLargestUnrolledBody = 48;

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

bool can_vectorize(const std::vector<Expr>& roots, const Dim& variable) {
  return std::ranges::all_of(find_all(roots, Op::Reduce), [&](const Expr& reduction) {
    return std::ranges::none_of(reduction->ranges, [&](const Range& range) {
      return range.begin.depends_on(variable) || range.end.depends_on(variable);
    });
  });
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
  // Unrolling beyond what the registers hold only spills.
  int unroll = cost > kLargestUnrolledBody          ? 1
               : cost * 2 > target.vector_registers ? kUnroll / 2
                                                    : kUnroll;
  const auto leaves_vectors_over = [&] {
    return variable.extent().is_constant() && longest < 8 * native * unroll &&
           longest % (native * unroll) >= native;
  };
  while (unroll > 1 && (longest < native * unroll || leaves_vectors_over())) unroll /= 2;
  return native * unroll;
}

}  // namespace oj
