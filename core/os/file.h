#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "core/base/memory.h"
#include "core/os/file_status.h"

namespace oj {

/// Where a file system keeps its files.
enum class FileStorage : uint8_t {
  Disk,
  Memory,  ///< As tmpfs, where a write through a mapping need not update a file's times.
  Remote,  ///< As NFS and FUSE, where a mapping does not keep a file that another host deletes.
};

/// A file open for reading. Failures throw std::system_error.
class File {
 public:
  explicit File(const std::string& path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  int descriptor() const { return descriptor_; }
  FileStatus status() const { return FileStatus::of_descriptor(descriptor_); }
  FileIdentity identity() const { return status().identity; }

  /// A file system that is not known to be local counts as remote.
  FileStorage storage() const;

  /// Makes sure that the next write to the file updates its times; false if that cannot be done.
  bool expose_later_writes() const;

  /// Fills `target`. A file that ends too soon gives ENODATA.
  void read(int64_t offset, std::span<std::byte> target) const;

  /// A copy of all that is left to read. It may be a pipe.
  Bytes read_all() const;

  /// The whole content, mapped. Touching it raises SIGBUS once the file has been truncated, so only
  /// the kernel may read the mapping of a file that users write.
  Bytes map() const;

 private:
  int descriptor_;
};

}  // namespace oj
