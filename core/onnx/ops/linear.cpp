// Matrix products and determinants.
#include <array>

#include "core/onnx/build/node.h"

namespace oj {
namespace {

Results gemm(OnnxNode& node) {
  node.ignore("broadcast");
  if (node.input(1).rank() != 2) invalid_model("input 1 must be a matrix");
  const auto matrix = [&](size_t input, const char* is_transposed) {
    const Array x = node.input(input);
    return node.flag(is_transposed) && x.rank() > 1 ? move_axis(x, x.axis(-1), x.axis(-2)) : x;
  };
  const auto scaled = [](const Array& x, double factor) {
    if (factor == 1) return x;
    return is_float(x.dtype()) ? x * factor : cast(cast(x, DType::F64) * factor, x.dtype());
  };
  const Array product =
      scaled(matmul(matrix(0, "transA"), matrix(1, "transB")), node.real("alpha"));
  const double beta = node.real("beta");
  if (!node.has_input(2) || beta == 0) return product;
  return product + expand(scaled(node.input(2), beta), product.shape());
}

Results determinant(OnnxNode& node) {
  const Array x = node.input(0);
  node.builder().require_equal(x.dim(-1), x.dim(-2), "the number of columns");
  const Type type = Type::tensor(DType::F64, subrange(x.shape(), 0, x.rank() - 2));
  return cast(node.builder().call("determinant", {}, {cast(x, DType::F64)}, {type})[0], x.dtype());
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Det", determinant},
    {"Gemm", gemm},
    {"MatMul", [](OnnxNode& node) -> Results { return matmul(node.input(0), node.input(1)); }},
});

}  // namespace

std::span<const Operator> linear_operators() { return kOperators; }

}  // namespace oj
