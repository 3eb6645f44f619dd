// Matrix products.
#include <array>

#include "core/onnx/node.h"

namespace oj {
namespace {

Results gemm(OnnxNode& node) {
  node.ignore("broadcast");
  const auto matrix = [&](size_t input, const char* is_transposed) {
    const Array x = node.input(input);
    if (x.rank() != 2) invalid_model("input {} must be a matrix", input);
    return node.flag(is_transposed) ? transpose(x, {1, 0}) : x;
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

constexpr auto kOperators = std::to_array<Operator>({
    {"Gemm", gemm},
    {"MatMul", [](OnnxNode& node) -> Results { return matmul(node.input(0), node.input(1)); }},
});

}  // namespace

std::span<const Operator> linear_operators() { return kOperators; }

}  // namespace oj
