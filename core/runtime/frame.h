#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/runtime/arena.h"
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

  /// Places the Arena slots of a segment that has been evaluated. Those of the steps that are not
  /// `selected`, if that is given, take no room.
  void lay_out(BlockId block, size_t segment, const std::vector<bool>* selected);

  /// Has the next call of `lay_out` for each segment of a block start afresh.
  void forget_layout(BlockId block);

  /// Has later layouts multiply the footprints of the slots that grew by `factor`. With the ratio
  /// of a KV cache's capacity to its length, one layout serves until the cache is full.
  void expect_growth(double factor) { expected_growth_ = factor; }

  /// Gives a Heap slot its memory, which is `destination` if that is set and fits.
  void allocate(SlotId id, const Tensor* destination);

  /// Gives a Growing slot its memory.
  void hold(SlotId id, Tensor tensor);

  /// Puts a value in a Given slot, and sets the symbols that its shape defines. A tensor is copied
  /// if the slot's readers need it in another memory, or dense. Returns false if it has another
  /// type or shape than the program expects.
  [[nodiscard]] bool receive(SlotId id, Datum&& datum);

  void release(SlotId id) {
    std::destroy_at(&values_[id]);
    std::construct_at(&values_[id]);
  }

  const Address& address(SlotId id) const {
    const Slot& slot = program_.slots[id];
    return addresses_[slot.home == Slot::Home::Alias ? slot.base : id];
  }
  Extents shape(SlotId id) const;
  int64_t bytes_in(std::span<const SlotId> slots) const {
    int64_t bytes = 0;
    for (const SlotId id : slots)
      bytes = saturating_add(bytes, registers_[program_.slots[id].bytes]);
    return bytes;
  }

  /// What a Given or a Growing slot holds.
  const Tensor& held(SlotId id) const { return values_[id].tensor; }

  /// The value in a slot; borrowed if it is in the workspace or the weights. With `take`, a slot
  /// that holds its value gives it up.
  Datum value(SlotId id, bool take = false);

  /// What a loop that never ran has stacked for a slot: nothing, along every axis of unknown size.
  Tensor empty_stack(SlotId id) const;

  /// Makes a value from outside the program safe to put in a slot: strings get this run's handles.
  void adopt(Datum& datum);

  /// This frame's queue on one of the program's back ends.
  Queue& queue(BackendId backend);

  /// Makes a transfer in its turn among the run's work.
  void copy(const Transfer& transfer, int threads = 1);

  /// The same, but a download has arrived only after the next `wait`.
  void start_copy(const Transfer& transfer, int threads = 1);

  /// Waits for all the work that the queues have been given.
  LateFault wait() const;

  int64_t workspace_bytes() const;

  /// This run's strings, which extend the program's. The first call makes the table.
  const std::shared_ptr<StringTable>& strings();
  bool has_strings() const { return strings_ != nullptr; }

  /// Goes on with the table of an earlier run, if that was of this program.
  void resume_strings(const std::shared_ptr<StringTable>& table) {
    if (table && table->base() == executor_.strings()) strings_ = table;
  }

  /// Forgets this run's strings.
  void finish() { strings_.reset(); }

 private:
  /// What a segment was last laid out for.
  struct Layout {
    bool is_valid = false;
    std::vector<int64_t> symbols;
  };

  struct Workspace {
    std::vector<Arena> arenas;    ///< One for each memory.
    std::vector<Layout> layouts;  ///< One for each segment.
  };

  /// Brings `sizes_` and `footprints_` up to date. Returns whether the layout still serves.
  bool measure(const Segment& segment, const std::vector<bool>* selected, bool was_valid);

  const Executor& executor_;
  const Program& program_;
  std::vector<std::unique_ptr<Queue>> queues_;  // They outlive the values in their memory.
  std::vector<int64_t> registers_;
  std::vector<Address> addresses_;
  std::vector<int64_t> sizes_;       // Of Arena slots, when they were last measured.
  std::vector<int64_t> footprints_;  // And the bytes that their layout gives them.
  std::vector<Datum> values_;
  std::vector<Workspace> workspaces_;  // By block.
  double expected_growth_ = 1;
  std::shared_ptr<StringTable> strings_;
};

}  // namespace oj
