#include "core/base/string_table.h"

#include <algorithm>
#include <array>
#include <bit>

#include "core/base/cancellation.h"
#include "core/base/memory.h"

namespace oj {
namespace {

// A string's entries in the list and in the index.
constexpr int64_t kEntryBytes = 40;
constexpr int64_t kEntryNanoseconds = 30;
constexpr int64_t kSmallestChunk = 256;
constexpr int64_t kLargestChunk = 256 << 10;
constexpr uint64_t kPlaceMask = (uint64_t{1} << 40) - 1;

uint64_t hash_of(std::string_view text) { return std::hash<std::string_view>()(text); }

}  // namespace

StringTable::StringTable(std::shared_ptr<const StringTable> base)
    : base_(std::move(base)), first_handle_(base_ ? base_->size() : 0) {
  if (!base_) texts_.emplace_back("");
}

int64_t StringTable::add(std::string_view text) {
  if (text.empty()) return 0;
  if (room_.size() <= text.size()) {
    Cancellation::poll();
    const int64_t length =
        std::max(std::clamp(bytes_, kSmallestChunk, kLargestChunk), std::ssize(text) + 1);
    chunks_.push_back({allocate(length), size()});
    room_ = {reinterpret_cast<char*>(chunks_.back().memory.get()), static_cast<size_t>(length)};
  }
  *std::ranges::copy(text, room_.data()).out = '\0';
  texts_.emplace_back(room_.data(), text.size());
  room_ = room_.subspan(text.size() + 1);
  bytes_ += std::ssize(text) + kEntryBytes;
  return size() - 1;
}

/// Where the index has `text`, or else the free entry at which it belongs.
size_t StringTable::place_of(std::string_view text, uint64_t hash) const {
  const size_t last = index_.size() - 1;
  for (size_t place = hash & last;; place = (place + 1) & last) {
    const uint64_t entry = index_[place];
    if (entry == 0 || ((entry ^ hash) <= kPlaceMask && texts_[(entry & kPlaceMask) - 1] == text))
      return place;
  }
}

int64_t StringTable::find(std::string_view text, uint64_t hash) const {
  const uint64_t entry = index_.empty() ? 0 : index_[place_of(text, hash)];
  if (entry != 0) return first_handle_ + static_cast<int64_t>(entry & kPlaceMask) - 1;
  return base_ ? base_->find(text, hash) : -1;
}

/// Makes the index at most half full with `count` strings.
void StringTable::index_for(size_t count) {
  if (2 * count <= index_.size()) return;
  index_.assign(std::bit_ceil(2 * count), 0);
  Pacer pacer;
  for (size_t i = 0; i < texts_.size(); ++i) {
    pacer.spend(kEntryNanoseconds + std::ssize(texts_[i]));
    const uint64_t hash = hash_of(texts_[i]);
    index_[place_of(texts_[i], hash)] = (hash & ~kPlaceMask) | (i + 1);
  }
}

int64_t StringTable::intern(std::string_view text, uint64_t hash) {
  if (text.empty()) return 0;
  if (const int64_t known = find(text, hash); known >= 0) return known;
  const size_t place = place_of(text, hash);
  const int64_t handle = add(text);
  index_[place] = (hash & ~kPlaceMask) | texts_.size();
  return handle;
}

int64_t StringTable::intern(std::string_view text) {
  index_for(texts_.size() + 1);
  return intern(text, hash_of(text));
}

// A batch's entries of the index are fetched side by side, since each is likely a cache miss.
void StringTable::intern_all(const StringTable& source, std::span<const int64_t> handles,
                             int64_t* interned) {
  constexpr size_t kBatch = 32;
  index_for(texts_.size() + std::min<size_t>(handles.size(), source.size()));
  std::array<uint64_t, kBatch> hashes{};
  for (Pacer pacer; !handles.empty();) {
    const size_t count = std::min(kBatch, handles.size());
    for (size_t i = 0; i < count; ++i) {
      const std::string_view text = source.at(handles[i]);
      pacer.spend(kEntryNanoseconds + std::ssize(text));
      hashes[i] = hash_of(text);
      __builtin_prefetch(&index_[hashes[i] & (index_.size() - 1)]);
    }
    for (size_t i = 0; i < count; ++i) *interned++ = intern(source.at(handles[i]), hashes[i]);
    handles = handles.subspan(count);
  }
}

void StringTable::truncate(int64_t handle) {
  for (handle = std::max<int64_t>({handle, first_handle_, 1}); size() > handle; texts_.pop_back())
    bytes_ -= std::ssize(texts_.back()) + kEntryBytes;
  while (!chunks_.empty() && chunks_.back().first_handle >= handle) chunks_.pop_back();
  room_ = {};
  index_.clear();
  index_for(texts_.size());
}

}  // namespace oj
