#pragma once

#include <future>
#include <list>
#include <memory>
#include <vector>

#include "core/session/loader.h"

namespace oj {

/// A model compiled under some assumptions.
struct Variant {
  Assumptions assumptions;
  std::vector<std::string> sites;  ///< Of its facts, in the order in which runs met them.
  std::shared_ptr<const Executor> executor;
};

/// The variants that a session has needed since it loaded. The least recently used goes first.
class Variants {
 public:
  Variants(Loader& loader, Variant original, int limit)
      : loader_(loader),
        original_(std::make_shared<const Variant>(std::move(original))),
        limit_(limit) {}

  const Variant& original() const { return *original_; }

  /// Runs the variant that fits `inputs`, compiling whichever it lacks on the way. `assumptions`
  /// are those that follow from the inputs' shapes and presence.
  ///
  /// A variant loads on a thread of its own, which holds `owner` to keep this and the loader alive.
  /// So a run that is cancelled stops waiting at once, and a later one finds the variant ready.
  std::vector<Datum> run(const Assumptions& assumptions, std::span<const Datum> inputs, int threads,
                         const RunOptions& options, const std::shared_ptr<void>& owner);

  /// Cancels the loads that are under way, and any later ones.
  void stop_loading() { is_stopped_ = true; }

  /// Adds what compiling the variants has cost, and takes the figures of the latest run.
  void report(SessionStats& stats) const;

  /// Trims the executor of each.
  int64_t trim() const;

 private:
  using Shared = std::shared_ptr<const Variant>;

  struct Loading {
    Assumptions assumptions;
    std::shared_future<Shared> outcome;
    int64_t generation = fork_generation();  ///< The child of a fork does not have its thread.
  };

  Shared find(FunctionRef<bool(const Variant&)> fits);
  Shared obtain(Variant wanted, const RunOptions& options, const std::shared_ptr<void>& owner);
  std::shared_future<Shared> start_loading(Variant wanted, const std::shared_ptr<void>& owner);
  Shared load(Variant wanted);
  std::shared_ptr<const Executor> load_between_forks(const Assumptions& assumptions,
                                                     SessionStats& cost);

  Loader& loader_;
  Shared original_;
  int limit_;
  mutable ForkSafeMutex mutex_;
  std::list<Shared> recent_;
  std::list<Loading> loading_;
  std::atomic<bool> is_stopped_ = false;
  std::shared_ptr<const int> waiters_ = std::make_shared<int>();  ///< Each waiting run has a copy.
  int64_t kernels_compiled_ = 0;
  int64_t variants_made_ = 0;
};

}  // namespace oj
