#pragma once

#include <memory>

#include "core/target/micro_kernels.h"
#include "jit/emit/operations.h"

namespace oj::emit {

/// AMX's eight tile registers, each of 16 rows of 64 bytes. They go by number.
class AmxRegisters {
 public:
  /// The real ones if the function's CPU has `kernel`'s instruction, and else arrays on the stack.
  static std::unique_ptr<AmxRegisters> of(Function& function, const MicroKernel& kernel);

  /// Gives the registers their shape for the time of `body`, which may call functions that use
  /// them.
  static void configured(Function& function, const MicroKernel& kernel, FunctionRef<void()> body);

  virtual ~AmxRegisters() = default;

  virtual void zero(int tile) = 0;

  /// `stride` is from row to row, in bytes.
  virtual void load(int tile, const Val& address, const Val& stride) = 0;
  virtual void store(int tile, const Val& address, const Val& stride) = 0;

  /// sums[r][c] += left[r][k] · right[k][c], for the 16 groups k.
  virtual void add_products(int sums, int left, int right) = 0;
};

}  // namespace oj::emit
