#pragma once

#include <string_view>

#include "jit/opencl/context.h"

namespace oj::opencl {

/// The functions that plans for tensor cores call. The native ones are NVIDIA's inline PTX, and are
/// there only if NATIVE_MMA is defined.
std::string_view tensor_core_source();

/// Whether the device claims the instructions, as NVIDIA's do from compute capability 8 on.
bool has_tensor_cores(const Device& device);

/// Whether they build, and give the portable form's sums for a small product. A failure is logged.
bool tensor_cores_work(const Device& device);

}  // namespace oj::opencl
