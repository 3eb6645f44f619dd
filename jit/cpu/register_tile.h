#pragma once

#include <string>

#include "core/ir/product_plan.h"
#include "jit/emit/module.h"
#include "jit/emit/operations.h"

namespace oj {

/// For each row r and column c: sums[r][c] += table[tap][r][k] * panel[tap][k][c], over all tap and
/// for k from `begin` to `end` - 1. The panel starts at that of the first k.
struct TileArguments {
  /// The address of each row's elements for each tap, so that nothing is copied. If the plan skips
  /// padding, a tap whose first address is null is left out.
  emit::Val table;
  emit::Val taps;
  emit::Val begin;
  emit::Val end;
  emit::Val panel;
  emit::Val sums;
  emit::Val sums_stride;  ///< From row to row, in elements.
  emit::Val accumulates;  ///< Zero to overwrite the sums, and not add to them.

  /// Memory that will be needed soon, and how many bytes of it to fetch for each k.
  emit::Val upcoming;
  emit::Val upcoming_step;

  /// If the plan scales: a row of the panel's scales for each tap. The steps lie in one segment.
  std::optional<emit::Val> scales;

  /// For AMX: the distance in bytes from one row to the next.
  std::optional<emit::Val> row_pitch;

  static std::vector<emit::Type> types(const ProductPlan& plan);
  static TileArguments of(emit::Function& function, const ProductPlan& plan);
  std::vector<emit::Val> list() const;

  /// The addresses of the first `rows` rows for one tap, as pointers to the sums' type. A group of
  /// narrow elements is loaded as one or two of those.
  std::vector<emit::Pointer> rows_at(const emit::Val& tap, int rows, const ProductPlan& plan) const;

  /// Where the sums of one row start.
  emit::Pointer sums_of(int row, DType dtype) const {
    return emit::Pointer{sums, dtype} + sums_stride * row;
  }
};

/// The innermost part of every matrix product and convolution is a block of sums that stays in
/// registers. It is a function, so that each shape is compiled once for a model. This returns its
/// name, and generates it if it is not there yet. `tile` is the plan's, or a smaller one for an
/// edge. With `adds_in_order`, a row gets the same bits in a tile of any height.
std::string tile_function(emit::Module& module, const ProductPlan& plan, RegisterTile tile,
                          bool adds_in_order);

// The bodies of such functions for the micro-kernels that multiply blocks, not rows.
void generate_pair_tile(emit::Function& function, const ProductPlan& plan, RegisterTile tile);
void generate_amx_tile(emit::Function& function, const ProductPlan& plan, RegisterTile tile);

}  // namespace oj
