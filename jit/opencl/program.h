#pragma once

#include "core/runtime/artifact.h"
#include "jit/opencl/queue.h"

namespace oj::opencl {

/// Has the driver build kernels from `source`, and leaves them loaded in `code`. Its one object
/// is then the source. Throws DeviceFailure.
void build_program(const Context& context, std::string_view source,
                   std::span<const KernelInfo> kernels, Code& code);

/// Adds the driver's binary as a second object, if it gives one.
void add_binary(Code& code);

/// Loads such objects again: the binary if the driver takes it, and otherwise the source.
std::shared_ptr<const Executable> load_program(const Context& context, const Code& code,
                                               std::span<const KernelInfo> kernels);

}  // namespace oj::opencl
