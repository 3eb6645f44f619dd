#include "core/schedule/lifetimes.h"

#include <map>
#include <set>

namespace oj {
namespace {

SlotId storage_of(const std::vector<Slot>& slots, SlotId id) {
  return slots[id].home == Slot::Home::Alias ? slots[id].base : id;
}

}  // namespace

void assign_lifetimes(std::vector<Slot>& slots, Block& block, const BlockUses& uses, bool is_main) {
  struct Lifetime {
    const Segment* born_in = nullptr;
    Step* last_use = nullptr;  // Null if it lasts until the block ends.
  };
  std::map<SlotId, Lifetime> lifetimes;
  const auto is_own = [&](SlotId id) {
    return id >= uses.first_own_slot && slots[id].home != Slot::Home::Weights;
  };

  for (const SlotId id : block.parameters) lifetimes[id] = {};
  // A block's parameter is checked on entry, whether or not a step reads it.
  std::set<SlotId> read(block.parameters.begin(), block.parameters.end());
  auto used = uses.by_step.begin();
  for (Segment& segment : block.segments) {
    for (Step& step : segment.steps) {
      for (const SlotId id : step.outputs) {
        const bool is_new = lifetimes.emplace(id, Lifetime{&segment, &step}).second;
        if (is_new && slots[id].home != Slot::Home::Given) step.born.push_back(id);
      }
      for (const SlotId slot : *used++) {
        if (slot == kNoSlot || !is_own(storage_of(slots, slot))) continue;
        const SlotId id = storage_of(slots, slot);
        lifetimes[id].last_use = &step;
        read.insert(id);
        if (slots[id].home == Slot::Home::Arena && lifetimes[id].born_in != &segment)
          slots[id].home = Slot::Home::Heap;
      }
    }
  }

  block.last_use_of_result.resize(block.results.size());
  std::map<SlotId, size_t> last_result;
  for (size_t i = 0; i < block.results.size(); ++i) {
    const SlotId id = storage_of(slots, block.results[i]);
    if (!is_own(id)) continue;
    lifetimes[id].last_use = nullptr;
    if (id != block.results[i]) read.insert(id);
    last_result[id] = i;
    if (slots[id].home == Slot::Home::Arena) slots[id].home = Slot::Home::Heap;
    if (is_main && slots[id].home == Slot::Home::Heap) slots[id].output = static_cast<int32_t>(i);
  }
  for (const auto& [id, index] : last_result) {
    block.last_use_of_result[index] = true;
    slots[id].is_passed_on = slots[id].home == Slot::Home::Given && !read.contains(id);
  }
  for (const auto& [id, lifetime] : lifetimes)
    (lifetime.last_use != nullptr ? lifetime.last_use->dying : block.dying).push_back(id);
}

void mark_crossings(Program& program) {
  if (!program.uses_accelerator()) return;
  std::vector<Slot>& slots = program.slots;
  const Block& main = program.blocks.front();
  for (const SlotId id : main.parameters)
    slots[id].only_crosses = slots[id].is_tensor && !slots[id].growth;
  for (const Segment& segment : main.segments) {
    for (const Step& step : segment.steps) {
      if (!std::holds_alternative<CopyStep>(step.action)) continue;
      slots[step.outputs.front()].only_crosses =
          std::ranges::count(main.results, step.outputs.front()) == 1;
    }
  }
  for (const Block& block : program.blocks) {
    for (const SlotId id : block.results) {
      if (id != kNoSlot && (&block != &main || slots[id].home != Slot::Home::Heap))
        slots[storage_of(slots, id)].only_crosses = false;
    }
    for (const Segment& segment : block.segments) {
      for (const Step& step : segment.steps) {
        for (const SlotId id : step.inputs) {
          if (id != kNoSlot && !std::holds_alternative<CopyStep>(step.action))
            slots[storage_of(slots, id)].only_crosses = false;
        }
      }
    }
  }
}

}  // namespace oj
