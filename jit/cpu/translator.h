#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "core/ir/compute.h"
#include "jit/emit/operations.h"

namespace oj {

using emit::Mask;
using emit::Pointer;
using emit::Val;

/// Emits the IR's Dims, expressions and stores within the loops that a generator opens.
///
/// Whatever depends on a variable that is bound to lanes comes out as a vector. Everything is
/// emitted once, and outside all the loops that it does not depend on; so a reduction over a row is
/// computed before the loop that uses it, with no scheduling on the generator's part.
class Translator {
 public:
  using Body = FunctionRef<void()>;

  /// Code that cannot take long need not poll for cancellation.
  Translator(emit::Function& function, bool may_take_long);

  emit::Function& function() const { return function_; }
  const Target& target() const { return function_.target(); }

  void define(const Value& buffer, const Val& address) {
    buffers_.insert_or_assign(buffer, Pointer{address, buffer.dtype()});
  }
  void define(const Dim& symbol, const Val& value) {
    outermost_.values.emplace(symbol.hash(), value);
  }

  Val operator()(const Dim& dim);
  Val operator()(const Expr& expr);

  /// The address of the element that a load reads, or of its first lane.
  Pointer address(const Expr& load);

  void store(const std::vector<Store>& stores);

  /// Reductions that share one loop nest, and so what they load.
  struct Jam {
    Expr model;  ///< A Reduce of their kind and type, which has lanes where they do.
    std::vector<Range> ranges;
    std::vector<std::vector<Expr>> terms;  ///< For each result, what one iteration folds in.
    std::vector<Expr> streams;             ///< Loads that come from RAM, and are prefetched.
    int64_t prefetch_distance = 0;
  };
  std::vector<Val> reduce_together(const Jam& jam);

  /// The status of the last requirement that failed, or zero.
  Val fault() const { return fault_.get(); }

  /// Notes that about `elements` elements or terms are done here, and polls for cancellation once
  /// enough have been.
  void spend(const Dim& elements);

  void bind(const Dim& variable, const Val& value, Body body);

  /// Binds `variables` to their values at the row-major position `position`.
  void bind_all(const std::vector<Dim>& variables, const Val& position, Body body);

  /// Binds `variable` to `lanes` consecutive values, of which those below `end` count.
  void bind_lanes(const Dim& variable, const Val& first, int lanes, const std::optional<Val>& end,
                  Body body);

  /// Gives `expr` a value that the generator has computed itself, for the current scope.
  void provide(const Expr& expr, const Val& value);

  void loop(const Dim& variable, const Dim& begin, const Dim& end, Body body);
  void loop(const Dim& variable, Body body) { loop(variable, 0, variable.extent(), body); }

  /// Nested loops over the whole of each variable.
  void loops(const std::vector<Dim>& variables, Body body);

  /// Binds `variables` to each row-major position from `begin` to `end` - 1. The last has a loop of
  /// its own, so the others are worked out once for a run of its values.
  void loop_tasks(const std::vector<Dim>& variables, const Val& begin, const Val& end, Body body);

  /// Covers `begin` to `end` - 1 with up to `lanes` values at a time, and the rest with fewer.
  void vector_loop(const Dim& variable, const Dim& begin, const Dim& end, int lanes, Body body);

  /// How many lanes the innermost scope has.
  int lanes() const { return scopes_.back()->lanes; }

  /// Runs `body` if `condition` holds, and hoists nothing out of it: for code that reads what was
  /// just written, or that is safe only under the condition.
  void guarded(const Val& condition, Body body);

 private:
  struct Scope {
    size_t depth = 0;  ///< The function's, inside this scope.
    VariableSet variables;
    Dim lane_variable;
    int lanes = 1;
    Mask mask;
    bool is_aligned = false;  ///< Whether the first lane is at a multiple of `lanes`.
    bool is_barrier = false;
    std::unordered_map<uint64_t, Val> values;
  };

  void enter(Scope scope, Body body);
  size_t level_of(const VariableSet& variables) const;
  const Scope* lanes_of(const VariableSet& variables) const;
  Val remembered(uint64_t key, const VariableSet& variables, FunctionRef<Val()> make);

  Val first_lane(const Dim& dim);
  Val polynomial(const Dim& dim, bool in_lanes);
  Val atom(const AtomRef& atom, bool in_lanes);
  Val translate(const Expr& expr);
  std::optional<Val> compare_in_lanes(const Expr& expr);
  Val load(const Expr& expr);
  Val gather(const Expr& expr, const Scope& scope, const Mask& mask);
  Val slope(const Dim& dim, const Scope& scope, Val& is_straight);
  std::optional<Val> load_nearby(const Expr& expr, const Scope& scope, const Mask& mask);
  std::vector<Val> dot_bytes(const std::vector<Expr>& dots);
  void require(const Expr& expr);
  Val reduce(const Expr& expr);
  Val reduce_ragged(const Expr& expr, size_t ragged, const Scope& scope);
  std::vector<Val> reduce_block(const Jam& jam, const std::vector<Range>& ranges, int lanes);
  void start_iteration(const Jam& jam);
  Val fold(Reduction reduction, const Val& total, const Expr& term);
  void loop_over(std::span<const Range> ranges, Body body);
  Mask active_lanes(const Expr& mask, const Scope* lanes);

  emit::Function& function_;
  ValueMap<Pointer> buffers_;
  std::vector<Scope*> scopes_;  // Each lives in the call that opened it.
  Scope outermost_;
  emit::Variable fault_;
  std::optional<emit::Variable> until_poll_;
};

}  // namespace oj
