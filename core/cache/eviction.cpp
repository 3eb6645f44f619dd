#include "core/cache/eviction.h"

#include <chrono>
#include <map>
#include <thread>

#include "core/base/byte_order.h"
#include "core/base/util.h"
#include "core/cache/chunked_hash.h"
#include "core/cache/layout.h"
#include "core/os/log.h"
#include "core/os/writable_file.h"

namespace oj {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTotalFile = "total.ojsize";

int64_t size_on_disk(int64_t bytes) {
  constexpr int64_t kBlock = 4096;
  return round_up(bytes, kBlock);
}

bool is_cache_name(std::string_view name) {
  return name.find_first_not_of("0123456789abcdef-") == std::string_view::npos;
}

bool is_shard(const fs::path& path) {
  const std::string name = path.filename();
  std::error_code error;
  return name.size() == kShardDigits && is_cache_name(name) &&
         fs::is_directory(fs::symlink_status(path, error));
}

void add_file(const fs::path& path, std::map<std::string, CacheItem>& items) {
  const std::string name = path.stem();
  if (!contains(kCacheFiles, path.extension().native()) || !is_cache_name(name)) return;
  const std::optional<FileStatus> status = FileStatus::of(path, FileStatus::Links::DoNotFollow);
  if (!status || !status->is_regular || status->owner != current_user()) return;
  CacheItem& item = items[name];
  item.files.push_back(path);
  item.bytes += size_on_disk(status->identity.size);
  item.last_used =
      std::max(item.last_used, 1e-9 * static_cast<double>(status->identity.modified_ns));
}

/// Whether a file is one that its process keeps locked for as long as it needs it.
bool is_temporary(const fs::path& file) {
  return file.extension() == kLockFile || file.extension() == kDraftFile;
}

bool is_held(const fs::path& file) {
  try {
    return is_temporary(file) && !WritableFile(file, WritableFile::Open::Existing).try_lock();
  } catch (const std::system_error&) {
    return false;
  }
}

/// Returns the bytes that remain once the abandoned items and those beyond `capacity` are gone.
int64_t remove_items(const fs::path& folder, int64_t capacity) {
  int64_t kept = 0;
  bool is_full = false;
  for (const CacheItem& item : list_items(folder)) {
    const bool is_abandoned = std::ranges::all_of(item.files, is_temporary);
    is_full |= !is_abandoned && kept + item.bytes > capacity;
    if (!(is_abandoned || is_full) || std::ranges::any_of(item.files, is_held)) {
      kept += item.bytes;
      continue;
    }
    log(LogLevel::Debug, "cache: evicting {}", item.files.front().string());
    for (const fs::path& file : item.files) remove_file(file);
  }
  return kept;
}

/// If the lock's holder is stuck, we go on without it. At worst the total is wrong until the next
/// eviction.
void lock_briefly(const WritableFile& file) {
  constexpr int kAttempts = 200;
  for (int i = 0; i < kAttempts && !file.try_lock(); ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

std::vector<CacheItem> list_items(const fs::path& folder) {
  std::map<std::string, CacheItem> by_name;
  for (const fs::path& shard : list_folder(folder)) {
    if (!is_shard(shard)) continue;
    for (const fs::path& file : list_folder(shard)) add_file(file, by_name);
  }
  auto items = map_to_vector(by_name, [](const auto& named) { return named.second; });
  // An entry and its weights are often used within one tick of the clock, and the weights last.
  std::ranges::sort(items, std::greater(),
                    [](const CacheItem& item) { return std::pair(item.last_used, item.bytes); });
  return items;
}

void make_room(const fs::path& folder, int64_t capacity, int64_t bytes) {
  bytes = size_on_disk(bytes);
  const WritableFile file(folder / kTotalFile, WritableFile::Open::OrCreate);
  lock_briefly(file);
  int64_t total = 0;
  const bool is_known = file.read_start(std::as_writable_bytes(std::span(&total, 1)));
  total = little_endian(total);
  if (!is_known || total < 0 || total > capacity - bytes)
    total = remove_items(folder, low_water_mark(capacity) - bytes);
  file.write(bytes_of(little_endian(total + bytes)), 0);
}

void evict(const fs::path& folder, int64_t capacity) {
  remove_file(folder / kTotalFile);
  remove_items(folder, capacity);
}

}  // namespace oj
