#pragma once

#include <vector>

#include "core/os/fork.h"
#include "core/runtime/executable.h"

// Copies between tensors that may be on a device, and may have room to grow.

namespace oj {

/// The size for a block of `old_bytes` that has to hold `bytes`. The extra room keeps sizes that
/// creep up from reallocating on every run, and untouched pages are free.
inline int64_t with_headroom(int64_t bytes, int64_t old_bytes) {
  return std::max(bytes, old_bytes + old_bytes / 2);
}

/// Null for the host's.
inline const DeviceMemory* memory_of(const Tensor& tensor) {
  return tensor.device_buffer() == nullptr ? nullptr : &tensor.device_buffer()->memory();
}

/// An uninitialised tensor in `memory`, which is null for the host's.
Tensor allocate_in(const DeviceMemory* memory, DType dtype, Extents shape);

/// Some rows along one axis of two tensors, whose other axes are equal.
struct Rows {
  size_t axis = 0;
  int64_t count = 0;
  int64_t first_read = 0;
  int64_t first_written = 0;
};

Transfer transfer_of(const Tensor& from, const Tensor& to, const Rows& rows);

/// The same for all of two tensors of one shape.
Transfer transfer_of(const Tensor& from, const Tensor& to);

/// For a transfer between two host addresses.
void copy_on_host(const Transfer& transfer, int threads);

/// Makes a transfer outside a run, and waits for it.
void copy_now(const Transfer& transfer);

/// A plain tensor of its own with the elements of any tensor.
Tensor plain_copy(const Tensor& tensor);

/// The rows that a run has overwritten in place. A run that fails, starts again or is cut off by a
/// fork has to leave them as they were.
class UndoLog {
 public:
  /// `saved` holds what `tensor` had along `axis`, from row `first` on.
  void add(Tensor tensor, Tensor saved, size_t axis, int64_t first);

  /// Puts back all that was saved, and forgets it.
  void roll_back();

  void clear();

 private:
  struct Entry {
    Tensor tensor;
    Tensor saved;
    Rows rows;
  };

  ForkSafeMutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace oj
