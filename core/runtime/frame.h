#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/runtime/executor.h"

namespace oj {

/// The memory of one run: its registers, its slots, and the workspace behind them. From one run to
/// the next it keeps the workspace and its layout.
class Frame {
 public:
  explicit Frame(const Executor& executor);

  int64_t operator[](Register id) const { return registers_[id]; }
  int64_t& operator[](Register id) { return registers_[id]; }

  /// Computes the sizes that `segment` uses.
  void evaluate(const Segment& segment);

  /// Places the Arena slots of a segment that has been evaluated.
  void lay_out(BlockId block, size_t segment);

  /// Gives a Heap slot its memory, which is `destination` if that is set and fits.
  void allocate(SlotId id, const Tensor* destination);

  /// Puts a value in a Given slot, and sets the symbols that its shape defines. Returns false if
  /// it has another type or shape than the program expects.
  [[nodiscard]] bool receive(SlotId id, Datum datum);

  void release(SlotId id) { values_[id] = {}; }

  void* address(SlotId id) const {
    const Slot& slot = program_.slots[id];
    return addresses_[slot.home == Slot::Home::Alias ? slot.base : id];
  }
  Extents shape(SlotId id) const;

  /// The value in a slot; borrowed if it is in the workspace or the weights. With `take`, a slot
  /// that holds its value gives it up.
  Datum value(SlotId id, bool take = false);

  /// What a loop that never ran has stacked for a slot: nothing, along every axis of unknown size.
  Tensor empty_stack(SlotId id) const;

  /// Makes a value from outside the program safe to put in a slot: strings get this run's handles.
  void adopt(Datum& datum);

  /// Memory for the step that is running.
  std::byte* scratch(int64_t bytes);

  /// This frame's queue on the program's accelerator.
  Queue& queue();

  int64_t workspace_bytes() const;

  /// This run's strings, which extend the program's. The first call makes the table.
  const std::shared_ptr<StringTable>& strings();
  bool has_strings() const { return strings_ != nullptr; }

  /// Forgets this run's strings.
  void finish() { strings_.reset(); }

 private:
  struct Workspace {
    std::shared_ptr<std::byte> memory;
    int64_t size = 0;

    void reserve(int64_t bytes);
  };

  /// What a segment was last laid out for.
  struct Layout {
    std::vector<int64_t> symbols;
    int64_t arena_size = -1;  ///< An arena only grows, and moves when it does.
  };

  const Executor& executor_;
  const Program& program_;
  std::unique_ptr<Queue> queue_;  // Outlives the values, which may be in its memory.
  std::vector<int64_t> registers_;
  std::vector<void*> addresses_;
  std::vector<int64_t> offsets_;
  std::vector<Datum> values_;
  std::vector<Workspace> arenas_;             // By block.
  std::vector<std::vector<Layout>> layouts_;  // By block and segment.
  Workspace scratch_;
  std::shared_ptr<StringTable> strings_;
};

}  // namespace oj
