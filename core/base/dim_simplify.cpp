// The operations that make atoms, which simplify by cancelling factors and by proving bounds.
#include <array>
#include <numeric>

#include "core/base/dim.h"
#include "core/base/error.h"

namespace oj {
namespace {

using Kind = Atom::Kind;

// Bounds the search of one proof. Giving up only costs a simplification.
constexpr int kProofSteps = 48;

// Beyond this, subtracting or scaling a Dim could overflow.
constexpr int64_t kLargeCoefficient = int64_t{1} << 60;

bool is_large(const Dim& dim) {
  const auto large = [](int64_t x) { return x > kLargeCoefficient || x < -kLargeCoefficient; };
  return large(dim.constant_term()) || std::ranges::any_of(dim.terms(), [&](const Term& term) {
           return large(term.coefficient);
         });
}

/// Proves `dim >= 0` by replacing one atom at a time with its worst symbolic bound.
class Prover {
 public:
  bool nonnegative(const Dim& dim) {
    if (dim.range().low >= 0) return true;
    if (dim.range().high < 0 || --steps_ < 0 || is_large(dim)) return false;
    // Compound atoms go first, since their bounds speak of the variables inside them.
    for (const bool leaves : {false, true}) {
      for (auto term = dim.terms().rbegin(); term != dim.terms().rend(); ++term) {
        for (const AtomRef& factor : term->factors) {
          if (factor->is_leaf() == leaves && eliminate(dim, factor)) return true;
        }
      }
    }
    return false;
  }

 private:
  bool eliminate(const Dim& dim, const AtomRef& atom) {
    if (atom->kind == Kind::Symbol || steps_ < 0) return false;
    const Dim self(atom);
    const std::optional<Dim> scale = coefficient_of(dim, self);
    if (!scale) return false;
    const bool rising = nonnegative(*scale);
    if (!rising && !nonnegative(-*scale)) return false;
    const Dim rest = dim - *scale * self;
    const auto holds_at = [&](const Dim& bound) { return nonnegative(rest + *scale * bound); };
    const Dim& a = atom->a;
    const Dim& b = atom->b;
    switch (atom->kind) {
      case Kind::Variable: return holds_at(rising ? 0 : a - 1);
      case Kind::Min: return rising ? holds_at(a) && holds_at(b) : holds_at(a) || holds_at(b);
      case Kind::Max: return rising ? holds_at(a) || holds_at(b) : holds_at(a) && holds_at(b);
      case Kind::Broadcast: return holds_at(a) && holds_at(b);
      default: return eliminate_quotient(rest, *scale, *atom, rising);
    }
  }

  // Uses a - b < b * floor(a / b) <= a.
  bool eliminate_quotient(const Dim& rest, const Dim& scale, const Atom& quotient, bool rising) {
    const Dim& divisor = quotient.b;
    if (divisor.range().low < 1 && quotient.variables.empty()) return false;
    const Dim multiple = rising ? quotient.a - divisor + 1 : quotient.a;
    if (const auto times = exact_div(scale, divisor)) return nonnegative(rest + *times * multiple);
    if (!divisor.is_constant() || !is_small_enough_to_scale(rest, divisor.value())) return false;
    return nonnegative(rest * divisor + scale * multiple + divisor - 1);
  }

  static bool is_small_enough_to_scale(const Dim& dim, int64_t factor) {
    return std::ranges::all_of(dim.all_terms(), [&](const Term& term) {
      return std::abs(term.coefficient) < kLargeCoefficient / factor;
    });
  }

