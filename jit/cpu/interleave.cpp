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

Generator interleave_generator(const Compute& stage, const LoopPlan& plan) {
  const Dim& pixel = plan.vector_axis;
  const int lanes = plan.lanes;
  const std::vector<Dim> tasks = subrange(stage.axes, 0, plan.task_axes);
  return {product(extents_of(tasks)), 0,
          [=](Translator& code, const Val& begin, const Val& end, const Val&) {
            emit::Function& f = code.function();
            const Val whole = code(floor_div(pixel.extent(), lanes) * lanes);
            const Val all = code(pixel.extent());
            f.loop(begin, end, 1, [&](const Val& task) {
              code.bind_all(tasks, task, [&] {
                code.spend(pixel.extent());
                f.loop(f.index(0), whole, lanes,
                       [&](const Val& first) { store_pixels(code, stage, first, lanes, {}); });
                f.when(whole < all, [&] { store_pixels(code, stage, whole, lanes, all); });
              });
            });
          }};
}

}  // namespace oj
