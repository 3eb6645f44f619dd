#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/datum.h"
#include "core/config/options.h"
#include "core/runtime/place.h"
#include "core/runtime/run_options.h"
#include "core/runtime/signature.h"

namespace oj {

/// Where a model is: in a file, or else in bytes that need to last only while it loads.
struct ModelLocation {
  std::string path;
  std::string_view bytes;
};

struct SessionStats {
  bool cache_hit = false;
  int64_t kernels_compiled = 0;  ///< By this session so far.
  int64_t variants = 0;          ///< Programs made after load.
  int64_t weight_bytes = 0;
  int64_t workspace_bytes = 0;  ///< Of the latest run.
  int64_t flops = 0;            ///< Of the latest run's matrix products and convolutions.
  std::vector<std::pair<std::string, double>> load_seconds;  ///< By phase, in order.
};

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

  /// Of the model and its external data as they were loaded, in hexadecimal.
  const std::string& digest() const;

  /// Where its nodes go unless something says otherwise: what "auto" came to, and the CPU once the
  /// accelerator has failed.
  Place backend() const;
  const std::vector<PlacedOperator>& placement() const;

  /// Frees the workspace that is kept for later runs, and returns its size.
  int64_t trim() const;

  /// Runs the model and returns all its outputs, which own their memory.
  ///
  /// `inputs` follows `signature().inputs`, and may go on to `signature().overridable`, where an
  /// empty Datum keeps the initialiser. Inputs are read in place and never written.
  std::vector<Datum> run(std::span<const Datum> inputs, const RunOptions& options = {}) const;

 private:
  class Loaded;
  std::shared_ptr<Loaded> loaded_;  // Shared with the threads that are loading its variants.
};

/// One stage of a model's compilation as text: "graph", "placement", "program", "llvm", "asm",
/// "opencl" or "rows".
std::string dump_model(const ModelLocation& model, const Options& chosen, std::string_view stage);

/// Leaves in the cache all that a session with these options would, without linking it. Throws if
/// it cannot.
SessionStats warm_cache(const ModelLocation& model, const Options& chosen);

}  // namespace oj
