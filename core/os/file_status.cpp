#include "core/os/file_status.h"

#include <sys/stat.h>
#include <unistd.h>

#include "core/os/system_call.h"

namespace oj {
namespace {

int64_t nanoseconds(const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

FileStatus describe(const struct stat& status) {
  return {.identity = {status.st_dev, status.st_ino, status.st_size, nanoseconds(status.st_mtim),
                       nanoseconds(status.st_ctim)},
          .owner = status.st_uid,
          .is_regular = S_ISREG(status.st_mode),
          .is_folder = S_ISDIR(status.st_mode),
          .has_name = status.st_nlink > 0,
          .group_may_write = (status.st_mode & S_IWGRP) != 0,
          .others_may_write = (status.st_mode & S_IWOTH) != 0};
}

}  // namespace

UserId current_user() { return geteuid(); }

std::optional<FileStatus> FileStatus::of(const std::string& path, Links links) {
  struct stat status{};
  if ((links == Links::Follow ? stat : lstat)(path.c_str(), &status) != 0) return std::nullopt;
  return describe(status);
}

FileStatus FileStatus::of_descriptor(int descriptor) {
  struct stat status{};
  checked(fstat(descriptor, &status));
  return describe(status);
}

}  // namespace oj
