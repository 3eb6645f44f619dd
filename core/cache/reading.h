#pragma once

#include <span>

#include "core/base/util.h"
#include "core/os/file.h"

namespace oj {

/// Fills `target` from `offset` on, or throws. Any number of threads may call it at once.
using RangeReader = FunctionRef<void(int64_t offset, std::span<std::byte> target)>;

/// A copy of part of a file, which nothing that happens to the file later can affect. All cores
/// read a large one, and its memory goes back to the system with it.
Bytes read_range(RangeReader read, int64_t offset, int64_t size);
Bytes read_range(const File& file, int64_t offset, int64_t size);

/// Reads the pages of a mapping and enters them in the page tables, so that no run has to fault.
void prefault(const Bytes& mapping);

}  // namespace oj
