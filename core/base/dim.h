#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/base/util.h"

namespace oj {

/// Inclusive bounds. The limits of int64 mean that there is no bound.
struct Interval {
  int64_t low = kInt64Min;
  int64_t high = kInt64Max;
};

/// No axis is longer than this, which leaves Dim arithmetic room below the limits of int64.
inline constexpr int64_t kMaxExtent = int64_t{1} << 48;
inline constexpr Interval kAnyExtent{0, kMaxExtent};

/// Identities of loop variables, sorted.
using VariableSet = std::vector<uint64_t>;
VariableSet unite(const VariableSet& a, const VariableSet& b);
void add_variables(VariableSet& set, const VariableSet& more);

struct Atom;
using AtomRef = std::shared_ptr<const Atom>;

/// A sorted product of atoms. Copies share their memory, so adding and scaling terms is cheap.
class Monomial {
 public:
  Monomial() = default;
  Monomial(std::vector<AtomRef> sorted);

  const AtomRef* begin() const { return atoms_ ? atoms_->data() : nullptr; }
  const AtomRef* end() const { return begin() + size(); }
  size_t size() const { return atoms_ ? atoms_->size() : 0; }
  bool empty() const { return !atoms_; }
  const AtomRef& front() const { return atoms_->front(); }

  /// The product of those atoms for which `is_kept` holds.
  Monomial filtered(FunctionRef<bool(const AtomRef&)> is_kept) const;

 private:
  std::shared_ptr<const std::vector<AtomRef>> atoms_;
};

struct Term {
  int64_t coefficient;
  Monomial factors;
};

/// A symbolic integer: the size of an axis, or an index into one.
///
/// It is a polynomial in canonical form, so that equal polynomials compare equal. Its atoms are
/// symbols (known once the model runs), loop variables (which range over an extent), and the
/// operations that a polynomial cannot spell: floor division, minimum, maximum and broadcast.
class Dim {
 public:
  Dim() = default;
  template <std::integral T>
  Dim(T constant) : constant_(static_cast<int64_t>(constant)) {}
  explicit Dim(AtomRef atom);

  /// Sorts and merges `terms`, which may be in any order and may lack factors.
  static Dim sum(std::vector<Term> terms);

  /// A new symbol, distinct from all others whatever its name.
  static Dim symbol(std::string name, Interval range = kAnyExtent);

  /// A new loop variable that runs from 0 to `extent` - 1.
  static Dim variable(const Dim& extent);

  bool is_constant() const { return polynomial_ == nullptr; }
  std::optional<int64_t> constant() const;

  /// The value of a Dim that has to be constant. Throws Unsupported if it is not.
  int64_t value() const;

  /// The atom that this Dim is, or null if it is anything else.
  const Atom* atom() const;

  /// The extent of a loop variable.
  const Dim& extent() const;

  int64_t constant_term() const { return constant_; }
  const std::vector<Term>& terms() const;

  /// All terms, with a constant term that is not zero first, as one without factors.
  std::vector<Term> all_terms() const;

  Interval range() const;
  const VariableSet& variables() const;
  bool depends_on(const Dim& variable) const;

  /// A hash of the canonical form, wide enough to stand for it.
  uint64_t hash() const;

  friend bool operator==(const Dim& a, const Dim& b) { return a.hash() == b.hash(); }

  // Arithmetic throws InvalidModel if a coefficient overflows.
  friend Dim operator+(const Dim& a, const Dim& b) { return add(a, b); }
  friend Dim operator*(const Dim& a, const Dim& b) { return multiply(a, b); }
  friend Dim operator-(const Dim& a) { return a * -1; }
  friend Dim operator-(const Dim& a, const Dim& b) { return a + -b; }
  Dim& operator+=(const Dim& other) { return *this = *this + other; }
  Dim& operator*=(const Dim& other) { return *this = *this * other; }

 private:
  struct Polynomial;

  /// `terms` are sorted and distinct, and none is constant or zero.
  Dim(int64_t constant, std::vector<Term> terms);

  static Dim add(const Dim& a, const Dim& b);
  static Dim multiply(const Dim& a, const Dim& b);

