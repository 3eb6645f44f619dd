// An entry of the cache, as it is and then with checksums that fit, to reach what lies behind them.
#include <cereal/cereal.hpp>

#include <cstring>

#include "core/cache/entry.h"
#include "core/cache/serialization.h"
#include "tests/fuzz/fuzzing.h"

namespace oj {
namespace {

/// The contents take up whatever a mutation has added or removed.
std::string resealed(std::string_view entry) {
  Entry::Trailer trailer{};
  if (entry.size() < sizeof trailer) return {};
  std::string_view rest = entry.substr(0, entry.size() - sizeof trailer);
  std::string result(rest);
  std::memcpy(&trailer, entry.data() + rest.size(), sizeof trailer);
  const auto seal = [&](Entry::Section& section, size_t size) {
    const std::string_view bytes = rest.substr(0, size);
    section = {std::ssize(bytes), hash_in_chunks(bytes, checksum)};
    rest.remove_prefix(bytes.size());
  };
  seal(trailer.weights, trailer.weights.size);
  seal(trailer.contents, rest.size() - trailer.label.size);
  seal(trailer.label, rest.size());
  return result.append(bytes_of(trailer));
}

void read_entry(std::string_view bytes) try {
  succeeds([&] {
    const CacheFolder nowhere({.folder = "/dev/null/cache"});
    const Entry entry(std::make_unique<File>(as_file(bytes)));
    const Index index(nowhere, checksum);
    const EntryContents contents = entry.contents();
    entry.weights(contents, &index);
    serialize_code(deserialize_code(contents.artifact));  // Touches all that was read.
  });
} catch (const cereal::Exception&) {
  return;  // A section that ends early, which the cache takes for a miss.
}

}  // namespace
}  // namespace oj

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace oj;
  read_entry(as_text(data, size));
  read_entry(resealed(as_text(data, size)));
  return 0;
}
