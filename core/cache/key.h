#pragma once

#include <string>

#include "core/cache/chunked_hash.h"

namespace oj {

/// All that shapes a compiled model. It comes in parts, so that a miss can say which one differs.
struct CacheKey {
  Digest model{};    ///< With its external data.
  Digest build{};    ///< Of onnxjit and LLVM.
  Digest options{};  ///< With a variant's assumptions.
  Digest cpu{};

  bool operator==(const CacheKey&) const = default;

  // Each of these starts with the one before. They only find an entry, which holds the whole key.
  std::string model_prefix() const { return to_hex(model, 16) + "-"; }
  std::string build_prefix() const { return model_prefix() + to_hex(build, 8) + "-"; }
  std::string options_prefix() const { return build_prefix() + to_hex(options, 12) + "-"; }
  std::string name() const { return options_prefix() + to_hex(cpu, 8); }
};

}  // namespace oj
