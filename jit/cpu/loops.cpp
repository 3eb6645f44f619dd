#include "core/ir/hoisting.h"
#include "jit/cpu/schedule.h"

namespace oj {
namespace {

// A task should have at least this many elements' worth of work, to repay finding its place.
constexpr int64_t kLeastTaskWork = 1024;

// A long innermost axis is cut into tasks of about this much work, in whole vectors.
constexpr int64_t kChunkWork = 4096;
constexpr int64_t kChunkStep = 64;

// Up to this length, strided elements are moved faster one by one than by a gather.
constexpr int64_t kShortAxis = 4;

/// Lanes go along the last axis, unless a reduction reads memory in order and that axis does not.
bool suits_lanes(const Compute& stage) {
  const Dim& axis = stage.axes.back();
  const std::vector<Expr> roots = stage.expressions();
  if (!can_vectorize(roots, axis)) return false;
  if (is_contiguous(roots, axis)) return true;
  if (axis.extent().range().high <= kShortAxis) return false;
  return std::ranges::none_of(find_all(roots, Op::Reduce), [&](const Expr& reduction) {
    const Dim& along = reduction->ranges.back().variable;
    return reduction.depends_on(axis) && along.extent().range().high > 2 * kShortAxis &&
           is_contiguous({reduction[0]}, along) && !is_contiguous({reduction[0]}, axis);
  });
}

struct Reductions {
  size_t outermost;    ///< How many axes are around the one that is hoisted furthest.
  int64_t length = 1;  ///< Of the longest that runs for every element.
};

Reductions survey(const Compute& stage) {
  Reductions found{stage.axes.size()};
  for (const Expr& reduction : find_all(stage.expressions(), Op::Reduce)) {
    const size_t level = level_of(stage, reduction);
    found.outermost = std::min(found.outermost, level);
    const Shape lengths = map_to_vector(reduction->ranges,
                                        [](const Range& range) { return range.variable.extent(); });
    if (level == stage.axes.size())
      found.length = std::max(found.length, estimate(product(lengths)));
  }
  return found;
}

}  // namespace

Schedule schedule_loops(const Compute& stage) {
  if (stage.axes.empty()) {
    return {1, 0, [stage](Translator& code, const Val&, const Val&, const Val&) {
              code.store(stage.stores);
            }};
  }
  const Reductions reductions = survey(stage);
  const size_t last = stage.axes.size() - 1;
  const Dim& innermost = stage.axes.back();

  // The first axes are tasks. They stop short of a hoisted reduction, which would be repeated.
  size_t task_axes = std::min(last, reductions.outermost);
  const auto work_from = [&](size_t axis) {
    return saturating_mul(estimate(product(extents_of(subrange(stage.axes, axis)))),
                          reductions.length * std::ssize(stage.stores));
  };
  while (task_axes > 1 && work_from(task_axes) < kLeastTaskWork) --task_axes;
  std::vector<Dim> tasks = subrange(stage.axes, 0, task_axes);
  const std::vector<Dim> middle = subrange(stage.axes, task_axes, last);

  const bool in_lanes = suits_lanes(stage);
  const int64_t chunk =
      round_up(ceil_div(kChunkWork, reductions.length), in_lanes ? kChunkStep : 1);
  Dim begin = 0;
  Dim end = innermost.extent();
  Dim task_length = end;
  if (middle.empty() && reductions.outermost > last && end.range().high > 2 * chunk) {
    begin = tasks.emplace_back(Dim::variable(ceil_div(end, chunk))) * chunk;
    end = min(begin + chunk, end);
    task_length = chunk;
  }

  // A longer reduction spends for itself.
  const int64_t weight = std::min<int64_t>(reductions.length, kLeastTaskWork);
  return {product(extents_of(tasks)), 0,
          [=](Translator& code, const Val& first, const Val& limit, const Val&) {
            const int lanes = in_lanes ? code.lanes_for(innermost, stage.expressions()) : 1;
            const auto row = [&] {
              code.vector_loop(innermost, begin, end, lanes, [&] { code.store(stage.stores); });
            };
            code.function().loop(first, limit, 1, [&](const Val& task) {
              code.bind_all(tasks, task, [&] {
                code.spend(product(extents_of(middle)) * task_length * weight);
                code.loops(middle, row);
              });
            });
          }};
}

}  // namespace oj