  int steps_ = kProofSteps;
};

/// The value of `dim` where all loops are at their first or at their last iteration, and each
/// symbol has a typical value. Clears `exists` if a loop is empty there.
int64_t at_corner(const Dim& dim, bool is_last, bool& exists) {
  return evaluate(dim, [&](const Atom& leaf) {
    if (leaf.kind == Kind::Symbol) return typical_value(leaf);
    const int64_t extent = at_corner(leaf.a, is_last, exists);
    exists &= extent > 0;
    return is_last && exists ? extent - 1 : 0;
  });
}

/// Most claims that `a <= b` are false, and a failing proof is far slower than this test.
bool fails_at_a_corner(const Dim& a, const Dim& b) {
  return std::ranges::any_of(std::array{true, false}, [&](bool is_last) {
    bool exists = true;
    const int64_t left = at_corner(a, is_last, exists);
    const int64_t right = at_corner(b, is_last, exists);
    return exists && left > right && left < kLargeCoefficient && right > -kLargeCoefficient;
  });
}

bool lies_below(const Dim& dim, const Dim& limit) {
  return prove_less_equal(0, dim) && prove_less_equal(dim + 1, limit);
}

std::optional<Term> divide_term(const Term& a, const Term& b) {
  const auto precedes = [](const AtomRef& x, const AtomRef& y) { return compare(*x, *y) < 0; };
  if (a.coefficient == kInt64Min || a.coefficient % b.coefficient != 0) return std::nullopt;
  if (!std::ranges::includes(a.factors, b.factors, precedes)) return std::nullopt;
  if (b.factors.empty()) return Term{a.coefficient / b.coefficient, a.factors};
  std::vector<AtomRef> factors;
  std::ranges::set_difference(a.factors, b.factors, std::back_inserter(factors), precedes);
  return Term{a.coefficient / b.coefficient, std::move(factors)};
}

Term leading_term(const Dim& dim) {
  return dim.is_constant() ? Term{dim.value()} : dim.terms().back();
}

bool varies(const AtomRef& atom) { return !atom->variables.empty(); }

/// One part of a Dim seen as a polynomial in its loop variables: `index * stride`.
struct Strided {
  Dim index;
  Dim stride;
};

std::vector<Strided> group_by_variables(const Dim& dim) {
  std::vector<Strided> groups;
  for (const Term& term : dim.all_terms()) {
    const Dim key =
        Dim::sum({{1, term.factors.filtered([](const AtomRef& atom) { return varies(atom); })}});
    auto group = std::ranges::find(groups, key, &Strided::index);
    if (group == groups.end()) group = groups.insert(group, {key, 0});
    group->stride +=
        Dim::sum({{term.coefficient,
                   term.factors.filtered([](const AtomRef& atom) { return !varies(atom); })}});
  }
  return groups;
}

struct Division {
  Dim quotient;
  Dim remainder;
};

Division split_multiples(const Dim& a, int64_t b) {
  const int64_t whole = floor_div(a.constant_term(), b);
  std::vector<Term> quotient{{whole}};
  std::vector<Term> remainder{{a.constant_term()}, {(Dim(whole) * -b).value()}};
  for (const Term& term : a.terms()) {
    const std::optional<Term> times = divide_term(term, {b});
    (times ? quotient : remainder).push_back(times.value_or(term));
  }
  return {Dim::sum(std::move(quotient)), Dim::sum(std::move(remainder))};
}

/// Splits off the parts of `a` that are plainly multiples of `b`.
Division split_multiples(const Dim& a, const Dim& b) {
  if (b.is_constant()) return split_multiples(a, b.value());
  Division result;
  for (const auto& [index, stride] : group_by_variables(a)) {
    if (const auto times = exact_div(stride, b)) {
      result.quotient += index * *times;
      continue;
    }
    for (const Term& term : stride.all_terms()) {
      const Dim part = Dim::sum({term});
      const auto times = b.all_terms().size() == 1 ? exact_div(part, b) : std::nullopt;
      (times ? result.quotient : result.remainder) += index * times.value_or(part);
    }
  }
  return result;
}

/// Factors of `b` that may also divide the leading part of `a`.
std::vector<Dim> common_factors(const Dim& a, const Dim& b) {
  int64_t content = 0;
  for (const Term& term : b.all_terms()) content = std::gcd(content, term.coefficient);
  std::vector<Dim> factors;
  for (const Strided& group : b.is_constant() ? std::vector<Strided>() : group_by_variables(a)) {
    if (!group.index.is_constant() && !group.stride.is_constant()) factors.push_back(group.stride);
  }
  for (const Term& term : a.terms()) factors.emplace_back(std::gcd(content, term.coefficient));
  std::erase_if(factors, [&](const Dim& g) { return g == 1 || g == b || g.range().low < 0; });
  return factors;
}

Interval quotient_range(Interval a, Interval b) {
  if (b.low < 0) return {};
  const int64_t least = std::max<int64_t>(b.low, 1);
  const int64_t low = a.low == kInt64Min ? a.low : floor_div(a.low, a.low < 0 ? least : b.high);
  const int64_t high =
      a.high == kInt64Max ? a.high : floor_div(a.high, a.high < 0 ? b.high : least);
  return b.low == 0 ? Interval{std::min<int64_t>(low, 0), std::max<int64_t>(high, 0)}
                    : Interval{low, high};
}

/// The quotient of a remainder that `split_multiples` has left.
Dim divide_remainder(const Dim& a, const Dim& b) {
  if (lies_below(a, b)) return 0;
  // (g * x + y) / (g * c) is x / c when 0 <= y < g.
  for (const Dim& factor : common_factors(a, b)) {
    const std::optional<Dim> reduced = exact_div(b, factor);
    if (!reduced) continue;
    const auto [leading, trailing] = split_multiples(a, factor);
    if (lies_below(trailing, factor)) return floor_div(leading, *reduced);
  }
  // (x / c + k) / b is (x + k * c) / (c * b).
  const Dim variable_part = a - a.constant_term();
  const Atom* inner = variable_part.atom();
  if (inner != nullptr && inner->kind == Kind::FloorDiv && inner->b.range().low >= 0 &&
      saturating_mul(estimate(inner->b), estimate(b)) < kMaxExtent) {
    return floor_div(inner->a + inner->b * a.constant_term(), inner->b * b);
  }
  return make_atom(Kind::FloorDiv, a, b, quotient_range(a.range(), b.range()));
}

Dim make_commutative(Kind kind, const Dim& a, const Dim& b, Interval range) {
  return compare(a, b) > 0 ? make_atom(kind, a, b, range) : make_atom(kind, b, a, range);
}

/// `extreme(a, b)`, where `a` may itself be such an extreme with an operand that `b` makes idle.
Dim make_extreme(Kind kind, const Dim& a, const Dim& b) {
  const auto beats = [&](const Dim& x, const Dim& y) {
    return kind == Kind::Min ? prove_less_equal(x, y) : prove_less_equal(y, x);
  };
  if (beats(a, b)) return a;
  if (beats(b, a)) return b;
  const Dim offset = is_large(a) ? 0 : a.constant_term();
  const Dim variable_part = a - offset;
  if (const Atom* inner = variable_part.atom(); inner != nullptr && inner->kind == kind) {
    if (beats(b, inner->b + offset)) return make_extreme(kind, inner->a + offset, b);
  }
  const auto pick = [&](int64_t x, int64_t y) {
    return kind == Kind::Min ? std::min(x, y) : std::max(x, y);
  };
  const Interval range{pick(a.range().low, b.range().low), pick(a.range().high, b.range().high)};
  return make_commutative(kind, a, b, range);
}

}  // namespace

bool prove_less_equal(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a.value() <= b.value();
  if (a.range().high <= b.range().low) return true;
  if (a.range().low > b.range().high || is_large(a) || is_large(b)) return false;
  if (fails_at_a_corner(a, b)) return false;
  try {
    return Prover().nonnegative(b - a);
  } catch (const Error&) {
    return false;  // A bound overflowed, which is a fault of the proof and not of the sizes.
  }
}

std::optional<Dim> exact_div(const Dim& a, const Dim& b) {
  if (b == 0) return std::nullopt;
  const Term divisor = leading_term(b);
  Dim quotient;
  for (Dim rest = a; rest != 0;) {
    const std::optional<Term> step = divide_term(leading_term(rest), divisor);
    if (!step) return std::nullopt;
    const Dim part = Dim::sum({*step});
    quotient += part;
    rest = rest - part * b;
  }
  return quotient;
}

bool is_multiple(const Dim& dim, int64_t factor) {
  const auto picks_multiple = [&](const AtomRef& atom) {
    return (atom->kind == Kind::Min || atom->kind == Kind::Max) && is_multiple(atom->a, factor) &&
           is_multiple(atom->b, factor);
  };
  return dim.constant_term() % factor == 0 &&
         std::ranges::all_of(dim.terms(), [&](const Term& term) {
           return term.coefficient % factor == 0 ||
                  std::ranges::any_of(term.factors, picks_multiple);
         });
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (b == 1) return a;
  if (a == 0 || b == 0) return 0;
  if (a.is_constant() && b.is_constant()) return floor_div(a.value(), b.value());
  if (b.range().high < 0) return floor_div(-a, -b);
  if (b.range().low < 0 && a.variables().empty()) {
    return exact_div(a, b).value_or(make_atom(Kind::FloorDiv, a, b, {}));
  }
  const auto [quotient, remainder] = split_multiples(a, b);
  return remainder == 0 ? quotient : quotient + divide_remainder(remainder, b);
}

Dim ceil_div(const Dim& a, const Dim& b) { return floor_div(a + b - 1, b); }
Dim mod(const Dim& a, const Dim& b) { return a - floor_div(a, b) * b; }
Dim min(const Dim& a, const Dim& b) { return make_extreme(Kind::Min, a, b); }
Dim max(const Dim& a, const Dim& b) { return make_extreme(Kind::Max, a, b); }

bool absorbs(const Dim& dim, const Dim& part) {
  const Atom* atom = dim.atom();
  if (atom == nullptr || atom->kind != Kind::Broadcast) return dim == part;
  return dim == part || absorbs(atom->a, part) || absorbs(atom->b, part);
}

Dim broadcast(const Dim& a, const Dim& b) {
  const auto never_one = [](const Dim& dim) { return dim.range().low > 1 || dim.range().high < 1; };
  if (a == 1 || absorbs(b, a) || (b.is_constant() && never_one(b))) return b;
  if (b == 1 || absorbs(a, b) || never_one(a)) return a;
  if (never_one(b)) return b;
  const Interval range{std::min(a.range().low, b.range().low),
                       std::max(a.range().high, b.range().high)};
  return make_commutative(Kind::Broadcast, a, b, range);
}

Dim is_less_equal(const Dim& a, const Dim& b) {
  if (prove_less_equal(a, b)) return 1;
  if (a.range().low > b.range().high) return 0;
  return min(max(b - a + 1, 0), 1);
}

Dim is_less(const Dim& a, const Dim& b) { return 1 - is_less_equal(b, a); }
Dim is_equal(const Dim& a, const Dim& b) { return min(is_less_equal(a, b), is_less_equal(b, a)); }

Dim choose(const Dim& condition, const Dim& if_true, const Dim& if_false) {
  if (condition.is_constant()) return condition != 0 ? if_true : if_false;
  return if_false + condition * (if_true - if_false);
}

}  // namespace oj
