#pragma once

#include "core/base/dim.h"

namespace oj {

inline constexpr int kMostAtoms = 256;

/// Whether `dim`, written out in full, has too many atoms. Along a chain of nodes a size or an
/// index can grow without end, and so would the time and the stack that each use of it takes.
/// Whatever builds one Dim from another, node after node, asks this and starts afresh.
bool is_complicated(const Dim& dim, int most_atoms = kMostAtoms);

/// Whether `dim` comes near the limits of int64 for sizes in the millions.
bool may_overflow(const Dim& dim);

}  // namespace oj
