#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/os/file_status.h"

namespace oj {

/// A file open for writing and locking, never through a link. Failures throw std::system_error.
class WritableFile {
 public:
  enum class Open : uint8_t { Existing, OrCreate, New };

  /// A file that it creates is private to this user.
  WritableFile(const std::string& path, Open how);
  WritableFile(const WritableFile&) = delete;
  WritableFile& operator=(const WritableFile&) = delete;
  ~WritableFile();

  int descriptor() const { return descriptor_; }
  FileStatus status() const { return FileStatus::of_descriptor(descriptor_); }

  /// Fills `target` from the start of the file. Returns false if the file is too short.
  bool read_start(std::span<std::byte> target) const;

  /// Any number of threads may write different parts at once.
  void write(std::string_view bytes, int64_t offset) const;

  /// Waits until all that was written is on the disk.
  void sync() const;

  /// Sets the file's modification time to now.
  void touch() const noexcept;

  /// Takes the file's lock unless another has it. The lock ends with this object or its process.
  /// Where the file system has no locks, everyone gets one.
  bool try_lock() const;

 private:
  int descriptor_;
};

}  // namespace oj
