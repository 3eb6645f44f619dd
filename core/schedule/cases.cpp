#include "core/schedule/cases.h"

namespace oj {
namespace {

/// `strip` where `holds` is 1. Locals that no stage writes any more are dropped.
Strip assuming(const Dim& holds, Strip strip) {
  std::erase_if(strip.stages, [&](const Compute& stage) { return stage.condition == 1 - holds; });
  ValueSet written;
  for (Compute& stage : strip.stages) {
    if (stage.condition == holds) stage.condition = 1;
    for (const Store& store : stage.stores) written.insert(store.target);
  }
  std::erase_if(strip.locals, [&](const Value& local) { return !written.contains(local); });
  return strip;
}

void add_cases(const Dim& condition, const Strip& strip, std::vector<Case>& cases) {
  if (strip.stages.empty() || condition == 0) return;
  const auto open =
      std::ranges::find_if(strip.stages, [](const Compute& stage) { return stage.condition != 1; });
  if (open == strip.stages.end()) return cases.push_back({condition, strip});
  for (const Dim& holds : {open->condition, 1 - open->condition})
    add_cases(condition * holds, assuming(holds, strip), cases);
}

}  // namespace

std::vector<Case> split_into_cases(const Strip& strip) {
  std::vector<Case> cases;
  add_cases(1, strip, cases);
  return cases;
}

}  // namespace oj
