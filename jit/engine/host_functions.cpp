#include "jit/engine/host_functions.h"

#include <cmath>
#include <cstring>

#include "core/base/cancellation.h"

namespace oj {
namespace {

template <class Function>
HostFunction entry(const char* name, Function* function) {
  return {name, reinterpret_cast<const void*>(function)};
}

}  // namespace

std::vector<HostFunction> host_functions() {
#define ONNXJIT_UNARY(name) \
  entry<double(double)>(#name, std::name), entry<float(float)>(#name "f", name##f)
#define ONNXJIT_BINARY(name) \
  entry<double(double, double)>(#name, std::name), entry<float(float, float)>(#name "f", name##f)
  return {
      ONNXJIT_UNARY(sin),
      ONNXJIT_UNARY(cos),
      ONNXJIT_UNARY(tan),
      ONNXJIT_BINARY(pow),
      ONNXJIT_BINARY(fmod),
      // LLVM calls these where the CPU has no instruction.
      ONNXJIT_UNARY(floor),
      ONNXJIT_UNARY(ceil),
      ONNXJIT_UNARY(nearbyint),
      ONNXJIT_UNARY(trunc),
      entry("memcpy", std::memcpy),
      entry("memmove", std::memmove),
      entry("memset", std::memset),
      entry("onnxjit_should_stop", onnxjit_should_stop),
  };
#undef ONNXJIT_UNARY
#undef ONNXJIT_BINARY
}

}  // namespace oj
