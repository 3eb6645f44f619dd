#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/session/session.h"

namespace oj {

/// As oj_export_settings describes them.
struct ExportSettings {
  std::string output;
  std::string stage;
  std::string tag;
  bool is_portable = true;
  int threads = 1;
  std::string constants_output;
  int64_t small_constant_bytes = 0;
  int64_t most_embedded_bytes = 0;
  std::vector<std::string> assumed;
};

/// Writes the object file of a model, which needs only the runtime archive to become a library.
void export_model(const ModelLocation& model, const Options& chosen,
                  const ExportSettings& settings);

}  // namespace oj
