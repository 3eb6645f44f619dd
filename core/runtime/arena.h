#pragma once

#include <span>
#include <vector>

#include "core/runtime/executable.h"
#include "core/runtime/program.h"

namespace oj {

/// The workspace of one block in one memory. A device limits the size of a buffer, so it may take
/// several.
class Arena {
 public:
  /// `device` is null for the host's memory.
  Arena(BackendId memory, const DeviceMemory* device) : memory_(memory), device_(device) {}

  /// Sets `addresses` for the Arena slots of `segment` that are in this memory, so that no two that
  /// are alive at once overlap. Lifetimes were fixed when the model was compiled. `footprints` has
  /// the bytes that each slot takes. Returns whether the arena had to move, which leaves the
  /// addresses of its other segments stale.
  bool lay_out(const Program& program, const Segment& segment, std::span<const int64_t> footprints,
               std::vector<Address>& addresses);

  int64_t bytes() const;

 private:
  /// Returns whether it had to allocate.
  bool reserve(size_t buffer, int64_t bytes);
  int64_t largest_buffer() const { return device_ ? device_->largest_buffer() : kLargestBlock; }

  BackendId memory_;
  const DeviceMemory* device_;
  std::vector<Tensor> buffers_;
};

}  // namespace oj
