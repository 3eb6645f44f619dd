#pragma once

#include <span>
#include <vector>

#include "core/base/digest.h"
#include "core/base/memory.h"
#include "core/base/util.h"
#include "core/runtime/executable.h"
#include "core/runtime/program.h"

namespace oj {

/// What a back end made of its kernels.
struct Code {
  std::vector<Bytes> objects;         ///< In a form of its own, such as relocatable object files.
  std::vector<std::string> features;  ///< What they need of a CPU, by LLVM's names.

  /// Set if compiling has loaded it already. Code that has only this cannot go to disk.
  std::shared_ptr<const Executable> loaded;
};

/// A constant in the layout that its kernels read, aligned to kAlignment.
struct PackedWeight {
  Digest key{};  ///< Of its source and layout. Within one model, equal keys mean equal bytes.
  Bytes bytes;
};

/// A compiled model. However one was come by, it runs through the same Executor.
struct Artifact {
  Program program;
  std::vector<Code> code;  ///< For each of the program's back ends.
  std::vector<PackedWeight> weights;
};

/// Where each of some weights starts when they lie one after another, and then where they end.
inline std::vector<int64_t> offsets_of_weights(std::span<const int64_t> sizes) {
  std::vector<int64_t> offsets{0};
  for (const int64_t size : sizes) offsets.push_back(offsets.back() + round_up(size, kAlignment));
  return offsets;
}

inline int64_t weight_bytes(const Program& program) {
  return offsets_of_weights(program.weight_sizes).back();
}

}  // namespace oj
