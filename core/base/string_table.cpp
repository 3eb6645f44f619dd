#include "core/base/string_table.h"

#include <algorithm>

#include "core/base/budget.h"
#include "core/base/cancellation.h"

namespace oj {
namespace {

// A string's entries in the list and in the hash table.
constexpr int64_t kEntryBytes = 96;
constexpr int64_t kEntryNanoseconds = 50;

}  // namespace

StringTable::StringTable(std::shared_ptr<const StringTable> base)
    : base_(std::move(base)), first_handle_(base_ ? base_->size() : 0) {
  intern("");
}

StringTable::~StringTable() {
  for (const std::string& text : texts_) MemoryBudget::refund(std::ssize(text));
}

int64_t StringTable::find(std::string_view text) const {
  if (const auto found = handles_.find(text); found != handles_.end()) return found->second;
  return base_ ? base_->find(text) : -1;
}

int64_t StringTable::intern(std::string_view text) {
  thread_local Pacer pacer;
  pacer.spend(kEntryNanoseconds + std::ssize(text));
  if (const int64_t known = find(text); known >= 0) return known;
  MemoryBudget::charge(std::ssize(text));
  bytes_ += std::ssize(text) + kEntryBytes;
  const int64_t handle = size();
  handles_.emplace(texts_.emplace_back(text), handle);
  return handle;
}

void StringTable::truncate(int64_t handle) {
  for (; size() > std::max(handle, first_handle_); texts_.pop_back()) {
    handles_.erase(texts_.back());
    MemoryBudget::refund(std::ssize(texts_.back()));
    bytes_ -= std::ssize(texts_.back()) + kEntryBytes;
  }
}

const std::string& StringTable::at(int64_t handle) const {
  if (base_ && handle < first_handle_) return base_->at(handle);
  return texts_.at(static_cast<size_t>(handle - first_handle_));
}

}  // namespace oj
