// Options, as ONNXJIT_FLAGS and every binding give them.
#include "core/config/options.h"
#include "tests/fuzz/fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  oj::succeeds([&] { oj::Options().set_flags(oj::as_text(data, size)); });
  return 0;
}
