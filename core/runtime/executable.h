#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "core/base/cancellation.h"
#include "core/base/error.h"
#include "core/base/tensor.h"

// What the executor needs of a back end: its memory, its loaded kernels, and a queue to run them.

namespace oj {

/// The fault is the device's and not the model's, so the CPU can take over.
class DeviceFailure : public Error {
 public:
  explicit DeviceFailure(const std::string& message) : Error(ErrorKind::Run, message) {}
};

class DeviceMemory;

/// A block of a device's memory. Only that device's back end knows what is in it.
class DeviceBuffer {
 public:
  explicit DeviceBuffer(const DeviceMemory& memory) : memory_(memory) {}
  DeviceBuffer(const DeviceBuffer&) = delete;
  DeviceBuffer& operator=(const DeviceBuffer&) = delete;
  virtual ~DeviceBuffer() = default;

  const DeviceMemory& memory() const { return memory_; }

 private:
  const DeviceMemory& memory_;
};

/// Where some bytes start: in the host's memory, or else at `offset` in a device's buffer.
struct Address {
  std::byte* host = nullptr;
  const DeviceBuffer* buffer = nullptr;
  int64_t offset = 0;

  static Address of(const Tensor& tensor) { return {tensor.data(), tensor.device_buffer()}; }

  Address operator+(int64_t bytes) const {
    return buffer == nullptr ? Address{host + bytes} : Address{nullptr, buffer, offset + bytes};
  }
  bool operator==(const Address&) const = default;
};

/// A copy of `runs` runs of `run_bytes` bytes. On each side, a run starts a pitch after the last.
struct Transfer {
  Address from;
  Address to;
  int64_t run_bytes = 0;
  int64_t runs = 1;
  int64_t from_pitch = 0;
  int64_t to_pitch = 0;

  bool is_download() const { return from.buffer != nullptr && to.buffer == nullptr; }
};

/// One call of a kernel, with its sizes evaluated.
struct Dispatch {
  size_t kernel = 0;
  std::span<const Address> buffers;
  std::span<const int64_t> parameters;
  int64_t tasks = 0;
  int64_t grain = 1;          ///< On a device, the work items of a task.
  int64_t scratch_bytes = 0;  ///< For each thread, or on a device for each task.
  int64_t work = 0;           ///< In units of about two microseconds of one core.
  int threads = 1;            ///< The most that it may use.
  Cancellation* cancellation = nullptr;

  // For a device.
  bool has_deadline = false;  ///< Or a token. Then it must not fall far behind.
  int32_t ticket = 0;         ///< Names this call in a LateFault. 0 if it cannot fault.
  int64_t largest_index = 0;

  // Of a kernel that runs in lockstep, which has `parts`: see lockstep.h. A device may stop between
  // any two of the `steps`.
  int64_t steps = 0;
  std::span<const int64_t> parts;
  int64_t shared_bytes = 0;
};

/// The first fault that a device has met. The results of later kernels are void.
struct LateFault {
  int32_t ticket = 0;  ///< 0 if there is none.
  int64_t status = 0;
};

/// One caller's use of a back end. Work is done in the order in which it is asked for, and a device
/// may lag behind the caller.
class Queue {
 public:
  virtual ~Queue() = default;

  /// Returns 0, or the status of a fault that the kernel met. A device reports those later.
  virtual int64_t launch(const Dispatch& dispatch) = 0;

  /// The same for kernels that do not depend on each other, and so may run side by side.
  virtual void launch_together(std::span<const Dispatch> dispatches, std::span<int64_t> statuses) {
    for (size_t i = 0; i < dispatches.size(); ++i) statuses[i] = launch(dispatches[i]);
  }

  /// Has read the host's memory when it returns, but may write to it as late as in `finish`.
  virtual void copy(const Transfer& transfer) = 0;

  /// A tensor in the back end's memory for use on this queue alone, which it must not outlive.
  virtual Tensor allocate(DType dtype, Extents shape) = 0;

  /// Waits for all that was asked for.
  virtual void finish() = 0;

  /// As of the latest `finish`.
  virtual LateFault late_fault() const { return {}; }

  /// The memory that it keeps for reuse.
  virtual int64_t bytes_held() const = 0;
};

/// The memory of a device that does not share the host's. Its buffers keep it alive.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;

  virtual std::shared_ptr<const DeviceBuffer> allocate(int64_t bytes) const = 0;
  virtual int64_t largest_buffer() const = 0;

  /// A queue without kernels, for copies outside a run.
  virtual std::unique_ptr<Queue> open_queue() const = 0;
};

/// A back end's kernels, loaded and ready for any number of threads.
class Executable {
 public:
  virtual ~Executable() = default;

  /// The memory that its kernels work in; null for the host's.
  virtual const DeviceMemory* memory() const = 0;

  virtual std::unique_ptr<Queue> open_queue() const = 0;
};

}  // namespace oj
