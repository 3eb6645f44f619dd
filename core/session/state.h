#pragma once

#include <atomic>
#include <string>
#include <utility>
#include <vector>

#include "core/os/fork.h"
#include "core/runtime/transfers.h"
#include "core/session/session.h"

namespace oj {

/// Values that pass from the outputs of one run to the inputs of the next. It serves one caller at
/// a time, and refuses a second.
class State {
 public:
  /// An output's name and an input's. A `*` in both stands for the same text, which is any.
  using Names = std::pair<std::string, std::string>;

  /// Throws InvalidInput if a name is unknown, or the types of a pair differ.
  State(const Signature& model, const std::vector<Names>& ties);

  /// An independent state that holds the same values.
  State(const State& other);
  State& operator=(const State&) = delete;

  /// The model as a run with this state sees it: without the tied outputs, and with the tied inputs
  /// as overridable ones.
  const Signature& signature() const { return signature_; }

  /// As Session::run, by `signature()`. The state changes only if the run succeeds.
  std::vector<Datum> run(const Session& session, std::span<const Datum> inputs,
                         const RunOptions& options);

  /// A copy of what the next run gets for a tied input; none if no run has left anything.
  Datum value(std::string_view input) const;

  void reset();

  /// The name of a tied input; null past the last.
  const char* tied_input(size_t index) const;

 private:
  struct Tie {
    size_t input;  ///< Among the model's inputs and then its overridable initialisers.
    size_t output;
    Datum value;  ///< Its tensor may be on a device, and may have room to grow.
  };
  class Turn;

  void tie(size_t output, size_t input);
  const Port& port(size_t input) const;
  Datum first_value(const Tie& tie, std::span<const Datum> arguments, bool prefers_growth) const;
  std::vector<Datum> run_from_start(const Session& session, std::vector<Datum> arguments,
                                    const RunOptions& options) const;

  Signature model_;
  Signature signature_;
  std::vector<size_t> input_positions_;  // In the model, for each input of `signature_`.
  std::vector<size_t> output_positions_;
  std::vector<Tie> ties_;
  mutable UndoLog undo_;
  ForkSafeMutex changing_ties_;  // So that the child of a fork never finds them half changed.
  mutable std::atomic<int64_t> user_ = 0;  // The generation of the process that is using it.
};

}  // namespace oj
