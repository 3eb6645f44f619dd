#include <set>

#include "core/ir/hoisting.h"
#include "jit/opencl/plans.h"

namespace oj::opencl {
namespace {

// Each work item can afford to repeat a reduction of this length for itself.
constexpr int64_t kLongestRepeated = 16;

Dim count_of(const std::vector<Dim>& variables) { return product(extents_of(variables)); }

Dim length_of(const Expr& reduction) {
  Dim length = 1;
  for (const Range& range : reduction->ranges) length *= range.variable.extent();
  return length;
}

/// The reductions that lie in no other one's loops.
std::vector<Expr> outermost_reductions(const Compute& compute) {
  VariableSet axes;
  for (const Dim& axis : compute.axes) axes = unite(axes, axis.variables());
  std::vector<Expr> reductions = find_all(compute.expressions(), Op::Reduce);
  std::erase_if(reductions, [&](const Expr& reduction) {
    return !std::ranges::includes(axes, reduction->variables);
  });
  return reductions;
}

/// Whether a reduction that serves one result is better done by a group than by one item: because
/// the items then read neighbouring elements, or because there are few results to keep them busy.
bool is_worth_a_group(const Expr& reduction, const Compute& compute) {
  const int64_t length = estimate(length_of(reduction));
  const auto is_a_run = [&](const Expr& load) {
    return offset_of(load).stride(reduction->ranges.back().variable) == 1;
  };
  return length >= kGroupSize && (length > estimate(count_of(compute.axes)) * kGroupSize ||
                                  std::ranges::all_of(find_all({reduction}, Op::Load), is_a_run));
}

/// For each reduction that a group should do together, how many of the axes are around it.
std::set<size_t> shared_levels(const Compute& compute) {
  std::set<size_t> levels;
  bool has_long_one = false;
  for (const Expr& reduction : outermost_reductions(compute)) {
    const size_t level = level_of(compute, reduction);
    if (level == compute.axes.size()) {
      has_long_one |= is_worth_a_group(reduction, compute);
    } else if (length_of(reduction).range().high > kLongestRepeated) {
      levels.insert(level);
    }
  }
  if (levels.empty() && has_long_one) levels.insert(compute.axes.size());
  return levels;
}

/// The group goes through the axes from `axis` to `last` as one, and shares out the rest.
void write_row(Writer& out, const Compute& compute, size_t axis, size_t last) {
  out.work_together();
  if (axis == last) return out.share_out(subrange(compute.axes, last), [&] { out.store(compute); });
  out.for_all({compute.axes[axis]}, [&] { write_row(out, compute, axis + 1, last); });
}

}  // namespace

std::optional<GroupPlan> plan_rows(const Compute& compute) {
  const std::set<size_t> levels = shared_levels(compute);
  if (levels.empty()) return std::nullopt;
  const size_t first = *levels.begin();
  const size_t last = *levels.rbegin();
  const std::vector<Dim> rows = subrange(compute.axes, 0, first);
  return GroupPlan{"a work group for each row",
                   count_of(rows) * min(count_of(subrange(compute.axes, first)), 1),
                   [=](Writer& out) {
                     out.define(rows, "group");
                     write_row(out, compute, first, last);
                   }};
}

GroupPlan plan_elements(const Compute& compute) {
  const Dim count = count_of(compute.axes);
  return {"a work item for each element", ceil_div(count, kGroupSize), [=](Writer& out) {
            out.line("const long position = group * {} + item;", kGroupSize);
            out.line("if (position >= {}) return;", out.index(count));
            out.define(compute.axes, "position");
            out.store(compute);
          }};
}

}  // namespace oj::opencl
