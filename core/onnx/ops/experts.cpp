// GroupedMatMul, for mixtures of experts. Its own definition would copy a matrix for each token.
#include <array>

#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

Results grouped_matmul(OnnxNode& node) {
  const Array x = ranked_input(node, 0, 2);
  const Array given = ranked_input(node, 1, 3);
  const Array weights = node.flag("transB") ? transpose(given, {0, 2, 1}) : given;
  require_shape(weights, {weights.dim(0), x.dim(1), weights.dim(2)}, "the weights");
  const Array groups = shaped_input(node, 2, {x.dim(0), node.input(2).dim(1)});
  const Array bias = shaped_input(node, 3, {weights.dim(0), weights.dim(2)});
  const Shape shape = concatenated(groups.shape(), {weights.dim(2)});
  return node.builder().compute(x.dtype(), shape, [&](const Coordinates& i) {
    const Coordinates k = make_coordinates({x.dim(1)});
    const Expr group = groups.at({i[0], i[1]});
    const Expr term = x.at({i[0], k[0]}) * weights.gather({group, k[0], i[2]});
    const Expr sum = reduce(Reduction::Sum, whole_ranges(k), term);
    return bias ? sum + bias.gather({group, i[2]}) : sum;
  });
}

constexpr auto kOperators = std::to_array<Operator>({{"GroupedMatMul", grouped_matmul}});

}  // namespace

std::span<const Operator> experts_operators() { return kOperators; }

}  // namespace oj
