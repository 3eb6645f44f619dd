#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace oj {

/// What tells one state of one file from every other, short of reading it.
struct FileIdentity {
  uint64_t device = 0;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t modified_ns = 0;
  int64_t changed_ns = 0;  ///< An editor can restore a file's mtime, but not its ctime.

  bool operator==(const FileIdentity&) const = default;
};

using UserId = uint32_t;
inline constexpr UserId kRootUser = 0;

/// The effective user of this process.
UserId current_user();

/// What the file system says of a file.
struct FileStatus {
  FileIdentity identity;
  UserId owner = 0;
  bool is_regular = false;
  bool is_folder = false;
  bool has_name = false;  ///< False once it has been deleted, and for a memfd.
  bool group_may_write = false;
  bool others_may_write = false;

  enum class Links : uint8_t { Follow, DoNotFollow };

  /// Absent if there is no such file.
  static std::optional<FileStatus> of(const std::string& path, Links links = Links::Follow);

  /// Throws std::system_error.
  static FileStatus of_descriptor(int descriptor);
};

}  // namespace oj
