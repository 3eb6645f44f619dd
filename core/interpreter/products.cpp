#include "core/interpreter/products.h"

#include <array>

#include "core/base/cancellation.h"
#include "core/interpreter/constants.h"
#include "core/ir/product.h"
#include "core/runtime/thread_pool.h"

namespace oj {
namespace {

// A block of sums that fits sixteen registers of four lanes.
constexpr int64_t kRows = 4;
constexpr int64_t kColumns = 12;

// A longer sum is made of sums of this many terms, which are added in double precision.
constexpr int64_t kLongestRun = 256;

template <class Real>
using Block = std::array<std::array<Real, kColumns>, kRows>;

Block<float> multiply_run(const float* left, const float* right, int64_t depth) {
  Block<float> sums{};
  for (int64_t k = 0; k < depth; ++k) {
#pragma GCC unroll 4
    for (int64_t row = 0; row < kRows; ++row) {
      for (int64_t column = 0; column < kColumns; ++column)
        sums[row][column] += left[k * kRows + row] * right[k * kColumns + column];
    }
  }
  return sums;
}

Block<double> multiply(const float* left, const float* right, int64_t depth) {
  Block<double> totals{};
  for (int64_t k = 0; k < depth; k += kLongestRun) {
    const Block<float> sums =
        multiply_run(left + k * kRows, right + k * kColumns, std::min(kLongestRun, depth - k));
    for (int64_t row = 0; row < kRows; ++row)
      std::ranges::transform(totals[row], sums[row], totals[row].begin(), std::plus());
  }
  return totals;
}

/// An operand as [block, depth, width], where the blocks divide the positions of `axes`.
Tensor in_blocks(const Expr& operand, const std::vector<Dim>& axes, const Dim& depth,
                 int64_t width) {
  const Dim count = product(extents_of(axes));
  const Value blocks(DType::F32, {ceil_div(count, width), depth.extent(), width});
  return evaluate(Value::deferred(Compute::of(blocks, [&](const Coordinates& i) {
    DimMap<Dim> point = split_position(min(i[0] * width + i[2], count - 1), axes);
    point.emplace(depth, i[1]);
    return substitute(operand, point);
  })));
}

}  // namespace

bool has_matrix_product(const Compute& recipe) {
  const std::optional<Product> product = find_product(recipe);
  return product && product->sum.dtype() == DType::F32 && product->batch.empty() &&
         product->taps.empty() && !product->rows.empty();
}

Compute with_product_done(const Compute& recipe) {
  const Product product = find_product(recipe).value();
  const Tensor left = in_blocks(product.left, product.rows, product.depth, kRows);
  const Tensor right = in_blocks(product.right, {product.column}, product.depth, kColumns);
  const int64_t depth = left.shape()[1];
  const int64_t blocks = left.shape()[0];
  const int64_t panels = right.shape()[0];
  const Tensor sums = Tensor::uninitialized(DType::F32, {blocks * kRows, panels * kColumns});
  parallel_for(panels * blocks, usable_cores(), [&](int64_t begin, int64_t end, int) {
    Pacer pacer;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t panel = task / blocks;
      int64_t row = task % blocks * kRows;
      pacer.spend(depth * kColumns);
      const Block<double> block = multiply(left.data<float>() + row * depth,
                                           right.data<float>() + panel * depth * kColumns, depth);
      for (const auto& part : block)
        std::ranges::copy(part, sums.data<float>() + (row++ * panels + panel) * kColumns);
    }
  });
  const Dim row = flatten(product.rows, extents_of(product.rows));
  return replace_dot(recipe, load_at(Value::constant(sums), {row, product.column}));
}

}  // namespace oj
