#include "core/runtime/arena.h"

#include <map>

#include "core/base/util.h"

namespace oj {
namespace {

/// An allocator of offsets that takes the best fit and merges what is freed.
class FreeList {
 public:
  int64_t size() const { return size_; }

  int64_t take(int64_t bytes) {
    auto best = gaps_.end();
    for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
      if (gap->second >= bytes && (best == gaps_.end() || gap->second < best->second)) best = gap;
    }
    if (best == gaps_.end()) return grow(bytes);
    const auto [offset, length] = *best;
    gaps_.erase(best);
    if (length > bytes) gaps_.emplace(offset + bytes, length - bytes);
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    auto next = gaps_.lower_bound(offset);
    if (next != gaps_.end() && next->first == offset + bytes) {
      bytes += next->second;
      next = gaps_.erase(next);
    }
    if (next != gaps_.begin() && std::prev(next)->first + std::prev(next)->second == offset) {
      std::prev(next)->second += bytes;
    } else {
      gaps_.emplace(offset, bytes);
    }
  }

 private:
  int64_t grow(int64_t bytes) {
    int64_t offset = size_;
    if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_) {
      offset = gaps_.rbegin()->first;
      gaps_.erase(offset);
    }
    size_ = offset + bytes;
    if (size_ > kLargestBlock) run_failure("out of memory: the run needs {} bytes", size_);
    return offset;
  }

  std::map<int64_t, int64_t> gaps_;  // Length by offset.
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
