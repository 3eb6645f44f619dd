#pragma once

#include <memory>
#include <vector>

#include "core/interpreter/script.h"
#include "core/runtime/host_executable.h"

namespace oj {

/// Runs a kernel without compiling it. This is the reference for what the IR means.
class InterpretedKernel {
 public:
  explicit InterpretedKernel(Kernel kernel);

  Launch launch() const;

  /// As a KernelFunction.
  int64_t run(void* const* arguments, const int64_t* parameters, void* scratch, int64_t begin,
              int64_t end) const;

 private:
  Kernel kernel_;
  std::vector<Script> scripts_;
};

std::shared_ptr<const HostExecutable> interpret(std::span<const Kernel> kernels);

}  // namespace oj
