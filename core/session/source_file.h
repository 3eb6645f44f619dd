#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/base/file.h"
#include "core/cache/digest.h"

namespace oj {

class Cache;

/// The content that one of a model's files had at load. Once retained, it no longer changes, and
/// any number of threads may use it.
class SourceFile {
 public:
  /// `cache` may be null. Throws std::system_error if the file cannot be read.
  SourceFile(const std::string& path, const Cache* cache);

  /// Bytes that the caller keeps alive until `retain`.
  SourceFile(Bytes bytes, const Cache* cache) : cache_(cache), bytes_(std::move(bytes)) {}

  int64_t size() const { return file_ ? identity_.size : bytes_.size; }

  /// With a cache, this is cryptographic.
  const Digest& digest();

  /// Absent if the file has been overwritten, and there is no copy.
  std::optional<Bytes> content() const;

  /// Stops depending on the caller's memory, and as far as it can on the file: by a copy in memory
  /// if that is small, or else in the cache if `may_use_cache`.
  void retain(bool may_use_cache);

 private:
  HashFunction hash() const;
  std::optional<Bytes> content_of(const File& file) const;
  std::optional<Bytes> content_of_copy() const;

  const Cache* cache_;
  Bytes bytes_;                 ///< The content, unless it is in one of these two:
  std::unique_ptr<File> file_;  ///< the original,
  std::unique_ptr<File> copy_;  ///< or the cache's copy.
  FileIdentity identity_;
  std::optional<Digest> digest_;
};

}  // namespace oj
