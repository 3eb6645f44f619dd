#pragma once

#include <cstddef>
#include <cstdint>

namespace oj {

/// A fault's status has its number in this many low bits. Above them is the index that was out of
/// range, if that is the fault, clamped to ±kLargestShownIndex.
inline constexpr int kFaultBits = 16;
inline constexpr int64_t kLargestShownIndex = (int64_t{1} << (63 - kFaultBits)) - 1;

inline size_t fault_number(int64_t status) { return status & ((1 << kFaultBits) - 1); }

/// The one signature of generated code. It runs tasks `begin` to `end` - 1, of which there is at
/// least one, and returns 0 or the status of a fault. It gives up early if the run is cancelled.
using KernelFunction = int64_t (*)(void* const* buffers, const int64_t* parameters, void* scratch,
                                   int64_t begin, int64_t end);

}  // namespace oj
