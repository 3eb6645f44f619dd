#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/dim.h"
#include "core/base/dtype.h"

namespace oj {

/// A CPU as plain data: all that passes and generators may know of it.
struct Target {
  std::string triple;
  std::string cpu;                    ///< LLVM's name for it.
  std::vector<std::string> features;  ///< LLVM's names, sorted.

  int vector_bytes = 16;
  int vector_registers = 16;
  bool has_fma = false;
  int64_t l2_bytes = 512 << 10;  ///< For each core.

  /// Derives the figures above from the names.
  static Target describe(std::string triple, std::string cpu, std::vector<std::string> features);

  bool has(std::string_view feature) const;
  bool converts_f16() const { return has("f16c") || triple.starts_with("aarch64"); }
  bool has_vnni() const { return has(vector_bytes == 64 ? "avx512vnni" : "avxvnni"); }
  int lanes(DType dtype) const { return vector_bytes / static_cast<int>(byte_size(dtype)); }
};

/// The block of a matrix product that stays in registers.
struct RegisterTile {
  int rows;
  int vectors;  ///< In each row.
};

/// The most vectors in a row of a tile that are worth having.
int widest_tile(const Target& target);

/// How many columns of a matrix with sums of type `dtype` go into one panel, which a tile spans.
int64_t panel_width(const Target& target, const Dim& columns, DType dtype);

/// Whether the target can multiply `depth` elements of a narrow type by its dot-product
/// instructions, which take 32 bits of them at a time. U8 goes with I8, and without VNNI is
/// exact for some weights only; I16 and BF16 go with themselves.
bool multiplies_in_groups(const Target& target, DType element, const Dim& depth);

/// How many elements such an instruction takes at a time: 1 for the types that are not narrow.
inline int64_t group_size(DType element) { return std::max<int64_t>(4 / byte_size(element), 1); }

/// The tallest tile with `vectors` vectors in each row.
RegisterTile register_tile(const Target& target, int vectors);

}  // namespace oj
