#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/base/cancellation.h"
#include "core/base/tensor.h"

namespace oj {

struct Instrumentation;
class CallLog;
class UndoLog;

/// What one step of a run did.
struct StepRecord {
  std::string name;                ///< The kernel's symbol, or the routine.
  std::vector<std::string> nodes;  ///< The ONNX nodes behind it.
  std::string result;              ///< Type and shape of what it wrote.
  double start_seconds = 0;        ///< Since the run began.
  double seconds = 0;
  int64_t flops = 0;  ///< Of its matrix products and convolutions, two to a multiply-add.
  int64_t bytes = 0;  ///< Of all the buffers that it reads and writes.
  std::string plan;   ///< How a kernel computes its results.
  int64_t tasks = 0;  ///< Into how many a kernel's work is split.
};

/// How one run differs from the usual.
struct RunOptions {
  using Clock = StopConditions::Clock;

  StopConditions stop;

  /// Where the outputs go, by position; an unset tensor leaves that output to be allocated. A
  /// destination must have its output's type and shape, and must not overlap an input. But it may
  /// be the very memory of the input that its output extends.
  std::span<const Tensor> destinations;

  /// If set, receives a record of every step.
  std::vector<StepRecord>* profile = nullptr;

  /// If set, the steps that it selects are reported as they run.
  const Instrumentation* instrumentation = nullptr;

  /// Which outputs to compute, by position; all of them if it is empty. The others come back as
  /// none, and the steps that only they need are skipped.
  std::vector<bool> wanted;

  /// Which outputs a state keeps, by position. Those of them that grow come back with spare
  /// capacity, and stay in the memory where they were made. Fed back, they grow in place.
  std::vector<bool> tied;

  /// Records the rows that a run overwrites in place, in a state or in a destination. Without it,
  /// nothing grows in place.
  UndoLog* undo = nullptr;

  /// Of a decoder's logits, the caller needs only this many of the last positions. It may get more.
  int64_t last_positions = kInt64Max;

  /// Keeps a run that starts again from calling a custom operator twice.
  CallLog* calls = nullptr;

  /// If set, the run adds its strings to this table, or leaves a new one here. Inputs that are in
  /// that table already are not read again, so a state's strings cost nothing to feed back.
  std::shared_ptr<StringTable>* strings = nullptr;

  bool is_tied(size_t output) const { return output < tied.size() && tied[output]; }
};

}  // namespace oj
