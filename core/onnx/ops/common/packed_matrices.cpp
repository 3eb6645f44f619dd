#include "core/onnx/ops/common/packed_matrices.h"

#include "core/onnx/build/control_flow.h"

namespace oj {
namespace {

/// Sums go through a block field by field, so that a vector takes one field of consecutive words.
Dim place_in_sum(const PackedMatrices& matrices, const Dim& block, const Dim& word, int field) {
  return (block * matrices.fields + field) * matrices.words + word;
}

/// [rows, depth] in the order of the sum. It is never folded, which would keep decoded weights.
Array tabulate(Builder& builder, DType dtype, const Dim& rows, const PackedMatrices& matrices,
               FunctionRef<Expr(const Coordinates& row_block_word, int field)> element) {
  const Value table(dtype, {rows, matrices.depth()});
  const Coordinates i = make_coordinates({rows, matrices.blocks, matrices.words});
  Compute compute{variables_in(i)};
  for (int field = 0; field < matrices.fields; ++field) {
    compute.stores.push_back(
        {table, {i[0], place_in_sum(matrices, i[1], i[2], field)}, cast(element(i, field), dtype)});
  }
  return builder.add(Node{.operation = std::move(compute)}).front();
}

Array in_order_of_sum(const Array& x, const PackedMatrices& matrices) {
  x.builder().require_equal(x.dim(1), matrices.depth(), "the depth of the product");
  if (matrices.fields == 1) return x;
  return tabulate(x.builder(), x.dtype(), x.dim(0), matrices, [&](const Coordinates& i, int field) {
    return x.at({i[0], (i[1] * matrices.words + i[2]) * matrices.fields + field});
  });
}

}  // namespace

Array multiply_row_by_row(const Array& x, const PackedMatrices& matrices,
                          FunctionRef<Expr(const Dim& row)> matrix_of) {
  const Array rows = in_order_of_sum(x, matrices);
  return x.builder().compute(x.dtype(), {x.dim(0), matrices.columns}, [&](const Coordinates& i) {
    const Coordinates k = make_coordinates({matrices.blocks, matrices.words});
    const PackedMatrices::Block block{matrix_of(i[0]), i[1], k[0]};
    const auto term = [&](int field) {
      return rows.at({i[0], place_in_sum(matrices, k[0], k[1], field)}) *
             cast(matrices.unscaled(block, k[1], field), x.dtype());
    };
    Expr word = term(0);
    for (int field = 1; field < matrices.fields; ++field) word = word + term(field);
    return reduce(Reduction::Sum, whole_ranges(k), word * cast(matrices.scale(block), x.dtype()));
  });
}

// The weights are the left operand, which register tiles read where it lies.
Array multiply_tiled(const Array& x, const PackedMatrices& matrices, const Expr& matrix) {
  const Array weights = tabulate(x.builder(), x.dtype(), matrices.columns, matrices,
                                 [&](const Coordinates& i, int field) {
                                   const PackedMatrices::Block block{matrix, i[0], i[1]};
                                   return cast(matrices.unscaled(block, i[2], field), x.dtype()) *
                                          cast(matrices.scale(block), x.dtype());
                                 });
  return transpose(matmul(weights, transpose(in_order_of_sum(x, matrices), {1, 0})), {1, 0});
}

Array choose_by_rows(const Array& x, const Dim& rows, FunctionRef<Array(const Array&)> few,
                     FunctionRef<Array(const Array&)> many) {
  const auto branch = [&](FunctionRef<Array(const Array&)> body) {
    return Subgraph{.lower = [&x, body](Builder& inner, const std::vector<Array>&) {
      return std::vector{body(inner.refine(x.value()))};
    }};
  };
  const Array has_many = x.builder().from_elements(DType::Bool, {}, {Expr(x.dim(0)) >= rows});
  return build_if(has_many, branch(many), branch(few)).front();
}

}  // namespace oj
