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

/// `lanes` go along the last range, and each iteration has `inner_terms` terms.
std::optional<Blocking> choose_blocking(const std::vector<Range>& ranges, int lanes,
                                        int64_t inner_terms) {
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

/// Whether `lower <= upper`, without the minima and maxima that would hide how simple that is.
Expr is_ordered(const Dim& lower, const Dim& upper) {
  if (const Atom* atom = lower.atom(); atom != nullptr && atom->kind == Atom::Kind::Max)
    return is_ordered(atom->a, upper) & is_ordered(atom->b, upper);
  if (const Atom* atom = upper.atom(); atom != nullptr && atom->kind == Atom::Kind::Min)
    return is_ordered(lower, atom->a) & is_ordered(lower, atom->b);
  return Expr(lower) <= upper;
}

/// The body of `reduction` where one of its variables is within its `range`, and elsewhere a term
/// that changes nothing.
Expr term_within(const Expr& reduction, const Range& range) {
  const Expr inside =
      is_ordered(range.begin, range.variable) & is_ordered(range.variable + 1, range.end);
  return select(inside, substitute_where(reduction[0], {}, inside),
                identity(reduction->reduction, reduction.dtype()));
}

}  // namespace

Val Translator::fold(Reduction reduction, const Val& total, const Expr& term) {
  if (reduction != Reduction::FusedSum || term.op() != Op::Mul)
    return binary(combiner(reduction), total, (*this)(term));
  const Val left = (*this)(term[0]);
  return multiply_add(left, (*this)(term[1]), total);
}

/// Emits what the reductions of a jam do together, before each folds in its terms.
void Translator::start_iteration(const Jam& jam) {
  for (const Expr& load : jam.streams) {
    const Scope* scope = lanes_of(load->variables);
    const Pointer first = address(load);
    const int64_t bytes = (scope ? scope->lanes : 1) * byte_size(first.element);
    for (int64_t line = 0; line < bytes; line += kAlignment)
      (Pointer{first.address, DType::U8} + (jam.prefetch_distance + line)).prefetch(true);
  }
  if (jam.terms.size() == 1) return;
  std::vector<Expr> dots;
  for (const std::vector<Expr>& terms : jam.terms) append(dots, find_all(terms, Op::DotBytes));
  if (dots.empty()) return;
  const std::vector<Val> sums = dot_bytes(dots);
  for (size_t i = 0; i < dots.size(); ++i) provide(dots[i], sums[i]);
}

void Translator::loop_over(std::span<const Range> ranges, Body body) {
  if (ranges.empty()) return body();
  const Range& range = ranges.front();
  loop(range.variable, range.begin, range.end, [&] { loop_over(ranges.subspan(1), body); });
}

Val Translator::reduce(const Expr& expr) {
  const Scope* scope = lanes_of(expr->variables);
  for (size_t i = expr->ranges.size(); scope != nullptr && i-- > 0;) {
    const Range& range = expr->ranges[i];
    if (range.begin.depends_on(scope->lane_variable) || range.end.depends_on(scope->lane_variable))
      return reduce_ragged(expr, i, *scope);
  }
  return reduce_together({expr, expr->ranges, {{expr[0]}}}).front();
}

// Each lane has bounds of its own, as the windows along a padded row do. A short range is unrolled,
// so that its masks are hoisted. A longer one covers what any lane needs.
Val Translator::reduce_ragged(const Expr& expr, size_t ragged, const Scope& scope) {
  constexpr int64_t kLongestUnrolled = 8;
  std::vector<Range> ranges = expr->ranges;
  const Range range = ranges[ragged];
  const Dim& extent = range.variable.extent();
  if (ragged + 1 == ranges.size() && extent.constant().value_or(kInt64Max) <= kLongestUnrolled) {
    const Expr term = term_within(expr, range);
    Expr all = substitute(term, {{range.variable, 0}});
    for (int64_t i = 1; i < extent.value(); ++i)
      all = binary(combiner(expr->reduction), all, substitute(term, {{range.variable, i}}));
    if (extent == 0) all = identity(expr->reduction, expr.dtype());
    return (*this)(oj::reduce(expr->reduction, subrange(ranges, 0, ragged), all));
  }
  if (ragged > 0) {
    const Expr inner = oj::reduce(expr->reduction, subrange(ranges, ragged), expr[0]);
    return (*this)(oj::reduce(expr->reduction, subrange(ranges, 0, ragged), inner));
  }
  const Val lowest = max(fold_lanes(Op::Min, (*this)(range.begin)), 0);
  const Val highest = min(fold_lanes(Op::Max, (*this)(range.end)), (*this)(extent));
  ranges.front() = {range.variable, Dim::variable(kMaxExtent), Dim::variable(kMaxExtent)};
  const emit::Variable total(splat(function_.integer(expr.dtype(), 0), scope.lanes));
  bind(ranges.front().begin, lowest, [&] {
    bind(ranges.front().end, max(highest, 0), [&] {
      const Expr masked = oj::reduce(expr->reduction, ranges, term_within(expr, range));
      total.set(splat((*this)(masked), scope.lanes));
    });
  });
  return total.get();
}

