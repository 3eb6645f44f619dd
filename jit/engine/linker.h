#pragma once

#include <memory>

#include "core/runtime/artifact.h"
#include "core/runtime/host_executable.h"

namespace oj {

/// Links object files into this process with ORC. The code goes when the result does.
std::shared_ptr<const HostExecutable> link_kernels(std::span<const Bytes> objects,
                                                   std::span<const KernelInfo> kernels);

}  // namespace oj
