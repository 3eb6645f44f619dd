#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace oj {

/// Holds strings under handles, so that kernels move them as integers. Handle 0 is the empty
/// string.
///
/// In a table that is filled by `intern` alone, as a run's is, equal strings have equal handles, so
/// kernels compare them as integers too.
class StringTable {
 public:
  /// A table that extends `base`, which must no longer grow: a run's table extends its model's.
  explicit StringTable(std::shared_ptr<const StringTable> base = nullptr);
  StringTable(const StringTable&) = delete;
  StringTable& operator=(const StringTable&) = delete;

  /// Gives `text` a new handle without looking for it, which is all that carrying it needs.
  int64_t add(std::string_view text);

  int64_t intern(std::string_view text);

  /// Interns the strings that `handles` stand for in `source`, and writes their handles here.
  void intern_all(const StringTable& source, std::span<const int64_t> handles, int64_t* interned);

  /// The text is followed by a null character, and stays where it is.
  std::string_view at(int64_t handle) const {
    if (base_ && handle < first_handle_) return base_->at(handle);
    return texts_.at(static_cast<size_t>(handle - first_handle_));
  }

  int64_t size() const { return first_handle_ + std::ssize(texts_); }
  const std::shared_ptr<const StringTable>& base() const { return base_; }

  /// About how much memory its own strings take.
  int64_t bytes() const { return bytes_; }

  void reserve(int64_t more) { texts_.reserve(texts_.size() + static_cast<size_t>(more)); }

  /// Forgets the strings from `handle` on, whose handles will be given out again.
  void truncate(int64_t handle);

 private:
  struct Chunk {
    std::shared_ptr<std::byte> memory;
    int64_t first_handle;
  };

  int64_t intern(std::string_view text, uint64_t hash);
  size_t place_of(std::string_view text, uint64_t hash) const;
  int64_t find(std::string_view text, uint64_t hash) const;
  void index_for(size_t count);

  std::shared_ptr<const StringTable> base_;
  int64_t first_handle_;
  int64_t bytes_ = 0;
  std::vector<std::string_view> texts_;
  std::vector<Chunk> chunks_;
  std::span<char> room_;  // In the last chunk.
  // Open addressing. An entry has the top of the hash above one more than the place in `texts_`.
  std::vector<uint64_t> index_;
};

}  // namespace oj
