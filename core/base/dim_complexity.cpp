#include "core/base/dim_complexity.h"

namespace oj {
namespace {

bool fits(const Dim& dim, int& room) {
  for (const Term& term : dim.terms()) {
    for (const AtomRef& factor : term.factors) {
      if (--room < 0) return false;
      if (!factor->is_leaf() && !(fits(factor->a, room) && fits(factor->b, room))) return false;
    }
  }
  return true;
}

}  // namespace

bool is_complicated(const Dim& dim, int most_atoms) { return !fits(dim, most_atoms); }

bool may_overflow(const Dim& dim) {
  constexpr int64_t kLargeSize = 1 << 24;
  constexpr int64_t kLimit = int64_t{1} << 62;
  return std::ranges::any_of(dim.terms(), [&](const Term& term) {
    const int64_t value = evaluate(
        Dim::sum({term}), [&](const Atom& leaf) { return std::min(kLargeSize, leaf.range.high); });
    return value > kLimit || value < -kLimit;
  });
}

}  // namespace oj
