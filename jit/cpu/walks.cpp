// The generator for a Follow, which is how a row goes through a decision tree. Each step of a walk
// waits for loads that the last one led to, so several walks take their steps in turn.
#include "jit/cpu/generators.h"

namespace oj {
namespace {

// Walks take this many steps before they look whether all have arrived, and then fewer each time.
constexpr int64_t kFirstSteps = 10;
constexpr int64_t kLaterSteps = 3;

// The walks of one row share the address of its keys, which leaves registers for more of them.
constexpr int kFurtherTrees = 2;

/// One of the walks in flight, and what is done at its end.
struct Walk {
  Expr follow;
  std::vector<Store> stores;
};

/// Moves each cursor once, and returns something other than zero if any did not stay put.
Val take_step(Translator& code, const std::vector<Walk>& walks,
              const std::vector<emit::Variable>& cursors) {
  const emit::Variable moved(code.function().index(0));
  for (size_t i = 0; i < walks.size(); ++i) {
    const Expr& follow = walks[i].follow;
    const Val here = cursors[i].get();
    code.bind(follow->ranges.front().variable, here, [&] { cursors[i].set(code(follow[0])); });
    moved.set(moved.get() | (here ^ cursors[i].get()));
  }
  return moved.get();
}

/// Emits the stage for `in_flight` points: those where `axis` is `place(0)`, `place(1)` and so on.
void walk_together(Translator& code, const Compute& stage, const Dim& axis, int in_flight,
                   FunctionRef<Dim(int)> place) {
  emit::Function& f = code.function();
  std::vector<Walk> walks;
  std::vector<emit::Variable> cursors;
  for (int i = 0; i < in_flight; ++i) {
    const Compute point = stage.rewritten(Substitution(DimMap<Dim>{{axis, place(i)}}));
    walks.push_back({find_all(point.expressions(), Op::Follow).front(), point.stores});
    cursors.emplace_back(code(walks.back().follow[1]));
  }
  const auto take_steps = [&](int64_t count) {
    f.loop(f.index(0), f.index(count), 1, [&](const Val&) { take_step(code, walks, cursors); });
  };
  const int64_t most = walks.front().follow->integer;
  if (most <= kFirstSteps + kLaterSteps) {
    take_steps(most);
  } else {
    take_steps(kFirstSteps - kLaterSteps);
    f.repeat([&] {
      take_steps(kLaterSteps - 1);
      return ~equal(take_step(code, walks, cursors), 0);
    });
  }
  for (size_t i = 0; i < walks.size(); ++i) {
    code.guarded(code(Expr(true)), [&] {
      code.provide(walks[i].follow, cursors[i].get());
      code.store(walks[i].stores);
    });
  }
}

/// Walks `axis` up to `end` in groups. A short last group repeats its last walk.
void walk_along(Translator& code, const Compute& stage, const Dim& axis, const Dim& end,
                int in_flight) {
  code.spend(end * kFirstSteps);
  const Dim group = Dim::variable(ceil_div(end, in_flight));
  const bool is_whole = exact_div(end, in_flight).has_value();
  code.loop(group, [&] {
    walk_together(code, stage, axis, in_flight, [&](int i) {
      return is_whole ? group * in_flight + i : min(group * in_flight + i, end - 1);
    });
  });
}

}  // namespace

StageCode tree_walk_generator(const Compute& stage, const LoopPlan& plan) {
  const auto in_flight = static_cast<int>(plan.tile);
  // Neighbouring rows go through one tree together. The rest each go through several trees at once.
  const Dim row = stage.axes.back();
  const Dim tree = stage.axes.size() > 1 ? stage.axes.front() : Dim::variable(1);
  return {1, 0, [=](Translator& code, const Val&, const Val&, const Val&) {
            const Dim grouped = floor_div(row.extent(), in_flight) * in_flight;
            code.guarded(code(grouped) > 0, [&] {
              code.loop(tree, [&] { walk_along(code, stage, row, grouped, in_flight); });
            });
            code.loop(row, grouped, row.extent(), [&] {
              walk_along(code, stage, tree, tree.extent(), in_flight + kFurtherTrees);
            });
          }};
}

}  // namespace oj
