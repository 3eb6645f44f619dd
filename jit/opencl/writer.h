#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/ir/kernel.h"

namespace oj::opencl {

/// The work items of every group. Any device has room for this many, and they fill whole warps.
inline constexpr int64_t kGroupSize = 64;

/// The most terms that are just added one after another. A longer sum would lose accuracy that way.
inline constexpr int64_t kLongestRun = 1024;

/// Writes one kernel in OpenCL C. Each expression is spelled once, in the outermost block that has
/// all its variables. The text holds names of its own making alone, and none of the model's.
///
/// The kernel takes each of its buffers as an address and an offset, then its parameters, the
/// number of its first group and a word for faults. Its body knows `group` and `item`, the numbers
/// of the work group and of the work item within it.
class Writer {
 public:
  using Body = FunctionRef<void()>;

  explicit Writer(const Kernel& kernel) : kernel_(kernel) {}

  template <class... Args>
  void line(std::string_view pattern, const Args&... arguments) {
    blocks_.back().lines.push_back(format(pattern, arguments...));
  }

  /// `heading { body }`.
  void block(const std::string& heading, Body body);

  /// A loop in which each item runs through all values of `variables`.
  void for_all(const std::vector<Dim>& variables, Body body);

  /// A loop in which the items of a group share those values out.
  void share_out(const std::vector<Dim>& variables, Body body);

  void barrier() { line("barrier(CLK_LOCAL_MEM_FENCE);"); }

  /// Says that all of a group's items run the current block alike, and so can share its reductions.
  void work_together() { blocks_.back().is_shared = true; }

  /// Gives `variables` their values at the row-major `position`, within the current block.
  void define(const std::vector<Dim>& variables, const std::string& position);

  /// Has `expr` read as `text` within the block that defines its variables.
  void assume(const Expr& expr, std::string text);

  /// These two give a name, or text that needs no further brackets.
  std::string value(const Expr& expr);
  std::string index(const Dim& dim);

  void store(const Compute& compute);

  /// The whole function.
  std::string finish(const std::string& symbol) const;

 private:
  struct Block {
    std::vector<std::string> lines;
    VariableSet variables;
    std::unordered_map<uint64_t, std::string> known;
    bool is_shared = false;
  };

  size_t depth_of(const Expr& expr) const;
  std::string fresh_name(char kind) { return format("{}{}", kind, names_++); }
  std::string atom(const Atom& part);
  std::string buffer(const Value& tensor) const;

  std::string spell(const Expr& expr);
  std::string reduce(const Expr& reduction);
  void loop_over(const std::vector<Range>& ranges, Body body);
  void share_out(const std::vector<Range>& ranges, Body body);
  void combine_items(const Expr& reduction, const std::string& total);
  std::string follow(const Expr& walk);

  const Kernel& kernel_;
  std::vector<Block> blocks_{1};
  std::vector<std::string> local_arrays_;
  std::unordered_map<uint64_t, std::string> variable_names_;
  size_t names_ = 0;
};

}  // namespace oj::opencl
