#pragma once

#include <string>
#include <vector>

#include "core/ir/loop_plan.h"

namespace oj {

/// A Strip that stands alone, as a back end receives it. Tensors are flat, sizes that vary are
/// parameters, and loops that can be merged are.
struct Kernel {
  Strip body;
  std::vector<Value> buffers;
  std::vector<Dim> parameters;   ///< Symbols.
  std::vector<Dim> local_sizes;  ///< In elements.
  bool is_brief = false;         ///< Whether all its calls take less time than optimising it would.
  std::string text;              ///< Equal for kernels that can share their code.
  std::vector<LoopPlan> plans;   ///< For each stage, from a back end that generates machine code.

  /// Where a local starts in the scratch memory. For one past the last, where they all end.
  Dim local_offset(size_t local) const;
};

/// A Require of a kernel.
struct Requirement {
  std::string message;
  std::vector<Dim> bounds;  ///< Of its index, if it has one.
};

/// A kernel, and what one node passes to it.
struct KernelCall {
  Kernel kernel;
  std::vector<Value> buffers;
  std::vector<Dim> parameters;
  std::vector<Requirement> faults;  ///< What the fault numbers 1, 2 and so on mean.
};

KernelCall extract_kernel(const Strip& strip);

/// The same with its constant sizes and strides as parameters too, apart from those of a short
/// innermost loop. That is a little slower, but one kernel packs weights of all shapes.
KernelCall extract_generic_kernel(const Compute& compute);

/// How a back end divides a kernel's work, in terms of its parameters. Dispatch says what the
/// fields mean on a device.
struct Launch {
  Dim tasks;
  Dim scratch_bytes;  ///< For each thread.
  Dim grain = 1;      ///< How many tasks a thread should take at once, if there are enough.
  Dim largest_index;  ///< On a device: a bound on the kernel's index arithmetic.

  // Of a kernel that runs in lockstep, which has `parts`.
  Dim steps;
  std::vector<Dim> parts;
  Dim shared_bytes;

  std::string plan;  ///< In words, for people.
};

/// The name of a program's kernel number `number`, which says what it does: "oj3_matmul".
std::string kernel_symbol(const Kernel& kernel, size_t number);

}  // namespace oj
