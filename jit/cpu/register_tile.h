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

  std::vector<emit::Val> list() const {
    return {table, taps,        begin,       end,      panel,
            sums,  sums_stride, accumulates, upcoming, upcoming_step};
  }
};

/// The innermost part of every matrix product and convolution is a block of sums that stays in
/// registers. It is a function, so that each shape is compiled once for a model. This returns its
/// name, and generates it if it is not there yet. `tile` is the plan's, or a smaller one for an
/// edge. With `adds_in_order`, a row gets the same bits in a tile of any height.
std::string tile_function(emit::Module& module, const ProductPlan& plan, RegisterTile tile,
                          bool adds_in_order);

}  // namespace oj