  int64_t constant_ = 0;
  std::shared_ptr<const Polynomial> polynomial_;
};

struct Atom {
  enum class Kind : uint8_t { Symbol, Variable, FloorDiv, Min, Max, Broadcast };

  Kind kind;
  uint64_t id = 0;   ///< Of a symbol or a variable.
  std::string name;  ///< Of a symbol.
  Dim a, b;          ///< The operands. A variable's extent is `a`.
  Interval range;
  VariableSet variables;
  uint64_t hash = 0;

  bool is_leaf() const { return kind == Kind::Symbol || kind == Kind::Variable; }
};

/// Total orders that define the canonical form; negative, zero or positive.
int compare(const Atom& a, const Atom& b);
int compare(const Dim& a, const Dim& b);
int compare(const Monomial& a, const Monomial& b);

/// The atom `kind(a, b)` as it is, without simplification.
Dim make_atom(Atom::Kind kind, const Dim& a, const Dim& b, Interval range);

/// The hash that `Dim(atom)` has.
uint64_t hash_as_dim(const Atom& atom);

/// The hash and the equality of a DimMap, in which an atom can be looked up as it is.
struct DimKeys {
  using is_transparent = void;

  size_t operator()(const Dim& dim) const { return dim.hash(); }
  size_t operator()(const Atom& atom) const { return hash_as_dim(atom); }
  bool operator()(const auto& a, const auto& b) const { return (*this)(a) == (*this)(b); }
};
template <class T>
using DimMap = std::unordered_map<Dim, T, DimKeys, DimKeys>;

/// Rounds towards minus infinity. Symbolic factors cancel, so the result is unspecified where the
/// divisor is zero. The divisor of an index, which is a stride or an extent, must not be negative.
Dim floor_div(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
Dim mod(const Dim& a, const Dim& b);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);

/// `b` where `a` is 1, and otherwise `a`. The caller checks that the two do broadcast.
Dim broadcast(const Dim& a, const Dim& b);

/// Whether `dim` is `part`, or a broadcast that already takes it into account.
bool absorbs(const Dim& dim, const Dim& part);

/// `a / b` if the polynomials divide without a remainder.
std::optional<Dim> exact_div(const Dim& a, const Dim& b);

/// True only if `dim` is a multiple of `factor`, which is positive, for all values of its atoms.
bool is_multiple(const Dim& dim, int64_t factor);

/// Conditions are Dims that are 1 where they hold and 0 elsewhere.
Dim is_less_equal(const Dim& a, const Dim& b);
Dim is_less(const Dim& a, const Dim& b);
Dim is_equal(const Dim& a, const Dim& b);
Dim choose(const Dim& condition, const Dim& if_true, const Dim& if_false);

/// True only if `a <= b` for every value of their symbols and variables.
bool prove_less_equal(const Dim& a, const Dim& b);

/// `dim` with each atom for which `replace` has an answer replaced, simplified again.
Dim rewrite(const Dim& dim, FunctionRef<std::optional<Dim>(const AtomRef&)> replace);

/// `dim` with the atoms that are keys of `replacements` replaced.
Dim substitute(const Dim& dim, const DimMap<Dim>& replacements);

/// The `c` for which `dim` is `c * atom + rest` with neither `c` nor `rest` involving `atom`.
std::optional<Dim> coefficient_of(const Dim& dim, const Dim& atom);

/// The value of `dim`, given those of its symbols and variables. Saturates at the limits of int64.
int64_t evaluate(const Dim& dim, FunctionRef<int64_t(const Atom&)> leaf);

/// Whether `test` holds for any of the symbols and variables in `dim`.
bool any_leaf(const Dim& dim, FunctionRef<bool(const Atom&)> test);

/// Plausible values of a symbol and of a Dim, for cost models.
int64_t typical_value(const Atom& symbol);
int64_t estimate(const Dim& dim);

std::string to_string(const Dim& dim);
std::string to_string(const Dim& dim, FunctionRef<std::string(const Atom&)> leaf_name);

}  // namespace oj
