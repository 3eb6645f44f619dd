#pragma once

#include "core/compile/backend.h"

namespace oj {

/// Registers the JIT as the back end "cpu".
void register_cpu_backend();

BackendRef cpu_backend_for(const Target& target);

/// This machine's f32 multiply-add rate on `threads` threads, measured, in FLOP/s.
double measure_peak_flops(int threads);

}  // namespace oj
