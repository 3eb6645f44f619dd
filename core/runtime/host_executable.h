#pragma once

#include <vector>

#include "core/runtime/executable.h"
#include "core/runtime/kernel_abi.h"

namespace oj {

/// Kernels that run in the host's memory, on the thread pool.
class HostExecutable : public Executable {
 public:
  const DeviceMemory* memory() const final { return nullptr; }
  std::unique_ptr<Queue> open_queue() const final;

  /// Calls one kernel as a KernelFunction.
  virtual int64_t run(size_t kernel, void* const* buffers, const int64_t* parameters, void* scratch,
                      int64_t begin, int64_t end) const = 0;
};

/// Kernels in machine code.
class NativeExecutable : public HostExecutable {
 public:
  /// `owner` keeps the code of `functions` in memory.
  explicit NativeExecutable(std::vector<KernelFunction> functions, std::shared_ptr<void> owner = {})
      : functions_(std::move(functions)), owner_(std::move(owner)) {}

  int64_t run(size_t kernel, void* const* buffers, const int64_t* parameters, void* scratch,
              int64_t begin, int64_t end) const override {
    return functions_[kernel](buffers, parameters, scratch, begin, end);
  }

 private:
  std::vector<KernelFunction> functions_;
  std::shared_ptr<void> owner_;
};

}  // namespace oj
