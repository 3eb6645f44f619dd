#pragma once

#include <vector>

#include "core/runtime/program.h"

namespace oj {

/// What a block's steps use.
struct BlockUses {
  SlotId first_own_slot = 0;  ///< Earlier slots belong to the blocks around it.

  /// For each step in order, the slots that it or its nested blocks read or write.
  std::vector<std::vector<SlotId>> by_step;
};

/// Computes the live range of each of the block's own slots. Those that outlive their segment move
/// from the arena to the heap.
void assign_lifetimes(std::vector<Slot>& slots, Block& block, const BlockUses& uses, bool is_main);

/// Sets `only_crosses` on the slots of a whole program.
void mark_crossings(Program& program);

}  // namespace oj
