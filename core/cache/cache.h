#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "core/cache/entry.h"
#include "core/cache/lock.h"

namespace oj {

/// Compiled models on disk. Trouble with the disk is a miss or a warning, and is thrown only while
/// baking. Any number of threads and processes may use one folder at once.
class Cache {
 public:
  /// Null if there can be no cache. `hash` must be cryptographic.
  static std::unique_ptr<Cache> open(const CacheSettings& settings, HashFunction hash);

  Cache(const CacheSettings& settings, HashFunction hash);
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;

  HashFunction hash() const { return hash_; }
  const Index& index() const { return index_; }
  const CacheFolder& folder() const { return folder_; }
  CacheFolder& folder() { return folder_; }

  /// The entry with exactly this key.
  std::optional<Artifact> find(const CacheKey& key) const;

  /// Among the baseline entries that differ from `key` only in their CPU, the one that uses the
  /// most of `features`, which are sorted, and needs no others.
  std::optional<Artifact> find_baseline(const CacheKey& key,
                                        std::span<const std::string> features) const;

  /// Why no entry served, as the end of a sentence.
  std::string explain_miss(const CacheKey& key) const;

  /// Waits for any process that is making the file `name`, and makes later ones wait. May be null.
  std::unique_ptr<BuildLock> lock(const std::string& name) const;

  struct WeightFile {
    CacheKey key;
    WeightsByKey weights;
  };

  /// Absent if the file is missing or faulty, or is not `wanted`.
  std::optional<WeightFile> read_weights(
      const std::filesystem::path& path,
      FunctionRef<bool(const EntryLabel&, const EntryContents&)> wanted) const;

  // How an EntryWriter's work has ended.
  void report_stored(const EntryLabel& label) const;
  void report_unwritable(const std::exception& error) const;

  /// The path of the cache's copy of a model's file, which is made if need be; empty if it cannot
  /// be. Only the kernel reads `content`, so it may be a mapping. The copy is unchecked: call
  /// `discard_source` if it does not have the digest.
  std::filesystem::path keep_source(const Digest& digest, const Bytes& content) const;
  void discard_source(const Digest& digest) const;

 private:
  std::optional<Entry> open_entry(const std::filesystem::path& path) const;
  std::optional<Artifact> load(const Entry& entry, const std::filesystem::path& path) const;
  std::optional<std::filesystem::path> find_source(const std::string& name, int64_t size) const;
  WeightsByKey find_weights(const CacheKey& key) const;

  HashFunction hash_;
  bool is_baking_;
  CacheFolder folder_;
  Index index_{folder_, hash_};
};

}  // namespace oj
