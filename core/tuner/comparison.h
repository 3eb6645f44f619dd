#pragma once

#include <set>

#include "core/session/session.h"

namespace oj {

using NodeSet = std::set<std::string>;

/// The times of one session's steps on some inputs.
class Timings {
 public:
  void add(const std::vector<StepRecord>& run) { runs_.push_back(run); }

  /// `nodes`, and all that share a step with one of them.
  NodeSet fused_with(const NodeSet& nodes) const;

  /// The typical time of the steps that have some of `nodes`, or only nodes of `around`.
  double seconds(const NodeSet& nodes, const NodeSet& around) const;

 private:
  std::vector<std::vector<StepRecord>> runs_;
};

/// Runs sessions on the same inputs, and compares their times and their results.
class Comparison {
 public:
  /// Both must outlive it.
  Comparison(std::span<const Datum> inputs, const StopConditions& stop)
      : inputs_(inputs), stop_(stop) {}

  /// Takes the results of `session` as the right ones.
  void expect_results_of(const Session& session);

  /// Whether the results differ from those by no more than the session's precision explains.
  bool gives_expected_results(const Session& session) const;

  /// Each of these has the sessions take turns for about `seconds`, but at least once.
  std::vector<Timings> time_steps(const std::vector<const Session*>& sessions,
                                  double seconds) const;
  std::vector<double> time_runs(const std::vector<const Session*>& sessions, double seconds) const;

 private:
  void take_turns(const std::vector<const Session*>& sessions, double seconds,
                  FunctionRef<void(size_t session)> run) const;

  std::span<const Datum> inputs_;
  const StopConditions& stop_;
  std::vector<std::optional<Datum>> expected_;  // Absent for an output that is random.
};

}  // namespace oj
