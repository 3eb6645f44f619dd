#pragma once

namespace oj {

/// Offers OpenCL's devices as accelerators. Nothing is opened until they are asked for.
void register_opencl_backend();

}  // namespace oj
