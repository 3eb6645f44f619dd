// A placement file, whose rules are then tried on a node, and the same bytes as a config file.
#include "core/config/config_file.h"
#include "core/config/placement_file.h"
#include "tests/fuzz/fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace oj;
  const std::string path = as_file(as_text(data, size));
  succeeds([&] {
    for (const PlacementRule& rule : read_placement_file(path))
      rule.matches({.type = "MaxPool", .name = "/block.0/pool"});
  });
  Options options;
  options.config_file = path;
  succeeds([&] { with_config_file(options, [](const Options&) { return std::string("cpu"); }); });
  return 0;
}
