#pragma once

#include <atomic>
#include <exception>
#include <mutex>

#include "core/cache/cache.h"

namespace oj {

/// Stores one compiled model while it is being made. It takes over the weights that other entries
/// of the model have stored, and writes the rest to a file of their own as they are packed. A few
/// small ones go into the entry itself.
class EntryWriter {
 public:
  /// `keys` and `sizes` are those of all the model's weights.
  EntryWriter(const Cache& cache, EntryLabel label, const std::vector<Digest>& keys,
              const std::vector<int64_t>& sizes);

  /// The weights that need not be packed again.
  const WeightsByKey& stored() const { return stored_; }

  /// Takes note that a part of `block` is final. The block has the other weights one after another,
  /// in their order. Any number of threads may call this at once.
  void add_packed(const Bytes& block, int64_t offset, int64_t size);

  /// Publishes the weights and then the entry. Large weights of `artifact` are exchanged for the
  /// file's, which sessions share. `block` is freed before those are faulted in, if nothing else
  /// holds it.
  void finish(Bytes block, Artifact& artifact);

 private:
  void find_stored(const std::vector<Digest>& keys, const std::vector<int64_t>& sizes);
  void write_chunk(const Bytes& chunk, int64_t offset);
  void publish_weights(Bytes block, Artifact& artifact);
  EntryLabel weights_label() const;

  const Cache& cache_;
  EntryLabel label_;
  std::unique_ptr<BuildLock> lock_;
  WeightsByKey stored_;
  std::vector<CacheKey> weight_files_;
  EntryContents packed_;  // The list of the weights that are in the block.

  // Of the weight file, if there is one. A chunk is written once all its bytes are final.
  std::unique_ptr<Draft> draft_;
  std::vector<std::atomic<int64_t>> bytes_done_;
  std::vector<Digest> checksums_;
  std::mutex failing_;
  std::exception_ptr failure_;
};

}  // namespace oj
