#include "core/runtime/arena.h"

#include <map>
#include <ranges>
#include <set>

#include "core/base/util.h"
#include "core/os/pages.h"
#include "core/runtime/transfers.h"

namespace oj {
namespace {

/// An allocator of offsets that takes the best fit and merges what is freed.
class FreeList {
 public:
  int64_t size() const { return size_; }

  /// Whether `take` would leave the size within `limit`.
  bool has_room(int64_t bytes, int64_t limit) const {
    return bytes <= limit - size_ || by_length_.lower_bound({bytes, 0}) != by_length_.end();
  }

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

// A GPU reads memory fastest from addresses that are multiples of this.
constexpr int64_t kDeviceAlignment = 256;

}  // namespace

bool Arena::lay_out(const Program& program, const Segment& segment,
                    std::span<const int64_t> footprints, std::vector<Address>& addresses) {
  const auto is_own = [&](SlotId id) {
    return program.slots[id].home == Slot::Home::Arena && program.slots[id].memory == memory_;
  };
  const auto size_of = [&](SlotId id) {
    return round_up(std::clamp<int64_t>(footprints[id], 1, kLargestBlock + 1),
                    device_ ? kDeviceAlignment : kAlignment);
  };
  // Until the buffers exist, a slot's address holds its offset alone.
  std::vector<FreeList> lists;
  std::vector<std::vector<SlotId>> tenants;
  std::map<SlotId, size_t> buffer_of;  // Of those that are not in the first.
  for (const Step& step : segment.steps) {
    for (const SlotId id : step.born | std::views::filter(is_own)) {
      const auto has_room = [&](const FreeList& list) {
        return device_ == nullptr || list.has_room(size_of(id), largest_buffer());
      };
      const size_t buffer = std::ranges::find_if(lists, has_room) - lists.begin();
      if (buffer == lists.size()) {
        lists.emplace_back();
        tenants.emplace_back();
      }
      if (buffer > 0) buffer_of.emplace(id, buffer);
      tenants[buffer].push_back(id);
      addresses[id] = {.offset = lists[buffer].take(size_of(id))};
    }
    for (const SlotId id : step.dying | std::views::filter(is_own))
      lists[buffer_of.contains(id) ? buffer_of[id] : 0].give_back(addresses[id].offset,
                                                                  size_of(id));
  }

  bool has_moved = false;
  for (size_t buffer = 0; buffer < lists.size(); ++buffer) {
    has_moved |= reserve(buffer, lists[buffer].size());
    for (const SlotId id : tenants[buffer])
      addresses[id] = Address::of(buffers_[buffer]) + addresses[id].offset;
  }
  return has_moved;
}

bool Arena::reserve(size_t buffer, int64_t bytes) {
  if (buffer == buffers_.size()) buffers_.emplace_back();
  Tensor& block = buffers_[buffer];
  if (bytes <= block.size()) return false;
  bytes = std::max(bytes, std::min(with_headroom(bytes, block.size()), largest_buffer()));
  block = {};
  block = device_ ? allocate_in(device_, DType::U8, {bytes})
                  : Tensor(DType::U8, {bytes}, allocate_pages(bytes));
  return true;
}

int64_t Arena::bytes() const {
  int64_t total = 0;
  for (const Tensor& buffer : buffers_) total += buffer.size();
  return total;
}

}  // namespace oj
