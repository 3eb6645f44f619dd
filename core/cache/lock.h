#pragma once

#include <filesystem>
#include <thread>

#include "core/os/writable_file.h"

namespace oj {

/// Makes processes that want the same file wait for the first of them. It only saves work: files
/// are sound without it, so a waiter is free to give up.
class BuildLock {
 public:
  /// Returns with the lock, or else without it once its holder has finished, has stopped showing
  /// signs of life, or has taken too long.
  explicit BuildLock(std::filesystem::path path);
  ~BuildLock();

 private:
  bool wait() const;

  std::filesystem::path path_;
  WritableFile file_;
  std::jthread heartbeat_;  ///< Runs while the lock is held.
};

}  // namespace oj
