// Walks over a Dim: rewriting, evaluating and printing.
#include "core/base/dim.h"
#include "core/base/format.h"

namespace oj {
namespace {

using Kind = Atom::Kind;

// What cost models take an unknown size to be: a sequence length, or the side of a feature map.
constexpr int64_t kTypicalExtent = 64;

Dim rebuild(Kind kind, const Dim& a, const Dim& b) {
  switch (kind) {
    case Kind::FloorDiv: return floor_div(a, b);
    case Kind::Min: return min(a, b);
    case Kind::Max: return max(a, b);
    default: return broadcast(a, b);
  }
}

class Rewriter {
 public:
  explicit Rewriter(FunctionRef<std::optional<Dim>(const AtomRef&)> replace) : replace_(replace) {}

  Dim operator()(const Dim& dim) {
    std::vector<Term> terms;  // Stays empty until one changes.
    for (const Term& term : dim.terms()) {
      const std::optional<Dim> replaced = visit(term);
      if (replaced && terms.empty()) {
        terms.reserve(2 * dim.terms().size());
        terms.push_back({dim.constant_term()});
        terms.insert(terms.end(), dim.terms().data(), &term);
      }
      if (replaced) {
        terms.push_back({replaced->constant_term()});
        append(terms, replaced->terms());
      } else if (!terms.empty()) {
        terms.push_back(term);
      }
    }
    return terms.empty() ? dim : Dim::sum(std::move(terms));
  }

 private:
  // These two give nothing if nothing changes.
  std::optional<Dim> visit(const Term& term) {
    std::optional<Dim> product;
    std::vector<AtomRef> kept;
    for (const AtomRef& factor : term.factors) {
      if (const std::optional<Dim> result = visit(factor)) {
        if (!product) kept.assign(term.factors.begin(), &factor);
        product = product.value_or(term.coefficient) * *result;
      } else if (product) {
        kept.push_back(factor);
      }
    }
    return product && !kept.empty() ? *product * Dim::sum({{1, std::move(kept)}}) : product;
  }

  std::optional<Dim> visit(const AtomRef& atom) {
    if (atom->is_leaf()) return replace_(atom);
    if (const auto known = done_.find(atom->hash); known != done_.end()) return known->second;
    std::optional<Dim> result = replace_(atom);
    if (!result) {
      const Dim a = (*this)(atom->a);
      const Dim b = (*this)(atom->b);
      if (a != atom->a || b != atom->b) result = rebuild(atom->kind, a, b);
    }
    return done_[atom->hash] = std::move(result);
  }

  FunctionRef<std::optional<Dim>(const AtomRef&)> replace_;
  std::unordered_map<uint64_t, std::optional<Dim>> done_;
};

bool involves(const Atom& atom, const Atom& part) {
  if (atom.hash == part.hash) return true;
  if (part.kind == Kind::Variable) return contains(atom.variables, part.id);
  if (atom.is_leaf() || !std::ranges::includes(atom.variables, part.variables)) return false;
  for (const Dim* operand : {&atom.a, &atom.b}) {
    for (const Term& term : operand->terms()) {
      for (const AtomRef& factor : term.factors) {
        if (involves(*factor, part)) return true;
      }
    }
  }
  return false;
}

class Evaluator {
 public:
  explicit Evaluator(FunctionRef<int64_t(const Atom&)> leaf) : leaf_(leaf) {}

  int64_t operator()(const Dim& dim) {
    int64_t sum = dim.constant_term();
    for (const Term& term : dim.terms()) {
      int64_t product = term.coefficient;
      for (const AtomRef& factor : term.factors) product = saturating_mul(product, visit(*factor));
      sum = saturating_add(sum, product);
    }
    return sum;
  }

 private:
  int64_t visit(const Atom& atom) {
    if (atom.is_leaf()) return leaf_(atom);
    // Atoms share their parts, so without this a deep one would take exponential time.
    const auto known = std::ranges::find(done_, atom.hash, &Result::first);
    if (known != done_.end()) return known->second;
    const int64_t a = (*this)(atom.a);
    const int64_t b = (*this)(atom.b);
    return done_.emplace_back(atom.hash, apply(atom.kind, a, b)).second;
  }

