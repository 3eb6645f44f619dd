#include "jit/opencl/index_bound.h"

#include <algorithm>

namespace oj::opencl {

size_t parameter_number(const std::vector<Dim>& parameters, const Atom& symbol) {
  const auto is_it = [&](const Dim& parameter) { return parameter.atom()->id == symbol.id; };
  return std::ranges::find_if(parameters, is_it) - parameters.begin();
}

void IndexBound::raise(Polynomial& bound, const Polynomial& other) {
  for (const auto& [factors, coefficient] : other)
    bound[factors] = std::max(bound[factors], coefficient);
}

IndexBound::Polynomial IndexBound::of(const Dim& index) {
  if (const auto known = known_.find(index); known != known_.end()) return known->second;
  Polynomial sum;
  for (const Term& term : index.all_terms()) {
    Polynomial product{{{}, std::abs(std::max(term.coefficient, -kInt64Max))}};
    for (const AtomRef& atom : term.factors) {
      const Polynomial factor = of(*atom);
      for (const auto& [own, scale] : std::exchange(product, {})) {
        for (const auto& [other, coefficient] : factor) {
          std::vector<size_t> both = concatenated(own, other);
          std::ranges::sort(both);
          product[both] = saturating_add(product[both], saturating_mul(scale, coefficient));
        }
      }
    }
    for (const auto& [factors, coefficient] : product)
      sum[factors] = saturating_add(sum[factors], coefficient);
  }
  return known_[index] = sum;
}

IndexBound::Polynomial IndexBound::of(const Atom& atom) {
  if (atom.kind == Atom::Kind::Symbol) return {{{parameter_number(parameters_, atom)}, 1}};
  Polynomial bound = of(atom.a);
  raise(bound_, bound);
  raise(bound_, of(atom.b));
  // The remainder x - d * (x / d) is spelled as such, so a quotient has to be bounded tightly.
  constexpr int64_t kSmall = 1 << 20;
  if (atom.range.low >= -kSmall && atom.range.high <= kSmall)
    return {{{}, std::max(-atom.range.low, atom.range.high)}};
  if (atom.kind != Atom::Kind::FloorDiv) {
    raise(bound, of(atom.b));
  } else if (const int64_t divisor = atom.b.constant().value_or(0); divisor > 1) {
    for (auto& [factors, coefficient] : bound) coefficient = coefficient / divisor + 1;
  }
  return bound;
}

Dim IndexBound::value() const {
  Dim sum;
  for (const auto& [factors, coefficient] : bound_) {
    Dim term = std::min<int64_t>(coefficient, INT32_MAX);
    for (const size_t number : factors) term *= max(parameters_[number], -parameters_[number]);
    sum += term;
  }
  return sum;
}

}  // namespace oj::opencl
