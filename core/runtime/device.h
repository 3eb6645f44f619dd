#pragma once

#include <cstddef>
#include <cstdint>

namespace oj {

/// What every kernel receives, apart from its tasks.
struct KernelArguments {
  void* const* buffers;
  const int64_t* parameters;
  void* scratch;  ///< This thread's own, aligned to kAlignment.
};

/// A fault's status has its number in this many low bits. Above them is the index that was out of
/// range, if that is the fault, clamped to ±kLargestShownIndex.
inline constexpr int kFaultBits = 16;
inline constexpr int64_t kLargestShownIndex = (int64_t{1} << (63 - kFaultBits)) - 1;

inline size_t fault_number(int64_t status) { return status & ((1 << kFaultBits) - 1); }

/// The one signature of generated code. It runs tasks `begin` to `end` - 1, of which there is at
/// least one, and returns 0 or the status of a fault. It gives up early if the run is cancelled.
using KernelFunction = int64_t (*)(void* const* buffers, const int64_t* parameters, void* scratch,
                                   int64_t begin, int64_t end);

/// A program's kernels, ready to be called from any number of threads.
class Device {
 public:
  virtual ~Device() = default;

  virtual int64_t run(size_t kernel, const KernelArguments& arguments, int64_t begin,
                      int64_t end) const = 0;
};

}  // namespace oj
