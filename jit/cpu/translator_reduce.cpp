// Reductions. A long sum is blocked: it adds a few dozen terms at a time in its own type, and those
// sums in double precision, so that its error does not grow with its length.
#include <map>

#include "core/lower/vectorization.h"
#include "jit/cpu/translator.h"

namespace oj {
namespace {

// Both count the terms that go into one accumulator, which is one lane of a vector.
constexpr int64_t kLongestUnblocked = 256;
constexpr int64_t kTermsOfBlock = 64;

/// The range that is cut into blocks, and how much of it each takes.
struct Blocking {
  size_t range;
  int64_t length;
};

/// `lanes` go along the last range.
std::optional<Blocking> choose_blocking(const std::vector<Range>& ranges, int lanes) {
  int64_t inner_terms = 1;
  for (size_t i = ranges.size(); i-- > 0;) {
    const int64_t step = i + 1 == ranges.size() ? lanes : 1;
    const int64_t trips = std::max<int64_t>(ranges[i].variable.extent().range().high / step, 1);
    if (saturating_mul(inner_terms, trips) > kLongestUnblocked)
      return Blocking{i, ceil_div(kTermsOfBlock, inner_terms) * step};
    inner_terms *= trips;
  }
  return std::nullopt;
}

bool rounds(const Expr& reduction) {
  return combiner(reduction->reduction) == Op::Add && is_float(reduction.dtype());
}

}  // namespace

Val Translator::add_term(const Val& total, const Expr& term, bool fuses) {
  if (!fuses || term.op() != Op::Mul) return total + (*this)(term);
  const Val left = (*this)(term[0]);
  return multiply_add(left, (*this)(term[1]), total);
}

void Translator::loop_over(std::span<const Range> ranges, Body body) {
  if (ranges.empty()) return body();
  const Range& range = ranges.front();
  loop(range.variable, range.begin, range.end, [&] { loop_over(ranges.subspan(1), body); });
}

// In a vectorised loop, each lane has its own total. Elsewhere the innermost range is vectorised.
Val Translator::reduce(const Expr& expr) {
  const std::vector<Range>& ranges = expr->ranges;
  const Scope* outer = lanes_of(expr->variables);
  const Dim& last = ranges.back().variable;
  const bool has_lanes = outer == nullptr && can_vectorize({expr[0]}, last) &&
                         is_contiguous({expr[0]}, last) && last.extent().range().high > 3;
  const int lanes = has_lanes ? lanes_for(last, {expr[0]}, target()) : 1;

  // An exact reduction is blocked only to poll. One in lanes polls after each row instead.
  const Op op = combiner(expr->reduction);
  const std::optional<Blocking> blocking = choose_blocking(ranges, lanes);
  if (!blocking || (!rounds(expr) && has_lanes)) return reduce_block(expr, ranges, lanes);

  const DType wide = rounds(expr) ? DType::F64 : expr.dtype();
  const int width = outer == nullptr ? 1 : outer->lanes;
  const emit::Variable total(splat((*this)(identity(expr->reduction, wide)), width));
  std::vector<Range> within = subrange(ranges, blocking->range);
  Range& cut = within.front();
  const Dim block = Dim::variable(ceil_div(max(cut.end - cut.begin, 0), blocking->length));
  cut.begin += block * blocking->length;
  cut.end = min(cut.begin + blocking->length, cut.end);
  loop_over(std::span(ranges).first(blocking->range), [&] {
    loop(block, [&] {
      const Val part = reduce_block(expr, within, lanes);
      total.set(binary(op, total.get(), cast(part, wide)));
      spend(kTermsOfBlock * lanes * width);
    });
  });
  return cast(total.get(), expr.dtype());
}

Val Translator::reduce_block(const Expr& expr, const std::vector<Range>& ranges, int lanes) {
  const Op op = combiner(expr->reduction);
  const Val start = (*this)(identity(expr->reduction, expr.dtype()));
  const Scope* outer = lanes_of(expr->variables);

  // One total for each width that the loop runs at.
  std::map<int, emit::Variable> totals;
  totals.try_emplace(lanes, splat(start, outer != nullptr ? outer->lanes : lanes));
  const int fewer = std::min(lanes, target().lanes(DType::F32));
  totals.try_emplace(fewer, splat(start, fewer));

  const auto accumulate = [&] {
    const Scope& innermost = *scopes_.back();
    const emit::Variable& total = totals.at(innermost.lanes);
    const Val before = total.get();
    const Val after = expr->reduction == Reduction::FusedSum
                          ? add_term(before, expr[0], /*fuses=*/true)
                          : binary(op, before, (*this)(expr[0]));
    total.set(innermost.mask ? select(*innermost.mask, after, before) : after);
  };
  const Range& last = ranges.back();
  loop_over(std::span(ranges).first(ranges.size() - 1), [&] {
    vector_loop(last.variable, last.begin, last.end, lanes, accumulate);
    if (lanes > 1 && ranges.size() > 1 && !rounds(expr)) spend(last.end - last.begin);
  });

  Val result = totals.at(fewer).get();
  if (lanes == 1) return result;
  for (int first = 0; lanes > fewer && first < lanes; first += fewer)
    result = binary(op, result, slice(totals.at(lanes).get(), first, fewer));
  return fold_lanes(op, result);
}

}  // namespace oj
