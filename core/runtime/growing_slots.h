#pragma once

#include "core/runtime/frame.h"

// A Growing slot is an input with more rows joined to it, such as a decoder's present keys. It lies
// in its past's memory if the caller has lent that: a state does so by feeding back a tensor that
// can grow, and any caller by giving the input's own memory as the output's destination.

namespace oj {

/// One Growing slot in one run, whose length has been evaluated.
class GrowingSlot {
 public:
  GrowingSlot(const Executor& executor, Frame& frame, const RunOptions& options, SlotId id);

  /// The rows that its memory will have. A segment needs this on entry, for its strides.
  int64_t capacity() const;

  /// The row at which its kernel has to stop storing, which a segment also needs on entry.
  int64_t end() const { return is_in_place() ? frame_[growth_.needed] : length_; }

  /// Gives it that memory, with the rows that it keeps of its past. `destination` may be null.
  void start(const Tensor* destination, int threads) const;

 private:
  bool is_in_place() const;

  Frame& frame_;
  const RunOptions& options_;
  SlotId id_;
  const Slot& slot_;
  Growth growth_;
  const DeviceMemory* memory_;
  const Tensor& past_;
  int64_t length_;
  int64_t kept_;
};

}  // namespace oj
