#pragma once

#include "core/target/micro_kernels.h"

namespace oj {

/// Whether two of AMX's micro-kernels give the same sums for a small product on `host`.
bool amx_kernels_agree(const MicroKernel& first, const MicroKernel& second, const Target& host);

/// Whether each AMX instruction of this machine agrees with its portable form. They are tried once,
/// and a failure is logged.
bool amx_works(const Target& host);

}  // namespace oj
