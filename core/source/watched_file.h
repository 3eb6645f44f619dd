#pragma once

#include <memory>
#include <span>
#include <string>

#include "core/cache/chunked_hash.h"
#include "core/os/file.h"
#include "core/source/block_checksums.h"

namespace oj {

/// A file that others may overwrite, truncate, replace or delete at any moment. It holds no
/// descriptor: a mapping, which only the kernel reads, keeps the file alive without its name.
class WatchedFile {
 public:
  /// `file` was opened from `path`. Throws std::system_error if it cannot be mapped.
  WatchedFile(const File& file, const std::string& path);

  const FileIdentity& identity() const { return identity_; }
  FileStorage storage() const { return storage_; }

  /// Never touch it: it is for system calls.
  const Bytes& mapping() const { return mapping_; }

  /// Null if the path no longer leads to this file.
  std::unique_ptr<File> reopen() const;

  /// The same file, with its present times as those that reads expect, and nothing read yet.
  WatchedFile refreshed() const;

  /// These throw a Run error if the file has been written to, or cannot be read.
  void check(const File& reopened) const;
  void read(int64_t offset, std::span<std::byte> target) const;
  Bytes read(int64_t offset, int64_t size) const;
  Digest digest(HashFunction hash) const;

  /// Of the content that this object and its copies have read. It reads only what they have not.
  Digest checksum() const;

 private:
  std::string path_;
  FileIdentity identity_;
  FileStorage storage_;
  Bytes mapping_;
  std::shared_ptr<BlockChecksums> checksums_;
};

/// Throws a Run error if `file` has been written to since it had `identity`.
void check_unwritten(const File& file, const FileIdentity& identity, const std::string& path);

}  // namespace oj
