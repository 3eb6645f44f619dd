#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/ir/kernel.h"
#include "jit/opencl/index_bound.h"

namespace oj::opencl {

/// The most terms that are just added one after another. A longer sum would lose accuracy that way.
inline constexpr int64_t kLongestRun = 1024;

/// Writes one kernel in OpenCL C. Each expression is spelled once, in the outermost block that has
/// all its variables. The text holds names of its own making alone, and none of the model's.
///
/// The kernel takes each of its buffers as an address and an offset, then its parameters, `call`
/// and `fault` as the prelude describes them, and global scratch memory. Its body knows `group` and
/// `item`, the numbers of the work group and of the work item within it.
class Writer {
 public:
  using Body = FunctionRef<void()>;

  /// A group has `items`. Those of the kernel's locals that fit `local_bytes` go in local memory.
  Writer(const Kernel& kernel, int items, int64_t local_bytes);

  int items() const { return items_; }

  template <class... Args>
  void line(std::string_view pattern, const Args&... arguments) {
    blocks_.back().lines.push_back(format(pattern, arguments...));
  }

  /// `heading { body }`.
  void block(const std::string& heading, Body body);

  /// A loop that runs at least once. Any loop with a barrier has to be one, and no kernel with a
  /// barrier may return early: PoCL miscompiles some kernels whose barriers can be skipped.
  void repeat(const Dim& variable, const std::string& begin, const std::string& end, Body body);

  /// A loop that the compiler unrolls, so that arrays which it indexes stay in registers.
  void unrolled(std::string_view counter, int count, Body body);

  /// A block that nothing is hoisted out of, because other stages write what it reads.
  void stage(Body body);

  /// A loop in which each item runs through all values of `variables`.
  void for_all(const std::vector<Dim>& variables, Body body);

  /// A loop in which the items of a group share those values out.
  void share_out(const std::vector<Dim>& variables, Body body);

  /// For local memory, and with `is_global` for global memory too.
  void barrier(bool is_global = false);

  /// A pointer to `type` at the start of local memory that all callers share.
  std::string workspace(const std::string& type, int64_t bytes);

  /// Says that all of a group's items run the current block alike, and so can share its reductions.
  void work_together() { blocks_.back().is_shared = true; }

  /// Gives `variables` their values at the row-major `position`, within the current block.
  void define(const std::vector<Dim>& variables, const std::string& position);

  /// Has `expr` read as `text` within the block that defines its variables.
  void assume(const Expr& expr, std::string text);

  /// These two give a name, or text that needs no further brackets.
  std::string value(const Expr& expr);
  std::string index(const Dim& dim);

  /// As `value` for each, but four aligned neighbours in memory take one load.
  std::vector<std::string> values(const std::vector<Expr>& exprs);

  /// The load of `run` as one `type`, if it is aligned neighbours that are stored as `dtype`.
  std::optional<std::string> raw_run(const std::vector<Expr>& run, DType dtype,
                                     std::string_view type);

  /// All values are read before any is stored.
  void store(const std::vector<Store>& stores);

  /// The whole function. `can_fault` says whether any kernel of the program can.
  std::string finish(const std::string& symbol, bool can_fault) const;

  Dim scratch_bytes() const { return scratch_bytes_; }
  Dim largest_index() const { return bound_.value(); }

 private:
  struct Block {
    std::vector<std::string> lines;
    VariableSet variables;
    std::unordered_map<uint64_t, std::string> known;
    bool is_shared = false;
    bool is_stage = false;
  };

  void place_locals(int64_t local_bytes);
  size_t depth_of(const Expr& expr) const;

  /// Has `body` write to the block of `expr`, while those within wait.
  void where_defined(const Expr& expr, Body body);

  std::string fresh_name(char kind) { return format("{}{}", kind, names_++); }
  std::string atom(const Atom& part);
  std::string buffer(const Value& tensor) const;
  std::string_view space_of(const Value& tensor) const;
  void load_together(const std::vector<Expr>& run);

  /// The name of a flag that says that an earlier launch has faulted. Data may then be anything, so
  /// no address is taken from it.
  std::string_view is_void() {
    relies_on_checks_ = true;
    return "is_void";
  }

  std::string spell(const Expr& expr);
  std::string reduce(const Expr& reduction);
  void loop_over(const std::vector<Range>& ranges, Body body);
  void share_out(const std::vector<Range>& ranges, Body body);
  void combine_items(const Expr& reduction, const std::string& total);
  std::string follow(const Expr& walk);

  const Kernel& kernel_;
  int items_;
  std::vector<Block> blocks_{1};
  std::vector<std::string> local_arrays_;
  ValueSet in_local_memory_;
  bool relies_on_checks_ = false;
  int64_t workspace_bytes_ = 0;
  Dim scratch_bytes_;
  IndexBound bound_;
  std::unordered_map<uint64_t, std::string> variable_names_;
  size_t names_ = 0;
};

}  // namespace oj::opencl
