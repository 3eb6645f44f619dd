#pragma once

#include <optional>
#include <string>

#include "core/cache/index.h"
#include "core/onnx/file/wire.h"
#include "core/source/watched_file.h"

namespace oj {

class Cache;

/// The content that one of a model's files had at load. Once retained, it no longer changes, and
/// any number of threads may use it.
class SourceFile {
 public:
  /// `cache` may be null. Throws std::system_error if the file cannot be read.
  SourceFile(const std::string& path, Cache* cache);

  /// Bytes that the caller keeps alive until `retain`.
  SourceFile(Bytes bytes, const Cache* cache)
      : cache_(cache), size_(bytes.size), bytes_(std::move(bytes)) {}

  int64_t size() const { return size_; }

  /// Cryptographic, for the keys of the cache, without which there is none.
  const Digest& digest();

  /// Not cryptographic, but nearly free once a load has read the file. It is the same with or
  /// without a cache.
  const Digest& checksum();

  /// Absent if the file has been overwritten since `retain`, and there is no copy. Reading it
  /// throws a Run error if the file changes meanwhile.
  std::optional<FileContent> content() const;

  /// Whether what has been read is the content that `digest` stands for.
  bool is_intact() const;

  /// Stops depending on the caller's memory, and as far as it can on the file: by a copy in the
  /// cache if `may_use_cache`, or else in memory if that is small.
  void retain(bool may_use_cache);

 private:
  /// The result of `compute`, which the cache's index may recall for `file_`.
  Index::FileDigest recall(std::string_view question, FunctionRef<Digest()> compute) const;
  bool has_content(const WatchedFile& file) const;
  void copy_to_cache();

  const Cache* cache_;
  int64_t size_ = 0;
  Bytes bytes_;                      ///< The content, unless it is in one of these two:
  std::optional<WatchedFile> file_;  ///< the original,
  std::optional<WatchedFile> copy_;  ///< or the cache's copy.
  std::optional<Digest> digest_;
  std::optional<Digest> checksum_;
  bool digest_is_lasting_ = false;  ///< It holds for as long as the identity of `file_` does.
  bool is_retained_ = false;
};

}  // namespace oj
