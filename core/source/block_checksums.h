#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "core/base/digest.h"
#include "core/cache/reading.h"

namespace oj {

/// The checksum of a file, which is gathered block by block from the reads that a load makes
/// anyway. That spares a pass over the file.
class BlockChecksums {
 public:
  explicit BlockChecksums(int64_t size);

  /// Takes in the blocks that lie wholly within `bytes`, which are at `offset`. Any number of
  /// threads may call it at once.
  void note(int64_t offset, std::span<const std::byte> bytes);

  /// Has `read` fetch the blocks that no earlier read covered. It must call `note`.
  Digest finish(FunctionRef<void(int64_t offset, int64_t size)> read);

  /// The same checksum of content that is in memory.
  static Digest of(std::string_view bytes);

 private:
  struct Block {
    std::atomic<bool> is_taken = false;
    Digest checksum{};
  };

  int64_t size_;
  std::vector<Block> blocks_;
};

}  // namespace oj
