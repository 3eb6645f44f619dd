#include "core/runtime/arena.h"

#include <map>
#include <set>

#include "core/base/util.h"

namespace oj {
namespace {

/// An allocator of offsets that takes the best fit and merges what is freed.
class FreeList {
 public:
  int64_t size() const { return size_; }

  int64_t take(int64_t bytes) {
    const auto best = by_length_.lower_bound({bytes, 0});
    if (best == by_length_.end()) return grow(bytes);
    const auto [length, offset] = *best;
    close_gap(offset);
    if (length > bytes) open_gap(offset + bytes, length - bytes);
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    int64_t end = offset + bytes;
    if (gaps_.contains(end)) end += close_gap(end);
    const int64_t begin = take_gap_before(offset);
    open_gap(begin, end - begin);
  }

 private:
  int64_t grow(int64_t bytes) {
    const int64_t offset = take_gap_before(size_);
    size_ = offset + bytes;
    if (size_ > kLargestBlock) run_failure("out of memory: the run needs {} bytes", size_);
    return offset;
  }

  /// Closes the gap that ends at `end` and returns where it began, or `end` if there is none.
  int64_t take_gap_before(int64_t end) {
    const auto next = gaps_.lower_bound(end);
    if (next == gaps_.begin()) return end;
    const auto [offset, length] = *std::prev(next);
    return offset + length == end ? end - close_gap(offset) : end;
  }

  void open_gap(int64_t offset, int64_t length) {
    gaps_.emplace(offset, length);
    by_length_.emplace(length, offset);
  }

  /// Returns its length.
  int64_t close_gap(int64_t offset) {
    const int64_t length = gaps_.extract(offset).mapped();
    by_length_.erase({length, offset});
    return length;
  }

  std::map<int64_t, int64_t> gaps_;  // Length by offset.
  std::set<std::pair<int64_t, int64_t>> by_length_;
  int64_t size_ = 0;
};

}  // namespace

int64_t lay_out_arena(const Program& program, const Segment& segment,
                      std::span<const int64_t> registers, std::vector<int64_t>& offsets) {
  const auto footprint = [&](const Slot& slot) {
    return round_up(std::clamp<int64_t>(registers[slot.bytes], 1, kLargestBlock + 1), kAlignment);
  };
  FreeList memory;
  for (const Step& step : segment.steps) {
    for (const SlotId id : step.born) {
      const Slot& slot = program.slots[id];
      if (slot.home == Slot::Home::Arena) offsets[id] = memory.take(footprint(slot));
    }
    for (const SlotId id : step.dying) {
      const Slot& slot = program.slots[id];
      if (slot.home == Slot::Home::Arena) memory.give_back(offsets[id], footprint(slot));
    }
  }
  return memory.size();
}

}  // namespace oj
