#include "jit/engine/cpu_backend.h"

#include "core/session/backend.h"

namespace oj {

void register_cpu_backend() { register_backend("cpu", find_backend("interpreter")); }

double measure_peak_flops(int) { unsupported("there is no code generator to measure with"); }

}  // namespace oj
