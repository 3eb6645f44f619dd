#pragma once

#include <string>
#include <vector>

#include "core/runtime/executable.h"
#include "jit/opencl/api.h"

namespace oj::opencl {

/// An open device and its memory. All sessions share it, and it lasts as long as the process.
class Context : public DeviceMemory {
 public:
  explicit Context(Handle device);

  Handle device() const { return device_; }
  Handle handle() const { return context_; }

  std::shared_ptr<const DeviceBuffer> allocate(int64_t bytes) const override;
  int64_t largest_buffer() const override { return largest_buffer_; }
  std::unique_ptr<Queue> open_queue() const override { return open_queue(nullptr, {}); }

  /// A queue for the kernels `symbols` of a program that has been built.
  std::unique_ptr<Queue> open_queue(Handle program, const std::vector<std::string>& symbols) const;

 private:
  Handle device_;
  Handle context_;
  int64_t largest_buffer_;
};

}  // namespace oj::opencl
