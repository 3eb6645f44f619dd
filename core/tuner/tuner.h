#pragma once

#include "core/session/loader.h"
#include "core/tuner/comparison.h"

namespace oj {

/// As oj_tuning describes it.
struct TuningReport {
  int64_t candidates = 0;
  int64_t tried = 0;
  int64_t rejected = 0;
  int64_t changed = 0;
  double seconds_before = 0;
  double seconds_after = 0;
};

/// Times the plans of a model's steps within the whole model, and stores the fastest in the cache.
///
/// It is a coordinate descent over the decisions of lowering. Each round compiles the model once,
/// with one further alternative in every step that has any left, and runs it in turns with the best
/// model so far. Each alternative is then judged by the time of its own steps.
class Tuner {
 public:
  /// Loads the model as the cost model plans it. Throws InvalidInput if it cannot be tuned.
  Tuner(const ModelLocation& model, const Options& options, double seconds,
        const StopConditions& stop);

  const Signature& signature() const { return untuned_.session->signature(); }

  /// If it is stopped, it throws Cancelled, and what it has found so far stays stored.
  TuningReport tune(std::span<const Datum> inputs,
                    FunctionRef<void(const TuningReport&)> on_progress);

 private:
  using Clock = StopConditions::Clock;

  /// The model as compiled with some winners, and the decisions that this took.
  struct Candidate {
    Winners winners;
    std::shared_ptr<std::vector<Decision>> decisions;
    std::shared_ptr<const Session> session;
  };

  struct Change {
    Decision decision;
    std::string alternative;
  };

  Candidate compile(Winners winners);
  double seconds_left() const;

  /// The alternatives of one of the best model's decisions that are still to be tried.
  std::vector<std::string> untried(const Decision& decision) const;
  std::vector<Change> next_changes() const;
  void try_changes(const Comparison& comparison, const std::vector<Change>& changes);
  void count();
  void finish(const Comparison& comparison);

  ModelLocation model_;
  Options options_;
  const StopConditions& stop_;
  Clock::time_point deadline_;
  Loader store_;
  double compile_seconds_ = 0;
  Candidate untuned_;
  Candidate best_;
  Timings best_timings_;
  std::set<std::pair<std::string, std::string>> tried_;  // By key and alternative.
  TuningReport report_;
};

}  // namespace oj
