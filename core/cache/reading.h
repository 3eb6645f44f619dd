#pragma once

#include "core/base/file.h"

namespace oj {

/// A copy of part of a file, which nothing that happens to the file later can affect.
Bytes read_range(const File& file, int64_t offset, int64_t size);

/// Reads the pages of a mapping and enters them in the page tables, so that no run has to fault.
void prefault(const Bytes& mapping);

}  // namespace oj
