// A damaged entry of the cache, which has to be either rejected or as sound as it was written.
#include <cereal/cereal.hpp>

#include "core/cache/entry.h"
#include "tests/fuzz/fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  using namespace oj;
  succeeds([&] {
    const CacheFolder nowhere({.folder = "/dev/null/cache"});
    const Entry entry(std::make_unique<File>(as_file(data, size)));
    to_string(entry.artifact(Index(nowhere, checksum)).program);
  });
  return 0;
} catch (const cereal::Exception&) {
  return 0;  // A section that ends early, which the cache takes for a miss.
}
