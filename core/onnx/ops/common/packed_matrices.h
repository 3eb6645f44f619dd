#pragma once

#include <functional>

#include "core/onnx/build/array_ops.h"

namespace oj {

/// A stack of weight matrices that stay in memory as the model has them, and are decoded as they
/// are read: the experts of a mixture, or codes that index a table.
///
/// A column is contiguous. It is cut into blocks that share a scale, a block into words, and a word
/// into fields that hold one weight each. Unquantised weights have one block and one field.
struct PackedMatrices {
  struct Block {
    Expr matrix;
    Dim column;
    Dim block;
  };

  Dim columns;
  Dim blocks;
  Dim words;  ///< Of a block.
  int fields = 1;
  std::function<Expr(const Block&, const Dim& word, int field)> unscaled;
  std::function<Expr(const Block&)> scale;

  Dim depth() const { return blocks * words * fields; }
};

/// Each row of `x` times the matrix that `matrix_of` names for it (GEMV). It reads no other matrix.
Array multiply_row_by_row(const Array& x, const PackedMatrices& matrices,
                          FunctionRef<Expr(const Dim& row)> matrix_of);

/// `x` times one of the matrices, which is decoded into the run's workspace (GEMM).
Array multiply_tiled(const Array& x, const PackedMatrices& matrices, const Expr& matrix);

/// `many(x)` if `x` has at least `rows` rows, and otherwise `few(x)`. They may get `x` in the
/// builder of a branch.
Array choose_by_rows(const Array& x, const Dim& rows, FunctionRef<Array(const Array&)> few,
                     FunctionRef<Array(const Array&)> many);

}  // namespace oj
