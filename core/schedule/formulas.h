#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "core/base/dim.h"
#include "core/runtime/program.h"

namespace oj {

/// Turns Dims into a Program's formulas, sharing their common parts.
class FormulaWriter {
 public:
  explicit FormulaWriter(std::vector<Formula>& formulas) : formulas_(formulas) { add(0); }

  Register add(const Dim& dim);
  std::vector<Register> add(const std::vector<Dim>& dims);

  /// Sets what `segment` has to evaluate to have the registers in `needed`.
  void schedule(std::vector<Register> needed, Segment& segment) const;

 private:
  Register add(const Atom& atom);
  Register add(Formula formula);

  std::vector<Formula>& formulas_;
  std::map<std::tuple<Formula::Kind, Register, Register, int64_t>, Register> known_;
  std::unordered_map<uint64_t, Register> atoms_;
};

}  // namespace oj
