#pragma once

#include <string>

#include "core/ir/kernel.h"
#include "jit/emit/module.h"

namespace oj {

/// How a kernel that has its plans divides into tasks.
Launch launch_of(const Kernel& kernel);

/// Adds `kernel` to `module` as a KernelFunction called `name`.
void generate_kernel(emit::Module& module, const Kernel& kernel, const std::string& name);

/// Adds a KernelFunction that does nothing but multiply-adds, and returns the FLOPs of each task.
/// It needs a vector's worth of scratch memory.
int64_t generate_peak_kernel(emit::Module& module, const std::string& name);

/// A kernel that tries the register tile of an AMX plan on its own. Its buffers are a table of row
/// addresses, a panel and the sums, and its parameter is the rows' pitch. The tasks are the steps.
void generate_amx_trial(emit::Module& module, const ProductPlan& plan, const std::string& name);

}  // namespace oj
