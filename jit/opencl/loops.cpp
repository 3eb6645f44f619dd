#include <bit>
#include <set>

#include "core/ir/hoisting.h"
#include "jit/opencl/plans.h"

namespace oj::opencl {
namespace {

// Each work item can afford to repeat a reduction of this length for itself.
constexpr int64_t kLongestRepeated = 16;

// A reduction that is shorter than this is never shared out.
constexpr int64_t kLeastShared = 64;

Dim count_of(const std::vector<Dim>& variables) { return product(extents_of(variables)); }

Dim length_of(const Expr& reduction) {
  Dim length = 1;
  for (const Range& range : reduction->ranges) length *= range.variable.extent();
  return length;
}

/// The reductions that lie in no other one's loops.
std::vector<Expr> outermost_reductions(const Compute& compute) {
  const VariableSet axes = identities_of(compute.axes);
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
  return length >= kLeastShared && (length > estimate(count_of(compute.axes)) * kLeastShared ||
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
  if (axis == last)
    return out.share_out(subrange(compute.axes, last), [&] { out.store(compute.stores); });
  out.repeat(compute.axes[axis], "0", out.index(compute.axes[axis].extent()),
             [&] { write_row(out, compute, axis + 1, last); });
}

}  // namespace

std::optional<GroupPlan> plan_rows(const Compute& compute, const DeviceTraits& device) {
  const std::set<size_t> levels = shared_levels(compute);
  if (levels.empty()) return std::nullopt;
  const size_t first = *levels.begin();
  const size_t last = *levels.rbegin();
  const std::vector<Dim> rows = subrange(compute.axes, 0, first);
  // An item takes a few terms of the longest loop. Each reduction needs local memory for each item.
  constexpr int64_t kTermsOfItem = 2;
  constexpr int64_t kBytesOfItem = 16;
  const std::vector<Expr> reductions = outermost_reductions(compute);
  int64_t longest = count_of(subrange(compute.axes, last)).range().high;
  for (const Expr& each : reductions) longest = std::max(longest, length_of(each).range().high);
  const int64_t items = std::min({longest / kTermsOfItem, int64_t{usual_items(device)},
                                  device.local_bytes / kBytesOfItem / std::ssize(reductions)});
  return GroupPlan{
      "a work group for each row", count_of(rows) * min(count_of(subrange(compute.axes, first)), 1),
      std::max(static_cast<int>(std::bit_floor(static_cast<uint64_t>(items))), WorkGroup::kWarp),
      [=](Writer& out, const std::string& group) {
        out.define(rows, group);
        write_row(out, compute, first, last);
      }};
}

void define_for_item(Writer& out, const std::string& group, const std::vector<Dim>& variables) {
  out.line("const idx position = {} * {} + item;", group, out.items());
  out.line("if (position >= {}) return;", out.index(count_of(variables)));
  out.define(variables, "position");
}

GroupPlan plan_elements(const Compute& compute, const DeviceTraits& device) {
  const int items = usual_items(device);
  return {"a work item for each element", ceil_div(count_of(compute.axes), items), items,
          [=](Writer& out, const std::string& group) {
            define_for_item(out, group, compute.axes);
            out.store(compute.stores);
          }};
}

}  // namespace oj::opencl
