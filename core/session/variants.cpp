#include "core/session/variants.h"

#include "core/os/log.h"
#include "core/os/threads.h"

namespace oj {
namespace {

constexpr std::chrono::seconds kNoTime{0};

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

Variants::Shared Variants::obtain(Variant wanted, const RunOptions& options,
                                  const std::shared_ptr<void>& owner) {
  const auto is_wanted = [&](const Variant& variant) {
    return variant.assumptions == wanted.assumptions;
  };
  if (Shared known = find(is_wanted)) return known;
  if (limit_ == 0)
    unsupported("these inputs need a variant of the model, which max-variants=0 forbids");
  Cancellation cancellation("the run", options.stop);
  cancellation.check();
  const std::shared_ptr<const int> waiting = waiters_;
  const std::shared_future<Shared> outcome = start_loading(std::move(wanted), owner);
  while (outcome.wait_for(kPollInterval) != std::future_status::ready) cancellation.check();
  try {
    return outcome.get();
  } catch (const Error& error) {
    // The model compiled without these assumptions, so the inputs are at fault.
    throw Error(error.kind() == ErrorKind::InvalidModel ? ErrorKind::InvalidInput : error.kind(),
                error.what());
  }
}

std::shared_future<Variants::Shared> Variants::start_loading(Variant wanted,
                                                             const std::shared_ptr<void>& owner) {
  std::unique_lock lock(mutex_);
  std::erase_if(loading_, [](const Loading& load) {
    return load.generation != fork_generation() ||
           load.outcome.wait_for(kNoTime) == std::future_status::ready;
  });
  const auto same = std::ranges::find(loading_, wanted.assumptions, &Loading::assumptions);
  if (same != loading_.end()) return same->outcome;
  const auto promise = std::make_shared<std::promise<Shared>>();
  std::shared_future<Shared> outcome =
      loading_.emplace_back(Loading{wanted.assumptions, promise->get_future()}).outcome;
  lock.unlock();

  log(LogLevel::Info,
      "this run needs a variant of the model, which is compiled unless it is cached");
  const auto work = [this, owner, promise, wanted = std::move(wanted)] {
    try {
      promise->set_value(load(wanted));
    } catch (...) {
      promise->set_exception(std::current_exception());
    }
  };
  if (!start_thread("onnxjit-variant", work)) work();
  return outcome;
}

/// A load that no run waits for must not hold up a fork, so it starts again afterwards.
std::shared_ptr<const Executor> Variants::load_between_forks(const Assumptions& assumptions,
                                                             SessionStats& cost) {
  const StopConditions stop{.cancelled = &is_stopped_, .interrupted = [&] {
                              return waiters_.use_count() == 1 && ForkDelay::is_awaited();
                            }};
  while (true) {
    const Cancellation cancellation("the load", stop);
    try {
      return loader_.load(assumptions, cost);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Cancelled || is_stopped_) throw;
    }
  }
}

Variants::Shared Variants::load(Variant wanted) {
  SessionStats cost;
  wanted.executor = load_between_forks(wanted.assumptions, cost);
  const std::scoped_lock lock(mutex_);
  kernels_compiled_ += cost.kernels_compiled;
  ++variants_made_;
  std::erase_if(loading_,
                [&](const Loading& load) { return load.assumptions == wanted.assumptions; });
  recent_.push_front(std::make_shared<const Variant>(std::move(wanted)));
  if (std::ssize(recent_) > limit_) recent_.pop_back();
  return recent_.front();
}

std::vector<Datum> Variants::run(const Assumptions& assumptions, std::span<const Datum> inputs,
                                 int threads, const RunOptions& options,
                                 const std::shared_ptr<void>& owner) {
  Shared variant = find([&](const Variant& known) {
    return known.assumptions.equal_names_are_equal == assumptions.equal_names_are_equal &&
           known.assumptions.input_shapes == assumptions.input_shapes &&
           known.assumptions.fed_initializers == assumptions.fed_initializers;
  });
  if (!variant) variant = obtain({assumptions}, options, owner);
  std::vector<std::string> settled;
  while (true) {
    try {
      return variant->executor->run(inputs, threads, options);
    } catch (VariantNeeded& needed) {
      // A fact that this run has already seen with another value changes within a loop.
      if (contains(settled, needed.site)) needed.value = {};
      settled.push_back(needed.site);
      variant = obtain(revised(*variant, std::move(needed)), options, owner);
      // The facts that came after that site have to be found again.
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
  stats.weight_bytes = weight_bytes(latest.program());
}

int64_t Variants::trim() const {
  int64_t bytes = original_->executor->trim();
  const std::scoped_lock lock(mutex_);
  for (const Shared& variant : recent_) bytes += variant->executor->trim();
  return bytes;
}

}  // namespace oj
