#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "core/cache/cache.h"
#include "core/compile/compiler.h"
#include "core/runtime/executor.h"
#include "core/session/weight_pool.h"
#include "core/source/model_source.h"

namespace oj {

CacheSettings cache_settings(const Options& options);

/// Gets a model and its variants from the cache, or else compiles them and leaves them there. Once
/// its source is retained, any number of threads may use it at once.
class Loader {
 public:
  /// While baking, only an entry for exactly the CPU asked for will do, and it has to be stored.
  Loader(const ModelLocation& location, const Options& options, bool is_baking);

  ModelSource& source() { return source_; }

  /// The one that the next load follows.
  PlacementPolicy policy() const;

  /// Warns, once, and keeps later loads off the accelerator.
  void give_up_accelerator(const DeviceFailure& failure);

  /// These two add what they did and how long it took to `stats`. The second links the result,
  /// and falls back to the CPU if the accelerator fails.
  Artifact obtain(const Assumptions& assumptions, SessionStats& stats);
  std::shared_ptr<const Executor> load(const Assumptions& assumptions, SessionStats& stats);

 private:
  /// What determines an artifact, apart from the model and the options.
  struct Request {
    const Assumptions& assumptions;
    PlacementPolicy policy;
  };

  CacheKey key_for(const Request& request);
  std::optional<Artifact> look_up(const CacheKey& key) const;
  void report_miss(const CacheKey& key) const;
  Artifact compile_once(const Request& request, SessionStats& stats);
  Artifact compile(const Request& request, std::unique_ptr<ModelFile> file, const CacheKey* key,
                   SessionStats& stats);
  std::shared_ptr<const Executor> link(Artifact artifact);
  EntryLabel label_for(const CacheKey& key, const Program& program) const;

  const Options& options_;
  bool is_baking_;
  PlacementPolicy policy_;
  std::atomic<bool> device_has_failed_ = false;
  std::atomic<bool> has_loaded_ = false;
  std::unique_ptr<Cache> cache_;
  const Target*
      host_;  ///< Null if entries are compiled for a named CPU rather than for this machine.
  std::string library_;  ///< The path, if the model is an exported library.
  ModelSource source_;
  WeightPool weights_;
};

}  // namespace oj
