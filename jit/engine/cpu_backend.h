#pragma once

namespace oj {

/// Registers the JIT as the back end "cpu". Calling it again does nothing.
void register_cpu_backend();

/// This machine's f32 multiply-add rate on `threads` threads, measured, in FLOP/s.
double measure_peak_flops(int threads);

}  // namespace oj
