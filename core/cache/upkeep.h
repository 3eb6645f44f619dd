#pragma once

#include <string>
#include <vector>

#include "core/cache/folder.h"

namespace oj {

/// One of the things that take up room in a cache.
struct CacheListing {
  std::string path;
  std::string kind;   ///< "entry", "weights", "source" for a copy of a model's file, or "damaged".
  std::string model;  ///< Of an entry or weights, like `cpu`.
  std::string cpu;
  int64_t bytes = 0;
  double last_used = 0;  ///< In seconds since 1970.
};

/// This user's entries, weights and sources, the most recently used first.
std::vector<CacheListing> list_cache(const CacheFolder& folder);

/// Removes this user's least recently used files until `capacity` bytes remain, and all that dead
/// processes have left. Zero clears the cache.
void prune_cache(const CacheFolder& folder, int64_t capacity);

}  // namespace oj
