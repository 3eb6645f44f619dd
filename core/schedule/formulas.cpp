#include "core/schedule/formulas.h"

#include <set>

namespace oj {
namespace {

using Kind = Formula::Kind;

Kind formula_kind(Atom::Kind kind) {
  switch (kind) {
    case Atom::Kind::FloorDiv: return Kind::FloorDiv;
    case Atom::Kind::Min: return Kind::Min;
    case Atom::Kind::Max: return Kind::Max;
    case Atom::Kind::Broadcast: return Kind::Broadcast;
    default: internal_error("a size depends on a loop variable");
  }
}

}  // namespace

Register FormulaWriter::add(Formula formula) {
  const auto [entry, is_new] = known_.emplace(
      std::tuple(formula.kind, formula.a, formula.b, formula.constant), formulas_.size());
  if (is_new) formulas_.push_back(std::move(formula));
  return entry->second;
}

Register FormulaWriter::add(const Atom& atom) {
  if (const auto known = atoms_.find(atom.hash); known != atoms_.end()) return known->second;
  if (atom.kind == Atom::Kind::Symbol) {
    formulas_.push_back({.kind = Kind::Symbol, .name = atom.name});
    return atoms_[atom.hash] = static_cast<Register>(formulas_.size() - 1);
  }
  const Register result = add(Formula{formula_kind(atom.kind), add(atom.a), add(atom.b)});
  return atoms_[atom.hash] = result;
}

Register FormulaWriter::add(const Dim& dim) {
  const auto constant = [&](int64_t value) { return add(Formula{.constant = value}); };
  const auto fold = [&](Kind kind, const std::vector<Register>& parts) {
    Register result = parts.front();
    for (size_t i = 1; i < parts.size(); ++i) result = add(Formula{kind, result, parts[i]});
    return result;
  };
  if (dim.is_constant()) return constant(dim.value());
  return fold(Kind::Add, map_to_vector(dim.all_terms(), [&](const Term& term) {
                auto factors = map_to_vector(term.factors,
                                             [&](const AtomRef& factor) { return add(*factor); });
                if (factors.empty() || term.coefficient != 1)
                  factors.push_back(constant(term.coefficient));
                return fold(Kind::Mul, factors);
              }));
}

std::vector<Register> FormulaWriter::add(const std::vector<Dim>& dims) {
  return map_to_vector(dims, [&](const Dim& dim) { return add(dim); });
}

void FormulaWriter::schedule(std::vector<Register> needed, Segment& segment) const {
  std::set<Register> closure;
  while (!needed.empty()) {
    const Register id = needed.back();
    needed.pop_back();
    const Formula& formula = formulas_[id];
    if (formula.kind == Kind::Constant || !closure.insert(id).second) continue;
    needed.insert(needed.end(), {formula.a, formula.b});
  }
  // Operands are made before what uses them, so ascending order is an order of evaluation.
  for (const Register id : closure)
    (formulas_[id].kind == Kind::Symbol ? segment.symbols : segment.formulas).push_back(id);
}

}  // namespace oj
