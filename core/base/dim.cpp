// The canonical form of a Dim, and the ring operations that keep it.
#include "core/base/dim.h"

#include <atomic>

#include "core/base/error.h"

namespace oj {

struct Dim::Polynomial {
  std::vector<Term> terms;
  Interval range{0, 0};
  VariableSet variables;
  uint64_t hash = 0;
};

namespace {

// A product of sums has exponentially many terms. Real sizes have a handful.
constexpr size_t kMostTerms = 1 << 14;

uint64_t next_id() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

[[noreturn]] void overflow() { invalid_model("a size or an index overflows 64 bits"); }

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) overflow();
  return sum;
}

int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) overflow();
  return product;
}

Interval operator+(Interval a, Interval b) {
  const bool no_low = a.low == kInt64Min || b.low == kInt64Min;
  const bool no_high = a.high == kInt64Max || b.high == kInt64Max;
  return {no_low ? kInt64Min : saturating_add(a.low, b.low),
          no_high ? kInt64Max : saturating_add(a.high, b.high)};
}

int64_t multiply_bounds(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  const auto unbounded = [](int64_t x) { return x == kInt64Min || x == kInt64Max; };
  if (unbounded(a) || unbounded(b)) return (a < 0) != (b < 0) ? kInt64Min : kInt64Max;
  return saturating_mul(a, b);
}

Interval operator*(Interval a, Interval b) {
  const auto [low, high] =
      std::minmax({multiply_bounds(a.low, b.low), multiply_bounds(a.low, b.high),
                   multiply_bounds(a.high, b.low), multiply_bounds(a.high, b.high)});
  return {low, high};
}

template <class T>
int order(const T& a, const T& b) {
  return static_cast<int>(b < a) - static_cast<int>(a < b);
}

bool atom_precedes(const AtomRef& a, const AtomRef& b) { return compare(*a, *b) < 0; }

bool term_precedes(const Term& a, const Term& b) { return compare(a.factors, b.factors) < 0; }

Term operator*(const Term& a, const Term& b) {
  const int64_t coefficient = checked_mul(a.coefficient, b.coefficient);
  if (a.factors.empty() || b.factors.empty())
    return {coefficient, a.factors.empty() ? b.factors : a.factors};
  std::vector<AtomRef> factors;
  factors.reserve(a.factors.size() + b.factors.size());
  std::ranges::merge(a.factors, b.factors, std::back_inserter(factors), atom_precedes);
  return {coefficient, std::move(factors)};
}

/// Adds up the like terms among sorted ones. Takes out the constant term, and returns it.
int64_t collect_like_terms(std::vector<Term>& terms) {
  int64_t constant = 0;
  size_t kept = 0;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant = checked_add(constant, term.coefficient);
    } else if (kept > 0 && compare(terms[kept - 1].factors, term.factors) == 0) {
      terms[kept - 1].coefficient = checked_add(terms[kept - 1].coefficient, term.coefficient);
    } else {
      std::swap(terms[kept++], term);
    }
  }
  terms.resize(kept);
  std::erase_if(terms, [](const Term& term) { return term.coefficient == 0; });
  return constant;
}

Dim make_leaf(Atom atom) {
  atom.id = next_id();
  atom.hash = mix(0, atom.id);
  if (atom.kind == Atom::Kind::Variable) atom.variables = {atom.id};
  return Dim(std::make_shared<const Atom>(std::move(atom)));
}

}  // namespace

VariableSet unite(const VariableSet& a, const VariableSet& b) {
  VariableSet both;
  both.reserve(a.size() + b.size());
  std::ranges::set_union(a, b, std::back_inserter(both));
  return both;
}

void add_variables(VariableSet& set, const VariableSet& more) {
  constexpr size_t kUsualCount = 6;
  for (const uint64_t variable : more) {
    set.reserve(kUsualCount);
    const auto place = std::ranges::lower_bound(set, variable);
    if (place == set.end() || *place != variable) set.insert(place, variable);
  }
}

Monomial::Monomial(std::vector<AtomRef> sorted)
    : atoms_(sorted.empty() ? nullptr
                            : std::make_shared<const std::vector<AtomRef>>(std::move(sorted))) {}

Monomial Monomial::filtered(FunctionRef<bool(const AtomRef&)> is_kept) const {
  if (std::all_of(begin(), end(), is_kept)) return *this;
  std::vector<AtomRef> kept;
  std::copy_if(begin(), end(), std::back_inserter(kept), is_kept);
  return kept;
}

int compare(const Atom& a, const Atom& b) {
  if (a.hash == b.hash) return 0;
  if (a.kind != b.kind) return order(a.kind, b.kind);
  if (a.is_leaf()) return order(a.id, b.id);
  return a.a == b.a ? compare(a.b, b.b) : compare(a.a, b.a);
}

// By degree and then lexicographically: a monomial order, as exact_div needs.
int compare(const Monomial& a, const Monomial& b) {
  if (a.size() != b.size()) return order(a.size(), b.size());
  for (size_t i = 0; i < a.size(); ++i) {
    if (const int result = compare(*a.begin()[i], *b.begin()[i])) return result;
  }
  return 0;
}

