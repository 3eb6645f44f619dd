#pragma once

#include <memory>

#include "core/runtime/artifact.h"
#include "core/runtime/device.h"

namespace oj {

/// Links an artifact's objects into this process with ORC. The code goes when the device does.
std::unique_ptr<Device> link_kernels(const Artifact& artifact);

}  // namespace oj
