#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <span>
#include <string>

#include "core/base/memory.h"

namespace oj {

/// The elements of a weight that is still in the model's file. The packer streams most weights
/// through a small buffer, so they are never in memory as the file has them. Any number of threads
/// may read at once.
class StoredBytes {
 public:
  /// Fills `target` with whole elements from `offset` on, in this machine's byte order, or throws
  /// a Run error.
  using Reader = std::function<void(int64_t offset, std::span<std::byte> target)>;

  /// `name` tells these bytes from all others of the model.
  StoredBytes(std::string name, int64_t size, Reader read)
      : name_(std::move(name)), size_(size), read_(std::move(read)) {}

  /// For a model that is in memory already.
  StoredBytes(std::string name, Bytes bytes)
      : name_(std::move(name)), size_(bytes.size), whole_(std::move(bytes)) {}

  const std::string& name() const { return name_; }
  int64_t size() const { return size_; }

  /// All of them. They are read once, and then stay in memory.
  Bytes whole() const;

  /// As many as `buffer` holds, from `offset` on. The result points to `buffer`, unless they are in
  /// memory already.
  const std::byte* read(int64_t offset, std::span<std::byte> buffer) const;

 private:
  std::string name_;
  int64_t size_;
  Reader read_;
  mutable std::mutex mutex_;
  mutable Bytes whole_;
  mutable std::atomic<int64_t> bytes_read_ = 0;
};

}  // namespace oj
