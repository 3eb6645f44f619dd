#include "jit/engine/perf_map.h"

#include <cstdlib>

#include "core/os/log.h"
#include "core/os/process.h"

namespace oj {

bool wants_perf_map() {
  const char* setting = std::getenv("ONNXJIT_PERF_MAP");
  return setting != nullptr && *setting != '\0' && *setting != '0';
}

void add_to_perf_map(const std::vector<PerfSymbol>& functions) {
  std::string lines;
  for (const auto& [address, size, name] : functions)
    lines += format("{:x} {:x} {}\n", address, size, name);
  if (!append_to_perf_map(lines)) log(LogLevel::Warning, "cannot write perf's map in /tmp");
}

}  // namespace oj
