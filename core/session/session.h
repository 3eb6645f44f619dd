#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/datum.h"
#include "core/compile/stats.h"
#include "core/config/options.h"
#include "core/runtime/run_options.h"
#include "core/runtime/signature.h"
#include "core/runtime/source_node.h"
#include "core/source/model_location.h"

namespace oj {

/// A loaded model. All its methods may be called from any number of threads at once.
class Session {
 public:
  Session(const ModelLocation& model, Options options);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  const Signature& signature() const;
  const Options& options() const;
  SessionStats stats() const;

  /// A checksum of the model and its external data as they were loaded, in hexadecimal.
  const std::string& digest() const;

  /// Where its nodes go unless something says otherwise: what "auto" came to, and the CPU once the
  /// accelerator has failed.
  const char* backend() const;
  const std::vector<PlacedNode>& placement() const;

  /// Frees the workspace that is kept for later runs, and returns its size.
  int64_t trim() const;

  /// Runs the model and returns its outputs, which own their memory.
  ///
  /// `inputs` follows `signature().inputs`, and may go on to `signature().overridable`, where an
  /// empty Datum keeps the initialiser. Inputs are read in place and never written.
  std::vector<Datum> run(std::span<const Datum> inputs, const RunOptions& options = {}) const;

 private:
  class Loaded;
  std::shared_ptr<Loaded> loaded_;  // Shared with the threads that are loading its variants.
};

/// One stage of a model's compilation as text: "graph", "placement", "program", "llvm", "asm",
/// "rows", or the name of an accelerator's back end for its source.
std::string dump_model(const ModelLocation& model, const Options& chosen, std::string_view stage);

/// Leaves in the cache all that a session with these options would, without linking it. Throws if
/// it cannot.
SessionStats warm_cache(const ModelLocation& model, const Options& chosen);

}  // namespace oj
