#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

namespace oj {

/// Gives each distinct string a handle, so that kernels move and compare strings as integers.
/// Handle 0 is the empty string.
class StringTable {
 public:
  /// A table that extends `base`, which must no longer grow: a run's table extends its model's.
  explicit StringTable(std::shared_ptr<const StringTable> base = nullptr);
  StringTable(const StringTable&) = delete;
  StringTable& operator=(const StringTable&) = delete;
  ~StringTable();

  int64_t intern(std::string_view text);
  const std::string& at(int64_t handle) const;
  int64_t size() const { return first_handle_ + std::ssize(texts_); }

  /// About how much memory its own strings take.
  int64_t bytes() const { return bytes_; }

  /// Forgets the strings from `handle` on, whose handles will be given out again.
  void truncate(int64_t handle);

 private:
  int64_t find(std::string_view text) const;

  std::shared_ptr<const StringTable> base_;
  int64_t first_handle_;
  int64_t bytes_ = 0;
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, int64_t> handles_;
};

}  // namespace oj
