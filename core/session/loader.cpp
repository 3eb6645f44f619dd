#include "core/session/loader.h"

#include "core/cache/entry_writer.h"
#include "core/cache/serialization.h"
#include "core/cache/stored_tuning.h"
#include "core/compile/confinement.h"
#include "core/export/library_loader.h"
#include "core/os/build_id.h"
#include "core/os/log.h"
#include "core/runtime/float_mode.h"
#include "core/runtime/thread_pool.h"

namespace oj {
namespace {

/// Whether all of the model is in a file with a name, unlike bytes, a pipe or a memfd.
bool is_on_disk(const ModelLocation& location) {
  const std::optional<FileStatus> status = FileStatus::of(location.path);
  return status && status->is_regular && status->has_name && location.given.empty();
}

/// A model that is not on the disk, such as one decrypted in memory, gets there only on request.
bool wants_cache(const ModelLocation& location, const Options& options) {
  return options.cache.value_or(!options.cache_dir.empty() || options.require_cache ||
                                is_on_disk(location));
}

bool has_cache_folder(const Options& options) try {
  return FileStatus::of(CacheFolder(cache_settings(options)).path()).has_value();
} catch (const std::exception&) {
  return false;
}

std::unique_ptr<Cache> open_cache(const ModelLocation& location, const PlacementPolicy& policy,
                                  const Options& options, bool is_baking) {
  if (!policy.may_compile()) {
    if (is_baking) invalid_input("the back end '{}' has nothing to cache", options.backend);
    return nullptr;
  }
  CacheSettings settings = cache_settings(options);
  settings.is_baking = is_baking;
  std::unique_ptr<Cache> cache =
      is_baking || wants_cache(location, options) ? Cache::open(settings, jit().hash) : nullptr;
  if (!cache && options.require_cache)
    unsupported("require-cache forbids compiling the model, and there is no cache");
  return cache;
}

}  // namespace

CacheSettings cache_settings(const Options& options) {
  return {.folder = options.cache_dir, .capacity = options.cache_size};
}

Options with_stored_tuning(const ModelLocation& model, Options options) {
  // A pipe can be read only once, and looking must not make a cache where there is none.
  const bool can_reread = model.path.empty() || is_on_disk(model);
  if (!can_reread || !wants_cache(model, options) || !has_cache_folder(options)) return options;
  Options plain = options;
  if (plain.backend == "interpreter") plain.backend = "cpu";
  plain.placement_to_load.clear();
  plain.require_cache = false;
  const ForkDelay delay;
  Loader loader(model, plain, /*is_baking=*/false);
  compile_within(plain, [&] { loader.source().parse(); });
  options.tuning.winners = loader.winners();
  return options;
}

Loader::Loader(const ModelLocation& location, const Options& options, bool is_baking)
    : options_(options),
      is_baking_(is_baking),
      policy_(is_library(location.path) ? PlacementPolicy::of_library(options, jit().open("", ""))
                                        : PlacementPolicy::of(options)),
      cache_(open_cache(location, policy_, options, is_baking)),
      host_(cache_ && options.cpu.empty() && options.triple.empty()
                ? policy_.backends[kJit]->target()
                : nullptr),
      library_(is_library(location.path) && !is_baking ? location.path : ""),
      source_(location, options.base_dir, cache_.get()) {}

PlacementPolicy Loader::policy() const {
  PlacementPolicy policy = policy_;
  policy.device_has_failed = device_has_failed_;
  return policy;
}

void Loader::give_up_accelerator(const DeviceFailure& failure) {
  if (device_has_failed_.exchange(true)) return;
  log(LogLevel::Warning, "the device '{}' failed, so the model falls back to the CPU: {}",
      policy_.accelerator()->device().name, failure.what());
}

CacheKey Loader::key_with(const std::vector<std::string>& of_options, const Winners& winners) {
  const auto hash = [&](const std::vector<std::string>& texts) {
    return cache_->hash()(serialize(texts));
  };
  // A named CPU's features follow from the build. Looking them up would initialise LLVM's targets.
  const std::vector<std::string> cpu =
      host_ ? concatenated({"host", host_->cpu, format("{}", host_->l2_bytes)}, host_->features)
            : std::vector<std::string>{"named", options_.cpu};
  return {.model = source_.digest(),
          .build = cache_->hash()(build_id()),
          .options = hash(concatenated(of_options, {options_.fingerprint()})),
          .cpu = hash(concatenated(cpu, as_texts(winners)))};
}

/// Each device has winners of its own.
CacheKey Loader::tuning_key() {
  const PlacementPolicy current = policy();
  if (current.usual != kAccelerator) return key_with({}, {});
  const DeviceInfo device = current.accelerator()->device();
  return key_with({device.name, device.driver}, {});
}

CacheKey Loader::key_for(const Request& request) {
  return key_with({serialize(request.policy.fingerprint()), serialize(request.assumptions)},
                  winners());
}

Winners Loader::winners() {
  if (!cache_ || !options_.tuned.value_or(true)) return options_.tuning.winners;
  const CacheKey key = tuning_key();
  const std::scoped_lock lock(winners_mutex_);
  if (!winners_ || winners_->first != key.model)
    winners_.emplace(key.model, recall_winners(*cache_, key));
  return winners_->second;
}

void Loader::store(const Winners& winners) { store_winners(*cache_, tuning_key(), winners); }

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

EntryLabel Loader::label_for(const CacheKey& key, const Program& program) const {
  const std::string& file_name = source_.file_name();
  return {.key = key,
          .model = file_name.empty() ? program.signature.metadata.graph_name : file_name,
          .cpu = host_ ? host_->cpu : options_.cpu,
          .is_baseline = host_ == nullptr};
}

/// With a `key`, the result goes into the cache as well.
Artifact Loader::compile(const Request& request, std::unique_ptr<ModelFile> file,
                         const CacheKey* key, SessionStats& stats) {
  CodeOptions tuned = options_;
  tuned.tuning.winners = winners();
  // A variant finds most of its weights packed already.
  const Compiler compiler(tuned, request.policy, has_loaded_ ? 0 : source_.size());
  Schedule schedule = compiler.schedule(std::move(file), request.assumptions, stats);
  const bool can_be_stored = schedule.kernels[kInterpreter].empty();
  if (is_baking_ && !can_be_stored)
    invalid_input("a model with nodes on the interpreter cannot be cached");
  const std::vector<Digest> keys =
      map_to_vector(schedule.weights, [](const Weight& weight) { return weight.key; });
  std::unique_ptr<EntryWriter> writer;
  Packer::Observer on_packed;
  if (key != nullptr && can_be_stored) {
    writer = std::make_unique<EntryWriter>(*cache_, label_for(*key, schedule.program), keys,
                                           schedule.program.weight_sizes);
    on_packed = std::bind_front(&EntryWriter::add_packed, writer.get());
  }
  const WeightsByKey known = writer ? writer->stored() : weights_.find(keys);
  std::vector<Value> missing;
  for (Weight& weight : std::exchange(schedule.weights, {})) {
    if (!known.contains(weight.key)) missing.push_back(std::move(weight.value));
  }
  Packer packer = compiler.packer(std::move(missing), on_packed);
  Artifact artifact{.code = compiler.generate(schedule, packer, stats)};
  artifact.program = std::move(schedule.program);
  for (size_t packed = 0; const Digest& each : keys)
    artifact.weights.push_back(
        {each, known.contains(each) ? known.at(each) : packer.weight(packed++)});
  if (!writer) return artifact;

  PhaseTimer timer(stats);
  for (size_t id = 0; id < artifact.code.size(); ++id) {
    if (!schedule.kernels[id].empty()) policy_.backends[id]->prepare_for_disk(artifact.code[id]);
  }
  if (!source_.is_intact()) run_failure("the model's file was changed while it was being compiled");
  writer->finish(packer.take_block(), artifact);
  timer.lap("store");
  return artifact;
}

Artifact Loader::compile_once(const Request& request, SessionStats& stats) {
  if (!options_.triple.empty())
    unsupported("code for {} can be inspected, but not run", options_.triple);
  PhaseTimer timer(stats);
  std::unique_ptr<ModelFile> file = source_.parse();
  timer.lap("parse");
  if (!cache_) return compile(request, std::move(file), nullptr, stats);

  // Parsing may have found external data, and another process may be compiling the same.
  const CacheKey key = key_for(request);
  const std::unique_ptr<BuildLock> lock = cache_->lock(key.name());
  std::optional<Artifact> found = look_up(key);
  timer.lap("lookup");
  stats.cache_hit = found.has_value();
  if (found) return std::move(*found);
  report_miss(key);
  return compile(request, std::move(file), &key, stats);
}

Artifact Loader::obtain(const Assumptions& assumptions, SessionStats& stats) {
  const Request request{assumptions, policy()};
  const DefaultFloatMode float_mode;
  if (cache_) {
    PhaseTimer timer(stats);
    std::optional<Artifact> found = look_up(key_for(request));
    timer.lap("lookup");
    stats.cache_hit = found.has_value();
    if (found) return std::move(*found);
  }
  Artifact artifact;
  compile_within(options_, [&] { artifact = compile_once(request, stats); });
  return artifact;
}

std::shared_ptr<const Executor> Loader::link(Artifact artifact) {
  const DefaultFloatMode float_mode;
  has_loaded_ = true;
  weights_.share(artifact.weights);
  for (size_t id = 0; id < artifact.code.size(); ++id) {
    const std::vector<KernelInfo>& kernels = artifact.program.backends[id].kernels;
    Code& code = artifact.code[id];
    if (!kernels.empty() && !code.loaded) code.loaded = policy_.backends[id]->load(code, kernels);
    code.objects.clear();
  }
  return std::make_shared<const Executor>(
      std::move(artifact), options_.custom_operators,
      RunLimits{options_.max_run_bytes, options_.max_kept_bytes, threads_for(options_.threads)});
}

std::shared_ptr<const Executor> Loader::load(const Assumptions& assumptions,
                                             SessionStats& stats) try {
  const ForkDelay delay;
  Artifact artifact = library_.empty() ? obtain(assumptions, stats) : Artifact();
  PhaseTimer timer(stats);
  std::shared_ptr<const Executor> executor =
      library_.empty() ? link(std::move(artifact)) : load_library(library_, assumptions);
  timer.lap("link");
  return executor;
} catch (const DeviceFailure& failure) {
  give_up_accelerator(failure);
  return load(assumptions, stats);
}

}  // namespace oj
