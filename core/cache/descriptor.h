#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <string_view>

namespace oj {

/// Returns the result of a system call, or throws std::system_error if it is negative.
int64_t checked(int64_t result);

/// A file open for writing and locking, never through a link. Failures throw std::system_error.
class Descriptor {
 public:
  /// `flags` are further ones for open(2). A file that it creates is private.
  Descriptor(const std::filesystem::path& path, int flags);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int get() const { return descriptor_; }
  struct stat status() const;

  void write(std::string_view bytes, int64_t offset) const;

  /// Waits until all that was written is on the disk.
  void sync() const;

  /// Makes now the file's modification time.
  void touch() const noexcept;

  /// Takes the file's lock unless another has it. The lock ends with this object or its process.
  /// Where the file system has no locks, everyone gets one.
  bool try_lock() const;

 private:
  int descriptor_;
};

}  // namespace oj
