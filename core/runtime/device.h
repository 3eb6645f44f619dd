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

/// The one signature of generated code. It runs tasks `begin` to `end` - 1, of which there is at
/// least one, and returns 0 or the number of a fault.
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
