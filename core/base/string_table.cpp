#include "core/base/string_table.h"

#include "core/base/budget.h"

namespace oj {

StringTable::StringTable(std::shared_ptr<const StringTable> base)
    : base_(std::move(base)), first_handle_(base_ ? base_->size() : 0) {
  intern("");
}

int64_t StringTable::find(std::string_view text) const {
  if (const auto found = handles_.find(text); found != handles_.end()) return found->second;
  return base_ ? base_->find(text) : -1;
}

int64_t StringTable::intern(std::string_view text) {
  if (const int64_t known = find(text); known >= 0) return known;
  MemoryBudget::charge(std::ssize(text));
  const int64_t handle = size();
  handles_.emplace(texts_.emplace_back(text), handle);
  return handle;
}

const std::string& StringTable::at(int64_t handle) const {
  if (base_ && handle < first_handle_) return base_->at(handle);
  return texts_.at(static_cast<size_t>(handle - first_handle_));
}

}  // namespace oj
