#include <doctest/doctest.h>

#include "core/compile/backend_registry.h"
#include "jit/engine/amx_check.h"
#include "jit/engine/cpu_backend.h"

namespace oj {
namespace {

TEST_CASE("the check of AMX tells instructions apart by their sums") {
  register_cpu_backend();
  const Target host = *jit().open("", "")->target();
  const MicroKernel& bytes = micro_kernel_named("portable_tdpbusd");
  const MicroKernel& halves = micro_kernel_named("portable_tdpbf16ps");
  CHECK(amx_kernels_agree(bytes, bytes, host));
  CHECK(amx_kernels_agree(halves, halves, host));
  CHECK_FALSE(amx_kernels_agree(bytes, halves, host));
}

}  // namespace
}  // namespace oj
