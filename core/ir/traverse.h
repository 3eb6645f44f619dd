#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/ir/expr.h"

namespace oj {

/// Calls `function` once on each distinct node under `roots`, operands first.
void visit(const std::vector<Expr>& roots, FunctionRef<void(const Expr&)> function);

/// The distinct nodes under `roots` that are `op`.
std::vector<Expr> find_all(const std::vector<Expr>& roots, Op op);

/// Rebuilds expressions from the leaves up, simplifying as it goes and keeping what is shared.
class Rewriter {
 public:
  virtual ~Rewriter() = default;

  Expr operator()(const Expr& expr);

  virtual Dim rewrite_dim(const Dim& dim) { return dim; }

 protected:
  /// What becomes of `expr`. By default it is rebuilt from its rewritten parts.
  virtual Expr rewrite(const Expr& expr);

  /// False spares a walk through `expr`.
  virtual bool may_change(const Expr&) const { return true; }

 private:
  std::unordered_map<uint64_t, Expr> done_;
};

/// Replaces variables or symbols.
class Substitution : public Rewriter {
 public:
  explicit Substitution(DimMap<Dim> replacements) : replacements_(std::move(replacements)) {}

  Dim rewrite_dim(const Dim& dim) override { return substitute(dim, replacements_); }

 private:
  DimMap<Dim> replacements_;
};

/// Passes each node that is `op`, with its parts already rewritten, through a function.
class Replacement : public Rewriter {
 public:
  Replacement(Op op, std::function<Expr(const Expr&)> replace)
      : op_(op), replace_(std::move(replace)) {}

 protected:
  Expr rewrite(const Expr& expr) override;
  bool may_change(const Expr& expr) const override { return expr->contains(op_); }

 private:
  Op op_;
  std::function<Expr(const Expr&)> replace_;
};

Expr substitute(const Expr& expr, DimMap<Dim> replacements);

/// Replaces `part` with `replacement` wherever it occurs.
Replacement replacing(const Expr& part, const Expr& replacement);

inline Expr with_replaced(const Expr& expr, const Expr& part, const Expr& replacement) {
  return replacing(part, replacement)(expr);
}

inline std::vector<Expr> coordinates_of(const Expr& load) {
  return subrange(load->operands, 0, load->operands.size() - 1);
}
inline const Expr& mask_of(const Expr& load) { return load->operands.back(); }

/// A position in a tensor: the part that indices give, plus any part that depends on data.
struct Offset {
  Dim fixed;
  std::optional<Expr> dynamic;

  /// The distance between elements at consecutive values of `variable`, if it has just one.
  std::optional<Dim> stride(const Dim& variable) const;
};

Offset offset_of(const Expr& load);

}  // namespace oj
