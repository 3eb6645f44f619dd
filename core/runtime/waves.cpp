#include "core/runtime/waves.h"

#include <algorithm>
#include <map>
#include <span>

#include "core/base/util.h"

namespace oj {
namespace {

// No step moves further than this, which bounds how many more values are alive at once.
constexpr size_t kWindow = 48;

bool can_join_wave(const Program& program, const Step& step) {
  const auto* call = std::get_if<KernelStep>(&step.action);
  const auto is_plain = [](const KernelLaunch& launch) { return launch.parts.empty(); };
  return call != nullptr && call->backend == 0 && !program.backends[0].is_accelerator &&
         std::ranges::all_of(call->launches, is_plain);
}

/// The latest waves in which a slot is touched.
struct Use {
  int written = -1;
  int used = -1;
};

/// Gives each step the earliest wave that follows all those that it depends on.
void arrange(const Program& program, std::span<Step> steps) {
  std::map<SlotId, Use> uses;
  const auto use_of = [&](SlotId id) -> Use& {
    return uses[program.slots[id].home == Slot::Home::Alias ? program.slots[id].base : id];
  };
  std::vector<std::vector<Step>> waves;
  std::vector<SlotId> dying;
  for (Step& step : steps) {
    int wave = 0;
    for (const SlotId id : step.inputs) wave = std::max(wave, use_of(id).written + 1);
    for (const SlotId id : step.outputs) wave = std::max(wave, use_of(id).used + 1);
    for (const SlotId id : step.inputs) use_of(id).used = std::max(use_of(id).used, wave);
    for (const SlotId id : step.outputs) use_of(id) = {wave, wave};
    append(dying, std::exchange(step.dying, {}));
    if (wave == std::ssize(waves)) waves.emplace_back();
    step.joins_previous = !waves[wave].empty();
    waves[wave].push_back(std::move(step));
  }
  // No memory is given to another slot within the wave that last uses it.
  for (const SlotId id : dying) {
    const int wave = use_of(id).used;
    (wave < 0 ? waves.back() : waves[wave]).back().dying.push_back(id);
  }
  auto next = steps.begin();
  for (std::vector<Step>& wave : waves) next = std::ranges::move(wave, next).out;
}

}  // namespace

void arrange_in_waves(Program& program) {
  const auto can_join = [&](const Step& step) { return can_join_wave(program, step); };
  for (Block& block : program.blocks) {
    for (Segment& segment : block.segments) {
      for (std::span<Step> rest = segment.steps; !rest.empty();) {
        const std::span<Step> window = rest.first(std::min(rest.size(), kWindow));
        const size_t count = std::ranges::find_if_not(window, can_join) - window.begin();
        arrange(program, window.first(count));
        rest = rest.subspan(std::max<size_t>(count, 1));
      }
    }
  }
}

}  // namespace oj
