#pragma once

#include <map>
#include <vector>

#include "core/base/dim.h"

namespace oj::opencl {

/// The position of `symbol` among a kernel's parameters.
size_t parameter_number(const std::vector<Dim>& parameters, const Atom& symbol);

/// A bound on the magnitudes of a kernel's indices and of all their parts, as a polynomial in the
/// magnitudes of its parameters. A launch for which it is small can use 32-bit arithmetic.
class IndexBound {
 public:
  /// They have to outlive it.
  explicit IndexBound(const std::vector<Dim>& parameters) : parameters_(parameters) {}

  void add(const Dim& index) { raise(bound_, of(index)); }
  Dim value() const;

 private:
  /// Coefficients, by the sorted numbers of the parameters that they multiply.
  using Polynomial = std::map<std::vector<size_t>, int64_t>;

  static void raise(Polynomial& bound, const Polynomial& other);
  Polynomial of(const Dim& index);
  Polynomial of(const Atom& atom);

  const std::vector<Dim>& parameters_;
  Polynomial bound_;
  DimMap<Polynomial> known_;
};

}  // namespace oj::opencl
