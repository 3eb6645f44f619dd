#pragma once

#include <atomic>
#include <string>
#include <utility>
#include <vector>

#include "core/os/fork.h"
#include "core/runtime/transfers.h"
#include "core/session/session.h"
#include "core/session/ties.h"

namespace oj {

/// Values that pass from the outputs of one run to the inputs of the next. It serves one caller at
/// a time, and refuses a second.
class State {
 public:
  explicit State(std::shared_ptr<const Ties> ties);

  /// An independent state that holds the same values.
  State(const State& other);
  State& operator=(const State&) = delete;

  /// As Session::run, by the signature of its ties. The state changes only if the run succeeds.
  std::vector<Datum> run(const Session& session, std::span<const Datum> inputs,
                         const RunOptions& options);

  /// A copy of what the next run gets for a tied input; none if no run has left anything.
  Datum value(std::string_view input) const;

  void reset();

  /// The name of a tied input; null past the last.
  const char* tied_input(size_t index) const;

 private:
  using Tie = Ties::Tie;
  class Turn;

  const std::vector<Tie>& all() const { return ties_->all(); }
  std::vector<Datum> run_from_start(const Session& session, std::vector<Datum> arguments,
                                    const RunOptions& options) const;

  std::shared_ptr<const Ties> ties_;
  std::vector<Datum> values_;  // For each tie. A tensor may be on a device, with room to grow.
  mutable UndoLog undo_;
  std::shared_ptr<StringTable> strings_;  // Of the tied strings, and of others that runs have seen.
  int64_t most_string_bytes_ = 0;
  ForkSafeMutex changing_values_;  // So that the child of a fork never finds them half changed.
  mutable std::atomic<int64_t> user_ = 0;  // The generation of the process that is using it.
};

}  // namespace oj
