#pragma once

#include <map>

#include "core/schedule/formulas.h"
#include "core/schedule/schedule.h"
#include "core/schedule/weight_keys.h"

namespace oj {

/// Gives the values of a graph their slots, and its constants their weights.
class SlotTable {
 public:
  SlotTable(Schedule& schedule, FormulaWriter& formulas)
      : schedule_(schedule), slots_(schedule.program.slots), formulas_(formulas) {}

  /// It lasts until the next slot is added.
  Slot& operator[](SlotId id) { return slots_[id]; }
  SlotId size() const { return static_cast<SlotId>(slots_.size()); }

  /// The slot whose memory `id` uses: itself, unless it is an Alias.
  SlotId storage_of(SlotId id) const {
    return slots_[id].home == Slot::Home::Alias ? slots_[id].base : id;
  }

  /// A value without a slot is a constant, or is about to be written by a kernel: it gets one in
  /// `memory`. Any other stays where it was made.
  SlotId of(const Value& value, BackendId memory = kHostMemory);

  /// A further slot for a value, to copy it to.
  SlotId add_copy(const Value& value, BackendId memory) {
    return add(value, Slot::Home::Arena, memory);
  }

  /// Slots for values that arrive whole, each in its one of `memories`, and whose shapes set
  /// `symbols`.
  std::vector<SlotId> add_given(const std::vector<Value>& values, const std::vector<Dim>& symbols,
                                const std::vector<BackendId>& memories);

  void add_alias(const Value& value, const Value& source);

 private:
  SlotId add(const Value& value, Slot::Home home, BackendId memory);
  SlotId add_constant(const Value& value, BackendId memory);

  Schedule& schedule_;
  std::vector<Slot>& slots_;
  FormulaWriter& formulas_;
  ValueMap<SlotId> by_value_;
  WeightKeys keys_;
  std::map<Digest, uint32_t> weight_numbers_;
  std::map<std::pair<uint32_t, BackendId>, SlotId> weight_slots_;
  int64_t weight_bytes_ = 0;
};

}  // namespace oj
