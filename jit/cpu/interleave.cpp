// The generator for a last axis that is too short for lanes, as when an image's planes become
// pixels. Lanes go along the axis before it, and the few vectors are shuffled into one store.
#include "jit/cpu/generators.h"

namespace oj {
namespace {

void store_pixels(Translator& code, const Compute& stage, const Val& first, int lanes,
                  const std::optional<Val>& end) {
  const Store& store = stage.stores.front();
  const Dim& plane = stage.axes.back();
  const Dim& pixel = stage.axes[stage.axes.size() - 2];
  const auto planes = static_cast<int>(plane.extent().value());
  code.bind_lanes(pixel, first, lanes, end, [&] {
    std::vector<Val> parts;
    parts.reserve(planes);
    for (int i = 0; i < planes; ++i)
      parts.push_back(splat(code(substitute(store.value, {{plane, i}})), lanes));
    std::vector<int> picks(static_cast<size_t>(planes) * lanes);
    for (int i = 0; i < planes * lanes; ++i) picks[i] = i % planes * lanes + i / planes;
    const Val joined = join_lanes(parts);
    const Val mixed = pick_lanes(joined, joined, picks);

    const Dim element = Dim::variable(pixel.extent() * planes);
    const Dim place = substitute(store.offset(), {{pixel, 0}, {plane, element}});
    const Expr stand_in = load_at(store.target, {place});
    code.bind_lanes(element, first * planes, planes * lanes, end ? *end * planes : end, [&] {
      code.provide(stand_in, mixed);
      code.store({{store.target, {place}, stand_in}});
    });
  });
}

}  // namespace

StageCode interleave_generator(const Compute& stage, const LoopPlan& plan) {
  const Dim& pixel = plan.vector_axis;
  const int lanes = plan.lanes;
  std::vector<Dim> tasks = subrange(stage.axes, 0, plan.task_axes);
  const Dim start =
      tasks.emplace_back(Dim::variable(ceil_div(pixel.extent(), plan.chunk))) * plan.chunk;
  const Dim length = min(pixel.extent() - start, plan.chunk);
  return {product(extents_of(tasks)), 0,
          [=](Translator& code, const Val& begin, const Val& end, const Val&) {
            emit::Function& f = code.function();
            code.loop_tasks(tasks, begin, end, [&] {
              const Val whole = code(start + floor_div(length, lanes) * lanes);
              const Val all = code(start + length);
              code.spend(length);
              f.loop(code(start), whole, lanes,
                     [&](const Val& first) { store_pixels(code, stage, first, lanes, {}); });
              if (is_multiple(length, lanes)) return;
              f.when(whole < all, [&] { store_pixels(code, stage, whole, lanes, all); });
            });
          }};
}

}  // namespace oj
