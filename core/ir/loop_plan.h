#pragma once

#include <optional>
#include <string>

#include "core/ir/compute.h"

namespace oj {

/// How the loops of one stage of a kernel run on a CPU: which generator emits them, along which
/// axis the vectors lie, and where the loops are split into tasks.
struct LoopPlan {
  enum class Algorithm : uint8_t {
    Loops,       ///< The loops as they are.
    Product,     ///< Register tiles, as the ProductPlan of the stage's Dot says.
    RowTile,     ///< The sums of `tile` neighbours along `tile_axis` are found together.
    Transpose,   ///< Vectors are loaded along one axis, and turned in registers.
    Interleave,  ///< Vectors along the last axis but one are shuffled into one store.
    TreeWalk,    ///< `tile` walks down decision trees take their steps in turn.
  };

  Algorithm algorithm = Algorithm::Loops;
  Dim vector_axis;  ///< 0 if no axis has lanes; a reduction may still have its own.
  int lanes = 1;
  int64_t tile = 0;

  size_t task_axes = 0;  ///< How many of the first axes are split into tasks.
  int64_t chunk = 0;     ///< The last axis is split too, into runs of this length, unless it is 0.
  int64_t terms = 1;     ///< About how many the longest reduction of each element has.

  /// If set, the values of the first axis for which it is false are skipped by a branch. The rest
  /// of the plan is then for the stage `under_guard`.
  std::optional<Expr> guard;

  /// The part of the last axis in which no window hangs over a border, so that it needs no masks.
  struct Interior {
    Dim begin;
    Dim end;
    std::vector<Store> stores;
    int lanes = 1;
  };
  std::optional<Interior> interior;

  // Of a row tile.
  Dim tile_axis;
  bool unrolls_taps = false;      ///< Neighbours in a window share their inputs only then.
  int64_t prefetch_distance = 0;  ///< In bytes, for the operand that the neighbours share.
};

/// The terms whose conjunction a mask is.
std::vector<Expr> conjuncts_of(const Expr& mask);

/// `stage` without its first axis, and without `guard` in its masks.
Compute under_guard(const Compute& stage, const Expr& guard);

/// The plan of `stage` in words, with those of its products.
std::string describe(const Compute& stage, const LoopPlan& plan);

}  // namespace oj
