#include "core/session/variants.h"

#include "core/base/log.h"

namespace oj {
namespace {

/// `variant` with the fact that a run found, and without those that came after it.
Variant revised(const Variant& variant, VariantNeeded needed) {
  Variant next{variant.assumptions, variant.sites};
  const auto stale = std::ranges::find(next.sites, needed.site);
  for (auto site = stale; site != next.sites.end(); ++site) next.assumptions.facts.erase(*site);
  next.sites.erase(stale, next.sites.end());
  next.sites.push_back(needed.site);
  next.assumptions.facts[needed.site] = std::move(needed.value);
  return next;
}

}  // namespace

Variants::Shared Variants::find(FunctionRef<bool(const Variant&)> fits) {
  const std::scoped_lock lock(mutex_);
  const auto found =
      std::ranges::find_if(recent_, [&](const Shared& variant) { return fits(*variant); });
  if (found == recent_.end()) return fits(*original_) ? original_ : nullptr;
  recent_.splice(recent_.begin(), recent_, found);
  return *found;
}

Variants::Shared Variants::obtain(Variant wanted) {
  const auto is_wanted = [&](const Variant& variant) {
    return variant.assumptions == wanted.assumptions;
  };
  if (Shared known = find(is_wanted)) return known;
  if (limit_ == 0)
    unsupported("these inputs need a variant of the model, which max-variants=0 forbids");
  log(LogLevel::Info, "loading a variant of the model");
  SessionStats cost;
  try {
    wanted.executor = loader_.load(wanted.assumptions, cost);
  } catch (const Error& error) {
    // The model made sense until these inputs were taken into account.
    throw error.kind() == ErrorKind::InvalidModel ? Error(ErrorKind::InvalidInput, error.what())
                                                  : error;
  }
  const std::scoped_lock lock(mutex_);
  kernels_compiled_ += cost.kernels_compiled;
  ++variants_made_;
  recent_.push_front(std::make_shared<const Variant>(std::move(wanted)));
  if (std::ssize(recent_) > limit_) recent_.pop_back();
  return recent_.front();
}

std::vector<Datum> Variants::run(const Assumptions& assumptions, std::span<const Datum> inputs,
                                 int threads, const RunOptions& options) {
  Shared variant = find([&](const Variant& known) {
    return known.assumptions.equal_names_are_equal == assumptions.equal_names_are_equal &&
           known.assumptions.fed_initializers == assumptions.fed_initializers;
  });
  if (!variant) variant = obtain({assumptions});
  std::vector<std::string> settled;
  while (true) {
    try {
      return variant->executor->run(inputs, threads, options);
    } catch (VariantNeeded& needed) {
      if (contains(settled, needed.site)) {
        unsupported("{}: a value that fixes a rank or an axis changes during the run",
                    needed.origin);
      }
      settled.push_back(needed.site);
      variant = obtain(revised(*variant, std::move(needed)));
      // What was settled after that site has to be found again.
      std::erase_if(settled,
                    [&](const std::string& site) { return !contains(variant->sites, site); });
    }
  }
}

void Variants::report(SessionStats& stats) const {
  const std::scoped_lock lock(mutex_);
  stats.kernels_compiled += kernels_compiled_;
  stats.variants = variants_made_;
  const bool original_runs = recent_.empty() || !original_->executor->program().has_demands;
  const Executor& latest = *(original_runs ? original_ : recent_.front())->executor;
  stats.flops = latest.flops();
  stats.workspace_bytes = latest.workspace_bytes();
  stats.weight_bytes = latest.artifact().weights.size;
}

int64_t Variants::trim() const {
  int64_t bytes = original_->executor->trim();
  const std::scoped_lock lock(mutex_);
  for (const Shared& variant : recent_) bytes += variant->executor->trim();
  return bytes;
}

}  // namespace oj
