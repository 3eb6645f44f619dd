#pragma once

#include <memory>
#include <vector>

#include "core/interpreter/script.h"
#include "core/runtime/device.h"

namespace oj {

/// Runs a kernel without compiling it. This is the reference for what the IR means.
class InterpretedKernel {
 public:
  explicit InterpretedKernel(Kernel kernel);

  Launch launch() const;
  int64_t run(const KernelArguments& arguments, int64_t begin, int64_t end) const;

 private:
  Kernel kernel_;
  std::vector<Script> scripts_;
};

std::unique_ptr<Device> interpret(std::vector<Kernel> kernels);

}  // namespace oj
