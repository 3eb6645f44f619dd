#pragma once

#include "jit/opencl/program.h"

namespace oj::opencl {

/// A queue for the kernels of `program`, which has to outlive it.
std::unique_ptr<Queue> open_kernel_queue(const BuiltProgram& program);

}  // namespace oj::opencl
