#pragma once

namespace oj::c {

/// Makes the back ends of `jit` known to `core`. It opens nothing, and may be called again.
void register_backends();

}  // namespace oj::c
