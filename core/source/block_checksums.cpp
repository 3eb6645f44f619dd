#include "core/source/block_checksums.h"

#include "core/cache/chunked_hash.h"
#include "core/runtime/thread_pool.h"

namespace oj {
namespace {

// Small, since the blocks at both ends of each read have to be read again.
constexpr int64_t kBlock = 16 << 10;
constexpr size_t kMostBlocksOfRead = 32;

}  // namespace

BlockChecksums::BlockChecksums(int64_t size) : size_(size), blocks_(ceil_div(size, kBlock)) {}

void BlockChecksums::note(int64_t offset, std::span<const std::byte> bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  for (int64_t start = round_up(offset, kBlock); start < size_; start += kBlock) {
    const int64_t length = std::min(kBlock, size_ - start);
    if (start + length > offset + std::ssize(bytes)) return;
    Block& block = blocks_[start / kBlock];
    if (!block.is_taken.exchange(true))
      block.checksum = checksum(text.substr(start - offset, length));
  }
}

Digest BlockChecksums::finish(FunctionRef<void(int64_t offset, int64_t size)> read) {
  std::vector<std::pair<size_t, size_t>>
      missing;  // Runs of blocks, as their first and their count.
  for (size_t index = 0; index < blocks_.size(); ++index) {
    if (blocks_[index].is_taken) continue;
    const bool continues = !missing.empty() &&
                           missing.back().first + missing.back().second == index &&
                           missing.back().second < kMostBlocksOfRead;
    ++(continues ? missing.back() : missing.emplace_back(index, 0)).second;
  }
  parallel_jobs(missing.size(), [&](size_t job) {
    const int64_t offset = static_cast<int64_t>(missing[job].first) * kBlock;
    read(offset, std::min(static_cast<int64_t>(missing[job].second) * kBlock, size_ - offset));
  });
  return hash_digests(map_to_vector(blocks_, [](const Block& block) { return block.checksum; }),
                      checksum);
}

Digest BlockChecksums::of(std::string_view bytes) {
  BlockChecksums blocks(std::ssize(bytes));
  return blocks.finish([&](int64_t offset, int64_t size) {
    blocks.note(offset, std::as_bytes(std::span(bytes.substr(offset, size))));
  });
}

}  // namespace oj