int compare(const Dim& a, const Dim& b) {
  if (a.terms().size() != b.terms().size()) return order(a.terms().size(), b.terms().size());
  for (size_t i = 0; i < a.terms().size(); ++i) {
    const Term& left = a.terms()[i];
    const Term& right = b.terms()[i];
    if (const int result = compare(left.factors, right.factors)) return result;
    if (const int result = order(left.coefficient, right.coefficient)) return result;
  }
  return order(a.constant_term(), b.constant_term());
}

Dim::Dim(AtomRef atom) : Dim(0, {{1, std::vector{std::move(atom)}}}) {}

Dim::Dim(int64_t constant, std::vector<Term> terms) : constant_(constant) {
  if (terms.empty()) return;
  Polynomial polynomial{std::move(terms)};
  for (const Term& term : polynomial.terms) {
    Interval range{term.coefficient, term.coefficient};
    uint64_t hash = mix(1, static_cast<uint64_t>(term.coefficient));
    for (const AtomRef& factor : term.factors) {
      range = range * factor->range;
      hash = mix(hash, factor->hash);
      add_variables(polynomial.variables, factor->variables);
    }
    polynomial.range = polynomial.range + range;
    polynomial.hash = mix(polynomial.hash, hash);
  }
  polynomial_ = std::make_shared<const Polynomial>(std::move(polynomial));
}

Dim Dim::sum(std::vector<Term> terms) {
  std::ranges::sort(terms, term_precedes);
  const int64_t constant = collect_like_terms(terms);
  return {constant, std::move(terms)};
}

Dim Dim::symbol(std::string name, Interval range) {
  return make_leaf({.kind = Atom::Kind::Symbol, .name = std::move(name), .range = range});
}

Dim Dim::variable(const Dim& extent) {
  const int64_t last = std::clamp<int64_t>(extent.range().high, 1, kInt64Max - 1) - 1;
  return make_leaf({.kind = Atom::Kind::Variable, .a = extent, .range = {0, last}});
}

Dim make_atom(Atom::Kind kind, const Dim& a, const Dim& b, Interval range) {
  if (range.low == range.high) return range.low;
  return Dim(std::make_shared<const Atom>(
      Atom{.kind = kind,
           .a = a,
           .b = b,
           .range = range,
           .variables = unite(a.variables(), b.variables()),
           .hash = mix(mix(static_cast<uint64_t>(kind), a.hash()), b.hash())}));
}

std::optional<int64_t> Dim::constant() const {
  return is_constant() ? std::optional(constant_) : std::nullopt;
}

int64_t Dim::value() const {
  if (!is_constant()) unsupported("the size {} has to be known when the model loads", *this);
  return constant_;
}

const Atom* Dim::atom() const {
  if (constant_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front().get() : nullptr;
}

const Dim& Dim::extent() const {
  const Atom* leaf = atom();
  if (leaf == nullptr || leaf->kind != Atom::Kind::Variable) {
    internal_error("{} is not a loop variable", *this);
  }
  return leaf->a;
}

const std::vector<Term>& Dim::terms() const {
  static const std::vector<Term> kNone;
  return polynomial_ ? polynomial_->terms : kNone;
}

std::vector<Term> Dim::all_terms() const {
  std::vector<Term> all;
  all.reserve(terms().size() + 1);
  if (constant_ != 0) all.push_back({constant_, {}});
  append(all, terms());
  return all;
}

Interval Dim::range() const {
  const Interval offset{constant_, constant_};
  return polynomial_ ? polynomial_->range + offset : offset;
}

const VariableSet& Dim::variables() const {
  static const VariableSet kNone;
  return polynomial_ ? polynomial_->variables : kNone;
}

bool Dim::depends_on(const Dim& variable) const {
  return variable.atom() != nullptr && contains(variables(), variable.atom()->id);
}

uint64_t Dim::hash() const {
  return mix(polynomial_ ? polynomial_->hash : 0, static_cast<uint64_t>(constant_));
}

uint64_t hash_as_dim(const Atom& atom) { return mix(mix(0, mix(mix(1, 1), atom.hash)), 0); }

Dim Dim::add(const Dim& a, const Dim& b) {
  const int64_t constant = checked_add(a.constant_, b.constant_);
  if (a.is_constant() || b.is_constant()) {
    Dim result = a.is_constant() ? b : a;
    result.constant_ = constant;
    return result;
  }
  std::vector<Term> terms;
  terms.reserve(a.terms().size() + b.terms().size());
  std::ranges::merge(a.terms(), b.terms(), std::back_inserter(terms), term_precedes);
  collect_like_terms(terms);
  return {constant, std::move(terms)};
}

Dim Dim::multiply(const Dim& a, const Dim& b) {
  if (b.is_constant()) {
    if (b.constant_ == 0 || b.constant_ == 1) return b.constant_ == 0 ? b : a;
    const auto scale = [&](const Term& term) { return term * Term{b.constant_}; };
    return {checked_mul(a.constant_, b.constant_), map_to_vector(a.terms(), scale)};
  }
  if (a.is_constant()) return multiply(b, a);
  const std::vector<Term> right_terms = b.all_terms();
  if (a.terms().size() * right_terms.size() > kMostTerms)
    unsupported("a size is a formula with more terms than the limit of {}", kMostTerms);
  std::vector<Term> terms;
  terms.reserve((a.terms().size() + 1) * right_terms.size());
  for (const Term& left : a.all_terms()) {
    for (const Term& right : right_terms) terms.push_back(left * right);
  }
  return sum(std::move(terms));
}

}  // namespace oj
