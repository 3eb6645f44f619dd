#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/base/cancellation.h"
#include "core/base/tensor.h"

namespace oj {

struct Instrumentation;

/// What one step of a run did.
struct StepRecord {
  std::string name;                ///< The kernel's symbol, or the routine.
  std::vector<std::string> nodes;  ///< The ONNX nodes behind it.
  std::string result;              ///< Type and shape of what it wrote.
  double start_seconds = 0;        ///< Since the run began.
  double seconds = 0;
  int64_t flops = 0;  ///< Of its matrix products and convolutions, two to a multiply-add.
  int64_t bytes = 0;  ///< Of all the buffers that it reads and writes.
};

/// An output that the caller will feed back as an input, and so need not be dense.
struct Room {
  size_t input;
  size_t output;
  Tensor buffer;  ///< If set, the input is its corner, and the run may write to the rest.
  Tensor grown;   ///< If the run sets it, the output is its corner.
};

/// How one run differs from the usual.
struct RunOptions {
  using Clock = StopConditions::Clock;

  StopConditions stop;

  /// Where the outputs go, by position; an unset tensor leaves that output to be allocated. A
  /// destination must have its output's type and shape, and must not overlap an input.
  std::span<const Tensor> destinations;

  /// If set, receives a record of every step.
  std::vector<StepRecord>* profile = nullptr;

  /// If set, the steps that it selects are reported as they run.
  const Instrumentation* instrumentation = nullptr;

  std::span<Room> rooms;

  /// Memory that each output takes if that is of its size, by position.
  std::span<const Tensor> offers;
};

}  // namespace oj
