#pragma once

#include <optional>
#include <vector>

#include "core/ir/expr.h"
#include "core/ir/traverse.h"

namespace oj {

/// About how many instructions `expr` takes, apart from its operands.
int64_t operation_cost(const Expr& expr);

using Coordinates = std::vector<Dim>;

/// A loop variable over each axis of `shape`, or just 0 where the axis has one element.
Coordinates make_coordinates(const Shape& shape);

/// The loop variables among `coordinates`.
std::vector<Dim> variables_in(const Coordinates& coordinates);

/// Each of the variables among `coordinates` over its whole extent.
std::vector<Range> whole_ranges(const Coordinates& coordinates);

/// The identities of the loop variables in `dims`.
VariableSet identities_of(const std::vector<Dim>& dims);

Shape extents_of(const std::vector<Dim>& variables);

/// Maps each of `variables` to its share of `position`, a row-major position among their values.
DimMap<Dim> split_position(const Dim& position, const std::vector<Dim>& variables);

/// `target[coordinates] = value` wherever `mask` holds.
struct Store {
  Value target;
  Coordinates coordinates;
  Expr value;
  Expr mask = true;

  Dim offset() const { return flatten(coordinates, target.shape()); }
};

/// The one arithmetic primitive: a nest of independent loops around some stores. Element-wise
/// work, data movement, reductions, pooling, matrix products and convolutions are all Computes,
/// so one set of passes fuses them all.
struct Compute {
  std::vector<Dim> axes;  ///< Loop variables, outermost first.
  std::vector<Store> stores;

  /// It runs only for the sizes at which this is 1. A node whose stages have conditions compiles to
  /// a kernel for each of them, and its step chooses one in each run: so they exclude each other.
  Dim condition = 1;

  /// The Compute that sets each element of `target` to `element(coordinates)`.
  static Compute of(const Value& target, FunctionRef<Expr(const Coordinates&)> element);

  const Value& output() const { return stores.front().target; }
  const Expr& body() const { return stores.front().value; }

  /// Whether there is one store, whose coordinates are the axes. Then any element of the output
  /// has a formula, and the Compute can be inlined.
  bool is_simple() const;

  /// Every stored value and mask.
  std::vector<Expr> expressions() const;
  std::vector<Expr> loads() const { return find_all(expressions(), Op::Load); }

  /// Its matrix product, if it has one. There is never more than one.
  std::optional<Expr> dot() const;

  /// About how many instructions one iteration takes.
  int64_t cost() const;

  /// About how many elements it stores, times the terms of its longest reduction.
  int64_t work() const;

  /// The same loops around rewritten stores.
  Compute rewritten(Rewriter& rewriter) const;
  Compute rewritten(Rewriter&& rewriter) const { return rewritten(rewriter); }
};

/// The formula by which the simple Compute `producer` gives the element that `load` reads. There is
/// none if a coordinate depends on data and the producer does more than scale and shift it.
std::optional<Expr> inline_load(const Compute& producer, const Expr& load);

/// `expr` with variables replaced, and safe to evaluate where `mask` is false: there it neither
/// touches memory nor fails, and its value is unspecified.
Expr substitute_where(const Expr& expr, DimMap<Dim> replacements, const Expr& mask);

/// The value that `compute` copies unchanged and in order, if that is all it does.
std::optional<Value> reshape_source(const Compute& compute);

/// Several Computes as one kernel. They run one after another for each value of `tasks`, and pass
/// data through `locals`, which are private to a task and so stay in its core's cache.
struct Strip {
  std::vector<Dim> tasks;

  /// An inner loop that runs in order, so that stages can read what earlier steps stored.
  std::optional<Dim> step;
  std::vector<Compute> stages;
  std::vector<Value> locals;

  /// If set, the stages can cover a run of consecutive values of the last task at once, and this
  /// variable says how many follow the first. So a task can be small enough for many cores, while
  /// a thread that has several still works on whole blocks. Results do not depend on the runs.
  std::optional<Dim> further;

  /// The variables that it binds around its stages.
  std::vector<Dim> loops() const {
    std::vector<Dim> all = tasks;
    if (further) all.push_back(*further);
    if (step) all.push_back(*step);
    return all;
  }

  /// Whether this is just one Compute, whose own loops are then divided into tasks.
  bool is_plain() const { return tasks.empty() && !step && stages.size() == 1; }
};

}  // namespace oj
