// The generator for work that the data mostly rules out, such as the tiles of a Winograd
// convolution that have to be summed directly. A mask would still compute them, so this branches.
#include "jit/cpu/schedule.h"

namespace oj {
namespace {

std::vector<Expr> conjuncts_of(const Expr& mask) {
  if (mask.op() != Op::And) return {mask};
  return concatenated(conjuncts_of(mask[0]), conjuncts_of(mask[1]));
}

std::optional<Expr> find_condition(const Compute& stage) {
  const std::vector<Dim> inner = subrange(stage.axes, 1);
  for (const Expr& condition : conjuncts_of(stage.stores.front().mask)) {
    const auto is_used = [&](const Dim& axis) { return condition.depends_on(axis); };
    const auto is_masked = [&](const Store& store) {
      return std::ranges::any_of(conjuncts_of(store.mask),
                                 [&](const Expr& part) { return part.same_as(condition); });
    };
    if (condition->has_reduction && !inner.empty() && std::ranges::none_of(inner, is_used) &&
        std::ranges::all_of(stage.stores, is_masked))
      return condition;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Schedule> schedule_conditional(const Compute& stage, const Target& target) {
  const std::optional<Expr> condition = find_condition(stage);
  if (!condition) return std::nullopt;
  Compute rest{subrange(stage.axes, 1), stage.stores};
  for (Store& store : rest.stores) {
    for (const Expr& part : conjuncts_of(std::exchange(store.mask, true))) {
      if (!part.same_as(*condition)) store.mask = store.mask & part;
    }
  }
  const Schedule inner = schedule_stage(rest, target);
  const Dim first = stage.axes.front();
  return Schedule{first.extent(), inner.scratch_bytes,
                  [=](Translator& code, const Val& begin, const Val& end, const Val& scratch) {
                    code.function().loop(begin, end, 1, [&](const Val& task) {
                      code.bind(first, task, [&] {
                        code.guarded(code(*condition), [&] {
                          inner.emit(code, code(Dim(0)), code(inner.tasks), scratch);
                        });
                      });
                    });
                  }};
}

}  // namespace oj
