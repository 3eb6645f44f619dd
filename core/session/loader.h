#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "core/cache/cache.h"
#include "core/compile/compiler.h"
#include "core/os/fork.h"
#include "core/runtime/executor.h"
#include "core/session/weight_pool.h"
#include "core/source/model_source.h"

namespace oj {

CacheSettings cache_settings(const Options& options);

/// `options` with the plans that the tuner has stored for them, for a compile outside a session.
Options with_stored_tuning(const ModelLocation& model, Options options);

/// Gets a model and its variants from the cache, or else compiles them and leaves them there. Once
/// its source is retained, any number of threads may use it at once.
class Loader {
 public:
  /// While baking, only an entry for exactly the CPU asked for will do, and it has to be stored.
  Loader(const ModelLocation& location, const Options& options, bool is_baking);

  ModelSource& source() { return source_; }
  bool has_cache() const { return cache_ != nullptr; }

  /// The one that the next load follows.
  PlacementPolicy policy() const;

  /// Warns, once, and keeps later loads off the accelerator.
  void give_up_accelerator(const DeviceFailure& failure);

  /// What the tuner has stored for this model and these options. It is read once, so that a session
  /// never changes. Before the model has been parsed, the answer may be none.
  Winners winners();

  /// Replaces that for later loaders. There must be a cache, and the model must have been parsed.
  void store(const Winners& winners);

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

  CacheKey key_with(const std::vector<std::string>& of_options, const Winners& winners);
  CacheKey tuning_key();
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
  ForkSafeMutex winners_mutex_;
  std::optional<std::pair<Digest, Winners>> winners_;  ///< With the digest of their model.
};

}  // namespace oj