// In a vectorised loop, each lane has its own total. Elsewhere the innermost range is vectorised.
std::vector<Val> Translator::reduce_together(const Jam& jam) {
  const Expr& model = jam.model;
  const Scope* outer = lanes_of(model->variables);
  const int lanes = outer == nullptr && !jam.ranges.empty()
                        ? lanes_along_sum(jam.ranges.back().variable, jam.terms.front(),
                                          jam.terms.size(), target())
                        : 1;
  // An exact reduction is blocked only to poll. One in lanes polls after each row instead.
  const std::optional<Blocking> blocking =
      choose_blocking(jam.ranges, lanes, std::ssize(jam.terms.front()));
  if (!blocking || (!rounds(model) && lanes > 1)) return reduce_block(jam, jam.ranges, lanes);

  const DType wide = rounds(model) ? DType::F64 : model.dtype();
  const int width = outer == nullptr ? 1 : outer->lanes;
  const Val start = splat((*this)(identity(model->reduction, wide)), width);
  const auto totals = map_to_vector(jam.terms, [&](const auto&) { return emit::Variable(start); });
  std::vector<Range> within = subrange(jam.ranges, blocking->range);
  Range& cut = within.front();
  const Dim block = Dim::variable(ceil_div(max(cut.end - cut.begin, 0), blocking->length));
  cut.begin += block * blocking->length;
  cut.end = min(cut.begin + blocking->length, cut.end);
  loop_over(std::span(jam.ranges).first(blocking->range), [&] {
    loop(block, [&] {
      const std::vector<Val> parts = reduce_block(jam, within, lanes);
      for (size_t i = 0; i < parts.size(); ++i)
        totals[i].set(binary(combiner(model->reduction), totals[i].get(), cast(parts[i], wide)));
      spend(kTermsOfBlock * lanes * width);
    });
  });
  return map_to_vector(
      totals, [&](const emit::Variable& total) { return cast(total.get(), model.dtype()); });
}

std::vector<Val> Translator::reduce_block(const Jam& jam, const std::vector<Range>& ranges,
                                          int lanes) {
  const Reduction reduction = jam.model->reduction;
  const Val start = (*this)(identity(reduction, jam.model.dtype()));
  const Scope* outer = lanes_of(jam.model->variables);
  // For each width that the loop runs at, a total of each result.
  std::map<int, std::vector<emit::Variable>> totals;
  const int fewer = std::min(lanes, target().lanes(DType::F32));
  for (const int width : {lanes, fewer}) {
    while (totals[width].size() < jam.terms.size())
      totals[width].emplace_back(splat(start, outer != nullptr ? outer->lanes : width));
  }

  // Term by term, so that a window's weight dies once all the results have used it.
  const auto accumulate = [&](int width, const Mask& mask) {
    start_iteration(jam);
    for (size_t term = 0; term < jam.terms.front().size(); ++term) {
      for (size_t i = 0; i < jam.terms.size(); ++i) {
        const Val before = totals.at(width)[i].get();
        const Val after = fold(reduction, before, jam.terms[i][term]);
        totals.at(width)[i].set(mask ? select(*mask, after, before) : after);
      }
    }
  };
  if (lanes == 1) {
    loop_over(ranges, [&] { accumulate(1, {}); });
  } else {
    const Range& last = ranges.back();
    loop_over(std::span(ranges).first(ranges.size() - 1), [&] {
      vector_loop(last.variable, last.begin, last.end, lanes,
                  [&] { accumulate(scopes_.back()->lanes, scopes_.back()->mask); });
      if (ranges.size() > 1 && !rounds(jam.model)) spend(last.end - last.begin);
    });
  }

  std::vector<Val> results;
  for (size_t i = 0; i < jam.terms.size(); ++i) {
    Val result = totals.at(fewer)[i].get();
    for (int first = 0; lanes > fewer && first < lanes; first += fewer)
      result = binary(combiner(reduction), result, slice(totals.at(lanes)[i].get(), first, fewer));
    results.push_back(lanes == 1 ? result : fold_lanes(combiner(reduction), result));
  }
  return results;
}

}  // namespace oj
