#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

// Evicting only unlinks, so a session keeps whatever it has open or mapped.

namespace oj {

/// The files of a cache that share a name, and so come and go together.
struct CacheItem {
  std::vector<std::filesystem::path> files;
  int64_t bytes = 0;
  double last_used = 0;  ///< In seconds since 1970.
};

/// This user's items in `folder`, the most recently used first. Other files are never among them.
std::vector<CacheItem> list_items(const std::filesystem::path& folder);

/// What eviction brings a full cache down to, so that the next few stores need none.
constexpr int64_t low_water_mark(int64_t capacity) { return capacity - capacity / 10; }

/// Counts `bytes` that are about to be written, and evicts if they would pass `capacity`. A running
/// total spares it from looking at the files otherwise.
void make_room(const std::filesystem::path& folder, int64_t capacity, int64_t bytes);

/// Removes what dead processes have left, and the least recently used items beyond `capacity`.
void evict(const std::filesystem::path& folder, int64_t capacity);

}  // namespace oj
