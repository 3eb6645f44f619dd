#pragma once

#include <span>

#include "core/target/target.h"

namespace oj {

/// The instruction at the heart of a register tile: it multiplies a broadcast element of the left
/// operand by a vector of the right, and adds the products to a vector of sums.
struct MicroKernel {
  /// How a tile reaches the rows of its left operand.
  enum class Rows : uint8_t {
    AnyAddress,  ///< Through a pointer for each, so padding and strides cost nothing.
    Pairs,       ///< The same, two at a time: the instruction makes a block of 2×2 sums.
    OneStride,   ///< From one address at a fixed stride, as one of AMX's tile registers loads them.
  };

  const char* name;  ///< Its emitter in jit/emit or jit/opencl goes by the same.

  // Undefined stands for the product's own type, in all three.
  DType left;
  DType right;
  DType sum;

  /// How many consecutive elements of the depth go into one lane of the sums.
  int group;
  Rows rows;

  /// Whether it adds pairs of products in 16 bits, with saturation. It is then exact only for
  /// weights that are known to be small enough.
  bool saturates;

  /// Its multiply-adds per cycle on a CPU, relative to f32 FMA's. Zero if the CPU lacks it, or has
  /// another that does the same work faster.
  double (*rate)(const Target& target);

  /// How many registers a vector of the right operand takes while it is in use.
  int right_registers = 1;

  bool is_amx() const { return rows == Rows::OneStride; }
};

/// One of AMX's tile registers has this many rows, each of this many groups or sums.
inline constexpr int kAmxSide = 16;

/// A feature that no CPU has. It lets plans take AMX's instructions in their portable form.
inline constexpr std::string_view kPortableAmx = "portable-amx";

std::span<const MicroKernel> micro_kernels();

/// There has to be one of that name.
const MicroKernel& micro_kernel_named(std::string_view name);

/// The one that multiplies and adds in `dtype` itself, which every CPU has.
const MicroKernel& plain_micro_kernel(const Target& target, DType dtype);

}  // namespace oj
