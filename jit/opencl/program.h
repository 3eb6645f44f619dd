#pragma once

#include "core/runtime/accelerator.h"
#include "core/runtime/artifact.h"
#include "jit/opencl/api.h"

namespace oj::opencl {

/// Builds an artifact's kernels for `device`: from their binary, if the driver takes it, and
/// otherwise from their source. `context` has to last.
std::unique_ptr<Accelerator> build_program(Handle context, Handle device, const Artifact& artifact);

}  // namespace oj::opencl
