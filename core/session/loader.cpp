#include "core/session/loader.h"

#include "core/cache/serialization.h"
#include "core/compile/confinement.h"
#include "core/export/library_loader.h"
#include "core/os/build_id.h"
#include "core/os/log.h"
#include "core/runtime/float_mode.h"

namespace oj {
namespace {

/// Whether the model is in a file with a name, unlike bytes, a pipe or a memfd.
bool is_on_disk(const ModelLocation& location) {
  const std::optional<FileStatus> status = FileStatus::of(location.path);
  return status && status->is_regular && status->has_name;
}

/// A model that is not on the disk, such as one decrypted in memory, gets there only on request.
bool wants_cache(const ModelLocation& location, const Options& options) {
  return options.cache.value_or(!options.cache_dir.empty() || options.require_cache ||
                                is_on_disk(location));
}

std::unique_ptr<Cache> open_cache(const ModelLocation& location, const Backend& backend,
                                  const Options& options, bool is_baking) {
  const HashFunction hash = backend.hash_function();
  if (hash == nullptr) {
    if (is_baking) invalid_input("the back end '{}' has nothing to cache", options.backend);
    return nullptr;
  }
  CacheSettings settings = cache_settings(options);
  settings.is_baking = is_baking;
  std::unique_ptr<Cache> cache =
      is_baking || wants_cache(location, options) ? Cache::open(settings, hash) : nullptr;
  if (!cache && options.require_cache)
    unsupported("require-cache forbids compiling the model, and there is no cache");
  return cache;
}

}  // namespace

CacheSettings cache_settings(const Options& options) {
  return {.folder = options.cache_dir, .capacity = options.cache_size};
}

Loader::Loader(const ModelLocation& location, const Options& options, bool is_baking)
    : options_(options),
      is_baking_(is_baking),
      policy_(is_library(location.path) ? PlacementPolicy::of_library(options)
                                        : PlacementPolicy::of(options)),
      backend_(policy_.host_backend()),
      cache_(open_cache(location, *backend_, options, is_baking)),
      host_(cache_ && options.cpu.empty() ? backend_->target("", "") : std::nullopt),
      library_(is_library(location.path) && !is_baking ? location.path : ""),
      source_(location, options.base_dir, cache_.get()) {}

PlacementPolicy Loader::policy() const {
  PlacementPolicy policy = policy_;
  policy.device_has_failed = device_has_failed_;
  return policy;
}

void Loader::give_up_accelerator(const AcceleratorFailure& failure) {
  if (device_has_failed_.exchange(true)) return;
  log(LogLevel::Warning, "the device '{}' failed, so the model falls back to the CPU: {}",
      policy_.accelerator->info().name, failure.what());
}

CacheKey Loader::key_for(const Request& request) {
  const auto hash = [&](const std::vector<std::string>& texts) {
    return cache_->hash()(serialize(texts));
  };
  // The build settles what a CPU's name means, and asking would set up the code generator.
  return {.model = source_.digest(),
          .build = cache_->hash()(build_id()),
          .options = hash(concatenated(
              {serialize(request.policy.fingerprint()), serialize(request.assumptions)},
              Compiler::fingerprint(options_))),
          .cpu = hash(host_ ? concatenated({"host", host_->cpu}, host_->features)
                            : std::vector<std::string>{"named", options_.cpu})};
}

std::optional<Artifact> Loader::look_up(const CacheKey& key) const {
  if (std::optional<Artifact> exact = cache_->find(key)) return exact;
  return host_ && !is_baking_ ? cache_->find_baseline(key, host_->features) : std::nullopt;
}

void Loader::report_miss(const CacheKey& key) const {
  if (options_.require_cache)
    unsupported("require-cache forbids compiling the model, but {}", cache_->explain_miss(key));
  if (log_level() <= LogLevel::Debug)
    log(LogLevel::Debug, "cache: the model has to be compiled: {}", cache_->explain_miss(key));
}

EntryLabel Loader::label_for(const CacheKey& key, const Artifact& artifact) const {
  const std::string& file_name = source_.file_name();
  return {.key = key,
          .model = file_name.empty() ? artifact.program.signature.metadata.graph_name : file_name,
          .cpu = host_ ? host_->cpu : options_.cpu,
          .features = artifact.features,
          .is_baseline = !host_};
}

CompiledModel Loader::compile_once(const Request& request, SessionStats& stats) {
  PhaseTimer timer(stats);
  std::unique_ptr<ModelFile> file = source_.parse();
  timer.lap("parse");
  const auto compile = [&] {
    return Compiler(*backend_, options_, request.policy)
        .compile(std::move(file), request.assumptions, stats);
  };
  if (!cache_) return compile();

  // Parsing may have found external data, and another process may be compiling the same.
  const CacheKey key = key_for(request);
  const std::unique_ptr<BuildLock> lock = cache_->lock(key.name());
  std::optional<Artifact> found = look_up(key);
  timer.lap("lookup");
  stats.cache_hit = found.has_value();
  if (found) return {std::move(*found)};
  report_miss(key);

  CompiledModel model = compile();
  if (!model.interpreted_kernels.empty()) {
    if (is_baking_) invalid_input("a model with nodes on the interpreter cannot be cached");
    return model;
  }
  PhaseTimer store_timer(stats);
  if (model.accelerator) model.artifact.accelerator_code.binary = model.accelerator->binary();
  if (!source_.is_intact()) run_failure("the model's file was changed while it was being compiled");
  cache_->store(label_for(key, model.artifact), model.artifact);
  store_timer.lap("store");
  return model;
}

CompiledModel Loader::obtain(const Assumptions& assumptions, SessionStats& stats) {
  return obtain(Request{assumptions, policy()}, stats);
}

CompiledModel Loader::obtain(const Request& request, SessionStats& stats) {
  const DefaultFloatMode float_mode;
  if (cache_) {
    PhaseTimer timer(stats);
    std::optional<Artifact> found = look_up(key_for(request));
    timer.lap("lookup");
    stats.cache_hit = found.has_value();
    if (found) return {std::move(*found)};
  }
  CompiledModel model;
  compile_within(options_.limits, [&] { model = compile_once(request, stats); });
  return model;
}

std::shared_ptr<const Executor> Loader::link(CompiledModel model) const {
  const DefaultFloatMode float_mode;
  const Artifact& artifact = model.artifact;
  Devices devices{backend_->load(artifact, {}),
                  find_backend("interpreter")->load(artifact, std::move(model.interpreted_kernels)),
                  std::move(model.accelerator)};
  if (!devices.accelerator && !artifact.program.accelerator_kernels.empty())
    devices.accelerator = policy_.accelerator->load(artifact);
  return std::make_shared<const Executor>(std::move(model.artifact), std::move(devices),
                                          options_.limits);
}

std::shared_ptr<const Executor> Loader::load(const Assumptions& assumptions,
                                             SessionStats& stats) try {
  const ForkDelay delay;
  if (!library_.empty()) return load_library(library_, assumptions, stats);
  CompiledModel model = obtain(assumptions, stats);
  PhaseTimer timer(stats);
  std::shared_ptr<const Executor> executor = link(std::move(model));
  timer.lap("link");
  return executor;
} catch (const AcceleratorFailure& failure) {
  give_up_accelerator(failure);
  return load(assumptions, stats);
}

}  // namespace oj
