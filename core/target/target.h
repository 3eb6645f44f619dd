#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/dtype.h"

namespace oj {

/// A CPU as plain data: all that lowering and the generators may know of it.
struct Target {
  std::string triple;
  std::string cpu;                    ///< LLVM's name for it.
  std::vector<std::string> features;  ///< LLVM's names, sorted.

  int vector_bytes = 16;
  int vector_registers = 16;
  bool has_fma = false;
  int64_t l2_bytes = 0;  ///< For each core.

  /// Derives the figures above from the names. `l2_bytes` is what the CPU itself reports; if that
  /// is 0, it is looked up by the CPU's name.
  static Target describe(std::string triple, std::string cpu, std::vector<std::string> features,
                         int64_t l2_bytes = 0);

  bool has(std::string_view feature) const;

  /// The same CPU with a further feature, or without those whose names start with `prefix`.
  Target with(std::string_view feature) const;
  Target without(std::string_view prefix) const;

  /// Only AMD's CPUs have SSE4a.
  bool is_amd() const { return has("sse4a"); }
  bool converts_f16() const { return has("f16c") || triple.starts_with("aarch64"); }
  int lanes(DType dtype) const { return vector_bytes / static_cast<int>(byte_size(dtype)); }
};

/// The block of a matrix product that stays in registers.
struct RegisterTile {
  int rows = 0;
  int vectors = 0;  ///< In each row.

  bool operator==(const RegisterTile&) const = default;
};

/// The most vectors in a row of a tile that are worth having.
int widest_tile(const Target& target);

/// The tallest tile with `vectors` vectors in each row. Each vector of the right operand takes
/// `right_registers`.
RegisterTile register_tile(const Target& target, int vectors, int right_registers = 1);

}  // namespace oj
