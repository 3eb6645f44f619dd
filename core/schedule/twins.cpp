#include "core/schedule/twins.h"

#include "core/ir/kernel.h"

namespace oj {

Value Twins::eldest(const Value& constant) {
  // Comparing a smaller one would take longer than making it again.
  constexpr int64_t kLeastElements = 4096;
  const Compute* recipe = constant.recipe();
  if (recipe == nullptr || product(constant.shape()).value() < kLeastElements) return constant;
  if (const auto found = known_.find(constant); found != known_.end()) return found->second;

  const KernelCall call = extract_kernel({.stages = {*recipe}});
  std::string key =
      format("{} {} {}", constant.type(), bracketed(call.parameters), call.kernel.text);
  for (const Value& buffer : call.buffers)
    key += buffer == recipe->output() ? " result" : format(" {}", eldest(buffer).id());
  return known_[constant] = by_recipe_.try_emplace(std::move(key), constant).first->second;
}

}  // namespace oj
