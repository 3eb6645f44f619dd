// A damaged entry of the cache, which has to be either rejected or as sound as it was written.
#include "core/cache/entry.h"
#include "tests/fuzz/fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace oj;
  succeeds([&] {
    const CacheFolder nowhere({.folder = "/dev/null/cache"});
    const Entry entry(std::make_unique<File>(as_file(data, size)));
    to_string(entry.artifact(Index(nowhere, checksum)).program);
  });
  return 0;
}
