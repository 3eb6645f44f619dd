#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "core/base/error.h"

namespace oj {

/// The fault is the device's and not the model's, so the CPU can take over.
class AcceleratorFailure : public Error {
 public:
  explicit AcceleratorFailure(const std::string& message) : Error(ErrorKind::Run, message) {}
};

/// Memory of an accelerator. The pointer is a handle, which only that accelerator can follow.
using DeviceMemory = std::shared_ptr<std::byte>;

/// One caller's use of an accelerator. Work is done in the order in which it is asked for.
class Queue {
 public:
  virtual ~Queue() = default;

  /// What is let go of stays with the queue for reuse, so the queue has to outlive it.
  virtual DeviceMemory allocate(int64_t bytes) = 0;
  virtual int64_t bytes_held() const = 0;

  /// Both are done with the host's memory when they return.
  virtual void upload(const void* source, void* handle, int64_t bytes) = 0;
  virtual void download(void* handle, void* destination, int64_t bytes) = 0;

  /// Starts tasks `begin` to `end` - 1 of a kernel.
  virtual void launch(size_t kernel, std::span<void* const> handles,
                      std::span<const int64_t> parameters, int64_t begin, int64_t end) = 0;

  /// Waits for all that was started.
  virtual void finish() = 0;

  /// The same; returns 0, or the status of a fault that a kernel has met.
  virtual int64_t await_fault() = 0;
};

/// A program's kernels on a device with memory of its own, for any number of threads.
class Accelerator {
 public:
  virtual ~Accelerator() = default;

  virtual DeviceMemory upload_constant(const void* source, int64_t bytes) const = 0;
  virtual std::unique_ptr<Queue> open_queue() const = 0;

  /// The kernels as the driver built them; empty if it will not say.
  virtual std::string binary() const = 0;
};

}  // namespace oj
