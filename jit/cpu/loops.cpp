// Plain loops, for any Compute.
#include "jit/cpu/generators.h"

namespace oj {
namespace {

/// Whole vectors take the interior's short cut. The two borders share one copy of the full code.
void emit_row(Translator& code, const Compute& stage, const LoopPlan& plan, const Dim& begin,
              const Dim& end) {
  const Dim& axis = stage.axes.back();
  const auto in_full = [&] { code.store(stage.stores); };
  if (!plan.interior) return code.vector_loop(axis, begin, end, plan.lanes, in_full);

  // All of these count vectors, which shows the translator that its loops are aligned.
  const LoopPlan::Interior& interior = *plan.interior;
  const int lanes = plan.lanes;
  const Dim first = min(ceil_div(max(begin, interior.begin), lanes), floor_div(end, lanes));
  const Dim last = max(floor_div(min(end, interior.end), lanes), first);
  const Dim start = Dim::variable(kMaxExtent);
  const Dim stop = Dim::variable(kMaxExtent);
  const Dim side = Dim::variable(2);
  code.loop(side, [&] {
    const Val is_left = equal(code(side), 0);
    code.bind(start, select(is_left, code(floor_div(begin, lanes)), code(last)), [&] {
      code.bind(stop, select(is_left, code(first * lanes), code(end)),
                [&] { code.vector_loop(axis, start * lanes, stop, lanes, in_full); });
    });
  });
  const Dim count = Dim::variable(kMaxExtent);
  code.guarded(code(last - first) > 0, [&] {
    code.bind(start, code(first), [&] {
      code.bind(count, code(last - first), [&] {
        code.vector_loop(axis, start * lanes, (start + count) * lanes, interior.lanes,
                         [&] { code.store(interior.stores); });
      });
    });
  });
}

}  // namespace

StageCode loops_generator(const Compute& stage, const LoopPlan& plan) {
  if (stage.axes.empty()) {
    return {1, 0, [stage](Translator& code, const Val&, const Val&, const Val&) {
              code.store(stage.stores);
            }};
  }
  std::vector<Dim> tasks = subrange(stage.axes, 0, plan.task_axes);
  const std::vector<Dim> middle = subrange(stage.axes, plan.task_axes, stage.axes.size() - 1);
  Dim begin = 0;
  Dim end = stage.axes.back().extent();
  Dim task_length = end;
  if (plan.chunk > 0) {
    begin = tasks.emplace_back(Dim::variable(ceil_div(end, plan.chunk))) * plan.chunk;
    end = min(begin + plan.chunk, end);
    task_length = plan.chunk;
  }
  const Dim work =
      product(extents_of(middle)) * task_length * std::min(plan.terms, kMostCountedTerms);
  return {product(extents_of(tasks)), 0,
          [=](Translator& code, const Val& first, const Val& limit, const Val&) {
            code.loop_tasks(tasks, first, limit, [&] {
              code.spend(work);
              code.loops(middle, [&] { emit_row(code, stage, plan, begin, end); });
            });
          }};
}

}  // namespace oj
