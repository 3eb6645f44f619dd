#include "core/schedule/cases.h"

#include "core/runtime/thread_pool.h"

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
  if (open == strip.stages.end()) return cases.push_back({condition, extract_kernel(strip)});
  for (const Dim& holds : {open->condition, 1 - open->condition})
    add_cases(condition * holds, assuming(holds, strip), cases);
}

std::vector<Case> cases_of(const Node& node) {
  std::vector<Case> cases;
  const auto* compute = node.as<Compute>();
  if (compute != nullptr && !reshape_source(*compute)) add_cases(1, {.stages = {*compute}}, cases);
  if (const auto* strip = node.as<Strip>()) add_cases(1, *strip, cases);
  return cases;
}

}  // namespace

std::vector<Case> KernelExtractor::next() {
  // Enough to keep the cores busy, and few enough to take little memory.
  constexpr size_t kBatch = 256;
  if (taken_ == batch_.size()) {
    nodes_ = nodes_.subspan(std::exchange(taken_, 0));
    batch_.assign(std::min(kBatch, nodes_.size()), {});
    parallel_jobs(batch_.size(), [&](size_t i) { batch_[i] = cases_of(nodes_[i]); });
  }
  return std::move(batch_[taken_++]);
}

}  // namespace oj
