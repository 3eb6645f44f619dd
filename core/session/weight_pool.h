#pragma once

#include <map>

#include "core/os/fork.h"
#include "core/runtime/artifact.h"

namespace oj {

/// The packed weights that the variants of one session have in memory, so that they share them even
/// without a cache. It keeps none alive. Any number of threads may use it at once.
class WeightPool {
 public:
  /// Those of `keys` that it has.
  std::map<Digest, Bytes> find(const std::vector<Digest>& keys) const {
    const std::scoped_lock lock(mutex_);
    std::map<Digest, Bytes> found;
    for (const Digest& key : keys) {
      const auto known = weights_.find(key);
      if (known == weights_.end()) continue;
      if (Bytes bytes{known->second.data.lock(), known->second.size}; bytes.data)
        found.emplace(key, bytes);
    }
    return found;
  }

  /// Exchanges each of `weights` for the one that it has, and takes note of the others.
  void share(std::vector<PackedWeight>& weights) {
    const std::scoped_lock lock(mutex_);
    for (auto& [key, bytes] : weights) {
      Known& known = weights_[key];
      if (std::shared_ptr<const std::byte> data = known.data.lock()) bytes.data = std::move(data);
      known = {bytes.data, bytes.size};
    }
  }

 private:
  struct Known {
    std::weak_ptr<const std::byte> data;
    int64_t size = 0;
  };

  mutable ForkSafeMutex mutex_;
  std::map<Digest, Known> weights_;
};

}  // namespace oj
