#pragma once

#include <cstdint>
#include <string>
#include <vector>

// Linux's perf looks up the names of generated code in /tmp/perf-PID.map.

namespace oj {

struct PerfSymbol {
  uint64_t address;
  uint64_t size;
  std::string name;
};

/// Whether ONNXJIT_PERF_MAP is set.
bool wants_perf_map();

void add_to_perf_map(const std::vector<PerfSymbol>& functions);

}  // namespace oj
