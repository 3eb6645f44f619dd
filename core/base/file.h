#pragma once

#include <cstdint>
#include <string>

#include "core/base/memory.h"

namespace oj {

/// What tells one state of one file from every other, short of reading it.
struct FileIdentity {
  uint64_t device = 0;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t modified_ns = 0;
  int64_t changed_ns = 0;  ///< Unlike the modification time, this cannot be set back.

  bool operator==(const FileIdentity&) const = default;
};

/// A file open for reading. Failures throw std::system_error.
class File {
 public:
  explicit File(const std::string& path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  int descriptor() const { return descriptor_; }
  FileIdentity identity() const;

  /// The whole content: mapped, or read where it cannot be (a pipe).
  Bytes map() const;

 private:
  int descriptor_;
};

}  // namespace oj
