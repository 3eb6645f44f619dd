#include "core/cache/cache.h"

#include <mutex>
#include <set>

#include "core/base/cancellation.h"
#include "core/base/error.h"
#include "core/cache/layout.h"
#include "core/cache/serialization.h"
#include "core/os/build_id.h"
#include "core/os/log.h"

namespace oj {
namespace {

namespace fs = std::filesystem;

/// A process that loads many models says only once what is wrong with its cache.
void warn_once(const std::string& message) {
  static std::mutex mutex;
  static auto* const said = new std::set<std::string>;
  std::unique_lock lock(mutex);
  const bool is_new = said->insert(message).second;
  lock.unlock();
  log(is_new ? LogLevel::Warning : LogLevel::Debug, "{}", message);
}

/// The result of `read`, or an empty one if it rejects the file at `path`.
template <class Read>
auto unless_faulty(const fs::path& path, const Read& read) -> decltype(read()) {
  try {
    return read();
  } catch (const std::exception& error) {
    log(LogLevel::Debug, "cache: rejecting {}: {}", path.string(), error.what());
    return {};
  }
}

}  // namespace

std::unique_ptr<Cache> Cache::open(const CacheSettings& settings, HashFunction hash) try {
  if (build_id().empty()) run_failure("this onnxjit was linked without a build id");
  return std::make_unique<Cache>(settings, hash);
} catch (const std::exception& error) {
  const std::string message = format("compiled models cannot be cached: {}", error.what());
  if (settings.is_baking) run_failure("{}", message);
  warn_once(message);
  return nullptr;
}

Cache::Cache(const CacheSettings& settings, HashFunction hash)
    : hash_(hash), is_baking_(settings.is_baking), folder_(settings) {
  // Baking has to make the folder readable, even if every entry is a hit.
  if (is_baking_) folder_.create();
}

std::optional<Entry> Cache::open_entry(const fs::path& path) const {
  return unless_faulty(path, [&]() -> std::optional<Entry> {
    if (std::unique_ptr<File> file = folder_.open(path)) return Entry(std::move(file));
    return std::nullopt;
  });
}

std::optional<Cache::WeightFile> Cache::read_weights(
    const fs::path& path, FunctionRef<bool(const EntryLabel&, const EntryContents&)> wanted) const {
  const std::optional<Entry> file = open_entry(path);
  if (!file) return std::nullopt;
  return unless_faulty(path, [&]() -> std::optional<WeightFile> {
    const EntryContents contents = file->contents();
    if (!wanted(file->label(), contents)) return std::nullopt;
    WeightFile found{file->label().key, file->weights(contents, &index_)};
    folder_.mark_used(path);
    return found;
  });
}

WeightsByKey Cache::find_weights(const CacheKey& key) const {
  const auto is_this = [&](const EntryLabel& label, const EntryContents&) {
    return label.key == key;
  };
  for (const fs::path& path : folder_.places(key.name(), kWeightsFile)) {
    if (std::optional<WeightFile> file = read_weights(path, is_this))
      return std::move(file->weights);
  }
  run_failure("its weights, {}, are evicted or damaged", key.name());
}

std::optional<Artifact> Cache::load(const Entry& entry, const fs::path& path) const {
  return unless_faulty(path, [&] {
    // Marking the weights last has eviction remove an entry before the weights that it needs.
    folder_.mark_used(path);
    const EntryContents contents = entry.contents();
    WeightsByKey weights = entry.weights(contents, &index_);
    for (const CacheKey& file : contents.weight_files) weights.merge(find_weights(file));
    std::optional artifact = deserialize_code(contents.artifact);
    for (PackedWeight& weight : artifact->weights) weight.bytes = weights.at(weight.key);
    log(LogLevel::Debug, "cache: hit {}, compiled for {}", path.string(), entry.label().cpu);
    return artifact;
  });
}

std::optional<Artifact> Cache::find(const CacheKey& key) const {
  for (const fs::path& path : folder_.places(key.name(), kEntryFile)) {
    const std::optional<Entry> entry = open_entry(path);
    if (!entry || entry->label().key != key) continue;
    if (std::optional<Artifact> artifact = load(*entry, path)) return artifact;
  }
  return std::nullopt;
}

std::optional<Artifact> Cache::find_baseline(const CacheKey& key,
                                             std::span<const std::string> features) const {
  std::vector<std::pair<Entry, fs::path>> candidates;
  for (const fs::path& path : folder_.search(key.options_prefix(), kEntryFile)) {
    std::optional<Entry> entry = open_entry(path);
    if (!entry) continue;
    const EntryLabel& label = entry->label();
    if (label.is_baseline &&
        label.key == CacheKey{key.model, key.build, key.options, label.key.cpu} &&
        std::ranges::includes(features, label.features)) {
      candidates.emplace_back(std::move(*entry), path);
    }
  }
  std::ranges::sort(candidates, std::greater(),
                    [](const auto& candidate) { return candidate.first.label().features.size(); });
  for (const auto& [entry, path] : candidates) {
    if (std::optional<Artifact> artifact = load(entry, path)) return artifact;
  }
  return std::nullopt;
}

std::string Cache::explain_miss(const CacheKey& key) const {
  const auto has = [&](const std::string& prefix) {
    return !folder_.search(prefix, kEntryFile).empty();
  };
  if (has(key.name()))
    return "its entry is damaged, foreign or unreadable, or has lost its weights";
  if (has(key.options_prefix())) return "its entries are for other CPUs";
  if (has(key.build_prefix())) return "its entries are for other options or shapes";
  if (has(key.model_prefix())) return "its entries are from other builds of onnxjit";
  return format("no entry in '{}' has its content", folder_.path().string());
}

std::unique_ptr<BuildLock> Cache::lock(const std::string& name) const try {
  return std::make_unique<BuildLock>(folder_.prepare(name, kLockFile));
} catch (const std::exception& error) {
  Cancellation::poll();
  log(LogLevel::Debug, "cache: going on without a lock: {}", error.what());
  return nullptr;
}

void Cache::report_stored(const EntryLabel& label) const {
  log(LogLevel::Debug, "cache: stored {}", label.key.name());
  if (is_baking_ && !folder_.readers().is_everyone())
    log(LogLevel::Warning, "not all users may read '{}', so not all may read its entry",
        label.model);
}

std::optional<fs::path> Cache::find_source(const std::string& name, int64_t size) const {
  for (const fs::path& path : folder_.places(name, kSourceFile)) {
    const std::unique_ptr<File> copy = unless_faulty(path, [&] { return folder_.open(path); });
    if (!copy || copy->identity().size != size) continue;
    folder_.mark_used(path);
    return path;
  }
  return std::nullopt;
}

fs::path Cache::keep_source(const Digest& digest, const Bytes& content) const {
  const std::string name = to_hex(digest);
  if (const auto path = find_source(name, content.size)) return *path;
  const std::unique_ptr<BuildLock> turn = lock(name);
  if (const auto path = find_source(name, content.size)) return *path;
  try {
    folder_.publish(name, kSourceFile, {content.view()});
    return cache_file(folder_.path(), name, kSourceFile);
  } catch (const std::exception& error) {
    report_unwritable(error);
    return {};
  }
}

void Cache::discard_source(const Digest& digest) const {
  if (folder_.is_own()) remove_file(cache_file(folder_.path(), to_hex(digest), kSourceFile));
}

void Cache::report_unwritable(const std::exception& error) const {
  Cancellation::poll();  // A cancellation is not a failure of the cache.
  const std::string message =
      format("cannot write to the cache in '{}': {}", folder_.path().string(), error.what());
  if (is_baking_) run_failure("{}", message);
  warn_once(message);
}

}  // namespace oj