  static int64_t apply(Kind kind, int64_t a, int64_t b) {
    switch (kind) {
      case Kind::FloorDiv: return floor_div(a, b);
      case Kind::Min: return std::min(a, b);
      case Kind::Max: return std::max(a, b);
      default: return a == 1 ? b : a;
    }
  }

  using Result = std::pair<uint64_t, int64_t>;
  FunctionRef<int64_t(const Atom&)> leaf_;
  std::vector<Result> done_;
};

std::string atom_text(const Atom& atom, FunctionRef<std::string(const Atom&)> leaf_name) {
  if (atom.is_leaf()) return leaf_name(atom);
  const char* name = atom.kind == Kind::FloorDiv ? "div"
                     : atom.kind == Kind::Min    ? "min"
                     : atom.kind == Kind::Max    ? "max"
                                                 : "broadcast";
  const std::string a = to_string(atom.a, leaf_name);
  return format("{}({}, {})", name, a, to_string(atom.b, leaf_name));
}

}  // namespace

Dim rewrite(const Dim& dim, FunctionRef<std::optional<Dim>(const AtomRef&)> replace) {
  return Rewriter(replace)(dim);
}

Dim substitute(const Dim& dim, const DimMap<Dim>& replacements) {
  if (replacements.empty()) return dim;
  return rewrite(dim, [&](const AtomRef& atom) -> std::optional<Dim> {
    const auto found = replacements.find(*atom);
    return found == replacements.end() ? std::nullopt : std::optional(found->second);
  });
}

std::optional<Dim> coefficient_of(const Dim& dim, const Dim& atom) {
  if (atom.atom() == nullptr) return 0;
  const Atom& target = *atom.atom();
  const auto is_other = [&](const AtomRef& factor) { return factor->hash != target.hash; };
  std::vector<Term> terms;
  for (const Term& term : dim.terms()) {
    int power = 0;
    for (const AtomRef& factor : term.factors) {
      if (is_other(factor) ? involves(*factor, target) : ++power > 1) return std::nullopt;
    }
    if (power == 1) terms.push_back({term.coefficient, term.factors.filtered(is_other)});
  }
  return Dim::sum(std::move(terms));
}

int64_t evaluate(const Dim& dim, FunctionRef<int64_t(const Atom&)> leaf) {
  return Evaluator(leaf)(dim);
}

bool any_leaf(const Dim& dim, FunctionRef<bool(const Atom&)> test) {
  bool found = false;
  rewrite(dim, [&](const AtomRef& atom) -> std::optional<Dim> {
    found |= atom->is_leaf() && test(*atom);
    return std::nullopt;
  });
  return found;
}

int64_t typical_value(const Atom& symbol) {
  return std::clamp(kTypicalExtent, symbol.range.low, symbol.range.high);
}

int64_t estimate(const Dim& dim) {
  // Beyond any memory, and yet with room for callers to scale and add estimates.
  constexpr int64_t kVast = int64_t{1} << 54;
  const int64_t value = evaluate(
      dim, [](const Atom& leaf) { return leaf.kind == Kind::Variable ? 0 : typical_value(leaf); });
  return std::clamp(value, -kVast, kVast);
}

std::string to_string(const Dim& dim, FunctionRef<std::string(const Atom&)> leaf_name) {
  std::vector<Term> terms = dim.terms();
  if (terms.empty() || dim.constant_term() != 0) terms.push_back({dim.constant_term(), {}});
  std::string text;
  for (const Term& term : terms) {
    std::string factors = join(
        term.factors, "*", [&](const AtomRef& factor) { return atom_text(*factor, leaf_name); });
    const std::string number = format("{}", term.coefficient).substr(term.coefficient < 0 ? 1 : 0);
    if (factors.empty() || number != "1")
      factors = factors.empty() ? number : number + "*" + factors;
    const char* sign =
        term.coefficient < 0 ? (text.empty() ? "-" : " - ") : (text.empty() ? "" : " + ");
    text += sign + factors;
  }
  return text;
}

std::string to_string(const Dim& dim) {
  return to_string(dim, [](const Atom& leaf) {
    if (!leaf.name.empty()) return leaf.name;
    return format("{}{}", leaf.kind == Kind::Variable ? "i" : "n", leaf.id);
  });
}

}  // namespace oj
