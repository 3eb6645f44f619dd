#pragma once

#include <string>

#include "jit/emit/module.h"
#include "jit/emit/operations.h"

namespace oj {

/// The innermost part of every matrix product and convolution: a block of sums that stays in
/// registers. Kernels call it, so that each shape of block is compiled once for a module.
struct TileShape {
  DType dtype;  ///< Of the sums.
  DType left;   ///< As stored. If it is narrow, each k stands for a group of elements.
  DType right;
  int rows;
  int vectors;        ///< In each row.
  int panel_vectors;  ///< In each row of the panel, whose last ones may be all padding.
  int table_rows;     ///< The stride of the table, which is the most rows that a caller may use.
};

/// For each row r and column c: sums[r][c] += table[tap][r][k] * panel[tap][k][c], over all tap and
/// for k from `begin` to `end` - 1. The panel starts at that of the first k.
struct TileArguments {
  emit::Val table;  ///< The address of each row's elements for each tap, so that nothing is copied.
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

/// The name of the module's function for `shape`, which is generated if it is not there yet.
std::string tile_function(emit::Module& module, const TileShape& shape);

}  // namespace oj
