#pragma once

#include <span>

#include "core/ir/kernel.h"
#include "core/lower/device/tilings.h"
#include "core/runtime/program.h"

namespace oj::opencl {

/// How `kernel` divides into work groups on `device`.
Launch plan_launch(const Kernel& kernel, const DeviceTraits& device);

/// The OpenCL C of a whole program.
std::string write_source(std::span<const Kernel> kernels, std::span<const KernelInfo> names,
                         const DeviceTraits& device);

}  // namespace oj::opencl
