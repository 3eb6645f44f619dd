#include "core/schedule/cases.h"

#include "core/runtime/thread_pool.h"

namespace oj {
namespace {

/// The stages of `strip` that run where `holds` is 1. Locals that they do not write are dropped,
/// and so is a loop of steps that they do not use.
Strip assuming(const Dim& holds, Strip strip) {
  std::erase_if(strip.stages, [&](const Compute& stage) {
    return stage.condition != 1 && stage.condition != holds;
  });
  ValueSet written;
  for (Compute& stage : strip.stages) {
    stage.condition = 1;
    for (const Store& store : stage.stores) written.insert(store.target);
  }
  std::erase_if(strip.locals, [&](const Value& local) { return !written.contains(local); });
  const auto uses_step = [&](const Compute& stage) {
    return std::ranges::any_of(stage.stores, [&](const Store& store) {
      return store.value.depends_on(*strip.step) || store.offset().depends_on(*strip.step);
    });
  };
  if (strip.step && std::ranges::none_of(strip.stages, uses_step)) strip.step.reset();
  return strip;
}

void add_cases(const Strip& strip, std::vector<Case>& cases) {
  std::vector<Dim> conditions;
  for (const Compute& stage : strip.stages) {
    if (stage.condition != 1 && !contains(conditions, stage.condition))
      conditions.push_back(stage.condition);
  }
  if (conditions.empty()) return cases.push_back({1, extract_kernel(strip)});
  for (const Dim& holds : conditions) {
    if (holds != 0) cases.push_back({holds, extract_kernel(assuming(holds, strip))});
  }
}

std::vector<Case> cases_of(const Node& node) {
  std::vector<Case> cases;
  const auto* compute = node.as<Compute>();
  if (compute != nullptr && !reshape_source(*compute)) add_cases({.stages = {*compute}}, cases);
  if (const auto* strip = node.as<Strip>()) add_cases(*strip, cases);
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
