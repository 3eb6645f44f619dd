#include "core/cache/upkeep.h"

#include "core/cache/entry.h"
#include "core/cache/eviction.h"
#include "core/cache/layout.h"

namespace oj {
namespace {

void describe_entry(CacheListing& listing) {
  try {
    const Entry entry(std::make_unique<File>(listing.path));
    listing.kind = listing.path.ends_with(kEntryFile) ? "entry" : "weights";
    listing.model = entry.label().model;
    listing.cpu = entry.label().cpu;
  } catch (const std::exception&) {
    listing.kind = "damaged";
  }
}

}  // namespace

std::vector<CacheListing> list_cache(const CacheFolder& folder) {
  std::vector<CacheListing> listings;
  for (const CacheItem& item : list_items(folder.path())) {
    for (const std::filesystem::path& file : item.files) {
      const bool has_label = file.extension() == kEntryFile || file.extension() == kWeightsFile;
      if (!has_label && file.extension() != kSourceFile) continue;
      listings.push_back(
          {.path = file, .kind = "source", .bytes = item.bytes, .last_used = item.last_used});
      if (has_label) describe_entry(listings.back());
    }
  }
  return listings;
}

void prune_cache(const CacheFolder& folder, int64_t capacity) {
  // An empty item would otherwise fit a capacity of zero.
  if (folder.is_own()) evict(folder.path(), capacity == 0 ? -1 : capacity);
}

}  // namespace oj
