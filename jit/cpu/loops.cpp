// Plain loops, for any Compute.
#include "jit/cpu/generators.h"

namespace oj {
namespace {

// A longer reduction polls for cancellation by itself.
constexpr int64_t kMostCountedTerms = 1024;

}  // namespace

Generator loops_generator(const Compute& stage, const LoopPlan& plan) {
  if (stage.axes.empty()) {
    return {1, 0, [stage](Translator& code, const Val&, const Val&, const Val&) {
              code.store(stage.stores);
            }};
  }
  const Dim& innermost = stage.axes.back();
  std::vector<Dim> tasks = subrange(stage.axes, 0, plan.task_axes);
  const std::vector<Dim> middle = subrange(stage.axes, plan.task_axes, stage.axes.size() - 1);
  Dim begin = 0;
  Dim end = innermost.extent();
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
            const auto row = [&] {
              code.vector_loop(innermost, begin, end, plan.lanes,
                               [&] { code.store(stage.stores); });
            };
            code.function().loop(first, limit, 1, [&](const Val& task) {
              code.bind_all(tasks, task, [&] {
                code.spend(work);
                code.loops(middle, row);
              });
            });
          }};
}

}  // namespace oj
